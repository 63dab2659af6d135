//! What a server is working on, which tells whether its answers are complete yet.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::protocol::{Progress, Stage};

/// Servers work in stages, so a state counts once it has stood for this long.
pub(super) const SETTLING_TIME: Duration = Duration::from_millis(250);
/// A question waits this long for the project to be loaded.
const LOAD_WAIT: Duration = Duration::from_secs(15);
/// Some servers never show that they have loaded, so one of this age is hardly waited for.
const LOAD_TIME: Duration = Duration::from_secs(120);
/// Further jobs that run at the same time are not followed.
const MAX_JOBS: usize = 100;

pub(super) struct Activity {
    started: Instant,
    work: watch::Sender<Work>,
    has_loaded: AtomicBool,
}

#[derive(Default)]
struct Work {
    /// When each running job was last heard of, by its token.
    jobs: HashMap<String, Instant>,
    /// Whether the server has ended a job or published diagnostics.
    has_results: bool,
}

impl Activity {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            work: watch::Sender::default(),
            has_loaded: AtomicBool::new(false),
        }
    }

    pub fn note_progress(&self, progress: &Progress) {
        let token = progress.token.to_string();
        self.work.send_modify(|work| match progress.value.kind {
            Stage::End => work.has_results |= work.jobs.remove(&token).is_some(),
            _ if work.jobs.len() >= MAX_JOBS => {}
            Stage::Begin | Stage::Report => _ = work.jobs.insert(token, Instant::now()),
        });
    }

    pub fn note_diagnostics(&self) {
        self.work.send_modify(|work| work.has_results = true);
    }

    /// Waits for a bounded time, and says whether the project is loaded. The protocol has no word
    /// for that, but a server checks no file before it, and most report the load as a job.
    pub async fn wait_for_load(&self) -> bool {
        if self.has_loaded.load(Ordering::Relaxed) {
            return true;
        }
        let is_young = self.started.elapsed() < LOAD_TIME;
        let is_idle = |work: &Work| work.jobs.is_empty() && (work.has_results || !is_young);
        let mut work = self.work.subscribe();
        let loaded = async {
            // One job of a load often follows another.
            while work.wait_for(is_idle).await.is_ok() {
                tokio::time::sleep(SETTLING_TIME).await;
                if is_idle(&work.borrow()) {
                    break;
                }
            }
        };
        let patience = if is_young { LOAD_WAIT } else { 4 * SETTLING_TIME };
        let has_loaded = timeout(patience, loaded).await.is_ok();
        self.has_loaded.fetch_or(has_loaded, Ordering::Relaxed);
        has_loaded
    }

    /// Waits until the jobs that have been heard of since then have ended.
    pub async fn until_done_with(&self, since: Instant) {
        let is_done = |work: &Work| work.jobs.values().all(|heard| *heard < since);
        _ = self.work.subscribe().wait_for(is_done).await;
    }
}
