//! Logging in to a remote server, and keeping that login fresh.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use rmcp::transport::auth::AuthorizationManager;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::entry::{Endpoint, Entry};
use super::link::explain;
use crate::auth::profiles;
use crate::auth::vault;
use crate::config::{Config, settings};
use crate::net::browser::{self, Callback};
use crate::net::http;
use crate::sys::{self, fs};
use crate::text;

const MAX_REPLY_BYTES: usize = 1 << 20;

/// What is kept in the keychain.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Login {
    pub access: String,
    refresh: Option<String>,
    /// Unix seconds, a little early.
    renew_at: Option<i64>,
    /// The server that it was made for. No other origin is sent the token.
    resource: String,
    token_endpoint: String,
    client_id: String,
    client_secret: Option<String>,
    secret_in_body: bool,
}

/// A file that every login and logout rewrites, which is how a running agent learns of them. Once
/// it exists, the original's login no longer counts.
pub fn stamp(config: &Config, server: &str) -> PathBuf {
    side_file(config, server, "login")
}

fn side_file(config: &Config, server: &str, extension: &str) -> PathBuf {
    let name = server.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
    config.dir().join("mcp_oauth").join(format!("{name}.{extension}"))
}

async fn touch_stamp(config: &Config, server: &str) -> Result<(), String> {
    let path = stamp(config, server);
    sys::blocking(move || {
        fs::write_private(&path, Timestamp::now().to_string().as_bytes())
            .map_err(|error| format!("{} cannot be written: {error}", path.display()))
    })
    .await
}

fn secret_name(server: &str) -> String {
    format!("mcp:{server}")
}

impl Login {
    /// Ours, else the original's, if it was made for this address.
    pub async fn load(config: &Config, entry: &Entry, url: &Url) -> Result<Option<Self>, String> {
        let login = match config.vault().get(&secret_name(&entry.name)).await? {
            Some(json) => serde_json::from_str(&json).ok(),
            // The original knows only the file's servers.
            None if entry.from_editor => None,
            None => Self::of_original(config, entry, url).await?,
        };
        let fits = |login: &Self| {
            Url::parse(&login.resource).is_ok_and(|own| own.origin() == url.origin())
        };
        Ok(login.filter(fits).inspect(|login| login.hide(config)))
    }

    async fn of_original(
        config: &Config,
        entry: &Entry,
        url: &Url,
    ) -> Result<Option<Self>, String> {
        let server = &entry.name;
        let (stamp, details) = (stamp(config, server), side_file(config, server, "json"));
        let redactor = config.redactor.clone();
        let (dir, id, url) = (config.get(&settings::AUTH_DIR), secret_name(server), url.clone());
        sys::blocking(move || {
            let profiles =
                if stamp.exists() { Vec::new() } else { profiles::read(&dir, &redactor)? };
            let Some(profile) = profiles.into_iter().find(|profile| profile.id == id) else {
                return Ok(None);
            };
            let details = fs::read_text(&details, MAX_REPLY_BYTES as u64).unwrap_or_default();
            let details: Value = serde_json::from_str(&details).unwrap_or_default();
            let detail = |key: &str| {
                details[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
            };
            Ok(Some(Self {
                renew_at: profile.expires.filter(|at| *at > 0).map(|at| at / 1000 - 30),
                resource: detail("resource").unwrap_or(url.into()),
                token_endpoint: detail("token_endpoint").unwrap_or_default(),
                client_id: detail("client_id").or(profile.client_id).unwrap_or_default(),
                access: profile.secret,
                refresh: profile.refresh,
                ..Self::default()
            }))
        })
        .await
    }

    fn hide(&self, config: &Config) {
        self.refresh
            .iter()
            .chain([&self.access])
            .for_each(|secret| config.redactor.remember_login(secret));
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= Timestamp::now().as_second())
    }

    /// A login whose token is not `stale`, or `None` if the user must log in again. A refresh token
    /// may work only once, so processes take turns, and each first looks at what the last stored.
    pub async fn renew(
        config: &Config,
        entry: &Entry,
        url: &Url,
        stale: &str,
    ) -> Result<Option<Self>, String> {
        if Self::load(config, entry, url).await?.is_none() {
            return Ok(None);
        }
        let path = side_file(config, &entry.name, "refresh");
        let _turn =
            sys::blocking(move || fs::lock(&path)).await.map_err(|error| error.to_string())?;
        let login = match Self::load(config, entry, url).await? {
            Some(login) if login.access == stale || login.is_due() => {
                login.refreshed(config).await?
            }
            other => return Ok(other),
        };
        if let Some(login) = &login {
            login.save(config, &entry.name).await?;
        }
        Ok(login)
    }

