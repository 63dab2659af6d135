//! One model call: the request, the stream of its reply, and the retry layer around them.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use reqwest::{RequestBuilder, Response};
use tokio::time::{Instant, sleep, timeout};
use tower::{ServiceBuilder, ServiceExt};

use super::error::Error;
use super::fault::{Fault, FaultKind};
use super::listener::Listener;
use super::message::{Reply, Request, Role};
use super::model::Model;
use super::retry::Backoff;
use super::wire::{Draft, Reader};
use super::{adapt, advice, transport};
use crate::config::{YEAR, settings};
use crate::net::http;
use crate::providers::Extra;
use crate::sys;
use crate::text;

/// How long the counts of tokens are waited for once the reply itself has ended.
const USAGE_PATIENCE: Duration = Duration::from_secs(3);
const BYTES_PER_TOKEN: usize = 4;
/// How often one call is changed after a refusal. A refused request is not charged for.
const MAX_ADAPTATIONS: usize = 8;

impl Model {
    /// Gets one reply, retries included. Dropping the future ends the call.
    pub async fn call(&self, request: &Request, listener: &dyn Listener) -> Result<Reply, Error> {
        let mut body = Bytes::from(adapt::encode(self, request, listener));
        let mut adaptations = 0;
        let fault = loop {
            let fault = match self.call_with_retries(request, &body, listener).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            match adapt::after_refusal(self, request, &body, &fault, listener) {
                Some(adapted) if adaptations < MAX_ADAPTATIONS => body = adapted.into(),
                _ => break fault,
            }
            adaptations += 1;
        };
        if let Some(window) = fault.window {
            self.models.reported.lock().entry(self.id.clone()).or_default().window = Some(window);
        }
        Err(advice::explain(&fault, self))
    }

    async fn call_with_retries(
        &self,
        request: &Request,
        body: &Bytes,
        listener: &dyn Listener,
    ) -> Result<Reply, Fault> {
        let attempt = |()| self.logged_attempt(request, body.clone(), listener).boxed();
        let stack = ServiceBuilder::new().retry(Backoff::new(self, listener)).service_fn(attempt);
        stack.oneshot(()).boxed().await
    }

    /// The log gets sizes and outcomes, and nothing of what was said.
    async fn logged_attempt(
        &self,
        request: &Request,
        body: Bytes,
        listener: &dyn Listener,
    ) -> Result<Reply, Fault> {
        let model = self.id.as_str();
        tracing::debug!(
            model,
            address = %self.address(),
            wire = ?self.endpoint.wire,
            messages = request.messages.len(),
            tools = request.tools.len(),
            bytes = body.len(),
            "model call"
        );
        let started = Instant::now();
        let outcome = self.attempt(request, body, listener).await;
        let milliseconds = started.elapsed().as_millis() as u64;
        match &outcome {
            Ok(reply) => tracing::debug!(
                model,
                milliseconds,
                stop = ?reply.stop,
                calls = reply.message.calls.len(),
                input = reply.usage.prompt(),
                cached = reply.usage.cache_read,
                output = reply.usage.output,
                "model reply"
            ),
            Err(fault) => {
                tracing::debug!(
                    model,
                    milliseconds,
                    cause = advice::cause(fault, self),
                    "model fault"
                );
            }
        }
        outcome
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
        let mut post = transport::prepare(self, &self.endpoint.url, Some(body)).await?;
        if self.takes(Extra::CopilotHeaders) {
            post = describe_to_copilot(post, request, image_bytes > 0);
        }
        let mut draft = Draft::new(listener);
        if let Err(mut fault) = self.stream(post, &mut draft, listener).await {
            if image_bytes > 0 {
                fault.consider_images(image_bytes > text_bytes);
            }
            return Err(fault);
        }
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
        post: RequestBuilder,
        draft: &mut Draft<'_>,
        listener: &dyn Listener,
    ) -> Result<(), Fault> {
        let idle_limit = self.config.get(&settings::STREAM_IDLE);
        let idle_limit = if idle_limit.is_zero() { YEAR } else { idle_limit };
        let silent = || {
            Fault::new(FaultKind::Passing, format!("sent nothing for {}", text::spoken(idle_limit)))
        };
        let sent = timeout(idle_limit, transport::send(self, post)).await;
        let mut response = sent.map_err(|_| silent())??;
        let mut reader = Reader::new(self.endpoint.wire);
        // One timer serves the whole stream, since putting it off is far cheaper than making another.
        let mut silence = pin!(sleep(idle_limit));
        while !draft.is_closed {
            listener.room().await;
            let has_ended = draft.stop.is_some();
            let patience = if has_ended { idle_limit.min(USAGE_PATIENCE) } else { idle_limit };
            silence.as_mut().reset(Instant::now() + patience);
            let received = tokio::select! {
                biased;
                chunk = response.chunk() => chunk.map_err(|error| Fault::connection(error, true)),
                () = &mut silence => Err(silent()),
            };
            // Only the counts of tokens were still to come, and the reply is good without them.
            if received.is_err() && has_ended {
                return Ok(());
            }
            let chunk = received?;
            let outcome = reader.read(chunk.as_deref(), draft);
            draft.show();
            outcome?;
            if chunk.is_none() {
                return Ok(());
            }
        }
        drain(response).await;
        Ok(())
    }
}

/// Copilot counts a request as premium unless it is told that the agent began it, and refuses an
/// image that it was not told of.
fn describe_to_copilot(post: RequestBuilder, request: &Request, has_image: bool) -> RequestBuilder {
    let follows_a_result = request.messages.last().is_some_and(|last| last.role != Role::User);
    let post = post.header("x-initiator", if follows_a_result { "agent" } else { "user" });
    if has_image { post.header("copilot-vision-request", "true") } else { post }
}

/// A connection is used again only if its body was read to the end, which is due at once. The reply
/// waits for that only a moment.
async fn drain(response: Response) {
    let rest = sys::spawn(timeout(Duration::from_secs(1), http::body(response, 1 << 16)));
    let _ = timeout(Duration::from_millis(2), rest).await;
}
