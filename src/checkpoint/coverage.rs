//! Says ahead of a command what `/undo` could not bring back.

use std::path::PathBuf;
use std::sync::Arc;

use super::error::Error;
use super::files::{Project, Scope};
use super::progress::Progress;
use crate::session::Session;

/// The topmost paths, at or below these resolved ones, that `/undo` could not restore if a command
/// deleted them now. If no checkpoint can be taken, that is each of them that exists. This blocks.
pub fn beyond_undo(session: &Session, paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut existing = paths.to_vec();
    existing.retain(|path| !matches!(crate::sys::fs::optional(path.symlink_metadata()), Ok(None)));
    if existing.is_empty() {
        return existing;
    }
    uncovered(&Project::of(session, Arc::default()), &existing).unwrap_or(existing)
}

fn uncovered(project: &Project, paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    project.store.check_git()?;
    let listing = project.list(&Scope::Project, &project.store.stamps(), &Progress::default())?;
    let unread = listing.entries().filter(|(_, entry)| entry.covered && entry.blob.is_none());
    project.store.check_space(unread.map(|(_, entry)| entry.size).sum())?;
    let mut uncovered = Vec::new();
    for path in paths {
        if project.own_folder.starts_with(path) {
            uncovered.push(project.own_folder.clone());
        }
        uncovered.extend(listing.uncovered_below(path));
    }
    Ok(uncovered)
}
