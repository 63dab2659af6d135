//! The logins that end in a key without the user pasting one. Neither borrows a client id.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use url::Url;
use uuid::Uuid;

use super::endpoint::{AddressError, Endpoint, Target};
use crate::config::setup::Setup;
use crate::config::{Config, settings};
use crate::net::browser::{Callback, RedirectError};
use crate::net::http;
use crate::providers::Provider;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 64 << 10;
const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(
        "the device login needs a GitHub OAuth app of your own: set CHATCLI_COPILOT_CLIENT_ID to \
         its client id. Or give a token, here or in GITHUB_COPILOT_TOKEN"
    )]
    NoClientId,
    #[error("no browser could be opened; run `chatcli auth login openrouter` in a terminal")]
    NoBrowser,
    #[error("cannot listen for the browser: {0}")]
    NoListener(std::io::Error),
    #[error("the login server's address is not a URL: {0}")]
    BadUrl(#[from] url::ParseError),
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error(transparent)]
    Network(#[from] http::SetupError),
    #[error(transparent)]
    Redirect(#[from] RedirectError),
    #[error("the login failed: {0}")]
    Unreachable(String),
    #[error("the login failed: the server answered {0}, and not in JSON")]
    NotJson(StatusCode),
    #[error("the login was refused: {0}")]
    Refused(String),
    #[error("the code expired before it was entered; log in again")]
    Expired,
}

/// Runs OpenRouter's PKCE flow. `show` gets the page that the user must open, and says whether the
/// user can see it.
pub async fn openrouter(
    config: &Config,
    provider: &'static Provider,
    show: impl FnOnce(&str) -> bool,
) -> Result<String, LoginError> {
    let endpoint = Endpoint::new(Setup::new(provider, config), &Target::default())?;
    let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
    // The flow has no `state`, so the path is what another page cannot guess.
    let callback = Callback::bind(0, &format!("/{}", Uuid::new_v4().simple())).await;
    let callback = callback.map_err(LoginError::NoListener)?;
    let mut page = endpoint.url.join("/auth")?;
    page.query_pairs_mut()
        .append_pair("callback_url", &callback.url)
        .append_pair("code_challenge", &challenge)
        .append_pair("code_challenge_method", "S256");
    if !show(page.as_str()) {
        return Err(LoginError::NoBrowser);
    }
    let query = callback.wait(None).await?;
    let body = json!({
        "code": query.get("code"), "code_verifier": verifier, "code_challenge_method": "S256",
    });
    let url = endpoint.beside("auth/keys").unwrap_or(endpoint.url);
    let request = http::client_for(config, &url).await?.post(url).json(&body);
    required(&ask(request).await?, "key")
}

/// Runs GitHub's device flow. `show` gets the page, and the code to type there.
pub async fn github(config: &Config, show: impl FnOnce(&str, &str)) -> Result<String, LoginError> {
    let id = config.var(settings::COPILOT_CLIENT_ID.name).ok_or(LoginError::NoClientId)?;
    let server = config.get(&settings::GITHUB_URL);
    let client = http::client_for(config, &Url::parse(&server)?).await?;
    let post = |path: &str| client.post(format!("{}/login/{path}", server.trim_end_matches('/')));
    let device =
        ask(post("device/code").form(&[("client_id", id), ("scope", "read:user")])).await?;
    let code = required(&device, "device_code")?;
    show(&required(&device, "verification_uri")?, &required(&device, "user_code")?);
    let seconds = |key: &str, usual| device[key].as_u64().unwrap_or(usual).min(1800);
    let deadline = Instant::now() + Duration::from_secs(seconds("expires_in", 900));
    let mut interval = Duration::from_secs(seconds("interval", 5)).max(Duration::from_millis(100));
    let form = [("client_id", id), ("device_code", &code), ("grant_type", DEVICE_GRANT)];
    while Instant::now() < deadline {
        sleep(interval).await;
        let answer = ask(post("oauth/access_token").form(&form)).await?;
        match answer["error"].as_str() {
            Some("authorization_pending") => {}
            Some("slow_down") => interval += Duration::from_secs(5),
            _ => return required(&answer, "access_token"),
        }
    }
    Err(LoginError::Expired)
}

async fn ask(request: RequestBuilder) -> Result<Value, LoginError> {
    let sent = request.header("accept", "application/json").timeout(TIME_LIMIT).send().await;
    let response = sent.map_err(|error| LoginError::Unreachable(http::cause(&error)))?;
    let status = response.status();
    let body = http::body(response, MAX_BODY).await;
    serde_json::from_slice(&body).map_err(|_| LoginError::NotJson(status))
}

/// A member of the server's answer. If it is missing, the answer says why.
fn required(answer: &Value, name: &str) -> Result<String, LoginError> {
    answer[name].as_str().map(str::to_owned).ok_or_else(|| {
        let reasons = [&answer["error_description"], &answer["error"]["message"], &answer["error"]];
        let reason = reasons.into_iter().find_map(Value::as_str).unwrap_or("no reason was given");
        LoginError::Refused(text::one_line(reason, 300))
    })
}
