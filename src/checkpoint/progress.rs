//! The link between a checkpoint that is being taken and the call that waits for it.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio_util::sync::CancellationToken;

use super::error::Error;

/// The threads that take the checkpoint count here, and the waiting call shows the counts.
#[derive(Default)]
pub struct Progress {
    /// Fires when nobody waits for the checkpoint any more.
    pub stop: CancellationToken,
    read: AtomicUsize,
    copied: AtomicUsize,
}

impl Progress {
    /// Fails once the checkpoint has been stopped.
    pub fn check(&self) -> Result<(), Error> {
        if self.stop.is_cancelled() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn count_read(&self) {
        self.read.fetch_add(1, Ordering::Relaxed);
    }

    pub fn count_copied(&self) {
        self.copied.fetch_add(1, Ordering::Relaxed);
    }

    pub fn describe(&self) -> String {
        let read = self.read.load(Ordering::Relaxed);
        let copied = self.copied.load(Ordering::Relaxed);
        format!("Taking a checkpoint for /undo: {read} files read, {copied} copied.")
    }
}
