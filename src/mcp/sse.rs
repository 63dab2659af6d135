//! The legacy transport, which the SDK no longer has: events on one stream, messages by POST.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use sse_stream::SseStream;
use url::Url;

use super::http::{Error, Http};
use super::link::{Failure, MAX_MESSAGE_BYTES, explain};

pub struct Sse {
    http: Http,
    endpoint: Url,
    events: BoxStream<'static, sse_stream::Sse>,
}

impl Sse {
    pub async fn open(http: Http) -> Result<Self, Failure> {
        let url = &http.remote.url;
        let response =
            http.send(url, None).await.map_err(|error| Failure::Passing(explain(&error)))?;
        // The parser would gather an event of any size, so the stream ends at one that is too big.
        let gathered = Arc::new(AtomicUsize::new(0));
        let counted = gathered.clone();
        let bytes = response.bytes_stream().take_while(move |chunk| {
            let fits =
                |chunk: &bytes::Bytes| counted.fetch_add(chunk.len(), Relaxed) < MAX_MESSAGE_BYTES;
            std::future::ready(chunk.as_ref().is_ok_and(fits))
        });
        let mut events = SseStream::from_bytes_stream(bytes)
            .filter_map(move |event| {
                std::future::ready(event.ok().inspect(|_| gathered.store(0, Relaxed)))
            })
            .boxed();
        while let Some(event) = events.next().await {
            if event.event.as_deref() == Some("endpoint") {
                let endpoint = url.join(event.data.unwrap_or_default().trim()).ok();
                let endpoint = endpoint.filter(|endpoint| endpoint.origin() == url.origin());
                let elsewhere = "it wants messages sent to another origin than that of its `url`";
                let endpoint = endpoint.ok_or_else(|| Failure::Lasting(elsewhere.into()))?;
                return Ok(Self { http, endpoint, events });
            }
        }
        Err(Failure::Passing("its reply names no endpoint, so it may not be an SSE server".into()))
    }
}

impl Transport<RoleClient> for Sse {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        let (http, endpoint) = (self.http.clone(), self.endpoint.clone());
        async move { http.send(&endpoint, Some(&message)).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.data.unwrap_or_default();
            if let Ok(message) = serde_json::from_str(&data) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
