//! Reads the arguments, starts the runtime and the log, and runs the chosen subcommand.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime;

use super::support::CommandResult;
use super::{acp, auth, context, doctor, log, mcp, policy, prompt};
use crate::config::Config;
use crate::session::Process;

const FIRST_STEPS: &str = "First steps:
  chatcli auth login openai    store a key (or set OPENAI_API_KEY, ANTHROPIC_API_KEY, ...)
  chatcli doctor               check the set-up, and print the entry for your editor
  chatcli -p \"fix the tests\"   try one turn in this directory

Exit status of -p: 0 done, 1 failed, 2 usage, 3 needed approval or an answer, 130 interrupted";

/// A coding agent for editors that speak the Agent Client Protocol.
#[derive(Parser)]
#[command(name = "chatcli", version, after_help = FIRST_STEPS)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(flatten)]
    one_turn: prompt::Arguments,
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
    // An editor starts a login by appending `auth login` to the command that starts the agent.
    if let Some(Command::Acp(acp)) = &arguments.command
        && acp.extra.first().is_some_and(|word| word == "auth")
    {
        arguments = Arguments::parse_from(["chatcli".to_owned()].iter().chain(&acp.extra));
    }
    match run_on_runtime(arguments) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("chatcli: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_on_runtime(arguments: Arguments) -> CommandResult<ExitCode> {
    // Handlers never block, and a model's stream relays twice as fast when it does not change
    // threads. A server takes every core, so that one client's big frame delays no other.
    let mut builder = match &arguments.command {
        Some(Command::Acp(acp)) if acp.remote.is_server() => runtime::Builder::new_multi_thread(),
        _ => runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let process = Process::new(Config::load());
    let log = log::start(&process.config);
    let outcome = runtime.block_on(run(arguments, &process));
    // Dropping the tasks ends their children. A read of the terminal may never end, so it is not
    // waited for.
    runtime.shutdown_timeout(Duration::from_millis(100));
    log.finish();
    outcome
}

async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult<ExitCode> {
    match arguments.command {
        Some(command) => run_subcommand(command, process).await.map(|()| ExitCode::SUCCESS),
        None => prompt::run(arguments.one_turn, process).await,
    }
}

async fn run_subcommand(command: Command, process: &Arc<Process>) -> CommandResult {
    match command {
        Command::Acp(arguments) => acp::run(*arguments, process).await,
        Command::Auth(arguments) => auth::run(arguments, process).await,
        Command::Doctor(arguments) => doctor::run(arguments, process).await,
        Command::Mcp(arguments) => mcp::run(arguments, process).await,
        Command::Policy(arguments) => policy::run(arguments, process).await,
        Command::Context(arguments) => context::run(arguments, process).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "chatcli", &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
    }
}
