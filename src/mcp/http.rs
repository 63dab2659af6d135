//! Requests to a remote server: its headers, its login, and the streamable HTTP transport.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;
use tokio::sync::Mutex;
use url::Url;

use super::entry::Remote;
use super::link::{Failure, Inbox};
use super::oauth::Login;
use super::{message, streams};
use crate::config::Config;
use crate::net::http;
use crate::text;

const SESSION_ID: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

pub type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Http {
    pub remote: Arc<Remote>,
    client: Client,
    config: Arc<Config>,
    inbox: Arc<Inbox>,
    login: Arc<Mutex<Option<Login>>>,
    /// It has once granted the stream of its own messages.
    has_streamed: Arc<AtomicBool>,
}

impl Http {
    pub async fn new(
        remote: &Remote,
        inbox: &Arc<Inbox>,
        config: &Arc<Config>,
    ) -> Result<Self, Failure> {
        let client = http::client_for(config, &remote.url).await;
        let client = client.map_err(|error| Failure::Lasting(error.to_string()))?;
        let mut login = None;
        if !remote.headers.contains_key(AUTHORIZATION) {
            let loaded = Login::load(config, &inbox.entry, &remote.url).await;
            login = loaded.inspect_err(|cause| inbox.log.push(cause)).unwrap_or_default();
        }
        let (remote, login) = (Arc::new(remote.clone()), Arc::new(Mutex::new(login)));
        let (config, inbox) = (config.clone(), inbox.clone());
        Ok(Self { remote, client, config, inbox, login, has_streamed: Arc::default() })
    }

    pub fn streamable(self) -> StreamableHttpClientTransport<Self> {
        let settings = StreamableHttpClientTransportConfig::with_uri(self.remote.url.as_str());
        StreamableHttpClientTransport::with_client(self, settings)
    }

    /// For the legacy transport: a GET for events, or with a message a POST.
    pub async fn send(
        &self,
        url: &Url,
        message: Option<&ClientJsonRpcMessage>,
    ) -> Result<Response, Error> {
        let request = || match message {
            Some(message) => self.client.post(url.clone()).json(message),
            None => self.client.get(url.clone()).header(ACCEPT, EVENT_STREAM),
        };
        self.authorized(request).await?.error_for_status().map_err(without_url)
    }

