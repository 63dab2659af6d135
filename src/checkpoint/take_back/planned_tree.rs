//! The files as they will be after the steps that are planned so far. This reads the disk, and
//! blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::checkpoint::files::{Entry, moved_path, subtree};
use crate::checkpoint::version::Version;
use crate::sys;

/// What will be at a path.
#[derive(Clone)]
pub enum Node {
    Absent,
    /// It is what is now on disk at this path, which differs from its own after a move.
    OnDisk(PathBuf),
    /// A step makes it. A folder that is only adjusted keeps the entries of the one in
    /// `entries_of`.
    Written {
        version: Version,
        entries_of: Option<PathBuf>,
    },
}

impl Node {
    /// The folder on disk whose entries it has.
    pub fn disk_path(&self) -> Option<&Path> {
        match self {
            Self::OnDisk(path) | Self::Written { entries_of: Some(path), .. } => Some(path),
            Self::Absent | Self::Written { .. } => None,
        }
    }
}

pub enum Found {
    Nothing,
    Version(Version),
    /// Something is there that could not be kept, since it is too large, special or unreadable.
    Unkeepable,
}

#[derive(Default)]
pub struct PlannedTree {
    planned: BTreeMap<PathBuf, Node>,
    /// Whether each path that was looked at on disk is a folder, or `None` if nothing is there.
    is_folder_on_disk: HashMap<PathBuf, Option<bool>>,
}

impl PlannedTree {
    /// A path behind a link counts as absent, so that no step ever goes through one.
    pub fn node(&mut self, path: &Path) -> Node {
        if let Some(node) = self.planned.get(path) {
            return node.clone();
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Node::OnDisk(path.to_owned());
        };
        let parent = self.node(parent);
        let folder = parent.disk_path().filter(|folder| self.look_on_disk(folder) == Some(true));
        match folder.map(|folder| folder.join(name)) {
            Some(on_disk) if self.look_on_disk(&on_disk).is_some() => Node::OnDisk(on_disk),
            _ => Node::Absent,
        }
    }

    fn look_on_disk(&mut self, path: &Path) -> Option<bool> {
        let look = || match sys::fs::optional(path.symlink_metadata()) {
            Ok(found) => found.map(|metadata| metadata.is_dir()),
            // What cannot be looked at may be there.
            Err(_) => Some(false),
        };
        *self.is_folder_on_disk.entry(path.to_owned()).or_insert_with(look)
    }

    pub fn exists(&mut self, path: &Path) -> bool {
        !matches!(self.node(path), Node::Absent)
    }

    pub fn is_folder(&mut self, path: &Path) -> bool {
        match self.node(path) {
            Node::Absent => false,
            Node::OnDisk(on_disk) => self.look_on_disk(&on_disk) == Some(true),
            Node::Written { version, .. } => version.is_folder(),
        }
    }

    pub fn find(&mut self, path: &Path) -> Found {
        let on_disk = match self.node(path) {
            Node::Absent => return Found::Nothing,
            Node::Written { version, .. } => return Found::Version(version),
            Node::OnDisk(on_disk) => on_disk,
        };
        let Ok(mut entry) = Entry::at(&on_disk) else { return Found::Unkeepable };
        if entry.covered {
            entry.read(&on_disk);
        }
        if entry.covered { Found::Version(entry.version()) } else { Found::Unkeepable }
    }

    pub fn is_empty_folder(&mut self, folder: &Path) -> bool {
        let mut children: Vec<_> =
            subtree(&self.planned, folder).map(|(path, _)| path.clone()).collect();
        children.retain(|path| path.parent() == Some(folder));
        if let Some(on_disk) = self.node(folder).disk_path() {
            let Ok(entries) = on_disk.read_dir() else { return false };
            children.extend(entries.flatten().map(|entry| folder.join(entry.file_name())));
        }
        !children.iter().any(|child| self.exists(child))
    }

    pub fn remove(&mut self, path: &Path) {
        self.take_subtree(path);
        self.planned.insert(path.to_owned(), Node::Absent);
    }

    pub fn write(&mut self, path: &Path, version: Version) {
        let entries_of = self.node(path).disk_path().map(Path::to_owned);
        self.planned.insert(path.to_owned(), Node::Written { version, entries_of });
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        let top = self.node(from);
        let below = self.take_subtree(from);
        self.take_subtree(to);
        self.planned.insert(from.to_owned(), Node::Absent);
        self.planned
            .extend(below.into_iter().map(|(path, node)| (moved_path(&path, from, to), node)));
        self.planned.insert(to.to_owned(), top);
    }

    fn take_subtree(&mut self, top: &Path) -> Vec<(PathBuf, Node)> {
        let paths: Vec<_> = subtree(&self.planned, top).map(|(path, _)| path.clone()).collect();
        paths.iter().filter_map(|path| self.planned.remove_entry(path)).collect()
    }
}
