//! A private folder for temporary files, such as a sandbox's.

use std::io;
use std::path::{Path, PathBuf};

/// The folder is removed when this is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    /// `purpose` is a word for the folder's name. This blocks.
    pub fn create(purpose: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(&format!("chatcli-{purpose}-")).tempdir()?;
        open_to_owner_alone(folder.path())?;
        Ok(Self(folder.keep().canonicalize()?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns a folder inside it, which is made if need be. This blocks.
    pub fn folder(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.0.join(name);
        std::fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let removal = Removal(std::mem::take(&mut self.0));
        // The folder can be big, and the runtime's thread must not wait for its removal.
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(|| drop(removal))),
            Err(_) => drop(removal),
        }
    }
}

/// Removes a folder when dropped, which happens even if a closing runtime never starts its task.
struct Removal(PathBuf);

impl Drop for Removal {
    fn drop(&mut self) {
        // Overlays and Go's module cache leave folders that even their owner may not write to.
        let mut pending = vec![self.0.clone()];
        while let Some(folder) = pending.pop() {
            let _ = open_to_owner_alone(&folder);
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(folders.map(|entry| entry.path()));
        }
        if let Err(error) = std::fs::remove_dir_all(&self.0) {
            tracing::warn!(%error, "a temporary folder was left behind");
        }
    }
}

#[cfg(unix)]
fn open_to_owner_alone(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o700))
}

#[cfg(not(unix))]
fn open_to_owner_alone(_folder: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
