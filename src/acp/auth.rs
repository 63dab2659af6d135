//! Offers the ways to log in, and answers `authenticate`, `auth/status` and `logout`.

use std::error::Error;
use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    AuthAccount, AuthMethod, AuthMethodAgent, AuthMethodTerminal, AuthState, AuthStatusResponse,
    AuthenticateResponse, LogoutResponse,
};
use layers::schema::ClientCapabilities;
use layers::{Answer, Call, Outcome, Reply, error};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::agent::Agent;
use super::{driver, meta};
use crate::config::Config;
use crate::llm::{self, Choice, Logins, Origin, login};
use crate::net::browser;
use crate::providers::BrowserLogin;
use crate::{providers, sys};

const API_KEY: &str = "api-key";
const OPENROUTER: &str = "openrouter";
const TERMINAL: &str = "terminal-login";

/// Lists the ways to log in that this client can use.
pub fn methods(config: &Config, client: &ClientCapabilities) -> Vec<AuthMethod> {
    let api_key = AuthMethodAgent::new(API_KEY, "Use my API key").description(format!(
        "Run `chatcli auth login`, or put a key such as OPENAI_API_KEY in {}/.env",
        config.shown_dir()
    ));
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

pub async fn authenticate(agent: Agent, call: Call, request: AuthenticateRequest) -> Outcome {
    let config = reloaded(agent.process.config.clone()).await;
    match request.method_id.as_str() {
        // The user has stored a key outside the protocol, so there is only the check to do.
        API_KEY | TERMINAL => {}
        OPENROUTER => log_in_to_openrouter(&config, &call).await.map_err(error::auth_required)?,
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

async fn log_in_to_openrouter(
    config: &Arc<Config>,
    call: &Call,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let provider = providers::ALL
        .iter()
        .find(|provider| provider.browser_login == Some(BrowserLogin::OpenRouter))
        .ok_or("no provider has this login")?;
    let (page_sender, page) = oneshot::channel();
    let login =
        login::openrouter(config, provider, |page| page_sender.send(page.to_owned()).is_ok());
    let obstacle = async { Some(show(config, call, page.await.ok()?).await) };
    let key = tokio::select! {
        key = login => key?,
        Some(obstacle) = obstacle => return Err(obstacle),
    };
    config.vault().set(provider.name, &key).await?;
    Ok(())
}

/// Leads the user to a login's page, through the client or else in a browser. It completes only if
/// they will not get there, and says why.
async fn show(config: &Arc<Config>, call: &Call, page: String) -> Box<dyn Error + Send + Sync> {
    match call.show_page("Log in with OpenRouter.", &page).await {
        Answer::Unsupported | Answer::Failed(_) => {}
        _ => return "the login's page was not opened".into(),
    }
    let config = config.clone();
    if !sys::blocking(move || browser::open(&config, &page)).await {
        return login::LoginError::NoBrowser.into();
    }
    std::future::pending().await
}

/// Says whether a prompt could be sent, and with whose credentials. No key is read or tried for it.
pub async fn status(agent: Agent, _: Call, _: IgnoredAny) -> Outcome {
    let own = reloaded(agent.process.config.clone()).await;
    Logins::load(&own).await;
    let mut status = status_with(&agent, &own, &Choice::default());
    // An open session may have a key from its project, or have chosen another provider.
    for session in agent.process.sessions() {
        if status.state == AuthState::Unauthenticated {
            status = status_with(&agent, &session.config(), &session.choice.get());
        }
    }
    Reply::json(status)
}

fn status_with(agent: &Agent, config: &Arc<Config>, choice: &Choice) -> AuthStatusResponse {
    let logins = Logins::known(config);
    let chosen = agent.process.models.select(config, &logins, choice).ok();
    let chosen = chosen.map(|selection| selection.provider);
    let state = match chosen.and_then(|provider| logins.origin(provider)) {
        None => AuthState::Unauthenticated,
        Some(Origin::NoKey) => AuthState::NotRequired,
        Some(_) => AuthState::Authenticated,
    };
    let accounts = logins.configured().into_iter().filter_map(|provider| {
        let origin = logins.origin(provider).filter(|origin| *origin != Origin::NoKey)?;
        let account = AuthAccount::new(provider.display_name).description(origin.to_string());
        Some(account.active(chosen == Some(provider)))
    });
    AuthStatusResponse::new(state).accounts(accounts.collect())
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
