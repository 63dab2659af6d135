//! A folder whose files go to the model unasked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{FileStamp, Found};
use super::listings::{Listing, Listings};
use crate::session::{Session, Workspace};

/// A directory as it stood when it was opened. Looking into one that is missing costs nothing.
#[derive(Clone)]
pub struct Folder {
    pub dir: PathBuf,
    /// A project may have been cloned from anyone, so its links must stay under this resolved root.
    /// It is `None` for a folder of the user's own.
    pub confined_to: Option<Arc<Path>>,
    /// It is `None` if there is no such directory.
    listing: Option<Arc<Listing>>,
    listings: Arc<Listings>,
}

impl Folder {
    /// This blocks.
    pub fn of_user(session: &Session, dir: PathBuf) -> Self {
        let listings = session.process.parts.get::<Listings>();
        let stamp = FileStamp::of(&dir).filter(|stamp| stamp.is_dir);
        let listing = stamp.map(|stamp| listings.of(&dir, stamp));
        Self { dir, confined_to: None, listing, listings }
    }

    /// This blocks.
    pub fn of_project(session: &Session, dir: PathBuf) -> Self {
        Self { confined_to: Some(dir.as_path().into()), ..Self::of_user(session, dir) }
    }

    /// The folder at a relative path, which need not exist. This blocks.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let found = self.find(path).filter(|found| found.stamp.is_dir);
        self.below(self.dir.join(path), found.map(|found| self.listing_of(&found)))
    }

    /// Like `join`, but gives `None` unless the folder exists. This blocks.
    pub fn existing(&self, path: &str) -> Option<Self> {
        let found = self.find(path).filter(|found| found.stamp.is_dir)?;
        let listing = self.listing_of(&found);
        Some(self.below(found.path, Some(listing)))
    }

    fn below(&self, dir: PathBuf, listing: Option<Arc<Listing>>) -> Self {
        Self {
            dir,
            listing,
            confined_to: self.confined_to.clone(),
            listings: self.listings.clone(),
        }
    }

    pub fn exists(&self) -> bool {
        self.listing.is_some()
    }

    /// What is at a relative path below it, if anything. This blocks.
    pub fn find(&self, path: impl AsRef<Path>) -> Option<Found> {
        let step = |listing: &Listing, dir: &Path, name| {
            listing.may_hold(dir, name).then(|| Found::at(dir.join(name)))?
        };
        let listing = self.listing.as_ref()?;
        let mut names = path.as_ref().iter();
        let first = step(listing, &self.dir, names.next()?)?;
        names.try_fold(first, |dir, name| step(&self.listing_of(&dir), &dir.path, name))
    }

    /// The visible entries in order of name. This blocks.
    pub fn entries(&self) -> Vec<PathBuf> {
        self.listing.as_ref().map(|listing| listing.entries(&self.dir)).unwrap_or_default()
    }

    /// Like `entries`, for a directory that was found below this one.
    pub fn entries_of(&self, dir: &Found) -> Vec<PathBuf> {
        self.listing_of(dir).entries(&dir.path)
    }

    fn listing_of(&self, dir: &Found) -> Arc<Listing> {
        self.listings.of(&dir.path, dir.stamp)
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
