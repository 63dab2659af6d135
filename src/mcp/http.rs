//! Requests to a remote server: its headers, its login, and the streamable HTTP transport.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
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
use crate::config::{Config, http};

pub type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Http {
    pub remote: Arc<Remote>,
    client: Client,
    config: Arc<Config>,
    inbox: Arc<Inbox>,
    login: Arc<Mutex<Option<Login>>>,
}

impl Http {
    pub async fn new(
        remote: &Remote,
        inbox: &Arc<Inbox>,
        config: &Arc<Config>,
    ) -> Result<Self, Failure> {
        let client = http::client(config).map_err(Failure::Lasting)?;
        let mut login = None;
        if !remote.headers.contains_key(AUTHORIZATION) {
            let loaded = Login::load(config, &inbox.entry, &remote.url).await;
            login = loaded.inspect_err(|cause| inbox.log.push(cause)).unwrap_or_default();
        }
        let (remote, login) = (Arc::new(remote.clone()), Arc::new(Mutex::new(login)));
        Ok(Self { remote, client, config: config.clone(), inbox: inbox.clone(), login })
    }

    pub fn streamable(self) -> StreamableHttpClientTransport<Self> {
        let headers = self.remote.headers.iter().map(|(name, value)| (name.clone(), value.clone()));
        let settings = StreamableHttpClientTransportConfig::with_uri(self.remote.url.as_str())
            .custom_headers(headers.collect());
        StreamableHttpClientTransport::with_client(self, settings)
    }

    /// A GET for events, or with a message a POST.
    pub async fn send(
        &self,
        url: &Url,
        message: Option<&ClientJsonRpcMessage>,
    ) -> Result<Response, Error> {
        self.authorized(|token| async move {
            let request = match message {
                Some(message) => self.client.post(url.clone()).json(message),
                None => self.client.get(url.clone()).header("accept", "text/event-stream"),
            };
            let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
            let response = request.headers(self.remote.headers.clone()).send().await?;
            Ok(response.error_for_status()?)
        })
        .await
    }

    /// Sends with the login's token, which is renewed when it is due, or once when it is refused.
    async fn authorized<T: Send, Sent: Future<Output = Result<T, Error>>>(
        &self,
        send: impl Fn(Option<String>) -> Sent,
    ) -> Result<T, Error> {
        let is_static = self.remote.headers.contains_key(AUTHORIZATION);
        let token = self.token(None).await?;
        let mut result = send(token.clone()).await;
        if !is_static
            && result.as_ref().is_err_and(is_refusal)
            && let Some(fresh) = self.token(Some(token.unwrap_or_default())).await?
        {
            result = send(Some(fresh)).await;
        }
        if result.as_ref().is_err_and(is_refusal) {
            let wrong =
                "it refused the credentials of its entry (HTTP 401); check `auth` and `headers`";
            self.inbox.break_off(if is_static {
                Failure::Lasting(wrong.into())
            } else {
                Failure::NeedsLogin
            });
        }
        result.map_err(without_url)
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
        Ok(token.await?.map_err(std::io::Error::other)?)
    }
}

/// The SDK knows a 401 only by its challenge, which not every server sends.
fn is_refusal(error: &Error) -> bool {
    match error {
        Error::AuthRequired(_) => true,
        Error::Client(error) => error.status() == Some(StatusCode::UNAUTHORIZED),
        Error::UnexpectedServerResponse(words) => words.starts_with("HTTP 401"),
        _ => false,
    }
}

/// Some servers take a key as part of their address.
fn without_url(error: Error) -> Error {
    match error {
        Error::Client(error) => std::io::Error::other(http::cause(&error.without_url())).into(),
        other => other,
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        self.authorized(|token| {
            self.client.post_message(
                uri.clone(),
                message.clone(),
                session.clone(),
                token,
                headers.clone(),
            )
        })
        .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let token = self.login.lock().await.as_ref().map(|login| login.access.clone());
        self.client.delete_session(uri, session, token, headers).await.map_err(without_url)
    }

    /// A server may refuse this stream and still take calls, so a refusal here decides nothing.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Error> {
        let token = self.token(None).await?;
        self.client.get_stream(uri, session, last_event, token, headers).await.map_err(without_url)
    }
}
