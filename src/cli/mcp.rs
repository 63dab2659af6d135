//! `chatcli mcp` lists, adds and removes MCP servers, and logs in to them and out.

use std::sync::Arc;
use std::time::Duration;

use super::support::{CommandResult, print_line, session_here};
use crate::config::settings;
use crate::session::Process;
use crate::trust::Standing;
use crate::{mcp, setup};

/// A program may take minutes to start. `list` shows one that needs longer than this as starting.
const LIST_PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Connect to each configured server, and show its state
    List,
    /// Add a server to mcp_servers.json
    Add(AddArguments),
    /// Remove a server from mcp_servers.json
    Remove { name: String },
    /// Log in to a remote server in the browser
    Login {
        /// The server's name in mcp_servers.json
        name: String,
    },
    /// Forget a server's tokens
    Logout { name: String },
}

#[derive(clap::Args)]
struct AddArguments {
    /// The name that the server gets
    name: String,
    /// Its address, or after `--` its program and that program's arguments
    #[arg(required = true, value_name = "URL|PROGRAM")]
    target: Vec<String>,
    /// The transport; without it, an address means http and a program stdio
    #[arg(short, long, value_parser = ["stdio", "http", "sse"])]
    transport: Option<String>,
    /// A variable for the program
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair::<'='>)]
    env: Vec<(String, String)>,
    /// A header for each request
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = pair::<':'>)]
    header: Vec<(String, String)>,
    /// The id of an OAuth client that you have registered by hand
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
}

/// Splits an option's text into a name and a value.
fn pair<const SEPARATOR: char>(text: &str) -> Result<(String, String), String> {
    match text.split_once(SEPARATOR) {
        Some((name, value)) if !name.trim().is_empty() => {
            Ok((name.trim().to_owned(), value.trim_start().to_owned()))
        }
        _ => Err(format!("write a name, then `{SEPARATOR}`, then the value")),
    }
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let config = &process.config;
    let message = match arguments.command {
        Command::List => list(process).await?,
        Command::Add(AddArguments { name, target, transport, env, header, client_id }) => {
            let env = env.into_iter().collect();
            let headers = header.into_iter().collect();
            let server = mcp::NewServer { name, target, transport, env, headers, client_id };
            format!("Added `{}` to {}.", server.name, mcp::add(config, &server)?.display())
        }
        Command::Remove { name } => {
            format!("Removed `{name}` from {}.", mcp::remove(config, &name)?.display())
        }
        Command::Logout { name } => mcp::logout(config, &name).await?,
        Command::Login { name } => {
            let file = config.get(&settings::MCP_CONFIG);
            let session = session_here(process)?;
            let projects = mcp::ProjectServers::read(&session, &[]).specs;
            let spec =
                projects.into_iter().chain(mcp::specs(config)?).find(|spec| spec.name == name);
            let spec = spec
                .ok_or_else(|| format!("there is no MCP server `{name}` in {}", file.display()))?;
            mcp::login(config, &spec, |message| print_line!("{message}\n")).await?
        }
    };
    print_line!("{message}");
    Ok(())
}

async fn list(process: &Arc<Process>) -> Result<String, String> {
    let session = session_here(process).map_err(|error| error.to_string())?;
    let mut lines = Vec::new();
    for finding in setup::reload_now(&session).await {
        if finding.kind == mcp::ProjectServers::KIND && finding.standing != Standing::InForce {
            lines.push(format!("{}: {}", setup::described(&session, &finding), finding.standing));
        }
    }
    let deadline = tokio::time::Instant::now() + LIST_PATIENCE;
    for server in mcp::servers(&session).await {
        let _ = tokio::time::timeout_at(deadline, server.settled()).await;
        let [name, transport, state, tools, _] = server.row();
        lines.push(format!("{name:<20} {transport:<5} {tools:>4} tools  {state}"));
    }
    mcp::stop(process).await;
    match mcp::file_problem(process) {
        Some(problem) => Err(problem.to_string()),
        None if lines.is_empty() => Ok(format!(
            "No MCP servers in {}.",
            process.config.get(&settings::MCP_CONFIG).display()
        )),
        None => Ok(lines.join("\n")),
    }
}
