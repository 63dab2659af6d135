//! Finds the files that have changed since a server was last told, whoever changed them.
//!
//! The disk is looked at just before each use of the server. A watcher's events could still be on
//! their way when a question follows a command in the same reply.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::language::Language;
use crate::sys;

/// A project with more files and directories than this is not followed.
const MAX_ENTRIES: usize = 100_000;
/// Servers take seconds to notice a new file, unless it is opened. This many are opened at once.
const MAX_NEW_FILES: usize = 10;
const MAX_NEW_FILE_BYTES: u64 = 512 << 10;
/// These tell a server what belongs to a project.
const MANIFESTS: [&str; 9] = [
    "go.mod",
    "go.sum",
    "go.work",
    "Cargo.toml",
    "package.json",
    "tsconfig.json",
    "jsconfig.json",
    "pyproject.toml",
    "pyrightconfig.json",
];

/// It differs once a file has been written, replaced or removed. It holds the time of the last
/// change of status, since programs such as `cp -p` set the time of modification back.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(Option<(i64, i64, u64)>);

impl Stamp {
    /// This blocks.
    pub fn of(path: &Path) -> Self {
        Self(path.metadata().ok().map(|file| (file.ctime(), file.ctime_nsec(), file.len())))
    }

    pub async fn read(path: &Path) -> Self {
        let path = path.to_owned();
        sys::blocking(move || Self::of(&path)).await
    }
}

/// A file's text, which holds for as long as the file has this stamp.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub text: Arc<str>,
    pub stamp: Stamp,
}

impl Source {
    /// This blocks.
    pub fn read(path: &Path, max_bytes: u64) -> Option<Self> {
        let stamp = Stamp::of(path);
        let text = sys::fs::read_text(path, max_bytes).ok()?;
        Some(Self { path: path.to_owned(), text: text.into(), stamp })
    }
}

/// The numbers are the protocol's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileChange {
    Created = 1,
    Changed = 2,
    Deleted = 3,
}

/// The files of one language that no ignore file hides.
pub(super) struct Snapshot(HashMap<PathBuf, Stamp>);

impl Snapshot {
    /// Gives `None` if the project is too large. This blocks.
    pub fn take(roots: &[PathBuf], language: &Language) -> Option<Self> {
        let entries = roots.iter().flat_map(|root| {
            let mut walk = sys::fs::project_walk(root);
            walk.filter_entry(|entry| entry.file_name() != "node_modules").build().flatten()
        });
        let mut stamps = HashMap::new();
        for (count, entry) in entries.enumerate() {
            if count == MAX_ENTRIES {
                return None;
            }
            let matters = language.id_of(entry.path()).is_some()
                || MANIFESTS.iter().any(|name| entry.file_name() == *name);
            if matters && entry.file_type().is_some_and(|kind| kind.is_file()) {
                let stamp = Stamp::of(entry.path());
                stamps.insert(entry.into_path(), stamp);
            }
        }
        Some(Self(stamps))
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    fn changes_since(&self, earlier: &Self) -> Vec<(PathBuf, FileChange)> {
        let written = self.0.iter().filter_map(|(path, stamp)| match earlier.0.get(path) {
            None => Some((path.clone(), FileChange::Created)),
            Some(old) => (old != stamp).then(|| (path.clone(), FileChange::Changed)),
        });
        let deleted = earlier.0.keys().filter(|path| !self.0.contains_key(*path));
        written.chain(deleted.map(|path| (path.clone(), FileChange::Deleted))).collect()
    }
}

/// What has happened on the disk since the last look.
pub(super) struct Look {
    pub snapshot: Option<Snapshot>,
    pub changes: Vec<(PathBuf, FileChange)>,
    /// The open documents that no longer have their file's text.
    pub stale: Vec<PathBuf>,
    pub new_files: Vec<Source>,
    /// Whether there are more new files than those.
    pub has_unread_files: bool,
}

impl Look {
    /// This blocks.
    pub fn take(
        roots: &[PathBuf],
        language: &Language,
        known: Option<&Snapshot>,
        open: Vec<(PathBuf, Stamp)>,
    ) -> Self {
        let snapshot = known.and_then(|_| Snapshot::take(roots, language));
        let both = snapshot.as_ref().zip(known);
        let mut changes = both.map(|(now, known)| now.changes_since(known)).unwrap_or_default();
        let mut stale = Vec::new();
        for (path, shown) in open {
            let now = Stamp::of(&path);
            if now == shown {
                continue;
            }
            // An open document may be one that no snapshot covers.
            if !changes.iter().any(|(changed, _)| *changed == path) {
                let change =
                    if now.0.is_some() { FileChange::Changed } else { FileChange::Deleted };
                changes.push((path.clone(), change));
            }
            stale.push(path);
        }
        let mut created = changes.iter().filter(|(path, change)| {
            *change == FileChange::Created && language.id_of(path).is_some()
        });
        let first = created.by_ref().take(MAX_NEW_FILES);
        let new_files =
            first.filter_map(|(path, _)| Source::read(path, MAX_NEW_FILE_BYTES)).collect();
        let has_unread_files = created.next().is_some();
        Self { snapshot, changes, stale, new_files, has_unread_files }
    }
}
