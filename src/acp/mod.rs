//! The Agent Client Protocol: the stacks, the handlers, and the engine's ports.

mod audience;
mod auth;
mod content;
mod convert;
mod driver;
mod editor;
mod gate;
mod initialize;
mod invocation;
mod options;
mod prompt;
mod replay;
mod resolve;
mod sessions;
mod stack;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use layers::{Error, RunLockLayer, Turns, error};

use crate::mcp;
use crate::session::{Session, Shared};

/// What every connection of the process shares.
#[derive(Clone)]
pub struct Agent {
    shared: Arc<Shared>,
    turns: Turns,
    run_lock: RunLockLayer,
    /// The real paths inside which sessions may open; anywhere if there are none.
    roots: Arc<[PathBuf]>,
}

impl Agent {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            turns: Turns::default(),
            run_lock: RunLockLayer::default(),
            roots: Arc::default(),
        }
    }

    pub fn confined(self, roots: &[PathBuf]) -> Self {
        Self { roots: roots.into(), ..self }
    }

    /// Before exit: ends turns, sessions and children, and lets saves finish.
    pub async fn shut_down(&self) {
        const PATIENCE: Duration = Duration::from_millis(1500);
        let wind_up = async {
            self.turns.cancel_all().await;
            self.shared.sessions().iter().for_each(|session| self.shared.close(&session.id));
            self.shared.tasks.close();
            tokio::join!(mcp::stop(&self.shared), self.shared.tasks.wait());
        };
        if tokio::time::timeout(PATIENCE, wind_up).await.is_err() {
            tracing::warn!("exiting with work unfinished");
        }
    }

    /// The open session that a call names.
    fn session(&self, call: &layers::Call) -> Result<Arc<Session>, Error> {
        let id = call.session_id().ok_or_else(|| {
            error::invalid_params(format_args!("{} needs a sessionId, as a string", call.method))
        })?;
        self.shared.session(id).ok_or_else(|| {
            error::invalid_params(format_args!(
                "unknown session {id}; open one with session/new or session/load"
            ))
        })
    }
}
