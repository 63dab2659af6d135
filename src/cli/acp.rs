//! `chatcli acp`: serves editors.

use std::sync::Arc;

use layers::transport::serve_stdio;

use super::{Outcome, interrupted, remote};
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

pub async fn run(Arguments { remote, extra }: Arguments, process: &Arc<Process>) -> Outcome {
    if let Some(word) = extra.first() {
        // A server must not start without a limit that was only mistyped.
        if remote.is_used() {
            return Err(format!("unknown argument `{word}`; see `chatcli acp --help`").into());
        }
        eprintln!("chatcli: ignoring `{word}`; see `chatcli acp --help`");
    }
    let (agent, shutdown) = (Agent::new(process.clone()).confined(&remote.root), interrupted()?);
    let outcome = if remote.is_used() {
        remote::run(remote, &agent, &process.config, shutdown).await
    } else {
        let agent = agent.clone();
        serve_stdio(move |peer| agent.stack(peer), shutdown).await.map_err(Into::into)
    };
    agent.shut_down().await;
    outcome
}
