//! `chatcli mcp`: servers and their logins.

use std::sync::Arc;

use super::{Outcome, say};
use crate::config::settings;
use crate::mcp;
use crate::session::Shared;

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

pub async fn run(arguments: Arguments, shared: &Arc<Shared>) -> Outcome {
    let config = &shared.config;
    let words = match arguments.command {
        Command::List => list(shared).await?,
        Command::Logout { name } => mcp::logout(config, &name).await?,
        Command::Login { name } => {
            let file = config.path(&settings::MCP_CONFIG);
            let entry = mcp::entries(config)?.into_iter().find(|entry| entry.name == name);
            let entry = entry
                .ok_or_else(|| format!("there is no MCP server `{name}` in {}", file.display()))?;
            mcp::login(config, &entry, |words| say!("{words}\n")).await?
        }
    };
    say!("{words}");
    Ok(())
}

async fn list(shared: &Arc<Shared>) -> Result<String, String> {
    let session = super::session_here(shared).map_err(|error| error.to_string())?;
    let mut lines = Vec::new();
    for server in mcp::servers(&session).await {
        server.settled().await;
        let [name, transport, state, tools, _] = server.row();
        lines.push(format!("{name:<20} {transport:<5} {tools:>4} tools  {state}"));
    }
    mcp::stop(shared).await;
    match mcp::file_problem(shared) {
        Some(problem) => Err(problem),
        None if lines.is_empty() => Ok(format!(
            "No MCP servers in {}.",
            shared.config.path(&settings::MCP_CONFIG).display()
        )),
        None => Ok(lines.join("\n")),
    }
}
