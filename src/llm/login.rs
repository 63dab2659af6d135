//! The logins that end in a key without the user pasting one. Neither borrows a client id.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::endpoint::Endpoint;
use super::providers;
use crate::config::{Config, settings};
use crate::net::browser::Callback;
use crate::net::http;
use crate::text;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 64 << 10;

/// OpenRouter's PKCE flow. `show` gets the page that the user must open.
pub async fn openrouter(
    config: &Config,
    show: impl FnOnce(&str) -> Result<(), String>,
) -> Result<String, String> {
    let endpoint = Endpoint::new(providers::find("OPENROUTER")?, config, "", "")?;
    let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    // The flow has no `state`, so the path is what another page cannot guess.
    let callback = Callback::bind(0, &format!("/{}", Uuid::new_v4().simple())).await;
    let callback = callback.map_err(|error| format!("cannot listen for the browser: {error}"))?;
    let mut page = endpoint.url.join("/auth").map_err(|error| error.to_string())?;
    page.query_pairs_mut()
        .append_pair("callback_url", &callback.url)
        .append_pair(
            "code_challenge",
            &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())),
        )
        .append_pair("code_challenge_method", "S256");
    show(page.as_str())?;
    let query = callback.wait(None).await?;
    let body = json!({"code": query.get("code"), "code_verifier": verifier, "code_challenge_method": "S256"});
    let request = http::client(config)?.post(endpoint.beside("auth/keys")).json(&body);
    field(&ask(request).await?, "key")
}

/// GitHub's device flow. `show` gets the page, and the code to type there.
pub async fn github(config: &Config, show: impl FnOnce(&str, &str)) -> Result<String, String> {
    let id = config.var(settings::COPILOT_CLIENT_ID.name).ok_or(
        "the device login needs a GitHub OAuth app of your own: set CHATCLI_COPILOT_CLIENT_ID to \
         its client id. Or give a token, here or in GITHUB_COPILOT_TOKEN",
    )?;
    let (client, server) = (http::client(config)?, config.get(&settings::GITHUB_URL));
    let post = |path: &str| client.post(format!("{}/login/{path}", server.trim_end_matches('/')));
    let device =
        ask(post("device/code").form(&[("client_id", id), ("scope", "read:user")])).await?;
    let code = field(&device, "device_code")?;
    show(&field(&device, "verification_uri")?, &field(&device, "user_code")?);
    let seconds = |key: &str, usual| device[key].as_u64().unwrap_or(usual).min(1800);
    let deadline = Instant::now() + Duration::from_secs(seconds("expires_in", 900));
    let mut interval = Duration::from_secs(seconds("interval", 5)).max(Duration::from_millis(100));
    let grant = "urn:ietf:params:oauth:grant-type:device_code";
    let form = [("client_id", id), ("device_code", &code), ("grant_type", grant)];
    while Instant::now() < deadline {
        sleep(interval).await;
        let answer = ask(post("oauth/access_token").form(&form)).await?;
        match answer["error"].as_str() {
            Some("authorization_pending") => {}
            Some("slow_down") => interval += Duration::from_secs(5),
            _ => return field(&answer, "access_token"),
        }
    }
    Err("the code expired before it was entered; log in again".into())
}

async fn ask(request: RequestBuilder) -> Result<Value, String> {
    let sent = request.header("accept", "application/json").timeout(PATIENCE).send().await;
    let response = sent.map_err(|error| format!("the login failed: {}", http::cause(&error)))?;
    let status = response.status();
    serde_json::from_slice(&http::body(response, MAX_BODY).await)
        .map_err(|_| format!("the login failed: the server answered {status}, and not in JSON"))
}

fn field(answer: &Value, name: &str) -> Result<String, String> {
    answer[name].as_str().map(str::to_owned).ok_or_else(|| {
        let reasons = [&answer["error_description"], &answer["error"]["message"], &answer["error"]];
        let reason = reasons.into_iter().find_map(Value::as_str).unwrap_or("no reason was given");
        format!("the login was refused: {}", text::one_line(reason, 300))
    })
}
