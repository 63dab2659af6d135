//! The legacy transport, which the SDK no longer has: events on one stream, messages by POST.

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use url::Url;

use super::failure::{ConnectionFailure, explain};
use super::http::{HttpClient, TransportError};
use super::{message, streams};

pub struct SseTransport {
    http: HttpClient,
    /// The address to which messages are posted. The server names it in its first event.
    endpoint: Url,
    events: BoxStream<'static, sse_stream::Sse>,
}

impl SseTransport {
    pub async fn open(http: HttpClient) -> Result<Self, ConnectionFailure> {
        let url = &http.remote.url;
        let response = http
            .send(url, None)
            .await
            .map_err(|error| ConnectionFailure::Temporary(explain(&error)))?;
        let mut events = streams::events(response);
        while let Some(event) = events.next().await {
            if event.event.as_deref() == Some("endpoint") {
                let endpoint = url.join(event.data.unwrap_or_default().trim()).ok();
                let endpoint = endpoint.filter(|endpoint| endpoint.origin() == url.origin());
                let elsewhere = "it wants messages sent to another origin than that of its `url`";
                let endpoint =
                    endpoint.ok_or_else(|| ConnectionFailure::Permanent(elsewhere.into()))?;
                return Ok(Self { http, endpoint, events });
            }
        }
        Err(ConnectionFailure::Temporary(
            "its reply names no endpoint, so it may not be an SSE server".into(),
        ))
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = TransportError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), TransportError>> + Send + 'static {
        let http = self.http.clone();
        let endpoint = self.endpoint.clone();
        async move { http.send(&endpoint, Some(&message)).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.data.unwrap_or_default();
            if let Some(message) = message::read(&data) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), TransportError> {
        Ok(())
    }
}
