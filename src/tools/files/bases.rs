//! The text that each of the editor's buffers started from.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::session::Session;
use crate::sys::Part;

/// The most bytes that are kept, of all buffers together.
const MAX_BYTES: usize = 8 << 20;
const MAX_BUFFERS: usize = 1000;

/// Each buffer's starting text, the latest first. When a buffer and its file differ, this tells
/// which of the two has changed.
#[derive(Default)]
pub(super) struct BufferBases(Mutex<VecDeque<(PathBuf, Arc<str>)>>);

impl Part for BufferBases {
    type Scope = Session;
}

impl BufferBases {
    pub fn base(&self, path: &Path) -> Option<Arc<str>> {
        self.0.lock().iter().find(|(known, _)| known == path).map(|(_, text)| text.clone())
    }

    pub fn set_base(&self, path: &Path, text: &str) {
        let mut bases = self.0.lock();
        let mut bytes = 0;
        bases.retain(|(known, text)| {
            bytes += text.len();
            known != path && bytes <= MAX_BYTES
        });
        bases.truncate(MAX_BUFFERS);
        bases.push_front((path.to_owned(), text.into()));
    }

    /// An empty base marks a new file that is not saved yet, and the buffer of a file that was
    /// removed must not pass for one.
    pub fn file_is_gone(&self, path: &Path) {
        if self.base(path).is_some_and(|base| base.is_empty()) {
            self.set_base(path, "\n");
        }
    }
}
