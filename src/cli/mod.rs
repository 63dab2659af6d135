//! The command line.

mod auth;
mod context;
mod doctor;
mod mcp;
mod policy;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};

use crate::config::Config;
use crate::session::{Session, Shared};

/// An error is printed on stderr, and the exit status is 1.
type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// A coding agent for editors that speak the Agent Client Protocol.
#[derive(Parser)]
#[command(name = "chatcli", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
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
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let shared = Shared::new(Config::load());
    let outcome = tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(run(arguments.command, &shared)));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("chatcli: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command, shared: &Arc<Shared>) -> Outcome {
    match command {
        Command::Auth(arguments) => auth::run(arguments, shared).await,
        Command::Doctor(arguments) => doctor::run(arguments, shared).await,
        Command::Mcp(arguments) => mcp::run(arguments, shared).await,
        Command::Policy(arguments) => policy::run(arguments, shared).await,
        Command::Context(arguments) => context::run(arguments, shared).await,
    }
}

/// An unsaved session in the current directory, for subcommands that look at a project.
fn session_here(shared: &Arc<Shared>) -> std::io::Result<Arc<Session>> {
    Ok(shared.open(uuid::Uuid::new_v4().to_string(), std::env::current_dir()?, Vec::new()))
}
