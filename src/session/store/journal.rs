//! The steps of a running turn, which are added to a file beside the autosave.
//!
//! Replacing the autosave after each step would write the square of the turn's length. So each
//! step writes only what is new, and the autosave is replaced once, when the turn ends. That
//! removes the journal, so only a crash leaves one behind. Everything here blocks.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::details::SessionDetails;
use super::format::{Contents, MAX_BYTES};
use super::stamp::Stamp;
use crate::auth::Seal;
use crate::session::history::History;
use crate::session::record;
use crate::sys::fs;

/// The extension of a journal. It is no longer than `json`, so every session's name has room for it.
pub(super) const EXTENSION: &str = "step";

/// What an autosave and its journal hold together.
pub(super) struct Journal {
    /// The stamp of the autosave. It is the journal's first line, so that the journal is never
    /// applied to another write of that file.
    base: Stamp,
    /// The history as it was when we last wrote to either file.
    recorded: Arc<History>,
    /// The length at which we left the journal. It is zero until the first change is added.
    bytes: u64,
}

/// One line of a journal.
#[derive(Serialize, Deserialize)]
struct Change<'a> {
    /// How many of the messages so far stay as they are.
    keep: usize,
    /// The messages that follow those.
    #[serde(borrow)]
    messages: Vec<&'a RawValue>,
    /// The position of the first message that the model sees.
    start: usize,
    details: SessionDetails,
}

impl Journal {
    /// A journal for an autosave that has this stamp and holds exactly this history.
    pub fn new(base: Stamp, recorded: Arc<History>) -> Self {
        Self { base, recorded, bytes: 0 }
    }

    /// Whether the journal can express this history as a change to the autosave of this stamp.
    pub fn can_record(&self, history: &History, autosave: Stamp) -> bool {
        self.base == autosave
            && self.recorded.past == history.past
            && self.recorded.title == history.title
    }

    /// How many of the history's first entries are recorded already.
    pub fn recorded_entries(&self, history: &History) -> usize {
        self.recorded.shared_entries(history)
    }

    /// Adds what has changed to the file at `path`, and syncs it. After a failure the file may end
    /// in half a line, to which nothing can be added, so the journal is then used up.
    pub fn record(
        mut self,
        path: &Path,
        seal: &Seal,
        history: Arc<History>,
        details: SessionDetails,
    ) -> io::Result<Self> {
        let keep = self.recorded_entries(&history);
        let messages = history.entries[keep..].iter().map(|entry| entry.json());
        let messages = messages.collect::<Result<_, _>>()?;
        let change = Change { keep, messages, start: history.start, details };
        let mut text = serde_json::to_string(&change)? + "\n";
        if self.bytes == 0 {
            text = format!("{}\n{text}", serde_json::to_string(&self.base)?);
        }
        let piece = seal.close_piece(text.as_bytes())?;
        if self.base.bytes + self.bytes + piece.len() as u64 > MAX_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if self.bytes == 0 {
            fs::write_private(path, &piece)?;
        } else {
            let mut file = File::options().append(true).open(path)?;
            if file.metadata()?.len() != self.bytes {
                return Err(io::Error::other("another process has written to the journal"));
            }
            file.write_all(&piece)?;
            file.sync_data()?;
        }
        self.bytes += piece.len() as u64;
        self.recorded = history;
        Ok(self)
    }
}

/// The text of the journal at `path`, up to a sealed piece that a crash has cut short.
pub(super) fn read(path: &Path, seal: &Seal) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path, MAX_BYTES)?;
    Ok(seal.open_pieces(&bytes).map_while(Result::ok).flatten().collect())
}

/// Applies the journal at `path`, if it belongs to the autosave that has this stamp and these
/// contents, as far as its lines are whole. Returns whether that changed anything.
pub(super) fn apply(path: &Path, seal: &Seal, autosave: Stamp, contents: &mut Contents) -> bool {
    let Ok(bytes) = read(path, seal) else { return false };
    let mut lines = serde_json::Deserializer::from_slice(&bytes);
    if Stamp::deserialize(&mut lines).ok() != Some(autosave) {
        return false;
    }
    let mut has_changed = false;
    while let Ok(Change { keep, messages, start, details }) = Change::deserialize(&mut lines) {
        let history = &mut contents.history;
        if keep > history.entries.len() || start > keep + messages.len() {
            break;
        }
        let position = history.archived_messages().saturating_add(keep);
        let Ok(entries) = record::read_all(messages, position) else { break };
        history.entries.truncate(keep);
        history.entries.extend(entries);
        history.start = start;
        contents.details = details;
        has_changed = true;
    }
    has_changed
}
