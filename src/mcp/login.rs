//! Logs in to a remote server in the user's browser, by OAuth with PKCE.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession,
};
use serde_json::{Value, json};
use url::Url;

use super::challenge::Challenge;
use super::connection::Connector;
use super::failure::{ConnectionFailure, explain};
use super::log::Log;
use super::spec::{Endpoint, OAuthClient, Remote, ServerSpec};
use super::token::{self, Login, LoginFile, TokenError};
use crate::config::{Config, settings};
use crate::net::browser::{self, Callback};
use crate::net::http;
use crate::turn::Turn;
use crate::{sys, text};

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("{0}")]
    InvalidEntry(String),
    #[error("`{0}` is a program, and takes its credentials from its `env`")]
    NotRemote(String),
    #[error("port {0} cannot take the login's redirect ({1}); end the program that uses it")]
    PortTaken(u16, std::io::Error),
    #[error(
        "the authorization server of `{name}` does not register clients by itself. Register one \
         there with the redirect address {redirect}, and add \
         `\"oauth\": {{\"clientId\": \"…\"}}` to the server's entry"
    )]
    NeedsClient { name: String, redirect: String },
    #[error("the login to `{name}` failed: {cause}")]
    Failed { name: String, cause: String },
    #[error(transparent)]
    Token(#[from] TokenError),
}

/// One login in progress.
struct LoginAttempt<'a> {
    config: &'a Arc<Config>,
    spec: &'a ServerSpec,
    remote: &'a Remote,
}

/// Logs in, and returns the closing words for the user. `tell` shows the user where to go.
pub async fn login(
    config: &Arc<Config>,
    spec: &ServerSpec,
    tell: impl Fn(&str),
) -> Result<String, LoginError> {
    log_in(config, spec, |page| open_in_browser(config, spec, page, tell)).await
}

/// Logs in as `login` does, but has the editor show the page if it can.
pub async fn login_through_editor(turn: &Turn, spec: &ServerSpec) -> Result<String, LoginError> {
    let config = &turn.session.process.config;
    let show = |page: String| async move {
        let message = format!("Log in to the MCP server {}.", spec.name);
        if turn.editor.show_page(&message, &page).await.is_err() {
            open_in_browser(config, spec, page, |words| turn.say(words)).await;
        }
    };
    log_in(config, spec, show).await
}

/// This never completes, since nothing tells us that the user has closed the page.
async fn open_in_browser(
    config: &Arc<Config>,
    spec: &ServerSpec,
    page: String,
    tell: impl Fn(&str),
) {
    let name = &spec.name;
    tell(&format!("To log in to `{name}`, open this address if your browser has not:\n\n{page}"));
    let config = config.clone();
    sys::blocking(move || browser::open(&config, &page)).await;
    std::future::pending().await
}

/// `show` leads the user to the login's page, and completes only if they decline to go there.
async fn log_in<Shown: Future<Output = ()>>(
    config: &Arc<Config>,
    spec: &ServerSpec,
    show: impl FnOnce(String) -> Shown,
) -> Result<String, LoginError> {
    let name = &spec.name;
    let remote = match &spec.endpoint {
        Endpoint::Remote(remote) => remote,
        Endpoint::Invalid(cause) => return Err(LoginError::InvalidEntry(cause.clone())),
        Endpoint::Program(_) => return Err(LoginError::NotRemote(name.clone())),
    };
    let login = Box::pin(LoginAttempt { config, spec, remote }.run(show)).await?;
    let place = login.save(config, name).await?;
    token::announce_change(config, name).await?;
    Ok(format!("Logged in to `{name}`. The token is in {place}."))
}

/// Forgets a server's tokens, and returns the closing words for the user.
pub async fn logout(config: &Config, server: &str) -> Result<String, TokenError> {
    Ok(if Login::forget(config, server).await? {
        format!("Logged out of `{server}`.")
    } else {
        format!("There is no login to `{server}`.")
    })
}

