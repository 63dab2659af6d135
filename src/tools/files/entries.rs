//! Moves and removes the entries of directories. A symbolic link stands for itself here.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::document::Document;
use super::target::{Target, still_resolved};
use super::{excerpt, seen};
use crate::session::Session;
use crate::sys;
use crate::turn::{Content, Turn};

/// Gives what is at the path, if anything is. This blocks.
fn look(session: &Session, target: &Target) -> Result<Option<fs::Metadata>, String> {
    still_resolved(&session.workspace(), target.path.parent().unwrap_or(&target.path))?;
    sys::fs::optional(target.path.symlink_metadata()).map_err(|error| target.cannot("reach", error))
}

/// An entry that is about to leave its path.
struct Leaving {
    is_dir: bool,
    /// This is `None` for anything but a text file.
    text: Option<String>,
}

/// Fails if there is no such entry, or if the user's unsaved changes to it would be lost.
async fn check_leaving(turn: &Turn, target: &Target) -> Result<Leaving, String> {
    let session = turn.session.clone();
    let entry = target.clone();
    let found =
        sys::blocking(move || look(&session, &entry)?.ok_or_else(|| entry.missing())).await?;
    let document = Document::open(turn, target).await.ok();
    if document.as_ref().is_some_and(|document| document.unsaved || document.conflict) {
        return Err(format!(
            "{} has unsaved changes in the editor. Ask the user to save or discard them.",
            target.name
        ));
    }
    Ok(Leaving { is_dir: found.is_dir(), text: document.and_then(|document| document.text) })
}

impl Leaving {
    fn diff(&self, turn: &Turn, target: &Target) -> Vec<Content> {
        let Some(text) = &self.text else { return Vec::new() };
        excerpt::diff(&turn.session, &target.path, Some(text), "")
    }
}

/// Checks that an entry may be deleted, and gives the diff that shows it.
pub(super) async fn check_deletion(turn: &Turn, target: &Target) -> Result<Vec<Content>, String> {
    Ok(check_leaving(turn, target).await?.diff(turn, target))
}

/// Like `check_deletion`, but a directory is refused.
pub(super) async fn check_file_deletion(
    turn: &Turn,
    target: &Target,
) -> Result<Vec<Content>, String> {
    let leaving = check_leaving(turn, target).await?;
    if leaving.is_dir {
        return Err(format!("{} is a directory, and a patch deletes only files.", target.name));
    }
    Ok(leaving.diff(turn, target))
}

/// Deletes a file or an empty directory.
pub(super) async fn delete(turn: &Turn, target: &Target) -> Result<(), String> {
    let turn = turn.clone();
    let target = target.clone();
    sys::blocking(move || {
        let is_dir = look(&turn.session, &target)?.is_some_and(|found| found.is_dir());
        let removed =
            if is_dir { fs::remove_dir(&target.path) } else { fs::remove_file(&target.path) };
        removed.map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty => {
                format!("{} is a directory that is not empty; use run_command.", target.name)
            }
            _ => target.cannot("delete", error),
        })?;
        seen::forget(&turn, &target.path);
        Ok(())
    })
    .await
}

/// Deletes all of the files or none. Each is first renamed, which proves that it can be deleted
/// and can still be taken back.
pub(super) async fn delete_all(turn: &Turn, targets: &[Target]) -> Result<(), String> {
    if targets.is_empty() {
        return Ok(());
    }
    let turn = turn.clone();
    let targets = targets.to_vec();
    sys::blocking(move || {
        let mut set_aside: Vec<(&Target, PathBuf)> = Vec::new();
        for target in &targets {
            let aside = target.path.with_file_name(format!(".deleted-{:016x}", fastrand::u64(..)));
            if let Err(error) = fs::rename(&target.path, &aside) {
                for (earlier, aside) in set_aside {
                    fs::rename(&aside, &earlier.path).map_err(|error| {
                        format!("{} is left as {}: {error}.", earlier.name, aside.display())
                    })?;
                }
                return Err(target.cannot("delete", error));
            }
            set_aside.push((target, aside));
        }
        for (target, aside) in set_aside {
            if let Err(error) = fs::remove_file(&aside) {
                tracing::warn!(%error, path = %aside.display(), "a deleted file was left behind");
            }
            seen::forget(&turn, &target.path);
        }
        Ok(())
    })
    .await
}

/// Checks that an entry may leave its path, and that the new path is free.
pub(super) async fn check_move(turn: &Turn, from: &Target, to: &Target) -> Result<(), String> {
    check_leaving(turn, from).await?;
    let session = turn.session.clone();
    let from = from.clone();
    let to = to.clone();
    sys::blocking(move || {
        // Where letter case does not count, a file may take another spelling of its own name.
        let is_respelled = || {
            from.name != to.name
                && from.name.to_lowercase() == to.name.to_lowercase()
                && to.path.canonicalize().is_ok_and(|real| real == from.path)
        };
        if look(&session, &to)?.is_some() && !is_respelled() {
            return Err(format!(
                "{} already exists. Give another path, or delete it first.",
                to.name
            ));
        }
        if to.path.starts_with(&from.path) {
            return Err(format!("{} cannot move into itself.", from.name));
        }
        Ok(())
    })
    .await
}

/// Moves an entry, and makes the directories that its new path needs.
pub(super) async fn rename(turn: &Turn, from: &Target, to: &Target) -> Result<(), String> {
    let turn = turn.clone();
    let from = from.clone();
    let to = to.clone();
    sys::blocking(move || {
        let cannot_move = |error| from.cannot("move", error);
        to.path.parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot_move)?;
        fs::rename(&from.path, &to.path).map_err(cannot_move)?;
        seen::forget(&turn, &from.path);
        seen::forget(&turn, &to.path);
        Ok(())
    })
    .await
}
