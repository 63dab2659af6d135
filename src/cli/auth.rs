//! `chatcli auth`: logins.

use std::sync::Arc;

use super::Outcome;
use crate::session::Shared;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_arguments: Arguments, _shared: &Arc<Shared>) -> Outcome {
    Ok(())
}
