//! The files at one moment, with their contents in the store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::entry::{Entry, read_content};
use super::walk::{Listing, Project, Scope};
use crate::checkpoint::error::Error;
use crate::checkpoint::progress::Progress;
use crate::checkpoint::store::{Known, Stamps};
use crate::checkpoint::version::{Blob, FileMode, Version};
use crate::sys::threads::map_in_parallel;

pub struct Snapshot {
    pub(super) listing: Listing,
    /// The files that were read for this snapshot, and that the store may not have yet.
    unstored: Vec<PathBuf>,
}

impl Snapshot {
    /// Lists the scope and reads what has changed. The caller holds the store.
    pub fn read(project: &Project, scope: &Scope, progress: &Progress) -> Result<Self, Error> {
        let known = match scope {
            Scope::Project => project.store.stamps(),
            Scope::Edited(_) | Scope::Moved(_) => Stamps::new(),
        };
        let mut listing = project.list(scope, &known, progress)?;
        drop(known);

        let mut unread = Vec::new();
        for (folder, entries) in &mut listing.folders {
            let entries = entries.iter_mut().filter(|entry| entry.covered && entry.blob.is_none());
            unread.extend(entries.map(|entry| (folder, entry)));
        }
        let read = map_in_parallel(unread.into_iter(), |(folder, entry)| {
            progress.check().ok()?;
            let path = folder.join(&entry.name);
            entry.read(&path);
            entry.blob?;
            progress.count_read();
            Some(path)
        });
        progress.check()?;
        Ok(Self { listing, unstored: read.into_iter().flatten().collect() })
    }

    /// Puts the contents into the store. After a failure the snapshot still names them.
    pub fn store(
        &mut self,
        project: &Project,
        scope: &Scope,
        progress: &Progress,
    ) -> Result<(), Error> {
        let mut unstored = std::mem::take(&mut self.unstored);
        let is_settled =
            |path: &PathBuf| self.listing.entry(path).is_some_and(|entry| entry.settled);
        let has_new_stamps = matches!(scope, Scope::Project) && unstored.iter().any(is_settled);
        while !unstored.is_empty() {
            unstored = self.store_files(&unstored, project, progress)?;
        }
        if has_new_stamps {
            let settled = self.listing.entries().filter(|(_, entry)| entry.settled);
            let stamps = settled.filter_map(|(_, entry)| {
                let has_extended_attributes = !entry.attributes.extended.is_empty();
                Some((entry.stamp, Known { blob: entry.blob?, has_extended_attributes }))
            });
            // Without stamps the next checkpoint is only slower.
            let _ = project.store.set_stamps(stamps);
        }
        Ok(())
    }

    /// Each content is copied from the first file that had it. If that file has changed since, it
    /// takes its new content, and the result is the other files that had the old one.
    fn store_files(
        &mut self,
        paths: &[PathBuf],
        project: &Project,
        progress: &Progress,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut holders: HashMap<Blob, Vec<(&PathBuf, &Entry)>> = HashMap::new();
        for path in paths {
            let Some(entry) = self.listing.entry(path) else { continue };
            let Some(blob) = entry.blob else { continue };
            holders.entry(blob).or_default().push((path, entry));
        }
        let repositories = self.listing.repositories.iter();
        let objects: Vec<_> = repositories.map(|found| found.common_dir.join("objects")).collect();
        let mut changed = Vec::new();
        let mut left_over = Vec::new();
        let size = |blob| holders.get(&blob).map_or(0, |files| files[0].1.size);
        let read = |blob| {
            let ((path, entry), others) = holders.get(&blob)?.split_first()?;
            let bytes = read_content(path, entry.mode.kind()).ok();
            let found = bytes.as_deref().map(Blob::of);
            if found != Some(blob) {
                changed.push((PathBuf::clone(path), found));
                left_over.extend(others.iter().map(|(path, _)| PathBuf::clone(path)));
            }
            bytes
        };
        project.store.ensure(holders.keys().copied().collect(), &objects, size, read, progress)?;
        for (path, blob) in changed {
            if let Some(entry) = self.listing.entry_mut(&path) {
                entry.blob = blob;
                entry.covered = blob.is_some();
                entry.settled = false;
            }
        }
        Ok(left_over)
    }

    /// Takes a file's content from the editor, where it is not saved yet.
    pub fn set_unsaved(&mut self, path: &Path, bytes: &[u8]) {
        let folder = path.parent().and_then(|folder| self.listing.entry(folder));
        let attributes = folder.map(|folder| folder.attributes.clone()).unwrap_or_default();
        let attributes = crate::sys::fs::Attributes { extended: Vec::new(), ..attributes };
        let new = Entry { mode: FileMode::NEW_FILE, attributes, covered: true, ..Entry::default() };
        self.listing.insert(path, new);
        if let Some(entry) = self.listing.entry_mut(path) {
            entry.set_content(bytes);
        }
    }

    pub fn entry_count(&self) -> usize {
        self.listing.folders.values().map(Vec::len).sum()
    }

    /// The content and mode of each covered file.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, Version)> {
        let files = self.listing.entries().filter(|(_, entry)| entry.blob.is_some());
        files.map(|(folder, entry)| {
            let version = Version { mode: entry.mode, blob: entry.blob, ..Version::default() };
            (folder.join(&entry.name), version)
        })
    }
}
