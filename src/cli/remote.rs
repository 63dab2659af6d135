//! `chatcli acp --listen` and `--connect`.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Outcome;
use crate::acp::Agent;
use crate::session::Shared;

#[derive(clap::Args)]
#[group(id = "remote")]
pub struct Arguments {}

impl Arguments {
    pub fn is_used(&self) -> bool {
        false
    }
}

/// Serves until `shutdown` fires. The caller then shuts the agent down.
pub async fn run(
    _arguments: Arguments,
    _agent: &Agent,
    _shared: &Arc<Shared>,
    _shutdown: CancellationToken,
) -> Outcome {
    Ok(())
}
