//! `authenticate` and `logout`.

use std::sync::Arc;

use layers::{Call, Outcome, Reply, Router, error};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::initialize::Capabilities;
use super::{Agent, driver};
use crate::config::Config;
use crate::llm::{Logins, login, providers};
use crate::net::browser;
use crate::sys;

const KEY: &str = "api-key";
const OPENROUTER: &str = "openrouter";
const TERMINAL: &str = "terminal-login";

pub fn routes(router: Router<Agent>) -> Router<Agent> {
    router.route("authenticate", authenticate).route("logout", logout)
}

/// The `authMethods` for this client.
pub fn methods(client: &Capabilities) -> Value {
    let mut methods = vec![
        json!({
            "id": KEY,
            "name": "Use my API key",
            "description": "Run `chatcli auth login`, or put a key such as OPENAI_API_KEY in ~/.chatcli/.env",
        }),
        json!({
            "id": OPENROUTER,
            "name": "Log in with OpenRouter",
            "description": "Opens your browser; one account gives most vendors' models",
        }),
    ];
    let (name, args) = ("Enter an API key in a terminal", ["auth", "login"]);
    if client.has("/auth/terminal") {
        methods.push(json!({ "id": TERMINAL, "name": name, "type": "terminal", "args": args }));
    } else if client.has("/_meta/terminal-auth")
        && let Ok(program) = std::env::current_exe()
    {
        // The form that editors used before the protocol had one.
        let run = json!({ "command": program.to_string_lossy(), "args": args, "label": name });
        methods.push(json!({ "id": TERMINAL, "name": name, "_meta": { "terminal-auth": run } }));
    }
    methods.into()
}

#[derive(Deserialize)]
struct Authenticate {
    #[serde(rename = "methodId")]
    method: String,
}

async fn authenticate(agent: Agent, _: Call, Authenticate { method }: Authenticate) -> Outcome {
    let config = agent.process.config.clone();
    let config = Arc::new(sys::blocking(move || config.reloaded()).await);
    match method.as_str() {
        KEY | TERMINAL => {}
        OPENROUTER => log_in_to_openrouter(&config).await.map_err(error::auth_required)?,
        _ => {
            let fault = format_args!("unknown auth method {method}; use {KEY} or {OPENROUTER}");
            return Err(error::invalid_params(fault));
        }
    }
    let (logins, a_session_can) = (Logins::load(&config).await, refresh_sessions(&agent).await);
    if logins.configured().is_empty() && !a_session_can {
        return Err(error::auth_required(logins.missing(None)));
    }
    Reply::empty()
}

async fn log_in_to_openrouter(config: &Arc<Config>) -> Result<(), String> {
    let provider = providers::find(OPENROUTER)?;
    let show = |page: &str| {
        let fault = "no browser could be opened; run `chatcli auth login openrouter` in a terminal";
        browser::open(config, page).then_some(()).ok_or(fault.to_owned())
    };
    let key = login::openrouter(config, show).await?;
    config.vault().set(provider.name, &key).await.map(drop)
}

/// Forgets the logins that we stored. Variables and the original's logins are not ours to remove.
async fn logout(agent: Agent, _: Call, _: IgnoredAny) -> Outcome {
    for provider in providers::ALL {
        agent.process.config.vault().delete(provider.name).await.map_err(error::internal)?;
    }
    refresh_sessions(&agent).await;
    Reply::empty()
}

/// Lets open sessions see a key that was added or removed. True if any has a provider.
async fn refresh_sessions(agent: &Agent) -> bool {
    let mut usable = false;
    for session in agent.process.sessions() {
        let config = session.config();
        let config = Arc::new(sys::blocking(move || config.reloaded()).await);
        usable |= !Logins::known(&config).configured().is_empty();
        session.config.set(config);
        driver::send_mode(&session);
    }
    usable
}
