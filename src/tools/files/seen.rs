//! What a conversation's model has seen of the project's files.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::bases::BufferBases;
use super::encoding::Encoding;
use crate::auth::MASK;
use crate::session::Conversation;
use crate::sys::Part;
use crate::turn::Turn;

/// Which version of each file the model knows, and how much of it. Reads and edits fill it, and
/// `write_file` checks it, so as not to replace text that the model has not seen.
#[derive(Default)]
pub struct SeenFiles {
    files: Mutex<HashMap<PathBuf, Seen>>,
    /// Whether a file really held the word that otherwise masks a secret.
    saw_mask_word: AtomicBool,
}

impl Part for SeenFiles {
    type Scope = Conversation;
}

struct Seen {
    /// The hash of the version's text.
    version: u64,
    /// The version that the model expects the file to have, or `None` if it knows the file is gone.
    /// This differs from `version` once the model was told of a change and has not read it.
    expected: Option<u64>,
    /// The numbers of the lines that were not shown, in order.
    unseen: Vec<RangeInclusive<usize>>,
}

/// How much the model knows of a file's present text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SeenExtent {
    Nothing,
    AnOlderVersion,
    Part { first_unseen_line: usize },
    Whole,
}

impl SeenFiles {
    /// Notes that the model knows all of a text.
    pub fn saw(&self, path: &Path, text: &str) {
        self.saw_lines(path, text, 1..=usize::MAX, 0);
    }

    /// Notes that the model was shown some of the `total` lines of a text.
    pub fn saw_lines(&self, path: &Path, text: &str, shown: RangeInclusive<usize>, total: usize) {
        self.saw_mask_word.fetch_or(text.contains(MASK), Ordering::Relaxed);
        let version = hash(text);
        let mut files = self.files.lock();
        let earlier = files.remove(path).filter(|seen| seen.version == version);
        let before = earlier.map_or_else(|| vec![1..=total], |seen| seen.unseen);
        let mut unseen = Vec::new();
        for gap in before {
            unseen.push(*gap.start()..=shown.start().saturating_sub(1).min(*gap.end()));
            unseen.push(shown.end().saturating_add(1).max(*gap.start())..=*gap.end());
        }
        unseen.retain(|gap| !gap.is_empty() && *gap.start() < usize::MAX);
        files.insert(path.to_owned(), Seen { version, expected: Some(version), unseen });
    }

    pub fn knowledge(&self, path: &Path, text: &str) -> SeenExtent {
        let version = hash(text);
        match self.files.lock().get(path) {
            None => SeenExtent::Nothing,
            Some(seen) if seen.version != version => SeenExtent::AnOlderVersion,
            Some(seen) => match seen.unseen.first() {
                Some(gap) => SeenExtent::Part { first_unseen_line: *gap.start() },
                None => SeenExtent::Whole,
            },
        }
    }

    /// Follows a patch of the model's own. It shows the model no more than it knew before, and in
    /// particular not what the user has changed meanwhile.
    pub fn patched(&self, path: &Path, old: &str, new: &str) {
        match self.knowledge(path, old) {
            SeenExtent::Whole => self.saw(path, new),
            // The lines may have moved, so it is no longer known which of them were shown.
            SeenExtent::Part { .. } => self.saw_lines(path, new, 0..=0, new.lines().count()),
            SeenExtent::Nothing | SeenExtent::AnOlderVersion => {
                if let Some(seen) = self.files.lock().get_mut(path)
                    && seen.expected == Some(hash(old))
                {
                    seen.expected = Some(hash(new));
                }
            }
        }
    }

    /// Notes that the model is told of a change to this version, without being shown its text.
    pub fn heard_of(&self, path: &Path, version: Option<u64>) {
        if let Some(seen) = self.files.lock().get_mut(path) {
            seen.expected = version;
        }
    }

    /// Follows an undo or a redo, which takes the conversation to the same point as the file.
    pub fn restored(&self, path: &Path, bytes: &[u8]) {
        if let Some(seen) = self.files.lock().get_mut(path)
            && let Some((text, _)) = Encoding::decode(bytes)
        {
            seen.version = hash(&text);
            seen.expected = Some(seen.version);
        }
    }

    /// Each known file, with the version that the model expects it to have.
    pub fn expected_versions(&self) -> Vec<(PathBuf, Option<u64>)> {
        self.files.lock().iter().map(|(path, seen)| (path.clone(), seen.expected)).collect()
    }

    pub fn saw_mask_word(&self) -> bool {
        self.saw_mask_word.load(Ordering::Relaxed)
    }
}

/// Forgets a file or folder that was removed or moved away.
pub fn forget(turn: &Turn, path: &Path) {
    let seen = turn.conversation.parts.get::<SeenFiles>();
    seen.files.lock().retain(|known, _| !known.starts_with(path));
    turn.session.parts.get::<BufferBases>().file_is_gone(path);
}

pub fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_add_up_to_the_whole_of_one_version() {
        let seen = SeenFiles::default();
        let path = Path::new("a");
        seen.saw_lines(path, "text", 1..=3, 9);
        seen.saw_lines(path, "text", 7..=9, 9);
        assert_eq!(seen.knowledge(path, "text"), SeenExtent::Part { first_unseen_line: 4 });
        seen.saw_lines(path, "text", 3..=6, 9);
        assert_eq!(seen.knowledge(path, "text"), SeenExtent::Whole);
        assert_eq!(seen.knowledge(path, "other"), SeenExtent::AnOlderVersion);
        seen.saw_lines(path, "other", 4..=9, 9);
        assert_eq!(seen.knowledge(path, "other"), SeenExtent::Part { first_unseen_line: 1 });
    }
}
