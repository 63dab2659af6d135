//! What a conversation's model has seen of the project's files.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::bases::BufferBases;
use super::encoding::Encoding;
use crate::auth::MASK;
use crate::session::Conversation;
use crate::sys::Part;
use crate::turn::Turn;

/// A hash of each file's text as the model knows it. Reads and edits fill it, and `write_file`
/// checks it, so as not to replace a change that the model has not seen.
#[derive(Default)]
pub struct SeenFiles {
    hashes: Mutex<HashMap<PathBuf, u64>>,
    /// Whether a file really held the word that otherwise masks a secret.
    saw_mask_word: AtomicBool,
}

impl Part for SeenFiles {
    type Scope = Conversation;
}

impl SeenFiles {
    pub fn saw(&self, path: &Path, text: &str) {
        self.hashes.lock().insert(path.to_owned(), hash(text));
        self.saw_mask_word.fetch_or(text.contains(MASK), Ordering::Relaxed);
    }

    pub fn saw_mask_word(&self) -> bool {
        self.saw_mask_word.load(Ordering::Relaxed)
    }

    /// Whether this is the text that the model knows; `None` if it knows none.
    pub fn knows(&self, path: &Path, text: &str) -> Option<bool> {
        let seen = self.hashes.lock().get(path).copied();
        seen.map(|seen| seen == hash(text))
    }

    /// Follows an undo or a redo, which takes the conversation to the same point as the file.
    pub fn restored(&self, path: &Path, bytes: &[u8]) {
        let known = self.hashes.lock().contains_key(path);
        if let Some((text, _)) = known.then(|| Encoding::decode(bytes)).flatten() {
            self.saw(path, &text);
        }
    }
}

/// Forgets a file or folder that was removed or moved away.
pub fn forget(turn: &Turn, path: &Path) {
    let seen = turn.conversation.parts.get::<SeenFiles>();
    seen.hashes.lock().retain(|known, _| !known.starts_with(path));
    turn.session.parts.get::<BufferBases>().file_is_gone(path);
}

fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}
