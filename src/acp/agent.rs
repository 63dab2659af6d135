//! The state that every connection of the process shares.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use layers::{Call, Error, StandardStack, error};

use super::released::ReleasedSessions;
use super::roots::ServedRoots;
use crate::mcp;
use crate::session::{Process, Session};

/// An editor gives the process two seconds to exit, so it waits no longer than this for its work.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(1500);

/// The agent as its handlers see it. Clones share their state.
#[derive(Clone)]
pub struct Agent {
    pub(super) process: Arc<Process>,
    pub(super) layers: StandardStack,
    pub(super) roots: ServedRoots,
    /// Only a server has this, because only its sessions outlive their clients.
    pub(super) released: Option<Arc<ReleasedSessions>>,
}

impl Agent {
    pub fn new(process: Arc<Process>) -> Self {
        Self {
            process,
            layers: StandardStack::default(),
            roots: ServedRoots::default(),
            released: None,
        }
    }

    /// Lets sessions open only inside these real paths, or anywhere if there are none.
    pub fn confined_to(self, roots: &[PathBuf]) -> Self {
        Self { roots: ServedRoots::new(roots), ..self }
    }

    /// Makes the agent save and close each session whose client has been gone for the linger time.
    pub fn releasing_abandoned_sessions(self) -> Self {
        Self { released: Some(Arc::default()), ..self }
    }

    /// Ends turns, sessions and children, and lets saves finish. Call it before the process exits.
    pub async fn shut_down(&self) {
        let wind_up = async {
            self.layers.turns().cancel_all().await;
            for session in self.process.sessions() {
                self.process.close(&session.id);
            }
            self.process.tasks.close();
            tokio::join!(mcp::stop(&self.process), self.process.tasks.wait());
        };
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, wind_up).await.is_err() {
            tracing::warn!("exiting with work unfinished");
        }
    }

    /// Finds the open session that a call names.
    pub(super) fn session(&self, call: &Call) -> Result<Arc<Session>, Error> {
        let id = session_id(call)?;
        self.process.session(id).ok_or_else(|| error::unknown_session(id))
    }
}

/// Gives the id of the session that a call names, which need not be open.
pub(super) fn session_id(call: &Call) -> Result<&str, Error> {
    match call.session_id() {
        Some(id) => Ok(id),
        None => Err(error::invalid_params(format_args!(
            "{} needs a sessionId, as a string",
            call.method
        ))),
    }
}
