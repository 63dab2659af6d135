//! What a session remembers of its files.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::encoding::Encoding;

/// The bytes of all buffers' starting texts together.
const MAX_BASES: usize = 8 << 20;

#[derive(Default)]
pub struct Memory {
    /// A hash of the text that the model knows.
    seen: Mutex<HashMap<PathBuf, u64>>,
    /// The text that each buffer started from, the latest first.
    bases: Mutex<VecDeque<(PathBuf, Arc<str>)>>,
}

impl Memory {
    pub fn saw(&self, path: &Path, text: &str) {
        self.seen.lock().insert(path.to_owned(), hash(text));
    }

    /// Whether this is the text that the model knows; `None` if it knows none.
    pub fn knows(&self, path: &Path, text: &str) -> Option<bool> {
        let seen = self.seen.lock().get(path).copied();
        seen.map(|seen| seen == hash(text))
    }

    /// After an undo or a redo, which takes the conversation to the same point as the file.
    pub fn restored(&self, path: &Path, bytes: &[u8]) {
        let known = self.seen.lock().contains_key(path);
        if let Some((text, _)) = known.then(|| Encoding::decode(bytes)).flatten() {
            self.saw(path, &text);
        }
    }

    /// After a file was removed or moved away.
    pub fn forget(&self, path: &Path) {
        self.seen.lock().retain(|known, _| !known.starts_with(path));
        if self.base(path).is_some_and(|base| base.is_empty()) {
            // Or its buffer would pass for a new file that is not saved yet.
            self.set_base(path, "\n");
        }
    }

    pub(super) fn base(&self, path: &Path) -> Option<Arc<str>> {
        self.bases.lock().iter().find(|(known, _)| known == path).map(|(_, text)| text.clone())
    }

    pub(super) fn set_base(&self, path: &Path, text: &str) {
        let (mut bases, mut bytes) = (self.bases.lock(), 0);
        bases.retain(|(known, text)| {
            bytes += text.len();
            known != path && bytes <= MAX_BASES
        });
        bases.truncate(1000);
        bases.push_front((path.to_owned(), text.into()));
    }
}

fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}
