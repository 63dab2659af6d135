//! `chatcli auth` stores, removes and lists the logins to model providers.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::Arc;

use super::support::{CommandResult, print_line, session_here};
use crate::config::Config;
use crate::llm::{Choice, Logins, Origin, Provider, Selection, login, providers};
use crate::net::browser;
use crate::session::Process;
use crate::sys;

const MAX_KEY_BYTES: usize = 16 << 10;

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

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let config = &session_here(process)?.config();
    match arguments.action.unwrap_or(Action::Status) {
        Action::Login { provider: Some(name) } => log_in(config, providers::find(&name)?).await,
        Action::Login { provider: None } => log_in(config, ask_for_provider().await?).await,
        Action::Logout { provider } => log_out(config, providers::find(&provider)?).await,
        Action::Status => {
            for line in status(config) {
                print_line!("{line}");
            }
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

/// Reads one line of stdin. Piped input may start with blank lines, which are passed over.
fn read_line() -> io::Result<String> {
    let mut input = io::stdin().lock().take(MAX_KEY_BYTES as u64 + 2);
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 && line.trim().is_empty() && !io::stdin().is_terminal() {}
    Ok(line)
}

async fn log_in(config: &Arc<Config>, provider: &'static Provider) -> CommandResult {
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
    print_line!("Stored the key for {name} in {}.", config.vault().set(name, &key).await?);
    let logins = Logins::load(config).await;
    if let Some(other @ (Origin::Variable(..) | Origin::Original)) =
        logins.origin_without_login(provider)
    {
        print_line!("It is used in place of {other}.");
    }
    if let Ok(usual) = Selection::new(config, &logins, &Choice::default())
        && usual.provider != provider
    {
        let usual = usual.provider.name;
        print_line!("Sessions start on {usual}; use the model picker, or set LLM_PROVIDER={name}.");
    }
    Ok(())
}

async fn ask_for_key(provider: &'static Provider) -> Result<Option<String>, String> {
    let has_flow = ["OPENROUTER", "COPILOT"].contains(&provider.name);
    let or_browser = if has_flow { ", or Enter to use the browser" } else { "" };
    let prompt = format!("API key for {} (not shown{or_browser}): ", provider.name);
    let read = || {
        if io::stdin().is_terminal() { rpassword::prompt_password(prompt) } else { read_line() }
    };
    let typed =
        sys::blocking(read).await.map_err(|error| format!("cannot read the key: {error}"))?;
    parse_key(&typed, provider.key_variable)
}

/// Finds the key in what was typed, which may be a whole line of a `.env` file that sets `variable`.
/// Blank input gives `None`.
fn parse_key(typed: &str, variable: &str) -> Result<Option<String>, String> {
    let key = typed.trim_start_matches('\u{feff}').trim();
    let key = key.strip_prefix(&format!("{variable}=")).unwrap_or(key);
    let key = key.trim_matches(['"', '\'']);
    if typed.trim_end().len() > MAX_KEY_BYTES || !key.chars().all(|c| c.is_ascii_graphic()) {
        return Err("that is not a key: one is a single word of ASCII, of at most 16 KiB".into());
    }
    Ok(Some(key.to_owned()).filter(|key| !key.is_empty()))
}

async fn log_out(config: &Arc<Config>, provider: &Provider) -> CommandResult {
    if config.vault().delete(provider.name).await? {
        print_line!("Removed the key for {}.", provider.name);
    } else {
        print_line!("No key was stored for {}.", provider.name);
    }
    if let Some(other @ (Origin::Variable(..) | Origin::Original)) =
        Logins::load(config).await.origin(provider)
    {
        print_line!("It still has {other}.");
    }
    Ok(())
}

/// Gives a line for each provider that can be used, and whatever is wrong with the stored logins.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_however_it_was_pasted() {
        for typed in ["sk-1", " sk-1\r\n", "\u{feff}sk-1", "KEY=sk-1", "KEY=\"sk-1\"\n"] {
            assert_eq!(parse_key(typed, "KEY"), Ok(Some("sk-1".to_owned())), "{typed:?}");
        }
        assert_eq!(parse_key(" \n", "KEY"), Ok(None));
    }

    #[test]
    fn what_cannot_be_a_key_is_refused() {
        for typed in ["two words", "clé", &"k".repeat(MAX_KEY_BYTES + 1)] {
            assert!(parse_key(typed, "KEY").is_err(), "{typed:.20}");
        }
    }
}
