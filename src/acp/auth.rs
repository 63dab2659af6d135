//! Offers the ways to log in, and answers `authenticate` and `logout`.

use std::error::Error;
use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    AuthMethod, AuthMethodAgent, AuthMethodTerminal, AuthenticateResponse, LogoutResponse,
};
use layers::schema::ClientCapabilities;
use layers::{Call, Outcome, Reply, error};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::{driver, meta};
use crate::config::Config;
use crate::llm::{self, Choice, login};
use crate::net::browser;
use crate::providers::BrowserLogin;
use crate::{providers, sys};

const API_KEY: &str = "api-key";
const OPENROUTER: &str = "openrouter";
const TERMINAL: &str = "terminal-login";

/// Lists the ways to log in that this client can use.
pub fn methods(client: &ClientCapabilities) -> Vec<AuthMethod> {
    let api_key = AuthMethodAgent::new(API_KEY, "Use my API key").description(
        "Run `chatcli auth login`, or put a key such as OPENAI_API_KEY in ~/.chatcli/.env",
    );
    let openrouter = AuthMethodAgent::new(OPENROUTER, "Log in with OpenRouter")
        .description("Opens your browser; one account gives most vendors' models");
    let mut methods = vec![AuthMethod::Agent(api_key), AuthMethod::Agent(openrouter)];
    methods.extend(terminal_method(client));
    methods
}

fn terminal_method(client: &ClientCapabilities) -> Option<AuthMethod> {
    const NAME: &str = "Enter an API key in a terminal";
    /// This is the form that editors used before the protocol had one.
    #[derive(Serialize)]
    struct LegacyCommand {
        command: String,
        args: Vec<String>,
        label: &'static str,
    }

    let args = vec!["auth".to_owned(), "login".to_owned()];
    if client.terminal_auth {
        return Some(AuthMethod::Terminal(AuthMethodTerminal::new(TERMINAL, NAME).args(args)));
    }
    if !client.legacy_terminal_auth {
        return None;
    }
    let command = std::env::current_exe().ok()?.to_string_lossy().into_owned();
    let meta = meta::with_one("terminal-auth", LegacyCommand { command, args, label: NAME });
    Some(AuthMethod::Agent(AuthMethodAgent::new(TERMINAL, NAME).meta(meta)))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthenticateRequest {
    method_id: String,
}

pub async fn authenticate(agent: Agent, _: Call, request: AuthenticateRequest) -> Outcome {
    let config = reloaded(agent.process.config.clone()).await;
    match request.method_id.as_str() {
        // The user has stored a key outside the protocol, so there is only the check to do.
        API_KEY | TERMINAL => {}
        OPENROUTER => log_in_to_openrouter(&config).await.map_err(error::auth_required)?,
        unknown => {
            let fault =
                format_args!("unknown auth method {unknown}; use {API_KEY} or {OPENROUTER}");
            return Err(error::invalid_params(fault));
        }
    }
    reload_sessions(&agent).await;
    check_chosen_provider(&agent, &config).await.map_err(error::auth_required)?;
    Reply::json(AuthenticateResponse::new())
}

async fn log_in_to_openrouter(config: &Arc<Config>) -> Result<(), Box<dyn Error + Send + Sync>> {
    let provider = providers::ALL
        .iter()
        .find(|provider| provider.browser_login == Some(BrowserLogin::OpenRouter))
        .ok_or("no provider has this login")?;
    let key = login::openrouter(config, provider, |page| browser::open(config, page)).await?;
    config.vault().set(provider.name, &key).await?;
    Ok(())
}

/// Succeeds if the provider that some open session has chosen will work. With no session open, the
/// provider that a new one would get must.
async fn check_chosen_provider(agent: &Agent, config: &Arc<Config>) -> Result<(), llm::Error> {
    let mut last_error = None;
    for session in agent.process.sessions() {
        match check_provider(agent, &session.config(), &session.choice.get()).await {
            Ok(()) => return Ok(()),
            Err(error) => last_error = Some(error),
        }
    }
    match last_error {
        Some(error) => Err(error),
        None => check_provider(agent, config, &Choice::default()).await,
    }
}

async fn check_provider(
    agent: &Agent,
    config: &Arc<Config>,
    choice: &Choice,
) -> Result<(), llm::Error> {
    agent.process.models.resolve(config, choice).await?.check_credentials().await
}

/// Forgets the logins that we stored. Variables and the original's logins are not ours to remove.
pub async fn logout(agent: Agent, _: Call, _: IgnoredAny) -> Outcome {
    for provider in providers::ALL {
        agent.process.config.vault().delete(provider.name).await.map_err(error::internal)?;
    }
    reload_sessions(&agent).await;
    Reply::json(LogoutResponse::new())
}

/// Lets the open sessions see a key that was added or removed.
async fn reload_sessions(agent: &Agent) {
    for session in agent.process.sessions() {
        session.config.set(reloaded(session.config()).await);
        driver::send_mode_and_changes(&session);
    }
}

async fn reloaded(config: Arc<Config>) -> Arc<Config> {
    Arc::new(sys::blocking(move || config.reloaded()).await)
}
