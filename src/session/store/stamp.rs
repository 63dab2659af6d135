//! Tells one write of a file from another.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The size and the inode tell two writes apart even within one tick of the file system's clock.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub modified: SystemTime,
    pub bytes: u64,
    inode: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self { modified: modified.max(SystemTime::UNIX_EPOCH), bytes: metadata.len(), inode }
    }

    /// The time since the write, which is zero for a write that is dated in the future.
    pub fn age(&self) -> Duration {
        self.modified.elapsed().unwrap_or_default()
    }
}
