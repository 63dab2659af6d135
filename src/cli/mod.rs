//! The command line.

mod acp;
mod auth;
mod context;
mod doctor;
mod log;
mod mcp;
mod policy;
mod prompt;
mod remote;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::session::{Process, Session};

/// An error is printed on stderr, and the exit status is 1.
type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// `println!`, but for its panic when the reader has gone, as `head` does.
macro_rules! say {
    ($($line:tt)*) => {{
        let line = format!($($line)*) + "\n";
        _ = std::io::Write::write_all(&mut std::io::stdout(), line.as_bytes());
    }};
}
use say;

const FIRST_STEPS: &str = "First steps:
  chatcli auth login openai    store a key (or set OPENAI_API_KEY, ANTHROPIC_API_KEY, ...)
  chatcli doctor               check the set-up, and print the entry for your editor
  chatcli -p \"fix the tests\"   try one turn in this directory";

/// A coding agent for editors that speak the Agent Client Protocol.
#[derive(Parser)]
#[command(name = "chatcli", version, after_help = FIRST_STEPS)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// Run one turn here, asking for permissions in the terminal (without one, they are denied)
    #[arg(short, long, allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an editor on stdio, serve remote editors, or reach a remote agent
    Acp(Box<acp::Arguments>),
    /// Log in to a model provider, log out, or list logins
    Auth(auth::Arguments),
    /// Check the set-up, and print the entries for Zed and JetBrains
    Doctor(doctor::Arguments),
    /// List MCP servers, or log in to one
    Mcp(mcp::Arguments),
    /// Explain how a command would be judged, or trust this project
    Policy(policy::Arguments),
    /// Manage saved contexts
    Context(context::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let mut arguments = Arguments::parse();
    if let Some(Command::Acp(acp)) = &arguments.command
        && acp.extra.first().is_some_and(|word| word == "auth")
    {
        arguments = Arguments::parse_from(["chatcli".to_owned()].iter().chain(&acp.extra));
    }
    match on_runtime(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("chatcli: {error}");
            ExitCode::FAILURE
        }
    }
}

fn on_runtime(arguments: Arguments) -> Outcome {
    // Handlers never block, and a model's stream relays twice as fast when it does not change
    // threads. A server takes every core, so that one client's big frame delays no other.
    let mut builder = match &arguments.command {
        Some(Command::Acp(acp)) if acp.remote.is_server() => runtime::Builder::new_multi_thread(),
        _ => runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(run(arguments));
    // Dropping the tasks ends their children; a read of the terminal is not waited for.
    runtime.shutdown_timeout(Duration::from_millis(100));
    outcome
}

async fn run(Arguments { prompt, command }: Arguments) -> Outcome {
    let process = &Process::new(Config::load());
    log::start(&process.config);
    match command {
        None => prompt::run(prompt.unwrap_or_default(), process).await,
        Some(Command::Acp(arguments)) => acp::run(*arguments, process).await,
        Some(Command::Auth(arguments)) => auth::run(arguments, process).await,
        Some(Command::Doctor(arguments)) => doctor::run(arguments, process).await,
        Some(Command::Mcp(arguments)) => mcp::run(arguments, process).await,
        Some(Command::Policy(arguments)) => policy::run(arguments, process).await,
        Some(Command::Context(arguments)) => context::run(arguments, process).await,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "chatcli", &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
    }
}

/// A token that fires when the process is told to end.
fn interrupted() -> std::io::Result<CancellationToken> {
    let token = CancellationToken::new();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal)
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    for signal in signals {
        let (mut signal, token) = (signal?, token.clone());
        tokio::spawn(async move {
            if signal.recv().await.is_some() {
                token.cancel();
            }
        });
    }
    Ok(token)
}

/// An unsaved session in the current directory, for subcommands that look at a project.
fn session_here(process: &Arc<Process>) -> std::io::Result<Arc<Session>> {
    Ok(process.open(uuid::Uuid::new_v4().to_string(), std::env::current_dir()?, Vec::new()))
}
