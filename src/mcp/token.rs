//! Keeps the tokens of a login to a remote server, and refreshes them.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::spec::ServerSpec;
use crate::auth::profiles;
use crate::config::{Config, settings};
use crate::net::http;
use crate::sys::{self, fs};

const MAX_REPLY_BYTES: usize = 1 << 20;
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);
/// A token is refreshed this many seconds before it expires.
const EARLY_SECONDS: i64 = 30;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// The keychain, or a file that holds logins, cannot be read or written.
    #[error("{0}")]
    Storage(Cause),
    #[error("its login could not be refreshed: {0}")]
    Refresh(Cause),
}

/// The files that a server has beside its tokens, in `~/.chatcli/mcp_oauth`.
#[derive(Clone, Copy)]
pub enum LoginFile {
    /// Every login and logout rewrites this, which is how a running agent learns of them. Once it
    /// exists, the original's login no longer counts.
    Marker,
    /// This holds the challenge with which the server last refused a request.
    Challenge,
    /// This is locked by the process that is refreshing the token.
    RefreshLock,
    /// This is where the original keeps the details of its login.
    OriginalDetails,
}

/// What is kept in the keychain for one server.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Login {
    pub access: String,
    pub refresh: Option<String>,
    /// When the token is to be refreshed, in Unix seconds.
    pub renew_at: Option<i64>,
    /// The server that it was made for. No other origin is sent the token.
    pub resource: String,
    pub token_endpoint: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Whether the authorization server wants the secret in the form, and not in a header.
    pub secret_in_body: bool,
    /// The scopes that were asked for. A login for more scope asks for these again.
    pub scopes: Vec<String>,
}

/// What a token endpoint answers.
#[derive(Deserialize)]
pub struct TokenReply {
    access_token: String,
    refresh_token: Option<String>,
    /// Some servers give this number of seconds as a string, which is then not used.
    expires_in: Option<serde_json::Value>,
}

/// What the original keeps of a login besides its tokens.
#[derive(Default, Deserialize)]
struct OriginalDetails {
    resource: Option<String>,
    token_endpoint: Option<String>,
    client_id: Option<String>,
}

impl LoginFile {
    pub fn path(self, config: &Config, server: &str) -> PathBuf {
        let extension = match self {
            Self::Marker => "login",
            Self::Challenge => "challenge",
            Self::RefreshLock => "refresh",
            Self::OriginalDetails => "json",
        };
        let name = server.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
        config.dir().join("mcp_oauth").join(format!("{name}.{extension}"))
    }
}

fn storage(cause: impl Into<Cause>) -> TokenError {
    TokenError::Storage(cause.into())
}

/// The name of a server's login in the keychain, and in the original's file of profiles.
fn secret_name(server: &str) -> String {
    format!("mcp:{server}")
}

impl Login {
    /// Our login to this server, or else the original's, if it was made for this address.
    pub async fn load(
        config: &Config,
        spec: &ServerSpec,
        url: &Url,
    ) -> Result<Option<Self>, TokenError> {
        let login = match config.vault().get(&secret_name(&spec.name)).await.map_err(storage)? {
            Some(json) => serde_json::from_str(&json).ok(),
            // The original knows only the file's servers.
            None if spec.from_editor => None,
            None => Self::of_original(config, &spec.name).await?,
        };
        let Some(mut login) = login else { return Ok(None) };
        if login.resource.is_empty() {
            login.resource = url.to_string();
        }
        if !Url::parse(&login.resource).is_ok_and(|own| own.origin() == url.origin()) {
            return Ok(None);
        }
        login.mask(config);
        Ok(Some(login))
    }

    /// The original's login, unless there has been a login or logout here since.
    async fn of_original(config: &Config, server: &str) -> Result<Option<Self>, TokenError> {
        let marker = LoginFile::Marker.path(config, server);
        let details = LoginFile::OriginalDetails.path(config, server);
        let redactor = config.redactor.clone();
        let dir = config.get(&settings::AUTH_DIR);
        let id = secret_name(server);
        sys::blocking(move || {
            if marker.exists() {
                return Ok(None);
            }
            let profiles = profiles::read(&dir, &redactor).map_err(storage)?;
            let Some(profile) = profiles.into_iter().find(|profile| profile.id == id) else {
                return Ok(None);
            };
            let details = fs::read_text(&details, MAX_REPLY_BYTES as u64).unwrap_or_default();
            let details: OriginalDetails = serde_json::from_str(&details).unwrap_or_default();
            let client_id = details.client_id.filter(|id| !id.is_empty()).or(profile.client_id);
            let expires_ms = profile.expires.filter(|at| *at > 0);
            Ok(Some(Self {
                access: profile.secret,
                refresh: profile.refresh,
                renew_at: expires_ms.map(|at| at / 1000 - EARLY_SECONDS),
                resource: details.resource.unwrap_or_default(),
                token_endpoint: details.token_endpoint.unwrap_or_default(),
                client_id: client_id.unwrap_or_default(),
                ..Self::default()
            }))
        })
        .await
    }

