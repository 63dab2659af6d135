//! One model call: the request, the stream of its reply, and the retry layer around them.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::{RequestBuilder, Response};
use tokio::time::{Instant, sleep, timeout};
use tower::{ServiceBuilder, ServiceExt};
use url::Url;

use super::credentials::Credential;
use super::fault::{Fault, Kind};
use super::retry::Backoff;
use super::wire::{self, Draft, Wire};
use super::{Error, Listener, Model, Reply, Request, aws};
use crate::config::{YEAR, settings};
use crate::net::http;
use crate::text;

const MAX_ERROR_BODY: usize = 64 << 10;
const USAGE_PATIENCE: Duration = Duration::from_secs(3);
const BYTES_PER_TOKEN: usize = 4;

impl Model {
    /// One reply, retries included. Dropping the future ends the call.
    pub async fn call(&self, request: &Request, listener: &dyn Listener) -> Result<Reply, Error> {
        let mut outcome = self.call_with_retries(request, listener).await;
        while outcome.as_ref().is_err_and(|fault| self.leave_out(fault.kind, request)) {
            outcome = self.call_with_retries(request, listener).await;
        }
        outcome.map_err(|fault| {
            if let Some(window) = fault.window {
                self.models.live.lock().entry(self.id.clone()).or_default().window = Some(window);
            }
            fault.explain(self)
        })
    }

    /// Leaves what was refused out of later requests. False if that changes nothing.
    fn leave_out(&self, refused: Kind, request: &Request) -> bool {
        match refused {
            Kind::StaleReasoning => wire::retire_reasoning(self, request),
            Kind::NoSummaries => self.models.without_summaries.lock().insert(self.id.clone()),
            _ => false,
        }
    }

    async fn call_with_retries(
        &self,
        request: &Request,
        listener: &dyn Listener,
    ) -> Result<Reply, Fault> {
        let body = Bytes::from(self.endpoint.wire.encode(self, request));
        let attempt = |()| self.attempt(request, body.clone(), listener).boxed();
        let stack = ServiceBuilder::new().retry(Backoff::new(self, listener)).service_fn(attempt);
        stack.oneshot(()).boxed().await
    }

    async fn attempt(
        &self,
        request: &Request,
        body: Bytes,
        listener: &dyn Listener,
    ) -> Result<Reply, Fault> {
        let images = request.messages.iter().flat_map(|message| &message.images);
        let image_bytes: usize = images.map(|image| image.data.len()).sum();
        let text_bytes = body.len().saturating_sub(image_bytes);
        let mut draft = Draft::new(listener);
        self.stream(body, &mut draft, listener).await.map_err(|mut fault| {
            if image_bytes > 0 && fault.blames_an_image(image_bytes > text_bytes) {
                fault.kind = Kind::Image;
            }
            fault
        })?;
        let written = draft.size();
        let mut reply = draft.finish(&self.id)?;
        if reply.usage.total() == 0 {
            reply.usage.input = text_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
            reply.usage.output = written.div_ceil(BYTES_PER_TOKEN) as u64;
            reply.usage.estimated = true;
        }
        Ok(reply)
    }

    async fn stream(
        &self,
        body: Bytes,
        draft: &mut Draft<'_>,
        listener: &dyn Listener,
    ) -> Result<(), Fault> {
        let idle = Some(self.config.get(&settings::STREAM_IDLE)).filter(|d| !d.is_zero());
        let idle = idle.unwrap_or(YEAR);
        let silent =
            || Fault::new(Kind::Passing, format!("sent nothing for {}", text::spoken(idle)));
        let request = self.request(self.endpoint.url.clone(), Some(body))?;
        let mut response = timeout(idle, self.send(request)).await.map_err(|_| silent())??;
        let mut reader = wire::Reader::new(self.endpoint.wire);
        // One timer for the whole stream: putting it off is far cheaper than making another.
        let mut silence = pin!(sleep(idle));
        while !draft.closed {
            listener.room().await;
            let patience = if draft.stop.is_some() { idle.min(USAGE_PATIENCE) } else { idle };
            silence.as_mut().reset(Instant::now() + patience);
            let read = tokio::select! {
                biased;
                read = response.chunk() => read.map_err(|error| Fault::connection(error, true)),
                () = &mut silence => Err(silent()),
            };
            let chunk = match read {
                // Only the counts of tokens were still to come.
                Err(_) if draft.stop.is_some() => return Ok(()),
                other => other?,
            };
            let read = reader.read(chunk.as_deref(), draft);
            draft.show();
            if read.map(|()| chunk.is_none())? {
                return Ok(());
            }
        }
        // A connection is used again only if its body was read to the end, which is due now.
        let rest = tokio::spawn(timeout(Duration::from_secs(1), http::body(response, 1 << 16)));
        let _ = timeout(Duration::from_millis(2), rest).await;
        Ok(())
    }

    /// A GET, or a POST of JSON, with this model's credentials.
    pub(super) fn request(&self, url: Url, body: Option<Bytes>) -> Result<RequestBuilder, Fault> {
        let client = http::client(&self.config).map_err(|cause| {
            Fault::new(Kind::Unreachable, format!("cannot be reached: {cause}"))
        })?;
        let mut request = match body.clone() {
            Some(body) => {
                client.post(url.clone()).header("content-type", "application/json").body(body)
            }
            None => client.get(url.clone()),
        };
        match (&self.credential, self.endpoint.wire) {
            (Credential::None, _) => {}
            (Credential::Key(key), Wire::Messages) => request = request.header("x-api-key", key),
            (Credential::Key(key), Wire::Gemini) => request = request.header("x-goog-api-key", key),
            (Credential::Key(key), _) => request = request.bearer_auth(key),
            (Credential::Aws(keys), _) => {
                let signed = aws::sign(keys, &self.region, &url, &body.unwrap_or_default())
                    .map_err(|cause| {
                        Fault::new(Kind::Key, format!("cannot be signed for: {cause}"))
                    })?;
                request = signed.into_iter().fold(request, |request, (k, v)| request.header(k, v));
            }
        }
        let version = (self.endpoint.wire == Wire::Messages).then_some("2023-06-01");
        let own = |ending| self.provider.var(&self.config, ending);
        let extra = [
            ("anthropic-version", version),
            ("editor-version", (self.provider.name == "COPILOT").then_some(http::USER_AGENT)),
            ("http-referer", own("HTTP_REFERER")),
            ("x-title", own("APP_TITLE")),
        ];
        let extra = extra.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Ok(extra.fold(request, |request, (name, value)| {
            request.header(name, utf8_percent_encode(value, CONTROLS).to_string())
        }))
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let (origin, reached) = (self.endpoint.url.origin(), &self.models.reached);
        let sent = request.send().await;
        let response = sent.map_err(|e| Fault::connection(e, reached.lock().contains(&origin)))?;
        reached.lock().insert(origin);
        self.models.note_rate_limits(self.provider.name, response.headers());
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Err(Fault::response(status, &headers, &http::body(response, MAX_ERROR_BODY).await))
    }
}
