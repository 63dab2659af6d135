//! One thing that a take-back does to the disk.

use std::path::{Path, PathBuf};

use crate::checkpoint::version::Version;

#[derive(Clone, Debug, PartialEq)]
pub enum DiskStep {
    Remove {
        path: PathBuf,
        old: Version,
    },
    Create {
        path: PathBuf,
        new: Version,
    },
    /// Gives a file or folder another content or other attributes, and leaves it the same file.
    Rewrite {
        path: PathBuf,
        old: Version,
        new: Version,
    },
    Move {
        from: PathBuf,
        to: PathBuf,
    },
}

impl DiskStep {
    pub fn reversed(self) -> Self {
        match self {
            Self::Remove { path, old } => Self::Create { path, new: old },
            Self::Create { path, new } => Self::Remove { path, old: new },
            Self::Rewrite { path, old, new } => Self::Rewrite { path, old: new, new: old },
            Self::Move { from, to } => Self::Move { from: to, to: from },
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Remove { path, .. } | Self::Create { path, .. } | Self::Rewrite { path, .. } => {
                path
            }
            Self::Move { from, .. } => from,
        }
    }
}