    /// Keeps the tokens out of logs and transcripts.
    fn mask(&self, config: &Config) {
        for secret in self.refresh.iter().chain([&self.access]) {
            config.redactor.remember_login(secret);
        }
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= Timestamp::now().as_second())
    }

    /// A login whose token is not `stale`, or `None` if the user must log in again. A refresh token
    /// may work only once, so processes take turns, and each first looks at what the last stored.
    pub async fn renew(
        config: &Config,
        spec: &ServerSpec,
        url: &Url,
        stale: &str,
    ) -> Result<Option<Self>, TokenError> {
        if Self::load(config, spec, url).await?.is_none() {
            return Ok(None);
        }
        let path = LoginFile::RefreshLock.path(config, &spec.name);
        let _lock = sys::blocking(move || fs::lock(&path)).await.map_err(storage)?;
        let login = match Self::load(config, spec, url).await? {
            Some(login) if login.access == stale || login.is_due() => {
                login.refreshed(config).await.map_err(TokenError::Refresh)?
            }
            other => return Ok(other),
        };
        if let Some(login) = &login {
            login.save(config, &spec.name).await?;
        }
        Ok(login)
    }

    /// Trades the refresh token for new tokens. Returns `None` if there is none or it is refused.
    async fn refreshed(self, config: &Config) -> Result<Option<Self>, Cause> {
        let refresh = self.refresh.as_deref().unwrap_or_default();
        if refresh.is_empty() || self.token_endpoint.is_empty() {
            return Ok(None);
        }
        if let Ok(endpoint) = self.token_endpoint.parse() {
            http::load_roots(config, &endpoint).await;
        }
        let mut request = http::client(config)?.post(&self.token_endpoint).timeout(REFRESH_TIMEOUT);
        let mut form = vec![
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh),
            ("client_id", &self.client_id),
            ("resource", &self.resource),
        ];
        match &self.client_secret {
            Some(secret) if self.secret_in_body => form.push(("client_secret", secret)),
            Some(secret) => request = request.basic_auth(&self.client_id, Some(secret)),
            None => {}
        }
        let sent = request.header("accept", "application/json").form(&form).send().await;
        let response = sent.map_err(|error| http::cause(&error))?;
        match response.status().as_u16() {
            200..300 => {}
            400 | 401 | 403 => return Ok(None),
            status => return Err(format!("HTTP {status}").into()),
        }
        let reply = serde_json::from_slice(&http::body(response, MAX_REPLY_BYTES).await);
        Ok(reply.ok().map(|reply| self.with_tokens(config, reply)))
    }

    pub fn with_tokens(self, config: &Config, reply: TokenReply) -> Self {
        let lifetime = reply.expires_in.and_then(|seconds| seconds.as_i64());
        let renew_at = lifetime.filter(|seconds| *seconds > 0).map(|seconds| {
            Timestamp::now().as_second().saturating_add(seconds - EARLY_SECONDS.min(seconds / 2))
        });
        let refresh = reply.refresh_token.or(self.refresh);
        let login = Self { access: reply.access_token, refresh, renew_at, ..self };
        login.mask(config);
        login
    }

    /// Stores the login, and returns where it is now, in words for the user.
    pub async fn save(&self, config: &Config, server: &str) -> Result<String, TokenError> {
        let stored = config.vault().set(&secret_name(server), &json!(self).to_string()).await;
        Ok(stored.map_err(storage)?.to_string())
    }

    /// Forgets our login, and stops using the original's. Returns whether there was either.
    pub async fn forget(config: &Config, server: &str) -> Result<bool, TokenError> {
        let had_ours = config.vault().delete(&secret_name(server)).await.map_err(storage)?;
        if !had_ours && !matches!(Self::of_original(config, server).await, Ok(Some(_))) {
            return Ok(false);
        }
        announce_change(config, server).await?;
        Ok(true)
    }
}

/// Lets running agents know of a login or logout, which settles the last challenge.
pub async fn announce_change(config: &Config, server: &str) -> Result<(), TokenError> {
    let marker = LoginFile::Marker.path(config, server);
    let challenge = LoginFile::Challenge.path(config, server);
    sys::blocking(move || {
        // Mostly there is none, and one that stays only makes the next login ask for its scopes.
        let _ = std::fs::remove_file(challenge);
        fs::write_private(&marker, Timestamp::now().to_string().as_bytes())
            .map_err(|error| storage(format!("{} cannot be written: {error}", marker.display())))
    })
    .await
}
