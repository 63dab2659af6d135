//! `chatcli mcp` lists the MCP servers, and logs in to them and out.

use std::sync::Arc;

use super::support::{CommandResult, print_line, session_here};
use crate::config::settings;
use crate::mcp;
use crate::session::Process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Connect to each configured server, and show its state
    List,
    /// Log in to a remote server in the browser
    Login {
        /// The server's name in mcp_servers.json
        name: String,
    },
    /// Forget a server's tokens
    Logout { name: String },
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let config = &process.config;
    let message = match arguments.command {
        Command::List => list(process).await?,
        Command::Logout { name } => mcp::logout(config, &name).await?,
        Command::Login { name } => {
            let file = config.get(&settings::MCP_CONFIG);
            let entry = mcp::entries(config)?.into_iter().find(|entry| entry.name == name);
            let entry = entry
                .ok_or_else(|| format!("there is no MCP server `{name}` in {}", file.display()))?;
            mcp::login(config, &entry, |message| print_line!("{message}\n")).await?
        }
    };
    print_line!("{message}");
    Ok(())
}

async fn list(process: &Arc<Process>) -> Result<String, String> {
    let session = session_here(process).map_err(|error| error.to_string())?;
    let mut lines = Vec::new();
    for server in mcp::servers(&session).await {
        server.settled().await;
        let [name, transport, state, tools, _] = server.row();
        lines.push(format!("{name:<20} {transport:<5} {tools:>4} tools  {state}"));
    }
    mcp::stop(process).await;
    match mcp::file_problem(process) {
        Some(problem) => Err(problem),
        None if lines.is_empty() => Ok(format!(
            "No MCP servers in {}.",
            process.config.get(&settings::MCP_CONFIG).display()
        )),
        None => Ok(lines.join("\n")),
    }
}
