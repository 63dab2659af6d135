//! What an open session knows of its files. `tracking` acts on it.

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::file::SessionFile;
use super::format::OtherKeys;
use super::journal::Journal;
use super::stamp::Stamp;
use crate::session::entry::tick;
use crate::session::history::History;
use crate::sys::Slot;

/// This is a field of the session and not one of its parts, since a save may outlast the close.
#[derive(Default)]
pub(in crate::session) struct SaveState {
    /// The lock is held across each whole read or write, so that saves never overtake each other.
    pub(super) files: Mutex<TrackedFiles>,
    /// Whether `save_soon` has a save waiting to begin.
    pub(super) is_save_queued: AtomicBool,
    /// Whether `save_progress` has a save waiting to begin.
    pub(super) is_progress_queued: AtomicBool,
    /// The notices that say why the last save failed. A save that works empties the list.
    pub(super) failures: Slot<Vec<String>>,
}

/// The files that a session is written to.
#[derive(Default)]
pub(super) struct TrackedFiles {
    /// The autosave, once it has been read or there was something to write to it.
    pub autosave: Option<Autosave>,
    /// The named file that the session is bound to.
    pub bound: Option<TrackedFile>,
    /// Whether the session was deleted, after which nothing may write its files again.
    pub is_deleted: bool,
}

pub(super) struct Autosave {
    pub tracked: TrackedFile,
    /// The details in the file, as JSON. It is `None` while a journal may hold newer ones.
    pub details: Option<String>,
    /// Where the next step can be added. It is `None` when only a whole write will do.
    pub journal: Option<Journal>,
}

/// A file, and how it stood when we last read or wrote it.
pub(super) struct TrackedFile {
    pub file: SessionFile,
    /// The file's stamp at that time, or `None` if we have never seen the file.
    pub stamp: Option<Stamp>,
    /// The file has every change to the history up to this tick.
    pub written: u64,
    /// The file is not created for changes up to this tick, as `/session attach` promises.
    pub ignored: u64,
    pub other_keys: OtherKeys,
}

impl TrackedFile {
    pub fn unwritten(file: SessionFile) -> Self {
        Self { file, stamp: None, written: 0, ignored: 0, other_keys: OtherKeys::new() }
    }

    /// A file that holds the session's history as it is now.
    pub fn current(file: SessionFile, stamp: Stamp, other_keys: OtherKeys) -> Self {
        Self { file, stamp: Some(stamp), written: tick(), ignored: 0, other_keys }
    }

    /// Whether the history has changed since the file was written.
    pub fn is_behind(&self, history: &History) -> bool {
        history.changed > self.written
    }

    /// Whether the next save should write the file.
    pub fn is_due(&self, history: &History) -> bool {
        history.changed > self.written.max(self.ignored)
    }
}
