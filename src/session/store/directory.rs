//! The folders in which sessions keep their files.

use std::path::{Path, PathBuf};

use super::stamp::Stamp;
use crate::config::Config;

/// A regular file that was found in a folder.
pub(super) struct FoundFile {
    pub name: String,
    pub path: PathBuf,
    pub stamp: Stamp,
}

pub(super) fn sessions_dir(config: &Config) -> PathBuf {
    config.dir().join("sessions")
}

/// The regular files of a folder, newest first. A folder that cannot be read has none.
pub(super) fn files_in(dir: &Path) -> Vec<FoundFile> {
    let mut files = Vec::new();
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if let Ok(name) = entry.file_name().into_string()
            // Asking the entry spares the system a lookup of the whole path, but follows no link.
            && let Ok(own) = entry.metadata()
            && let Ok(metadata) = if own.is_symlink() { path.metadata() } else { Ok(own) }
            && metadata.is_file()
        {
            files.push(FoundFile { name, path, stamp: Stamp::of(&metadata) });
        }
    }
    files.sort_by(|a, b| (b.stamp.modified, &b.name).cmp(&(a.stamp.modified, &a.name)));
    files
}

impl FoundFile {
    /// Removes a file that is no longer wanted. If that fails, the next tidying tries again.
    pub fn discard(&self) {
        if let Err(error) = crate::sys::fs::optional(std::fs::remove_file(&self.path)) {
            tracing::warn!(path = %self.path.display(), %error, "an old file was not removed");
        }
    }
}
