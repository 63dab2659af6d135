//! What checkpoints need from the operating system, where systems differ. Everything here blocks.

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

/// The facts about a file that `std` gives only on some systems.
pub struct Inode {
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    pub device: u64,
    pub number: u64,
    /// When the file or its metadata last changed, as the time since 1970.
    pub changed: std::time::Duration,
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::Path;
    use std::time::Duration;

    use rustix::fs::{Access, Mode, OFlags};

    use super::Inode;

    pub fn inode(metadata: &Metadata) -> Inode {
        Inode {
            mode: metadata.mode(),
            owner: metadata.uid(),
            group: metadata.gid(),
            device: metadata.dev(),
            number: metadata.ino(),
            changed: Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
        }
    }

    pub fn link_count(metadata: &Metadata) -> u64 {
        metadata.nlink()
    }

    /// Opens for reading. A link or a pipe that has taken the file's place is not followed or
    /// awaited.
    pub fn open(path: &Path) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
    }

    pub fn symlink(target: &[u8], path: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(OsStr::from_bytes(target), path)
    }

    pub fn set_link_owner(path: &Path, owner: u32, group: u32) -> io::Result<()> {
        std::os::unix::fs::lchown(path, Some(owner), Some(group))
    }

    pub fn set_permissions(path: &Path, permissions: u32) -> io::Result<()> {
        fs::set_permissions(path, PermissionsExt::from_mode(permissions))
    }

    pub fn check_writable(path: &Path) -> io::Result<()> {
        Ok(rustix::fs::access(path, Access::WRITE_OK)?)
    }

    /// The space left on the disk of the path, or of the nearest folder above it that exists.
    pub fn free_bytes(path: &Path) -> Option<u64> {
        let disk = path.ancestors().find_map(|path| rustix::fs::statvfs(path).ok())?;
        // A file system with no fixed size reports no blocks at all.
        (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

#[cfg(not(unix))]
mod other {
    use std::fs::{File, Metadata};
    use std::io;
    use std::path::Path;
    use std::time::UNIX_EPOCH;

    use super::Inode;

    pub fn inode(metadata: &Metadata) -> Inode {
        let file_or_link = if metadata.is_symlink() { 0o120_000 } else { 0o100_000 };
        let mode = if metadata.is_dir() { 0o040_000 } else { file_or_link };
        let changed =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Inode {
            mode,
            owner: 0,
            group: 0,
            device: 0,
            number: 0,
            changed: changed.unwrap_or_default(),
        }
    }

    pub fn link_count(_: &Metadata) -> u64 {
        1
    }

    pub fn open(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub fn symlink(_: &[u8], _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn set_link_owner(_: &Path, _: u32, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn set_permissions(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn check_writable(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn free_bytes(_: &Path) -> Option<u64> {
        None
    }
}
