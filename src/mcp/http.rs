//! Requests to a remote server: its headers, its login, and the streamable HTTP transport.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;
use tokio::sync::Mutex;
use url::Url;

use super::challenge::Challenge;
use super::failure::ConnectionFailure;
use super::handler::ConnectionState;
use super::message::UnreadableReply;
use super::spec::Remote;
use super::token::{Login, LoginFile, TokenError};
use super::{headers_helper, message, streams};
use crate::config::Config;
use crate::net::http;
use crate::sys::{self, Slot};
use crate::text;

const SESSION_ID: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

pub type TransportError = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// Sends the requests of one connection, with the entry's headers and the login's token.
#[derive(Clone)]
pub struct HttpClient {
    pub remote: Arc<Remote>,
    client: Client,
    /// The entry's headers, with those that its helper last printed.
    headers: Arc<Slot<HeaderMap>>,
    config: Arc<Config>,
    state: Arc<ConnectionState>,
    /// The lock is held during a refresh, so that the other requests wait for its token.
    login: Arc<Mutex<Option<Login>>>,
    /// Whether the server has ever granted the stream of its own messages.
    has_streamed: Arc<AtomicBool>,
}

impl HttpClient {
    pub async fn new(
        remote: &Remote,
        state: &Arc<ConnectionState>,
        config: &Arc<Config>,
    ) -> Result<Self, ConnectionFailure> {
        let client = http::client_for(config, &remote.url).await;
        let client = client.map_err(|cause| ConnectionFailure::Permanent(cause.to_string()))?;
        let this = Self {
            remote: Arc::new(remote.clone()),
            client,
            headers: Arc::default(),
            config: config.clone(),
            state: state.clone(),
            login: Arc::default(),
            has_streamed: Arc::default(),
        };
        this.make_headers().await.map_err(ConnectionFailure::Permanent)?;
        if !this.has_own_credentials() {
            this.load_login().await;
        }
        Ok(this)
    }

    pub fn streamable(self) -> StreamableHttpClientTransport<Self> {
        let settings = StreamableHttpClientTransportConfig::with_uri(self.remote.url.as_str());
        StreamableHttpClientTransport::with_client(self, settings)
    }

    /// Makes a request of the older transport: a POST of a message, or else a GET for events.
    pub async fn send(
        &self,
        url: &Url,
        message: Option<&ClientJsonRpcMessage>,
    ) -> Result<Response, TransportError> {
        let request = || match message {
            Some(message) => self.client.post(url.clone()).json(message),
            None => self.client.get(url.clone()).header(ACCEPT, EVENT_STREAM),
        };
        let response = self.send_authorized(request).await?;
        if let Some(challenge) = self.scope_challenge(&response) {
            return Err(self.demand_login(Some(challenge)));
        }
        response.error_for_status().map_err(without_url)
    }

    /// Whether the entry gives an `Authorization` header, which then takes the place of a login.
    fn has_own_credentials(&self) -> bool {
        self.headers.get().contains_key(AUTHORIZATION)
    }

    async fn make_headers(&self) -> Result<(), String> {
        let name = &self.state.spec.name;
        let headers =
            headers_helper::headers(&self.remote, name, &self.config, &self.state.log).await?;
        self.headers.set(headers);
        Ok(())
    }

    /// Builds a request of the streamable transport.
    fn request(&self, method: Method, session: Option<&str>, headers: &Headers) -> RequestBuilder {
        let mut request = self.client.request(method, self.remote.url.clone());
        request = request.header(ACCEPT, "application/json, text/event-stream");
        if let Some(id) = session {
            request = request.header(SESSION_ID, id);
        }
        for (name, value) in headers {
            request = request.header(name, value);
        }
        request
    }

    async fn send_with(
        &self,
        mut request: RequestBuilder,
        token: Option<&str>,
    ) -> Result<Response, TransportError> {
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        request.headers(self.headers.get()).send().await.map_err(without_url)
    }

