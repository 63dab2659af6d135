//! Checks that a plan can be carried out, and keeps what it will displace. The project is not
//! touched.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::plan::{Displaced, Plan};
use super::step::DiskStep;
use crate::checkpoint::error::Error;
use crate::checkpoint::files::read_content;
use crate::checkpoint::platform;
use crate::checkpoint::progress::Progress;
use crate::checkpoint::store::{KeptFolder, Reader, Shelf, Store};
use crate::checkpoint::version::{Blob, FileKind, HardLinks};

/// Where the steps, and their rollback, find contents.
pub struct Contents {
    reader: Reader,
    /// A file that holds each displaced content, with its kind. It is the kept copy once there is
    /// one.
    displaced: HashMap<Blob, (PathBuf, FileKind)>,
}

impl Contents {
    pub fn new(store: &Store, plan: &Plan) -> Result<Self, Error> {
        let place = |file: &Displaced| {
            Some((file.version.blob?, (file.on_disk.clone(), file.version.kind())))
        };
        Ok(Self {
            reader: store.reader()?,
            displaced: plan.displaced.iter().filter_map(place).collect(),
        })
    }

    /// The content, or `None` if it is nowhere to be had.
    pub fn read(&mut self, blob: Blob) -> Result<Option<Vec<u8>>, Error> {
        match self.read_displaced(blob) {
            Some(bytes) => Ok(Some(bytes)),
            None => self.reader.read(blob),
        }
    }

    fn read_displaced(&self, blob: Blob) -> Option<Vec<u8>> {
        let (path, kind) = self.displaced.get(&blob)?;
        read_content(path, *kind).ok().filter(|bytes| Blob::of(bytes) == blob)
    }

    /// The paths whose steps need a content that is missing or damaged.
    pub fn unrestorable(&mut self, steps: &[DiskStep]) -> Result<BTreeSet<PathBuf>, Error> {
        let mut readable = HashSet::new();
        let mut paths = BTreeSet::new();
        for step in steps {
            let (DiskStep::Create { path, new } | DiskStep::Rewrite { path, new, .. }) = step
            else {
                continue;
            };
            match new.blob {
                None if new.is_folder() => {}
                Some(blob) if readable.contains(&blob) || self.read(blob)?.is_some() => {
                    readable.insert(blob);
                }
                _ => paths.extend([path.clone()]),
            }
        }
        Ok(paths)
    }

    /// Gives the store what `/redo` will need, in case it could not be copied when it was written.
    pub fn store_displaced(&self, store: &Store) -> Result<(), Error> {
        let blobs = store.lacking(&self.displaced.keys().copied().collect())?;
        let size = |blob| self.displaced[&blob].0.symlink_metadata().map_or(0, |file| file.len());
        store.ensure(blobs, &[], size, |blob| self.read_displaced(blob), &Progress::default())
    }
}

/// Fails if the steps would be stopped by a folder that is closed to writing.
pub fn check_permissions(plan: &Plan) -> Result<(), String> {
    plan.changed_folders.iter().try_for_each(|folder| {
        platform::check_writable(folder)
            .map_err(|error| format!("{} cannot be written to: {error}", folder.display()))
    })
}

/// Fails if the steps would be stopped by a full disk. What they remove is kept, so it frees
/// nothing.
pub fn check_space(plan: &Plan, root: &Path) -> Result<(), String> {
    let mut growth: u64 = 0;
    // A file that is rewritten is on disk twice for a moment.
    let mut largest_rewrite = 0;
    for step in plan.steps.iter().filter(|step| step.path().starts_with(root)) {
        match step {
            DiskStep::Create { new, .. } => growth += new.size,
            DiskStep::Rewrite { old, new, .. } if old.blob != new.blob => {
                growth += new.size.saturating_sub(old.size);
                largest_rewrite = largest_rewrite.max(new.size.min(old.size));
            }
            DiskStep::Rewrite { .. } | DiskStep::Remove { .. } | DiskStep::Move { .. } => {}
        }
    }
    let needed = growth + largest_rewrite;
    match platform::free_bytes(root) {
        Some(free) if free < needed => {
            Err(format!("the project's disk has {free} bytes free, and the files need {needed}"))
        }
        _ => Ok(()),
    }
}

/// Keeps each file and unsaved text that the plan displaces.
pub fn keep_displaced(
    plan: &mut Plan,
    folder: &KeptFolder,
    contents: &mut Contents,
) -> Result<(), String> {
    let cannot_keep = |path: &Path, error| {
        format!("{} cannot be kept in {} first: {error}", path.display(), folder.path().display())
    };
    for file in &plan.displaced {
        let kept = keep_file(file, &mut plan.steps[file.step], folder)
            .map_err(|error| cannot_keep(&file.on_disk, error))?;
        contents
            .displaced
            .extend(file.version.blob.map(|blob| (blob, (kept, file.version.kind()))));
    }
    for (path, bytes) in &plan.replaced_buffers {
        let kept = folder.write(Shelf::Unsaved, path, FileKind::File, bytes);
        kept.map_err(|error| cannot_keep(path, error))?;
    }
    Ok(())
}

fn keep_file(file: &Displaced, step: &mut DiskStep, folder: &KeptFolder) -> io::Result<PathBuf> {
    let kind = file.version.kind();
    // A link would change with the file if that is rewritten, or has another name.
    if let DiskStep::Remove { old, .. } = step
        && kind == FileKind::File
        && old.hard_links.is_none()
        && let Ok(kept) = folder.link(&file.on_disk)
    {
        // A rollback can then bring back the very same file, even on a full disk.
        old.hard_links = HardLinks::To(kept.clone());
        return Ok(kept);
    }
    let bytes = read_content(&file.on_disk, kind)?;
    if Some(Blob::of(&bytes)) != file.version.blob {
        return Err(io::Error::other("another program is changing it"));
    }
    folder.write(Shelf::Replaced, &file.on_disk, kind, &bytes)
}

/// Writes the versions that are not put back into the kept folder. It gives how many it wrote, and
/// passes over any that the store has lost.
pub fn hand_out(
    plan: &Plan,
    folder: &KeptFolder,
    contents: &mut Contents,
) -> Result<usize, String> {
    let mut count = 0;
    let mut seen = HashSet::new();
    for (path, version) in &plan.not_restored {
        let Some(blob) = version.blob else { continue };
        if !seen.insert((path, blob)) {
            continue;
        }
        let Some(bytes) = contents.read(blob).map_err(|error| error.to_string())? else { continue };
        folder.write(Shelf::NotRestored, path, version.kind(), &bytes).map_err(|error| {
            format!("{} cannot be written to: {error}", folder.path().display())
        })?;
        count += 1;
    }
    Ok(count)
}
