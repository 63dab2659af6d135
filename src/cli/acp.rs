//! `chatcli acp` serves editors.

use std::sync::Arc;

use layers::transport::serve_stdio;

use super::remote;
use super::support::{CommandResult, shutdown_token};
use crate::acp::Agent;
use crate::session::Process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub remote: remote::Arguments,
    /// The original ignores whatever follows `acp`, and editors append a login's arguments.
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub extra: Vec<String>,
}

pub async fn run(Arguments { remote, extra }: Arguments, process: &Arc<Process>) -> CommandResult {
    if let Some(word) = extra.first() {
        // A server must not start without a limit that was only mistyped.
        if remote.is_server_or_bridge() {
            return Err(format!("unknown argument `{word}`; see `chatcli acp --help`").into());
        }
        eprintln!("chatcli: ignoring `{word}`; see `chatcli acp --help`");
    }
    let agent = Agent::new(process.clone()).confined_to(&remote.root);
    let shutdown = shutdown_token()?;
    let outcome = if remote.is_server_or_bridge() {
        remote::run(remote, &agent, &process.config, shutdown).await
    } else {
        let agent = agent.clone();
        serve_stdio(move |peer| agent.stack(peer), shutdown).await.map_err(Into::into)
    };
    agent.shut_down().await;
    outcome
}
