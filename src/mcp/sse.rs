//! The legacy transport, which the SDK no longer has: events on one stream, messages by POST.

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use url::Url;

use super::http::{Error, Http};
use super::link::{Failure, explain};
use super::{message, streams};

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
        let mut events = streams::events(response);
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
            if let Some(message) = message::read(&data) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
