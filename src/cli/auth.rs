//! `chatcli auth`: logins.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::Arc;

use super::{Outcome, say, session_here};
use crate::config::Config;
use crate::llm::{Choice, Logins, Origin, Provider, Selection, login, providers};
use crate::net::browser;
use crate::session::Process;
use crate::sys;

const MAX_KEY: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a key, typed unseen or piped in. With none, OpenRouter and Copilot use the browser
    Login {
        /// Such as openai, anthropic, googleai or openrouter; asked for if left out
        provider: Option<String>,
    },
    /// Remove a stored key
    Logout { provider: String },
    /// Show where each provider's credentials come from
    Status,
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> Outcome {
    let config = &session_here(process)?.config();
    match arguments.action.unwrap_or(Action::Status) {
        Action::Login { provider: Some(name) } => log_in(config, providers::find(&name)?).await,
        Action::Login { provider: None } => log_in(config, ask_for_provider().await?).await,
        Action::Logout { provider } => log_out(config, providers::find(&provider)?).await,
        Action::Status => {
            status(config).iter().for_each(|line| say!("{line}"));
            Ok(())
        }
    }
}

async fn ask_for_provider() -> Result<&'static Provider, String> {
    let offered: Vec<_> = providers::ALL.iter().filter(|p| !p.key_variable.is_empty()).collect();
    for (number, provider) in (1..).zip(&offered) {
        eprintln!("{number:>2}. {}", provider.name);
    }
    eprint!("Provider (number or name): ");
    let typed = sys::blocking(read_line).await.map_err(|error| error.to_string())?;
    match typed.trim().parse::<usize>().ok().and_then(|n| offered.get(n.checked_sub(1)?)) {
        Some(provider) => Ok(provider),
        None if typed.trim().is_empty() => {
            Err("name a provider: `chatcli auth login openai`".into())
        }
        // What was typed is not repeated, since it may be a key.
        None => providers::find(&typed).map_err(|_| "that is none of these providers".into()),
    }
}

/// The first line that is not blank, if the input is piped.
fn read_line() -> io::Result<String> {
    let (mut input, mut line) = (io::stdin().lock().take(MAX_KEY as u64 + 2), String::new());
    while input.read_line(&mut line)? > 0 && line.trim().is_empty() && !io::stdin().is_terminal() {}
    Ok(line)
}

async fn log_in(config: &Arc<Config>, provider: &'static Provider) -> Outcome {
    let name = provider.name;
    if provider.key_variable.is_empty() {
        return Err(format!("{name} takes no key: {}", provider.how_to_configure()).into());
    }
    let key = match (ask_for_key(provider).await?, name) {
        (Some(key), _) => key,
        (None, "OPENROUTER") => {
            let show = |page: &str| {
                eprintln!("Log in on this page, which should open in your browser:\n{page}");
                browser::open(config, page);
                Ok(())
            };
            login::openrouter(config, show).await?
        }
        (None, "COPILOT") => {
            let show = |page: &str, code: &str| {
                eprintln!("Enter the code {code} at {page}");
                browser::open(config, page);
            };
            login::github(config, show).await?
        }
        (None, _) => return Err("no key was given, so nothing was stored".into()),
    };
    say!("Stored the key for {name} in {}.", config.vault().set(name, &key).await?);
    let logins = Logins::load(config).await;
    if let Some(other @ (Origin::Variable(..) | Origin::Original)) =
        logins.origin_without_login(provider)
    {
        say!("It is used in place of {other}.");
    }
    if let Ok(usual) = Selection::new(config, &logins, &Choice::default())
        && usual.provider != provider
    {
        let usual = usual.provider.name;
        say!("Sessions start on {usual}; use the model picker, or set LLM_PROVIDER={name}.");
    }
    Ok(())
}

async fn ask_for_key(provider: &'static Provider) -> Result<Option<String>, String> {
    let has_flow = ["OPENROUTER", "COPILOT"].contains(&provider.name);
    let or_browser = if has_flow { ", or Enter to use the browser" } else { "" };
    let prompt = format!("API key for {} (not shown{or_browser}): ", provider.name);
    let read = || match io::stdin().is_terminal() {
        true => rpassword::prompt_password(prompt),
        false => read_line(),
    };
    let typed =
        sys::blocking(read).await.map_err(|error| format!("cannot read the key: {error}"))?;
    let key = typed.trim_start_matches('\u{feff}').trim();
    let key = key.strip_prefix(&format!("{}=", provider.key_variable)).unwrap_or(key);
    let key = key.trim_matches(['"', '\'']);
    if typed.trim_end().len() > MAX_KEY || !key.chars().all(|c| c.is_ascii_graphic()) {
        return Err("that is not a key: one is a single word of ASCII, of at most 16 KiB".into());
    }
    Ok(Some(key.to_owned()).filter(|key| !key.is_empty()))
}

async fn log_out(config: &Arc<Config>, provider: &Provider) -> Outcome {
    match config.vault().delete(provider.name).await? {
        true => say!("Removed the key for {}.", provider.name),
        false => say!("No key was stored for {}.", provider.name),
    }
    if let Some(other @ (Origin::Variable(..) | Origin::Original)) =
        Logins::load(config).await.origin(provider)
    {
        say!("It still has {other}.");
    }
    Ok(())
}

/// A line for each provider that can be used, and whatever is wrong with the stored logins.
pub(super) fn status(config: &Arc<Config>) -> Vec<String> {
    let logins = Logins::known(config);
    let usable = providers::ALL
        .iter()
        .filter_map(|provider| Some(format!("{:<11} {}", provider.name, logins.origin(provider)?)));
    let mut lines: Vec<_> = usable.collect();
    if lines.is_empty() {
        return vec![logins.missing(None).to_string()];
    }
    lines.extend(providers::ALL.iter().filter_map(|provider| logins.skipped(provider)));
    lines.extend_from_slice(logins.problems());
    lines
}
