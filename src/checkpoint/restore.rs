//! Puts recorded versions back, wherever the files are still as the changes left them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::snapshot::Snapshot;
use super::store::{Change, Reader, Store, Version};
use super::walk::Scope;
use super::{Buffer, Documents, Error};
use crate::sys;
use crate::turn::Turn;

pub struct Plan {
    /// From what is there now to what is wanted; parents come before their children.
    pub steps: Vec<Change>,
    /// Changed by someone else since.
    pub conflicts: BTreeSet<PathBuf>,
    unsaved: Vec<PathBuf>,
}

impl Plan {
    /// What it takes to make these changes, in this order.
    pub async fn new(
        turn: &Turn,
        documents: &dyn Documents,
        changes: Vec<Change>,
    ) -> Result<Self, Error> {
        let mut by_path: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
        for change in changes {
            by_path.entry(change.path.clone()).or_default().push(change);
        }
        if by_path.is_empty() {
            return Ok(Self { steps: Vec::new(), conflicts: BTreeSet::new(), unsaved: Vec::new() });
        }
        let paths: Vec<_> = by_path.keys().cloned().collect();
        let buffers = unsaved_buffers(turn, documents, &paths).await;
        let (store, workspace) = (Store::of(&turn.session), turn.session.workspace());
        sys::blocking(move || {
            let mut now = Snapshot::take(&store, &workspace, &Scope::Paths(paths))?;
            let unsaved = buffers.iter().map(|(path, _)| path.clone()).collect();
            for (path, bytes) in buffers {
                now.overlay(&store, &path, bytes)?;
            }
            Ok(Self::compare(by_path, &now, unsaved))
        })
        .await
    }

    fn compare(
        by_path: BTreeMap<PathBuf, Vec<Change>>,
        now: &Snapshot,
        unsaved: Vec<PathBuf>,
    ) -> Self {
        let (mut steps, mut conflicts) = (Vec::new(), BTreeSet::new());
        let mut wanted = BTreeMap::new();
        for (path, changes) in by_path {
            let (before, goal) = (now.version(&path), changes.last().and_then(|last| last.after));
            // A step that the user has already taken, as by rejecting a hunk, is no conflict.
            let reached = changes.iter().try_fold(before, |state, change| {
                (state == change.before || state == change.after).then_some(change.after)
            });
            let blocked = path.ancestors().skip(1).any(|parent| {
                let parent = wanted.get(parent).copied().unwrap_or_else(|| now.version(parent));
                parent.is_some_and(|parent: Version| !parent.is_dir())
            });
            if now.skips(&path)
                || (before != goal && (reached.is_none() || (blocked && goal.is_some())))
            {
                conflicts.insert(path);
            } else if before != goal {
                wanted.insert(path.clone(), goal);
                steps.push(Change { path, before, after: goal });
            }
        }
        Self { steps, conflicts, unsaved }
    }

    /// Safe to repeat after a failure: what is done is then skipped.
    pub async fn apply(self, turn: &Turn, documents: &'static dyn Documents) -> Result<(), String> {
        if self.steps.is_empty() {
            return Ok(());
        }
        let store = Store::of(&turn.session);
        let (steps, unsaved) = (self.steps, self.unsaved);
        let restoring = turn.clone();
        let buffers = sys::blocking(move || {
            let mut blobs = store.reader().map_err(|error| error.to_string())?;
            let named = |path: &Path, error| format!("{}: {error}", path.display());
            for step in steps.iter().rev() {
                clear(step).map_err(|error| named(&step.path, error))?;
            }
            let mut buffers = Vec::new();
            for Change { path, after, .. } in &steps {
                let Some(version) = *after else {
                    documents.removed(&restoring, path);
                    continue;
                };
                let bytes =
                    create(path, version, &mut blobs).map_err(|error| named(path, error))?;
                documents.restored(&restoring, path, &bytes);
                if unsaved.contains(path) {
                    buffers.push((path.clone(), bytes));
                }
            }
            // Last, as a directory may be closed to writing.
            for Change { path, after, .. } in steps.iter().rev() {
                if let Some(dir) = after.filter(|version| version.is_dir()) {
                    set_mode(path, dir.mode).map_err(|error| named(path, error))?;
                }
            }
            Ok::<_, String>(buffers)
        });
        // A buffer with unsaved text does not follow the disk by itself.
        for (path, bytes) in buffers.await? {
            documents.reset_buffer(turn, &path, &bytes).await;
        }
        Ok(())
    }
}

/// The files whose text the user has changed in the editor, with that text.
async fn unsaved_buffers(
    turn: &Turn,
    documents: &dyn Documents,
    paths: &[PathBuf],
) -> Vec<(PathBuf, Vec<u8>)> {
    const MOST: usize = 200;
    let mut unsaved = Vec::new();
    for path in paths.iter().take(if turn.editor.has_buffers() { MOST } else { 0 }) {
        let bytes = match documents.buffer(turn, path).await {
            Buffer::Unsaved(bytes) => Some(bytes),
            // No version that was ever recorded, so nothing is restored over it.
            Buffer::Conflicting => Some(b"\0unsaved".into()),
            Buffer::AsOnDisk => None,
        };
        unsaved.extend(bytes.map(|bytes| (path.clone(), bytes)));
    }
    unsaved
}

/// Removes what is at the path, unless it can be changed in place.
fn clear(step: &Change) -> io::Result<()> {
    let removed = match (step.before.map(Version::kind), step.after.map(Version::kind)) {
        (None, _) => Ok(()),
        (Some(old @ (Version::FILE | Version::DIR)), Some(new)) if old == new => Ok(()),
        (Some(Version::DIR), _) => fs::remove_dir(&step.path),
        _ => fs::remove_file(&step.path),
    };
    match removed {
        // It holds files that the turn did not make.
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && step.after.is_none() => {
            Ok(())
        }
        other => sys::fs::optional(other).map(drop),
    }
}

/// Gives the content that it wrote.
fn create(path: &Path, version: Version, blobs: &mut Reader) -> io::Result<Vec<u8>> {
    let (Some(blob), Some(parent)) = (version.blob, path.parent()) else {
        return fs::create_dir_all(path).map(|()| Vec::new());
    };
    let bytes = blobs.read(blob)?;
    fs::create_dir_all(parent)?;
    if version.kind() == Version::LINK {
        #[cfg(unix)]
        std::os::unix::fs::symlink(&*String::from_utf8_lossy(&bytes), path)?;
    } else {
        let mut file = tempfile::NamedTempFile::new_in(parent)?;
        file.write_all(&bytes)?;
        set_mode(file.path(), version.mode)?;
        file.persist(path)?;
    }
    Ok(bytes)
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode & 0o7777))
}

#[cfg(not(unix))]
fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}
