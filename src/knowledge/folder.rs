//! A folder whose files go to the model unasked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{FileStamp, Found};
use super::listings::Listings;
use crate::session::{Session, Workspace};

/// A directory as it stood when it was opened. Looking into one that is missing costs nothing.
#[derive(Clone)]
pub struct Folder {
    pub dir: PathBuf,
    /// A project may have been cloned from anyone, so its links must stay under this resolved root.
    /// It is `None` for a folder of the user's own.
    pub confined_to: Option<PathBuf>,
    /// It is `None` if there is no such directory.
    stamp: Option<FileStamp>,
    listings: Arc<Listings>,
}

impl Folder {
    /// This blocks.
    pub fn of_user(session: &Session, dir: PathBuf) -> Self {
        let stamp = FileStamp::of(&dir).filter(|stamp| stamp.is_dir);
        Self { dir, confined_to: None, stamp, listings: session.process.parts.get() }
    }

    /// This blocks.
    pub fn of_project(session: &Session, dir: PathBuf) -> Self {
        Self { confined_to: Some(dir.clone()), ..Self::of_user(session, dir) }
    }

    /// The folder at a relative path, which need not exist. This blocks.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let stamp = self.find(path).map(|found| found.stamp).filter(|stamp| stamp.is_dir);
        Self { dir: self.dir.join(path), stamp, ..self.clone() }
    }

    /// What is at a relative path, if anything. This blocks.
    pub fn find(&self, path: impl AsRef<Path>) -> Option<Found> {
        path.as_ref().iter().try_fold(self.found()?, |dir, name| {
            self.listings.may_hold(&dir, name).then(|| Found::at(dir.path.join(name)))?
        })
    }

    /// The visible entries in order of name. This blocks.
    pub fn entries(&self) -> Vec<PathBuf> {
        self.found().map(|dir| self.entries_of(&dir)).unwrap_or_default()
    }

    /// Like `entries`, for a directory that was found below this one.
    pub fn entries_of(&self, dir: &Found) -> Vec<PathBuf> {
        self.listings.entries(dir)
    }

    fn found(&self) -> Option<Found> {
        Some(Found { stamp: self.stamp?, path: self.dir.clone() })
    }
}

/// The resolved project of each of the session's roots, that of `cwd` first. This blocks.
pub fn project_dirs(workspace: &Workspace) -> Vec<PathBuf> {
    let has_no_links = workspace.roots.first() == Some(&workspace.cwd);
    let project = if has_no_links {
        workspace.project.clone()
    } else {
        workspace.resolve(&workspace.project)
    };
    let mut dirs = vec![project];
    for root in workspace.roots.iter().skip(1) {
        if !dirs.contains(root) {
            dirs.push(root.clone());
        }
    }
    dirs
}
