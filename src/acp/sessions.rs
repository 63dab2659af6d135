//! Opening, listing and closing sessions.

use std::path::PathBuf;

use layers::{Call, Error, Outcome, Router, error};
use serde::Deserialize;
use serde_json::Value;

use super::{Agent, driver};
use crate::{mcp, sys};

pub fn routes(router: Router<Agent>) -> Router<Agent> {
    router.route("session/new", new)
}

/// Where a session works, and with which of the editor's servers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    cwd: Option<PathBuf>,
    additional_directories: Option<Vec<PathBuf>>,
    mcp_servers: Option<Vec<Value>>,
}

async fn new(agent: Agent, call: Call, place: Place) -> Outcome {
    let session = sys::blocking(move || {
        let cwd = agent.directory(
            place.cwd.map_or_else(std::env::current_dir, Ok).map_err(error::internal)?,
        )?;
        let additional = place
            .additional_directories
            .into_iter()
            .flatten()
            .map(|dir| agent.directory(dir))
            .collect::<Result<_, _>>()?;
        Ok::<_, Error>(agent.shared.open(uuid::Uuid::new_v4().to_string(), cwd, additional))
    })
    .await?;
    mcp::attach(&session, place.mcp_servers.unwrap_or_default());
    driver::welcome(&session, &call.peer, true)
}

impl Agent {
    /// The one check of a directory that a client names for a session. Blocks.
    fn directory(&self, dir: PathBuf) -> Result<PathBuf, Error> {
        if !dir.is_absolute() || !dir.is_dir() {
            return Err(error::invalid_params(format_args!(
                "{} is not the absolute path of a directory on the agent's machine",
                dir.display()
            )));
        }
        Ok(dir)
    }
}
