//! One name in a folder, and what is known of the file behind it.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::checkpoint::platform;
use crate::checkpoint::store::Stamp;
use crate::checkpoint::version::{Blob, FileKind, FileMode, HardLinks, Identity, Version};
use crate::sys;
use crate::sys::fs::Attributes;

/// A bigger file is not covered.
const MAX_FILE_BYTES: u64 = 32 << 20;

/// A time on the file system's clock, in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileTime(pub u64);

impl FileTime {
    const SECOND: u64 = 1_000_000_000;

    pub fn new(time: SystemTime) -> Self {
        Self::since_1970(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    fn since_1970(elapsed: Duration) -> Self {
        Self(u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX))
    }

    pub fn in_whole_seconds(self) -> Self {
        Self(self.0 - self.0 % Self::SECOND)
    }

    /// Whether it is earlier, also if the file system has rounded it down by up to two seconds.
    pub fn is_surely_before(self, other: Self) -> bool {
        let rounding = if self == self.in_whole_seconds() { 2 * Self::SECOND } else { 0 };
        self.0.saturating_add(rounding) < other.0
    }
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub name: OsString,
    pub mode: FileMode,
    /// A file has none until it has been read.
    pub blob: Option<Blob>,
    /// This is zero for a folder.
    pub size: u64,
    /// The owner and the extended attributes. The latter are missing until the file has been read.
    pub attributes: Attributes,
    pub identity: Identity,
    /// Not every file system knows when a file was made.
    pub born: Option<FileTime>,
    pub modified: FileTime,
    pub has_hard_links: bool,
    /// A folder has none, since its entries speak for it.
    pub stamp: Stamp,
    /// This is false if the file could change again within one tick of the clock and keep its
    /// stamp.
    pub settled: bool,
    /// Checkpoints hold its content: it is not ignored, secret, too large, special or unreadable.
    pub covered: bool,
}

impl Entry {
    /// `folder` is a hash of the folder's path, and `now` is a time from before `metadata` was
    /// read.
    pub fn new(folder: u64, name: OsString, metadata: &Metadata, now: FileTime) -> Self {
        /// The file system's clock lags behind the system's by up to this many nanoseconds.
        const TICK: u64 = 20_000_000;
        let inode = platform::inode(metadata);
        let mode = FileMode(inode.mode);
        let born = metadata.created().ok().map(FileTime::new).filter(|time| time.0 > 0);
        let modified = metadata.modified().map(FileTime::new).unwrap_or_default();
        let changed = FileTime::since_1970(inode.changed);
        let mut entry = Self {
            mode,
            attributes: Attributes {
                owner: inode.owner,
                group: inode.group,
                mode: mode.permissions(),
                ..Attributes::default()
            },
            identity: Identity(hash((inode.device, inode.number, born))),
            born,
            modified,
            settled: changed.is_surely_before(FileTime(now.0.saturating_sub(TICK))),
            covered: mode.kind() != FileKind::Special && name.to_str().is_some(),
            ..Self::default()
        };
        if !metadata.is_dir() {
            entry.size = metadata.len();
            entry.has_hard_links = platform::link_count(metadata) > 1;
            entry.stamp =
                Stamp::new(hash((folder, &name, inode.number, changed, modified, entry.size)));
            entry.covered &= entry.size <= MAX_FILE_BYTES;
        }
        entry.name = name;
        entry
    }

    /// What is at the path itself, which is not read yet.
    pub fn at(path: &Path) -> io::Result<Self> {
        let name = path.file_name().unwrap_or_default().to_owned();
        let mut entry = Self::new(0, name, &path.symlink_metadata()?, FileTime::default());
        entry.covered &= path.to_str().is_some();
        Ok(entry)
    }

    pub fn is_folder(&self) -> bool {
        self.mode.kind() == FileKind::Folder
    }

    /// Learns the blob and the extended attributes. What cannot be read is not covered.
    pub fn read(&mut self, path: &Path) {
        if self.try_read(path).is_err() {
            self.blob = None;
            self.covered = false;
        }
    }

    fn try_read(&mut self, path: &Path) -> io::Result<()> {
        let bytes = match self.mode.kind() {
            FileKind::File => {
                let file = platform::open(path)?;
                self.attributes.extended = extended_attributes(&file);
                read_whole(&file, self.size)?
            }
            FileKind::Link => read_content(path, FileKind::Link)?,
            FileKind::Folder | FileKind::Special => {
                self.read_attributes(path);
                return Ok(());
            }
        };
        self.set_content(&bytes);
        Ok(())
    }

    pub fn set_content(&mut self, bytes: &[u8]) {
        self.blob = Some(Blob::of(bytes));
        self.size = bytes.len() as u64;
    }

    pub fn read_attributes(&mut self, path: &Path) {
        if let Ok(file) = platform::open(path) {
            self.attributes.extended = extended_attributes(&file);
        }
    }

    /// Whether nothing has happened to the path between this look and the other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        // Only its time can tell that something has happened in a folder that is not listed.
        let is_unlisted = self.is_folder() && !self.covered;
        self.identity == other.identity
            && self.stamp == other.stamp
            && self.blob == other.blob
            && self.mode == other.mode
            && self.covered == other.covered
            && self.attributes == other.attributes
            && (!is_unlisted || self.modified == other.modified)
    }

    pub fn version(&self) -> Version {
        Version {
            mode: self.mode,
            blob: self.blob,
            size: self.size,
            attributes: Some(self.attributes.clone()),
            hard_links: if self.has_hard_links { HardLinks::Unknown } else { HardLinks::None },
        }
    }
}

/// A file's content, or a link's target.
pub fn read_content(path: &Path, kind: FileKind) -> io::Result<Vec<u8>> {
    match kind {
        FileKind::Link => Ok(fs::read_link(path)?.into_os_string().into_encoded_bytes()),
        _ => {
            let file = platform::open(path)?;
            read_whole(&file, file.metadata()?.len().min(MAX_FILE_BYTES))
        }
    }
}

fn read_whole(mut file: &File, expected_size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; expected_size as usize + 1];
    let count = file.read(&mut bytes)?;
    bytes.truncate(count);
    // The file ends where its size said that it would, so a second read would only confirm that.
    if count > 0 && count as u64 == expected_size {
        return Ok(bytes);
    }
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

/// A file whose attributes cannot be read is still worth a checkpoint.
fn extended_attributes(file: &File) -> Vec<(Vec<u8>, Vec<u8>)> {
    sys::fs::extended_attributes(file).unwrap_or_default()
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Entries for tests of the comparison. All were made and last changed at time 1.
#[cfg(test)]
impl Entry {
    pub fn folder(identity: u64) -> Self {
        Self {
            mode: FileMode::NEW_FOLDER,
            identity: Identity(identity),
            born: Some(FileTime(1)),
            modified: FileTime(1),
            covered: true,
            ..Self::default()
        }
    }

    pub fn file(identity: u64, text: &str) -> Self {
        let mut entry = Self { mode: FileMode::NEW_FILE, ..Self::folder(identity) };
        entry.set_content(text.as_bytes());
        entry
    }

    pub fn uncovered(self) -> Self {
        Self { blob: None, covered: false, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_whole_seconds_may_have_been_rounded_down() {
        let second = |count: u64| FileTime(count * FileTime::SECOND);
        assert!(FileTime(second(10).0 + 1).is_surely_before(second(11)));
        assert!(!second(10).is_surely_before(second(11)));
        assert!(second(10).is_surely_before(second(13)));
    }
}