    /// A request of the streamable transport.
    fn request(&self, method: Method, session: Option<&str>, headers: &Headers) -> RequestBuilder {
        let request = self.client.request(method, self.remote.url.clone());
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        let request = session.iter().fold(request, |request, id| request.header(SESSION_ID, *id));
        headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    async fn dispatch(
        &self,
        request: RequestBuilder,
        token: Option<&str>,
    ) -> Result<Response, Error> {
        let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
        request.headers(self.remote.headers.clone()).send().await.map_err(without_url)
    }

    /// Sends with the login's token, which is renewed when it is due, or once when it is refused.
    async fn authorized(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, Error> {
        let is_static = self.remote.headers.contains_key(AUTHORIZATION);
        let token = self.token(None).await?;
        let mut response = self.dispatch(request(), token.as_deref()).await?;
        if !is_static
            && response.status() == StatusCode::UNAUTHORIZED
            && let Some(fresh) = self.token(Some(token.unwrap_or_default())).await?
        {
            response = self.dispatch(request(), Some(&fresh)).await?;
        }
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let wrong =
            "it refused the credentials of its entry (HTTP 401); check `auth` and `headers`";
        let failure = if is_static { Failure::Lasting(wrong.into()) } else { Failure::NeedsLogin };
        self.inbox.break_off(failure);
        Err(error(wrong.into()))
    }

    async fn token(&self, refused: Option<String>) -> Result<Option<String>, Error> {
        let this = self.clone();
        // On a task of its own: a refresh that is dropped halfway would lose the new tokens.
        let token = tokio::spawn(async move {
            let mut login = this.login.lock().await;
            let due =
                login.as_ref().filter(|login| login.is_due()).map(|login| login.access.clone());
            if let Some(stale) = refused.as_ref().or(due.as_ref()) {
                let renewed =
                    Login::renew(&this.config, &this.inbox.entry, &this.remote.url, stale).await?;
                // One that cannot be renewed early is used for as long as the server takes it.
                if renewed.is_some() || refused.is_some() {
                    *login = renewed;
                }
            }
            let token = login.as_ref().map(|login| login.access.clone());
            Ok::<_, String>(token.inspect(|token| this.inbox.log.hide(token)))
        });
        token.await?.map_err(error)
    }
}

fn error(cause: String) -> Error {
    std::io::Error::other(cause).into()
}

/// Some servers take a key as part of their address.
fn without_url(cause: reqwest::Error) -> Error {
    error(http::cause(&cause.without_url()))
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success() && kind.is_some_and(|kind| kind.starts_with(EVENT_STREAM))
}

/// The SDK parses the events of a response itself, so each is first put in order.
fn checked_events(response: Response) -> BoxStream<'static, Result<Sse, SseError>> {
    let checked = |mut event: Sse| {
        let message = event.data.as_deref().and_then(message::read);
        event.data = message.and_then(|message| serde_json::to_string(&message).ok());
        Ok(event)
    };
    streams::events(response).map(checked).boxed()
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let request = || self.request(Method::POST, session.as_deref(), &headers).json(&message);
        let response = self.authorized(request).await?;
        let status = response.status();
        // Simple servers answer a notification in every way, and none of them matters.
        let ClientJsonRpcMessage::Request(asked) = message else {
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let granted = response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok());
        let granted = granted.map(str::to_owned);
        if is_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(checked_events(response), granted));
        } else if status == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let body = http::body(response, message::MAX_BYTES + 1).await;
        let body = String::from_utf8_lossy(&body);
        let reply = match message::read(&body) {
            Some(reply @ ServerJsonRpcMessage::Response(_)) => reply,
            Some(ServerJsonRpcMessage::Error(refusal))
                if refusal.id.as_ref() == Some(&asked.id) && status != StatusCode::NOT_FOUND =>
            {
                ServerJsonRpcMessage::Error(refusal)
            }
            _ if session.is_some() && forgets_session(status) => return Err(Error::SessionExpired),
            Some(ServerJsonRpcMessage::Error(refusal)) => {
                ServerJsonRpcMessage::error(refusal.error, Some(asked.id))
            }
            _ => {
                let cause = match body.len() > message::MAX_BYTES {
                    true => message::TOO_LONG.to_owned(),
                    false => format!("HTTP {status}: {}", text::one_line(&body, 16 << 10)),
                };
                // One call that fails does not cost the connection.
                if !matches!(asked.request, ClientRequest::CallToolRequest(_)) {
                    return Err(error(cause));
                }
                message::failure(asked.id, cause)
            }
        };
        Ok(StreamableHttpPostResponse::Json(reply, granted))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let token = self.login.lock().await.as_ref().map(|login| login.access.clone());
        let request = self.request(Method::DELETE, Some(&session), &headers);
        self.dispatch(request, token.as_deref()).await.map(drop)
    }

    /// A server may refuse this stream and still take calls, so a refusal here decides nothing.
    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Error> {
        let request = self.request(Method::GET, session.as_deref(), &headers);
        let request =
            last_event.iter().fold(request, |request, id| request.header("last-event-id", id));
        let response = self.dispatch(request, self.token(None).await?.as_deref()).await?;
        if is_stream(&response) {
            self.has_streamed.store(true, Relaxed);
            return Ok(checked_events(response));
        }
        Err(match response.status() {
            _ if !self.has_streamed.load(Relaxed) => Error::ServerDoesNotSupportSse,
            status if session.is_some() && forgets_session(status) => Error::SessionExpired,
            status => error(format!("HTTP {status}")),
        })
    }
}

/// How a server that was restarted answers: 404 by the specification, 400 in the SDK's examples.
fn forgets_session(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
}
