//! Notices when a confined command has changed a file that decides what may run.
//!
//! A mount can protect only a file that exists, and Landlock can protect none inside a root.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use crate::policy::paths::Paths;
use crate::policy::{git, places};
use crate::session::Session;
use crate::sys::fs;
use crate::text;

/// A digest of each guarded file that exists.
#[derive(Default)]
pub struct GuardedFiles(BTreeMap<PathBuf, u64>);

impl GuardedFiles {
    /// This blocks.
    pub fn read(session: &Session) -> Self {
        let mut files = Paths::new(session).guarded();
        let entries = |folder: &PathBuf| {
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let hooks: Vec<_> = files.iter().flat_map(entries).collect();
        files.extend(hooks);
        let is_guarded = |path: &PathBuf| {
            path.file_name().is_some_and(|name| places::is_guarded(&name.to_string_lossy()))
        };
        files.extend(session.workspace().roots.iter().flat_map(entries).filter(is_guarded));
        let digest = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(|metadata| !metadata.is_dir())?;
            let mut hasher = DefaultHasher::new();
            let permissions = format!("{:?}", metadata.permissions());
            (fs::read(&path, 1 << 20).ok(), metadata.len(), permissions).hash(&mut hasher);
            Some((path, hasher.finish()))
        };
        Self(files.into_iter().filter_map(digest).collect())
    }

    /// Tells the user which files differ by now, if any do, and returns those words. This blocks.
    pub fn report_changes(&self, session: &Session) -> Option<String> {
        let after = Self::read(session).0;
        let added: Vec<_> = after.keys().filter(|path| !self.0.contains_key(*path)).collect();
        for root in &session.workspace().roots {
            git::remove_redirection(root, &added);
        }
        let changed = self.0.iter().filter(|(path, digest)| after.get(*path) != Some(digest));
        let paths = Paths::new(session);
        let names: Vec<_> =
            changed.map(|(path, _)| path).chain(added).map(|path| paths.shown(path)).collect();
        if names.is_empty() {
            return None;
        }
        let notice = format!(
            "A sandboxed command changed {} at {}. Such files decide what may run: check the change.",
            text::one_line(&names.join(", "), 400),
            jiff::ZonedDateTime::now().strftime("%T"),
        );
        session.notify(&notice);
        Some(notice)
    }
}
