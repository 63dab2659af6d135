//! The plain folder in which one take-back keeps the files that it removes or overwrites.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use super::directory::{LIFETIME, Store, age, children};
use crate::checkpoint::platform;
use crate::checkpoint::version::FileKind;
use crate::sys;

/// The parts of a kept folder.
#[derive(Clone, Copy)]
pub enum Shelf {
    /// The files that the take-back removed or overwrote.
    Replaced,
    /// Text that was only in the editor when the take-back replaced it.
    Unsaved,
    /// The versions that the take-back would have restored, had it not left their paths alone.
    NotRestored,
}

impl Shelf {
    pub fn name(self) -> &'static str {
        match self {
            Self::Replaced => "replaced",
            Self::Unsaved => "unsaved",
            Self::NotRestored => "not-restored",
        }
    }
}

/// The folder is made when the first file is kept.
pub struct KeptFolder {
    dir: PathBuf,
    /// A file below this root is kept under its relative path, and any other under its full one.
    project_root: PathBuf,
}

impl Store {
    pub fn new_kept_folder(&self, project_root: &Path) -> KeptFolder {
        let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S");
        let dir = self.config_dir.join(format!("kept/{now}-{:08x}", fastrand::u32(..)));
        KeptFolder { dir, project_root: project_root.to_owned() }
    }

    pub fn remove_expired_kept_folders(&self) {
        for folder in children(&self.config_dir.join("kept")) {
            if age(&folder) > LIFETIME {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}

impl KeptFolder {
    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Keeps a file by a hard link, which needs no space and holds whatever is still written to it.
    pub fn link(&self, path: &Path) -> io::Result<PathBuf> {
        let place = self.free_place(Shelf::Replaced, path)?;
        fs::hard_link(path, &place)?;
        Ok(place)
    }

    /// Durably keeps a file's content, or a link with the target that `bytes` spell.
    pub fn write(
        &self,
        shelf: Shelf,
        path: &Path,
        kind: FileKind,
        bytes: &[u8],
    ) -> io::Result<PathBuf> {
        let place = self.free_place(shelf, path)?;
        if kind == FileKind::Link {
            platform::symlink(bytes, &place)?;
        } else {
            let mut file = File::create_new(&place)?;
            file.write_all(bytes)?;
            file.sync_all()?;
        }
        Ok(place)
    }

    /// Removes the folder of a take-back that has changed nothing after all.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.dir);
    }

    fn free_place(&self, shelf: Shelf, path: &Path) -> io::Result<PathBuf> {
        let shelf = self.dir.join(shelf.name());
        let inside = path.strip_prefix(&self.project_root).unwrap_or(path).components();
        let inside: PathBuf = inside.filter(|part| matches!(part, Component::Normal(_))).collect();
        let mut place = shelf.join(&inside);
        // One path can have several versions, and one of them can be a link that must not be
        // followed.
        let is_file = |path: &Path| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
        let is_blocked = inside.ancestors().any(|part| is_file(&shelf.join(part)));
        if is_blocked || place.exists() {
            place = shelf.join(format!("other-{:08x}", fastrand::u32(..))).join(&inside);
        }
        sys::fs::create_private_dir(place.parent().unwrap_or(&shelf))?;
        Ok(place)
    }
}
