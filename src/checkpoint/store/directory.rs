//! Where a store is, and the locks by which processes share it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{self, SHA256};

use crate::checkpoint::error::Error;
use crate::checkpoint::platform;
use crate::checkpoint::progress::Progress;
use crate::config::Config;
use crate::session::Session;
use crate::sys;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long journals and kept files last.
pub const LIFETIME: Duration = Duration::from_secs(30 * DAY.as_secs());
/// A wait for a lock is a loop with this pause, so that Stop can end it.
const LOCK_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Store {
    /// This is `~/.chatcli`, which may be inside the project and is no part of it.
    pub config_dir: PathBuf,
    pub(super) dir: PathBuf,
    /// The `PATH` on which git is found.
    pub(super) search_path: Option<String>,
}

/// Nothing is pruned from the store while this lives.
pub struct Hold {
    _lock: File,
}

impl Store {
    /// The store of the session's project. This does not touch the disk.
    pub fn of(session: &Session) -> Self {
        let config = session.config();
        let workspace = session.workspace();
        let root = workspace.roots.first().unwrap_or(&workspace.cwd);
        let hash = digest::digest(&SHA256, root.as_os_str().as_encoded_bytes());
        let name = format!("{}.git", hex::encode(&hash.as_ref()[..8]));
        Self::at(&config, config.dir().join("undo").join(name))
    }

    /// The stores of all projects.
    pub(super) fn all(config: &Config) -> Vec<Self> {
        let dirs = children(&config.dir().join("undo"));
        dirs.into_iter().map(|dir| Self::at(config, dir)).collect()
    }

    fn at(config: &Config, dir: PathBuf) -> Self {
        Self { config_dir: config.dir(), dir, search_path: config.var("PATH").map(String::from) }
    }

    /// Waits for any pruning to end, and makes the store if need be.
    pub fn hold(&self, progress: &Progress) -> Result<Hold, Error> {
        loop {
            sys::fs::create_private_dir(&self.dir)?;
            let lock = File::create(self.dir.join("lock"))?;
            wait_for(|| lock.try_lock_shared(), progress)?;
            // Whoever had the lock may have removed the whole store, and this lock's file with it.
            if is_linked(&lock)? {
                self.create()?;
                return Ok(Hold { _lock: lock });
            }
        }
    }

    /// Makes the least that git takes for a repository. `HEAD` comes last, and marks it complete.
    pub(super) fn create(&self) -> io::Result<()> {
        if self.dir.join("HEAD").exists() {
            return Ok(());
        }
        for folder in ["objects/pack", "refs"] {
            sys::fs::create_private_dir(&self.dir.join(folder))?;
        }
        File::create(self.dir.join("pruned"))?;
        sys::fs::write_private(&self.dir.join("HEAD"), b"ref: refs/heads/main\n")
    }

    /// Keeps every other user out until the result is dropped, or gives `None` if there is one.
    pub(super) fn try_lock_out_others(&self) -> Option<File> {
        let lock = File::create(self.dir.join("lock")).ok()?;
        lock.try_lock().ok()?;
        Some(lock)
    }

    /// Keeps other writers of objects out until the result is dropped.
    pub(super) fn lock_for_writing(&self, progress: &Progress) -> Result<File, Error> {
        let lock = File::create(self.dir.join("writing"))?;
        wait_for(|| lock.try_lock(), progress)?;
        Ok(lock)
    }
}

fn wait_for(
    try_lock: impl Fn() -> Result<(), TryLockError>,
    progress: &Progress,
) -> Result<(), Error> {
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => progress.check()?,
        }
        std::thread::sleep(LOCK_PAUSE);
    }
}

fn is_linked(file: &File) -> io::Result<bool> {
    Ok(platform::link_count(&file.metadata()?) > 0)
}

pub fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The time since the path was last changed, or zero if that is unknown.
pub fn age(path: &Path) -> Duration {
    let modified = path.metadata().and_then(|file| file.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
