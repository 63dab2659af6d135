//! The files at one moment, with their contents in the store. Everything here blocks.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::Error;
use super::store::{Change, Record, Store, Version};
use super::walk::{Entry, Listings, MAX_FILE, Scope, Walk};
use crate::session::Workspace;
use crate::sys;

pub struct Snapshot {
    listings: Listings,
    _hold: File,
}

impl Snapshot {
    pub fn take(store: &Store, workspace: &Workspace, scope: &Scope) -> Result<Self, Error> {
        let (_hold, whole) = (store.hold()?, matches!(scope, Scope::Project));
        let known = if whole { store.stamps() } else { Default::default() };
        let mut listings =
            Walk::new(workspace.resolve(&store.ours), known).list(&workspace.roots, scope)?;

        let mut fresh = Vec::new();
        for (dir, entries) in &mut listings {
            let unread = entries.iter_mut().flatten().filter(|entry| {
                entry.covered && entry.version.blob.is_none() && !entry.version.is_dir()
            });
            fresh.extend(unread.map(|entry| (dir.join(&entry.name), entry)));
        }
        let blobs = store.add(fresh.iter().map(|(path, entry)| content(path, entry.version)))?;
        let mut learned = false;
        for ((_, entry), blob) in fresh.into_iter().zip(blobs) {
            (entry.version.blob, entry.covered) = (blob, blob.is_some());
            learned |= entry.settled && entry.covered;
        }
        if whole && learned {
            let settled = listings.values().flatten().flatten().filter(|entry| entry.settled);
            store
                .set_stamps(settled.filter_map(|entry| Some((entry.stamp, entry.version.blob?))))?;
        }
        Ok(Self { listings, _hold })
    }

    /// Takes a file's content from the editor, where it is not saved yet.
    pub fn overlay(&mut self, store: &Store, path: &Path, bytes: Vec<u8>) -> Result<(), Error> {
        let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let blob = store.add([Some(bytes)].into_iter())?.pop().flatten();
        let entries = self.listings.entry(dir.to_owned()).or_default().get_or_insert_default();
        match entries.binary_search_by(|entry| entry.name.as_os_str().cmp(name)) {
            Ok(at) => entries[at].version.blob = blob,
            Err(at) => {
                let (name, version) = (name.into(), Version { mode: Version::FILE | 0o644, blob });
                entries.insert(at, Entry { name, version, covered: true, ..Entry::default() });
            }
        }
        Ok(())
    }

    pub fn version(&self, path: &Path) -> Option<Version> {
        self.entry(path).filter(|entry| entry.covered).map(|entry| entry.version)
    }

    /// Whether there may be something at the path that was not stored.
    pub fn skips(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.entry(path).is_some_and(|entry| !entry.covered))
            || path.ancestors().skip(1).any(|dir| matches!(self.listings.get(dir), Some(None)))
    }

    pub fn changes_to(&self, later: &Self) -> Record {
        let mut paths = BTreeSet::new();
        for dir in self.listings.keys().chain(later.listings.keys()) {
            let (old, new) = (self.entries(dir), later.entries(dir));
            if old != new {
                let changed = missing(old, new).chain(missing(new, old));
                paths.extend(changed.map(|entry| dir.join(&entry.name)));
            }
        }
        let mut record = Record::default();
        for path in paths {
            let (before, after) = (self.version(&path), later.version(&path));
            let uncovered = [self, later].map(|files| {
                files.entry(&path).filter(|entry| !entry.covered).map(|entry| entry.stamp)
            });
            if uncovered[0] != uncovered[1] {
                record.uncovered.push(PathBuf::from(&*path.to_string_lossy()));
            // Or a file that is no longer ignored would count as new, and be deleted.
            } else if before != after && !self.skips(&path) && !later.skips(&path) {
                record.changes.push(Change { path, before, after });
            }
        }
        record
    }

    fn entries(&self, dir: &Path) -> &[Entry] {
        self.listings.get(dir).and_then(Option::as_deref).unwrap_or_default()
    }

    fn entry(&self, path: &Path) -> Option<&Entry> {
        find(self.entries(path.parent()?), path.file_name()?)
    }
}

fn find<'a>(entries: &'a [Entry], name: &std::ffi::OsStr) -> Option<&'a Entry> {
    entries.get(entries.binary_search_by(|entry| entry.name.as_os_str().cmp(name)).ok()?)
}

/// The entries that `others` does not have just so.
fn missing<'a>(entries: &'a [Entry], others: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
    entries.iter().filter(|entry| find(others, &entry.name) != Some(entry))
}

fn content(path: &Path, version: Version) -> Option<Vec<u8>> {
    match version.kind() {
        Version::LINK => Some(fs::read_link(path).ok()?.to_str()?.into()),
        _ => sys::fs::read(path, MAX_FILE).ok(),
    }
}
