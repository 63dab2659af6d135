//! `chatcli auth` stores, removes and lists the logins to model providers.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::Arc;

use super::support::{CommandResult, print_line, session_here};
use crate::config::{Config, Source, settings};
use crate::llm::{self, Choice, Logins, Models, Origin, login};
use crate::net::browser;
use crate::providers::{self, BrowserLogin, Provider, WithoutKey};
use crate::session::Process;
use crate::sys;

const MAX_KEY_BYTES: usize = 16 << 10;
/// The name that stands for any server of the user's own that speaks Chat Completions.
const LOCAL: &str = "local";

/// What the user logs in to.
#[derive(Clone, Copy)]
enum Service {
    Hosted(&'static Provider),
    /// A server of the user's own, which takes an address in place of a key.
    Local(&'static Provider),
}

impl Service {
    fn find(name: &str) -> Result<Self, providers::UnknownProvider> {
        let takes_any_server =
            |p: &&Provider| matches!(p.without_key, WithoutKey::OnOwnServer { .. });
        if name.trim().eq_ignore_ascii_case(LOCAL)
            && let Some(provider) = providers::ALL.iter().find(takes_any_server)
        {
            return Ok(Self::Local(provider));
        }
        let provider = providers::find(name)?;
        Ok(if provider.keys.is_empty() { Self::Local(provider) } else { Self::Hosted(provider) })
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Test and store a key, typed unseen or piped in, or the address of a local server. With no key, OpenRouter and Copilot use the browser
    Login {
        /// Such as openai, anthropic, googleai, openrouter, ollama or local; asked for if left out
        provider: Option<String>,
        /// Store the key or the address without testing it
        #[arg(long)]
        offline: bool,
    },
    /// Remove a stored key
    Logout { provider: String },
    /// Show where each provider's credentials come from
    Status,
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let config = &session_here(process)?.config();
    match arguments.action.unwrap_or(Action::Status) {
        Action::Login { provider, offline } => {
            let service = match provider {
                Some(name) => Service::find(&name)?,
                None => ask_for_service().await?,
            };
            let models = &process.models;
            match service {
                Service::Hosted(provider) => log_in(config, models, provider, offline).await,
                Service::Local(provider) => add_server(config, models, provider, offline).await,
            }
        }
        Action::Logout { provider } => log_out(config, providers::find(&provider)?).await,
        Action::Status => {
            for line in status(config) {
                print_line!("{line}");
            }
            Ok(())
        }
    }
}

async fn ask_for_service() -> Result<Service, String> {
    let (local, hosted): (Vec<_>, Vec<_>) = providers::ALL.iter().partition(|p| p.keys.is_empty());
    let mut names: Vec<_> = hosted.into_iter().chain(local).map(|provider| provider.name).collect();
    names.push(LOCAL);
    for (number, name) in (1..).zip(&names) {
        let hint =
            if *name == LOCAL { " (your own server: llama.cpp, LM Studio, vLLM)" } else { "" };
        eprintln!("{number:>2}. {name}{hint}");
    }
    eprint!("Provider (number or name): ");
    let typed = sys::blocking(read_line).await.map_err(|error| error.to_string())?;
    let typed = typed.trim();
    if typed.is_empty() {
        return Err("name a provider: `chatcli auth login openai`".into());
    }
    let numbered = typed.parse::<usize>().ok().and_then(|n| names.get(n.checked_sub(1)?));
    // What was typed is not repeated, since it may be a key.
    Service::find(numbered.unwrap_or(&typed)).map_err(|_| "that is none of these providers".into())
}

/// Reads one line of stdin. Piped input may start with blank lines, which are passed over.
fn read_line() -> io::Result<String> {
    let mut input = io::stdin().lock().take(MAX_KEY_BYTES as u64 + 2);
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 && line.trim().is_empty() && !io::stdin().is_terminal() {}
    Ok(line)
}

async fn log_in(
    config: &Arc<Config>,
    models: &Arc<Models>,
    provider: &'static Provider,
    offline: bool,
) -> CommandResult {
    let name = provider.name;
    // A file that cannot take the key is reported before the user is asked for one.
    config.vault().entry(name).await?;
    let key = match (ask_for_key(provider).await?, provider.browser_login) {
        (Some(key), _) if offline => key,
        (Some(key), _) => {
            test_key(config, models, provider, &key).await?;
            key
        }
        (None, Some(BrowserLogin::OpenRouter)) => {
            let show = |page: &str| {
                eprintln!("Log in on this page, which should open in your browser:\n{page}");
                browser::open(config, page);
                true
            };
            login::openrouter(config, provider, show).await?
        }
        (None, Some(BrowserLogin::GitHubDevice)) => {
            let show = |page: &str, code: &str| {
                eprintln!("Enter the code {code} at {page}");
                browser::open(config, page);
            };
            login::github(config, show).await?
        }
        (None, None) => return Err("no key was given, so nothing was stored".into()),
    };
    print_line!("Stored the key for {name} in {}.", config.vault().set(name, &key).await?);
    let logins = Logins::load(config).await;
    if let Some(other @ (Origin::Variable(..) | Origin::Original)) =
        logins.origin_without_login(provider)
    {
        print_line!("It is used in place of {other}.");
    }
    tell_if_not_default(config, models, provider);
    Ok(())
}

/// Fails only if the provider refuses the key. Any other fault says nothing against the key.
async fn test_key(
    config: &Config,
    models: &Arc<Models>,
    provider: &'static Provider,
    key: &str,
) -> Result<(), String> {
    match models.test_key(config, provider, key).await {
        Ok(()) => print_line!("{} accepts the key.", provider.name),
        Err(llm::Error::Credentials(why)) => {
            return Err(format!("{why} Nothing was stored; `--offline` stores a key untested."));
        }
        Err(error) => print_line!("The key could not be tested: {error}"),
    }
    Ok(())
}

/// Asks for the address of a server of the user's own, and adds it to the user's `.env` file.
async fn add_server(
    config: &Arc<Config>,
    models: &Arc<Models>,
    provider: &'static Provider,
    offline: bool,
) -> CommandResult {
    let name = provider.name;
    let usual = if provider.keys.is_empty() { provider.url } else { "http://localhost:8080/v1" };
    eprint!("The server's address (Enter for {usual}): ");
    let typed = sys::blocking(read_line).await?;
    let typed = typed.trim_start_matches('\u{feff}').trim();
    let url = url::Url::parse(if typed.is_empty() { usual } else { typed }).ok();
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
    let url =
        url.ok_or_else(|| format!("a local server takes no key, but an address like {usual}"))?;
    let variable = provider.addresses[0].name;
    let logins = Logins::load(config).await;
    if let Some(origin) = logins.origin(provider).filter(|origin| *origin != Origin::NoKey) {
        return Err(format!(
            "{name} has {origin}, which would be sent to this server. Remove that key first, or \
             set {variable} yourself."
        )
        .into());
    }
    if !offline {
        let trial =
            Arc::new(config.with(variable, url.as_str()).with(settings::PROVIDER.name, name));
        let listed = async { models.resolve(&trial, &Choice::default()).await?.list().await };
        match listed.await {
            Ok(Some(names)) => print_line!("The server answers, with {} models.", names.len()),
            Ok(None) => print_line!("The server answers, but has no list of models."),
            Err(error) => print_line!("The server could not be tested: {error}"),
        }
    }
    let before = config.clone();
    let (file, after) = sys::blocking(move || {
        let file = before.save_variable(variable, url.as_str())?;
        io::Result::Ok((file, Arc::new(before.reloaded())))
    })
    .await?;
    print_line!("Set {variable} in {}.", file.display());
    if let Some(source) =
        after.source(variable).filter(|source| **source != Source::File(file.clone()))
    {
        print_line!("The {variable} from {source} beats it; remove that one.");
    }
    tell_if_not_default(&after, models, provider);
    Ok(())
}

fn tell_if_not_default(config: &Arc<Config>, models: &Models, provider: &Provider) {
    if let Ok(usual) = models.select(config, &Logins::known(config), &Choice::default())
        && usual.provider != provider
    {
        let usual = usual.provider.name;
        let name = provider.name;
        print_line!("Threads start on {usual}; use the model picker, or set LLM_PROVIDER={name}.");
    }
}

async fn ask_for_key(provider: &'static Provider) -> Result<Option<String>, String> {
    let or_browser = provider.browser_login.map_or("", |_| ", or Enter to use the browser");
    let prompt = format!("API key for {} (not shown{or_browser}): ", provider.name);
    let read = || {
        if io::stdin().is_terminal() { rpassword::prompt_password(prompt) } else { read_line() }
    };
    let typed =
        sys::blocking(read).await.map_err(|error| format!("cannot read the key: {error}"))?;
    parse_key(&typed, provider.keys.first().map_or("", |key| key.name))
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

async fn log_out(config: &Arc<Config>, provider: &'static Provider) -> CommandResult {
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