    /// Sends a request with the login's token. If that is refused and there is a better one, the
    /// request is sent once more. A 401 that remains breaks off the connection.
    async fn send_authorized(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Response, TransportError> {
        let token = self.token(None).await?;
        let mut response = self.send_with(request(), token.as_deref()).await?;
        let is_refused =
            matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        if is_refused && self.remote.headers_helper.is_some() {
            self.make_headers().await.map_err(transport_error)?;
            response = self.send_with(request(), token.as_deref()).await?;
        }
        if self.has_own_credentials() {
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
            let cause =
                "it refused the credentials of its entry (HTTP 401); check `auth` and `headers`";
            self.state.break_off(ConnectionFailure::Permanent(cause.into()));
            return Err(transport_error(cause));
        }

        let better_token = if response.status() == StatusCode::UNAUTHORIZED {
            self.token(Some(token.unwrap_or_default())).await?
        } else if self.scope_challenge(&response).is_some() {
            // The user may have logged in for that scope since this connection was made.
            self.load_login().await.filter(|stored| Some(stored) != token.as_ref())
        } else {
            return Ok(response);
        };
        if better_token.is_some() {
            response = self.send_with(request(), better_token.as_deref()).await?;
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = Challenge::of(&response);
            self.save_challenge(challenge.clone()).await;
            return Err(self.demand_login(challenge));
        }
        self.save_challenge(self.scope_challenge(&response)).await;
        Ok(response)
    }

    /// The challenge of a response that a login for more scope would mend.
    fn scope_challenge(&self, response: &Response) -> Option<Challenge> {
        if self.has_own_credentials() { None } else { Challenge::for_more_scope(response) }
    }

    fn demand_login(&self, challenge: Option<Challenge>) -> TransportError {
        self.state.break_off(ConnectionFailure::NeedsLogin(challenge));
        transport_error("it needs a login")
    }

    /// Leaves the challenge where the next login finds it.
    async fn save_challenge(&self, challenge: Option<Challenge>) {
        let Some(challenge) = challenge else { return };
        let path = LoginFile::Challenge.path(&self.config, &self.state.spec.name);
        if let Err(error) = sys::blocking(move || challenge.save(&path)).await {
            self.state.log.push(&format!("its challenge was not saved for the login: {error}"));
        }
    }

    /// Takes up the login that is stored now, and returns its token.
    async fn load_login(&self) -> Option<String> {
        let mut login = self.login.lock().await;
        match Login::load(&self.config, &self.state.spec, &self.remote.url).await {
            Ok(stored) => *login = stored,
            Err(cause) => self.state.log.push(&cause.to_string()),
        }
        self.hidden_token(login.as_ref())
    }

    /// The token to send. It is renewed first if it is due, or if it is the one that was `refused`.
    async fn token(&self, refused: Option<String>) -> Result<Option<String>, TransportError> {
        let this = self.clone();
        // A refresh that is dropped halfway would lose the new tokens, so it gets a task of its own.
        let token = sys::spawn(async move {
            let mut login = this.login.lock().await;
            let due = login.as_ref().filter(|login| login.is_due()).map(|login| &login.access);
            if let Some(stale) = refused.as_ref().or(due) {
                let renewed =
                    Login::renew(&this.config, &this.state.spec, &this.remote.url, stale).await?;
                // One that cannot be renewed early is used for as long as the server takes it.
                if renewed.is_some() || refused.is_some() {
                    *login = renewed;
                }
            }
            Ok::<_, TokenError>(this.hidden_token(login.as_ref()))
        });
        token.await?.map_err(transport_error)
    }

    /// The login's token, which the log masks from now on.
    fn hidden_token(&self, login: Option<&Login>) -> Option<String> {
        let token = &login?.access;
        self.state.log.hide(token);
        Some(token.clone())
    }

    /// Tells the model and the user which login a refused request needs.
    fn scope_advice(&self, challenge: &Challenge) -> String {
        let scopes = text::one_line(&challenge.scopes(&self.remote.url).join(" "), 200);
        let how = self.state.spec.how_to_log_in();
        format!("this needs more permission than the login has ({scopes}). To grant it, {how}.")
    }
}

fn transport_error(cause: impl ToString) -> TransportError {
    std::io::Error::other(cause.to_string()).into()
}

/// Some servers take a key as part of their address, so an error must not show it.
fn without_url(cause: reqwest::Error) -> TransportError {
    transport_error(http::cause(&cause.without_url()))
}

/// Whether the connection is of no use unless this request succeeds.
fn is_vital(request: &ClientRequest) -> bool {
    matches!(
        request,
        ClientRequest::DiscoverRequest(_)
            | ClientRequest::InitializeRequest(_)
            | ClientRequest::ListToolsRequest(_)
    )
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

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, TransportError> {
        let request = || self.request(Method::POST, session.as_deref(), &headers).json(&message);
        let response = self.send_authorized(request).await?;
        let status = response.status();
        // Simple servers answer a notification in every way, and none of them matters.
        let ClientJsonRpcMessage::Request(asked) = message else {
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let granted = response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok());
        let granted = granted.map(str::to_owned);
        if is_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(checked_events(response), granted));
        }
        if status == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if let Some(challenge) = self.scope_challenge(&response) {
            if is_vital(&asked.request) {
                return Err(self.demand_login(Some(challenge)));
            }
            // The server's other tools go on working with the scopes that the login has.
            let refusal = message::failure(asked.id, self.scope_advice(&challenge));
            return Ok(StreamableHttpPostResponse::Json(refusal, granted));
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
            _ if session.is_some() && forgets_session(status) => {
                return Err(TransportError::SessionExpired);
            }
            Some(ServerJsonRpcMessage::Error(refusal)) => {
                ServerJsonRpcMessage::error(refusal.error, Some(asked.id))
            }
            _ => {
                let cause = if body.len() > message::MAX_BYTES {
                    UnreadableReply::TooLong.to_string()
                } else {
                    format!("HTTP {status}: {}", text::one_line(&body, 16 << 10))
                };
                // One call that fails does not cost the connection.
                if is_vital(&asked.request) {
                    return Err(transport_error(cause));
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
    ) -> Result<(), TransportError> {
        let token = self.login.lock().await.as_ref().map(|login| login.access.clone());
        let request = self.request(Method::DELETE, Some(&session), &headers);
        self.send_with(request, token.as_deref()).await.map(drop)
    }

    /// A server may refuse this stream and still take calls, so a refusal here decides nothing.
    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, TransportError> {
        let mut request = self.request(Method::GET, session.as_deref(), &headers);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = self.send_with(request, self.token(None).await?.as_deref()).await?;
        if is_stream(&response) {
            self.has_streamed.store(true, Relaxed);
            return Ok(checked_events(response));
        }
        Err(match response.status() {
            _ if !self.has_streamed.load(Relaxed) => TransportError::ServerDoesNotSupportSse,
            status if session.is_some() && forgets_session(status) => {
                TransportError::SessionExpired
            }
            status => transport_error(format!("HTTP {status}")),
        })
    }
}

/// Whether this is how a restarted server answers. The specification says 404, and the SDK's
/// examples say 400.
fn forgets_session(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
}
