//! Carries out a plan's steps, and rolls them back if one fails. Everything here blocks.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::plan::is_respelling;
use super::prepare::Contents;
use super::step::DiskStep;
use crate::checkpoint::documents::Documents;
use crate::checkpoint::files::read_content;
use crate::checkpoint::platform;
use crate::checkpoint::version::{Blob, FileKind, HardLinks, Version};
use crate::sys;
use crate::sys::fs::Attributes;
use crate::turn::Turn;

pub struct Failure {
    pub cause: String,
    /// The files are again as they were before the first step.
    pub is_rolled_back: bool,
}

pub struct Performer<'a> {
    pub turn: &'a Turn,
    pub documents: &'a dyn Documents,
    pub contents: &'a mut Contents,
}

/// Whether a file got its owner, extended attributes and hard links along with its content.
#[derive(PartialEq)]
enum Fidelity {
    Whole,
    ContentOnly,
}

impl Performer<'_> {
    /// Gives the paths that did not get all that belongs to them.
    pub fn perform_all(&mut self, steps: &[DiskStep]) -> Result<BTreeSet<PathBuf>, Failure> {
        let mut incomplete = BTreeSet::new();
        for (index, step) in steps.iter().enumerate() {
            match self.perform(step) {
                Ok(Fidelity::Whole) => {}
                Ok(Fidelity::ContentOnly) => incomplete.extend([step.path().to_owned()]),
                Err(error) => {
                    let mut rollback = steps[..index].iter().rev().cloned().map(DiskStep::reversed);
                    return Err(Failure {
                        cause: format!("{}: {error}", step.path().display()),
                        is_rolled_back: rollback.all(|step| self.perform(&step).is_ok())
                            && left_no_trace(step),
                    });
                }
            }
        }
        incomplete.extend(steps.iter().filter_map(lost_hard_link));
        Ok(incomplete)
    }

    fn perform(&mut self, step: &DiskStep) -> io::Result<Fidelity> {
        match step {
            DiskStep::Remove { path, old } if old.is_folder() => fs::remove_dir(path)?,
            DiskStep::Remove { path, old } => {
                if current_blob(path, old)? != old.blob {
                    return Err(changed_meanwhile());
                }
                fs::remove_file(path)?;
                self.documents.removed(self.turn, path);
            }
            DiskStep::Create { path, new } => return self.create(path, new),
            DiskStep::Rewrite { path, old, new } => return self.rewrite(path, old, new),
            DiskStep::Move { from, to } => {
                if to.symlink_metadata().is_ok() && !is_respelling(from, to) {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                fs::rename(from, to)?;
                self.documents.removed(self.turn, from);
                self.documents.removed(self.turn, to);
            }
        }
        Ok(Fidelity::Whole)
    }

    /// This never replaces something that has appeared at the path since the plan was made.
    fn create(&mut self, path: &Path, new: &Version) -> io::Result<Fidelity> {
        if new.is_folder() {
            fs::create_dir(path)?;
            return Ok(give_attributes(path, new));
        }
        let bytes = self.content(new)?;
        let fidelity = if new.kind() == FileKind::Link {
            platform::symlink(&bytes, path)?;
            give_link_owner(path, new)
        } else if link_again(path, new) {
            Fidelity::Whole
        } else {
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            draft.write_all(&bytes)?;
            let fidelity = give_attributes(draft.path(), new);
            draft.as_file().sync_all()?;
            draft.persist_noclobber(path)?;
            fidelity
        };
        self.documents.restored(self.turn, path, &bytes);
        Ok(fidelity)
    }

    fn rewrite(&mut self, path: &Path, old: &Version, new: &Version) -> io::Result<Fidelity> {
        if old.blob != new.blob {
            let bytes = self.content(new)?;
            // A step for another name of the same file may have written it already.
            match current_blob(path, old)? {
                found if found == new.blob => {}
                found if found == old.blob => sys::fs::write_in_place(path, &bytes)?,
                _ => return Err(changed_meanwhile()),
            }
            self.documents.restored(self.turn, path, &bytes);
        }
        Ok(give_attributes(path, new))
    }

    fn content(&mut self, version: &Version) -> io::Result<Vec<u8>> {
        let damaged = || io::Error::other("its checkpoint is damaged");
        let blob = version.blob.ok_or_else(damaged)?;
        self.contents.read(blob).map_err(io::Error::other)?.ok_or_else(damaged)
    }
}

fn current_blob(path: &Path, expected: &Version) -> io::Result<Option<Blob>> {
    Ok(Some(Blob::of(&read_content(path, expected.kind())?)))
}

/// A write that failed may have got halfway, and then the kept copy is the only whole one.
fn left_no_trace(failed: &DiskStep) -> bool {
    match failed {
        DiskStep::Rewrite { path, old, .. } if !old.is_folder() => {
            current_blob(path, old).is_ok_and(|blob| blob == old.blob)
        }
        _ => true,
    }
}

fn changed_meanwhile() -> io::Error {
    io::Error::other("another program has just changed it")
}

/// Makes the path a name of the file that it once shared, if that is still as it was.
fn link_again(path: &Path, new: &Version) -> bool {
    let HardLinks::To(other) = &new.hard_links else { return false };
    let has_mode =
        other.symlink_metadata().is_ok_and(|file| platform::inode(&file).mode == new.mode.0);
    has_mode
        && current_blob(other, new).is_ok_and(|blob| blob == new.blob)
        && fs::hard_link(other, path).is_ok()
}

/// The path of a file that the step made, which had other names and now has none.
fn lost_hard_link(step: &DiskStep) -> Option<PathBuf> {
    let DiskStep::Create { path, new } = step else { return None };
    let is_alone = || path.symlink_metadata().is_ok_and(|file| platform::link_count(&file) == 1);
    (!new.hard_links.is_none() && is_alone()).then(|| path.clone())
}

/// Only root may give a file away, and not every disk takes every attribute. Neither is a reason to
/// withhold the content.
fn give_attributes(path: &Path, version: &Version) -> Fidelity {
    /// A file must not run with the rights of an owner that it never had.
    const SET_ID_BITS: u32 = 0o6000;
    let mode = version.mode.permissions();
    let opened = platform::open(path).and_then(|file| Ok((Attributes::of(&file)?, file)));
    let (Some(recorded), Ok((present, file))) = (&version.attributes, opened) else {
        return fidelity_of(platform::set_permissions(path, mode));
    };
    let wanted = Attributes { mode, ..recorded.clone() };
    if wanted == present || wanted.apply(&file).is_ok() {
        return Fidelity::Whole;
    }
    let mode = mode & !SET_ID_BITS;
    let possible = Attributes { owner: present.owner, group: present.group, mode, ..wanted };
    let _ = possible.apply(&file).or_else(|_| platform::set_permissions(path, mode));
    Fidelity::ContentOnly
}

fn give_link_owner(path: &Path, version: &Version) -> Fidelity {
    match &version.attributes {
        Some(wanted) => fidelity_of(platform::set_link_owner(path, wanted.owner, wanted.group)),
        None => Fidelity::Whole,
    }
}

fn fidelity_of(outcome: io::Result<()>) -> Fidelity {
    if outcome.is_ok() { Fidelity::Whole } else { Fidelity::ContentOnly }
}
