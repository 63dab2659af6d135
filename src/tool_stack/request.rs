//! What travels down the tool stack.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::hooks::Ruling;
use crate::sys::Batch;
use crate::turn::{PreparedCall, RequestedCall, Turn};

/// A call, with the turn that makes it.
pub struct Request<Call> {
    pub turn: Turn,
    pub place: PlaceInReply,
    pub call: Call,
    /// What the user's hooks want done with the call. The `hooks` layer sets it, and the gate obeys.
    pub hooks_ruling: Option<Ruling>,
}

/// The request of the layers above `prepare`.
pub type Requested = Request<RequestedCall>;
/// The request of the layers below `prepare`. Each of their futures holds a copy, so it is kept small.
pub type Prepared = Request<Arc<PreparedCall>>;

/// A call's place among the calls of one reply.
#[derive(Clone)]
pub struct PlaceInReply {
    /// This many calls come before it.
    pub index: usize,
    pub opening_reads: Arc<OpeningReads>,
    /// All calls of the reply share this. The layers of `order` update it and wait on it.
    pub progress: watch::Sender<Progress>,
    /// The `instructions` layer collects here the files that the reply's calls have touched.
    pub touched: Arc<Mutex<Vec<PathBuf>>>,
}

/// The reads with which a reply opens have no change before them, and so are prepared together.
#[derive(Default)]
pub struct OpeningReads {
    pub batch: Batch,
    /// The first this many calls have been prepared, and each has turned out to be a read.
    pub count: AtomicUsize,
}

/// How far the calls of one reply have come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// This many calls have finished or only read, so the one after them may go on.
    pub cleared: usize,
    /// This many calls have their result.
    pub finished: usize,
    /// Whether a call was not permitted. The reads beside it still run.
    pub refused: bool,
    /// Whether all remaining calls are skipped because of that refusal.
    pub halted: bool,
    /// Whether a change to a file failed, so that a command would work on the wrong files.
    pub edit_failed: bool,
}

impl Progress {
    /// Lets the call after the one at `index` go on. After Stop, a later call can be the first to end.
    pub fn clear(&mut self, index: usize) {
        self.cleared = self.cleared.max(index + 1);
    }
}

impl PlaceInReply {
    /// The place of the first call of a new reply.
    pub fn first() -> Self {
        Self {
            index: 0,
            opening_reads: Arc::default(),
            progress: watch::Sender::new(Progress::default()),
            touched: Arc::default(),
        }
    }

    /// Waits until every earlier call has finished, or has gone ahead as a read.
    pub async fn wait_until_cleared(&self) -> Progress {
        self.wait_until(|progress| progress.cleared >= self.index).await
    }

    pub async fn wait_until(&self, is_reached: impl FnMut(&Progress) -> bool) -> Progress {
        // The wait fails only when no sender is left, and this place holds one.
        let _ = self.progress.subscribe().wait_for(is_reached).await;
        *self.progress.borrow()
    }
}