impl LoginAttempt<'_> {
    async fn run<Shown: Future<Output = ()>>(
        &self,
        show: impl FnOnce(String) -> Shown,
    ) -> Result<Login, LoginError> {
        let failed = |error: AuthError| self.failure(&explain(&error));
        let callback = self.listen_for_redirect().await?;
        let challenges = self.challenges().await;
        let mut manager = self.manager().await?;
        let header = challenges.first().map(|challenge| challenge.header.as_str());
        let metadata =
            manager.resolve_metadata_from_challenge(header).await.map_err(failed)?.metadata;
        manager.set_metadata(metadata.clone());
        let scopes = self.scopes(&manager, &challenges).await;
        let client = self.client(&mut manager, &metadata, &callback.url, &scopes).await?;

        let mut request = AuthorizationRequest::new(&callback.url)
            .with_initial_scope_selection()
            .with_scopes(scopes.clone());
        request.client_id = client.client_id;
        request.client_secret.clone_from(&client.client_secret);
        request.client_metadata_url = client.metadata_url;
        let session = AuthorizationSession::new(manager, request).await;
        let session = session.map_err(|(_, error)| failed(error))?;
        let page = Url::parse(session.get_authorization_url());
        let page = page.map_err(|error| self.failure(&error.to_string()))?;

        let state = parameter(&page, "state");
        let redirect = tokio::select! {
            biased;
            () = show(page.to_string()) => return Err(self.failure("its page was not opened")),
            redirect = callback.wait(Some(&state)) => redirect,
        };
        let redirect = redirect.map_err(|error| self.failure(&error.to_string()))?;
        let code = redirect.get("code").map_or("", String::as_str);
        let issuer = redirect.get("iss").map(String::as_str);
        let tokens =
            session.handle_callback_with_issuer(code, &state, issuer).await.map_err(failed)?;
        let tokens = serde_json::from_value(json!(tokens));
        let tokens = tokens.map_err(|_| self.failure("the server issued no token"))?;

        let login = Login {
            resource: parameter(&page, "resource"),
            client_id: parameter(&page, "client_id"),
            client_secret: client.client_secret,
            secret_in_body: wants_secret_in_body(&metadata),
            token_endpoint: metadata.token_endpoint,
            scopes,
            ..Login::default()
        };
        Ok(login.with_tokens(self.config, tokens))
    }

    /// A client that was registered beforehand has its port in its redirect address, so only one
    /// that registers now can move to a free port.
    async fn listen_for_redirect(&self) -> Result<Callback, LoginError> {
        let oauth = &self.remote.oauth;
        let usual = u16::try_from(self.config.get(&settings::MCP_OAUTH_PORT)).unwrap_or_default();
        let port = oauth.callback_port.unwrap_or(usual);
        let is_fixed = oauth.callback_port.is_some() || oauth.client_id.is_some();
        let callback = match Callback::bind(port, "/callback").await {
            Err(_) if !is_fixed => Callback::bind(0, "/callback").await,
            callback => callback,
        };
        callback.map_err(|cause| LoginError::PortTaken(port, cause))
    }

    /// The challenge with which the server refuses to connect now, and the one with which it last
    /// refused an agent. Either may be missing.
    async fn challenges(&self) -> Vec<Challenge> {
        let path = LoginFile::Challenge.path(self.config, &self.spec.name);
        let url = self.remote.url.clone();
        let saved = sys::blocking(move || Challenge::load(&path, &url)).await;
        let log = Arc::new(Log::new(self.config.redactor.clone()));
        let connector =
            Connector { spec: self.spec, log: &log, config: self.config, offers_forms: false };
        let fresh = match connector.open().await {
            Ok((connection, _)) => {
                connection.close(&Default::default()).await;
                None
            }
            Err(ConnectionFailure::NeedsLogin(challenge)) => challenge,
            Err(_) => None,
        };
        fresh.into_iter().chain(saved).collect()
    }

    async fn manager(&self) -> Result<AuthorizationManager, LoginError> {
        let failed = |error: AuthError| self.failure(&explain(&error));
        let making = AuthorizationManager::new_allowing_private_addresses(self.remote.url.clone());
        // The SDK reads the system's TLS roots as it makes its clients.
        let runtime = tokio::runtime::Handle::current();
        let mut manager = sys::blocking(move || runtime.block_on(making)).await.map_err(failed)?;
        // The SDK's own client checks the addresses that metadata names, but knows no private CA.
        if self.config.var(settings::CA_BUNDLE.name).is_some() {
            let client = http::client_for(self.config, &self.remote.url)
                .await
                .map_err(|error| self.failure(&error.to_string()))?;
            manager.with_client(client).map_err(failed)?;
        }
        Ok(manager)
    }

    /// The scopes to ask for. A login for more scope replaces the token, so it must ask again for
    /// all that the old one had.
    async fn scopes(
        &self,
        manager: &AuthorizationManager,
        challenges: &[Challenge],
    ) -> Vec<String> {
        let url = &self.remote.url;
        let mut scopes = self.remote.oauth.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        for challenge in challenges.iter().filter(|challenge| challenge.wants_more_scope(url)) {
            scopes.extend(challenge.scopes(url));
            if let Ok(Some(old)) = Login::load(self.config, self.spec, url).await {
                scopes.extend(old.scopes);
            }
        }
        scopes.sort();
        scopes.dedup();
        scopes
    }

    /// The client that the entry names if the authorization server takes it, or else a new one.
    /// The SDK's session could register one too, but would not give us its secret for a refresh.
    async fn client(
        &self,
        manager: &mut AuthorizationManager,
        metadata: &AuthorizationMetadata,
        redirect: &str,
        scopes: &[String],
    ) -> Result<OAuthClient, LoginError> {
        let named = &self.remote.oauth;
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported")
                == Some(&Value::Bool(true));
        if named.client_id.is_some() || (named.metadata_url.is_some() && takes_documents) {
            return Ok(named.clone());
        }
        if metadata.registration_endpoint.is_none() {
            let name = self.spec.name.clone();
            return Err(LoginError::NeedsClient { name, redirect: redirect.to_owned() });
        }
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let registered = manager.register_client("chatcli", redirect, &scopes).await;
        let registered = registered.map_err(|error| self.failure(&explain(&error)))?;
        Ok(OAuthClient {
            client_id: Some(registered.client_id),
            client_secret: registered.client_secret,
            ..OAuthClient::default()
        })
    }

    /// Some servers take a key as part of their address, so only its origin is shown.
    fn failure(&self, cause: &str) -> LoginError {
        let url = &self.remote.url;
        let cause = cause.replace(url.as_str(), &url.origin().ascii_serialization());
        LoginError::Failed { name: self.spec.name.clone(), cause: text::one_line(&cause, 500) }
    }
}

/// The value of a query parameter, which is empty if the address has none of that name.
fn parameter(url: &Url, name: &str) -> String {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name).unwrap_or_default();
    value.into_owned()
}

fn wants_secret_in_body(metadata: &AuthorizationMetadata) -> bool {
    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
    let supports = |method: &str| {
        methods.and_then(Value::as_array).is_some_and(|methods| methods.contains(&method.into()))
    };
    supports("client_secret_post") && !supports("client_secret_basic")
}