    async fn refreshed(self, config: &Config) -> Result<Option<Self>, String> {
        let Some(refresh) = self
            .refresh
            .as_deref()
            .filter(|token| !token.is_empty() && !self.token_endpoint.is_empty())
        else {
            return Ok(None);
        };
        let mut request =
            http::client(config)?.post(&self.token_endpoint).timeout(Duration::from_secs(30));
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
        let failed = |cause: String| format!("its login could not be refreshed: {cause}");
        let sent = request.header("accept", "application/json").form(&form).send().await;
        let response = sent.map_err(|error| failed(http::cause(&error)))?;
        match response.status().as_u16() {
            200..300 => {}
            400 | 401 | 403 => return Ok(None),
            status => return Err(failed(format!("HTTP {status}"))),
        }
        let tokens = serde_json::from_slice(&http::body(response, MAX_REPLY_BYTES).await);
        Ok(self.with_tokens(config, &tokens.unwrap_or_default()))
    }

    fn with_tokens(self, config: &Config, tokens: &Value) -> Option<Self> {
        let life = tokens["expires_in"].as_i64().filter(|seconds| *seconds > 0);
        let login = Self {
            access: tokens["access_token"].as_str()?.to_owned(),
            refresh: tokens["refresh_token"].as_str().map(Into::into).or(self.refresh),
            renew_at: life
                .map(|life| Timestamp::now().as_second().saturating_add(life - 30.min(life / 2))),
            ..self
        };
        login.hide(config);
        Some(login)
    }

    async fn save(&self, config: &Config, server: &str) -> Result<vault::Place, String> {
        Ok(config.vault().set(&secret_name(server), &json!(self).to_string()).await?)
    }
}

/// Discovery, registration and PKCE. `tell` shows the user where to go. Gives the closing words.
pub async fn login(config: &Config, entry: &Entry, tell: impl Fn(&str)) -> Result<String, String> {
    let name = &entry.name;
    let url = match &entry.endpoint {
        Endpoint::Remote(remote) => &remote.url,
        Endpoint::Invalid(cause) => return Err(cause.clone()),
        Endpoint::Program(_) => {
            return Err(format!("`{name}` is a program, and takes its credentials from its `env`"));
        }
    };
    let port = u16::try_from(config.get(&settings::MCP_OAUTH_PORT)).unwrap_or_default();
    let callback = match Callback::bind(port, "/callback").await {
        Ok(callback) => callback,
        Err(_) => Callback::bind(0, "/callback").await.map_err(|error| error.to_string())?,
    };
    let failed = |error| {
        let cause = explain(&error).replace(url.as_str(), &url.origin().ascii_serialization());
        format!("the login to `{name}` failed: {}", text::one_line(&cause, 500))
    };
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(url.clone()).await.map_err(failed)?;
    // The SDK's own client checks the addresses that metadata names, but knows no private CA.
    if config.var(settings::CA_BUNDLE.name).is_some() {
        manager.with_client(http::client(config)?).map_err(failed)?;
    }
    let metadata = manager.resolve_metadata().await.map_err(failed)?.metadata;
    manager.set_metadata(metadata.clone());
    let scopes = manager.select_scopes(None, &[]);
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let client =
        manager.register_client("chatcli", &callback.url, &scopes).await.map_err(failed)?;
    let page = manager.get_authorization_url(&scopes).await.map_err(failed)?;
    let page = Url::parse(&page).map_err(|error| error.to_string())?;
    let asked = |key: &str| page.query_pairs().find(|(name, _)| name == key).unwrap_or_default().1;

    tell(&format!("To log in to `{name}`, open this address if your browser has not:\n\n{page}"));
    browser::open(config, page.as_str());
    let answer = callback.wait(Some(&asked("state"))).await?;
    let (code, issuer) =
        (answer.get("code").map_or("", String::as_str), answer.get("iss").map(String::as_str));
    let tokens = manager
        .exchange_code_for_token_with_issuer(code, &asked("state"), issuer)
        .await
        .map_err(failed)?;

    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
    let supports = |method: &str| {
        methods.and_then(Value::as_array).is_some_and(|all| all.contains(&method.into()))
    };
    let login = Login {
        resource: asked("resource").into_owned(),
        secret_in_body: supports("client_secret_post") && !supports("client_secret_basic"),
        token_endpoint: metadata.token_endpoint,
        client_id: client.client_id,
        client_secret: client.client_secret,
        ..Login::default()
    };
    let login = login.with_tokens(config, &json!(tokens)).ok_or("the server issued no token")?;
    let place = login.save(config, name).await?;
    touch_stamp(config, name).await?;
    Ok(format!("Logged in to `{name}`. The token is in {place}."))
}

pub async fn logout(config: &Config, server: &str) -> Result<String, String> {
    let (dir, id) = (config.get(&settings::AUTH_DIR), secret_name(server));
    let (stamp, deleted) = (stamp(config, server), config.vault().delete(&id).await?);
    let redactor = config.redactor.clone();
    let original = move || {
        !stamp.exists()
            && profiles::read(&dir, &redactor)
                .is_ok_and(|all| all.iter().any(|profile| profile.id == id))
    };
    if !deleted && !sys::blocking(original).await {
        return Ok(format!("There is no login to `{server}`."));
    }
    touch_stamp(config, server).await?;
    Ok(format!("Logged out of `{server}`."))
}
