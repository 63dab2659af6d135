//! The Agent Client Protocol: the stacks, the handlers, and the engine's ports.

mod audience;
mod auth;
mod content;
mod driver;
mod editor;
mod initialize;
mod options;
mod prompt;
mod replay;
mod resolve;
mod sessions;
mod stack;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use layers::{Error, Metrics, RunLockLayer, Turns, error};

use crate::commands::RequestCounts;
use crate::session::{Process, Session};
use crate::{mcp, text};

/// What every connection of the process shares.
#[derive(Clone)]
pub struct Agent {
    process: Arc<Process>,
    turns: Turns,
    run_lock: RunLockLayer,
    metrics: Metrics,
    /// The real paths inside which sessions may open; anywhere if there are none.
    roots: Arc<[PathBuf]>,
}

impl Agent {
    pub fn new(process: Arc<Process>) -> Self {
        let metrics = Metrics::default();
        let counted = metrics.clone();
        process
            .parts
            .get::<RequestCounts>()
            .0
            .get_or_init(|| Box::new(move || request_table(&counted)));
        Self {
            process,
            metrics,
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
            self.process.sessions().iter().for_each(|session| self.process.close(&session.id));
            self.process.tasks.close();
            tokio::join!(mcp::stop(&self.process), self.process.tasks.wait());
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
        self.process.session(id).ok_or_else(|| {
            error::invalid_params(format_args!(
                "unknown session {id}; open one with session/new or session/load"
            ))
        })
    }
}

fn request_table(metrics: &Metrics) -> String {
    let rows = metrics.methods().into_iter().map(|(method, stats)| {
        let mean = stats.total.div_f64(stats.calls.max(1) as f64);
        [
            format!("`{method}`"),
            stats.calls.to_string(),
            stats.errors.to_string(),
            format!("{mean:.1?}"),
            format!("{:.1?}", stats.max),
        ]
    });
    text::table(["Request", "Served", "Failed", "Mean", "Slowest"], rows)
}
