//! Waits for the diagnostics of one text of one file.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::activity::{Activity, SETTLING_TIME};
use super::connection::{Connection, Stopped};
use super::protocol::Diagnostic;

/// A job that takes longer than this is taken to be about more than the one file.
const MAX_JOB_TIME: Duration = Duration::from_secs(8);

/// Each text of a document has its own channel, so that no text gets the diagnostics of another.
pub(super) type Published = watch::Receiver<Option<Vec<Diagnostic>>>;

pub struct Feed {
    pub(super) connection: Arc<Connection>,
    pub(super) activity: Arc<Activity>,
    pub(super) published: Published,
    pub(super) asked_at: Instant,
    /// Whether the diagnostics are the answer to a request, which needs no time to settle.
    pub(super) is_pulled: bool,
}

impl Feed {
    /// Gives the next diagnostics once they have settled. It gives `None` if none come by the
    /// deadline, or if the file no longer has the text.
    pub async fn next(&mut self, deadline: Instant) -> Result<Option<Vec<Diagnostic>>, Stopped> {
        let Self { connection, activity, published, asked_at, is_pulled } = self;
        let settled = async {
            published.changed().await.ok()?;
            if !*is_pulled {
                while let Ok(Ok(())) = timeout(SETTLING_TIME, published.changed()).await {}
                // A server may publish an empty list for a file that it has only parsed so far.
                _ = timeout(MAX_JOB_TIME, activity.until_done_with(*asked_at)).await;
            }
            published.has_changed().ok()?;
            published.borrow_and_update().clone()
        };
        tokio::select! {
            reason = connection.until_stopped() => Err(reason),
            settled = timeout_at(deadline, settled) => Ok(settled.ok().flatten()),
        }
    }

    /// Gives what was last published for this text, which may be unfinished or be from before
    /// other files changed.
    pub fn latest(&self) -> Option<Vec<Diagnostic>> {
        self.published.borrow().clone()
    }
}
