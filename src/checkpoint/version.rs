//! What a path held at one moment.

use std::fmt;
use std::path::PathBuf;

use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY};
use serde::{Deserialize, Serialize};

use crate::sys::fs::Attributes;

/// Git's name for a content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Blob(pub [u8; 20]);

impl Blob {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hash = digest::Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        hash.update(Self::header(bytes).as_bytes());
        hash.update(bytes);
        let mut name = [0; 20];
        name.copy_from_slice(hash.finish().as_ref());
        Self(name)
    }

    /// What git puts before a content, to name it and to store it.
    pub fn header(bytes: &[u8]) -> String {
        format!("blob {}\0", bytes.len())
    }

    /// Where git keeps this content below a directory of objects, if it is in no pack.
    pub fn loose_path(self) -> PathBuf {
        let [first, rest @ ..] = self.0;
        format!("{first:02x}/{}", hex::encode(rest)).into()
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl From<Blob> for String {
    fn from(blob: Blob) -> Self {
        blob.to_string()
    }
}

impl TryFrom<String> for Blob {
    type Error = hex::FromHexError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(digits).map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// A file's kind and permissions, as in `st_mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileMode(pub u32);

impl FileMode {
    pub const NEW_FILE: Self = Self(0o100_644);
    pub const NEW_FOLDER: Self = Self(0o040_755);

    pub fn kind(self) -> FileKind {
        match self.0 & 0o170_000 {
            0o100_000 => FileKind::File,
            0o040_000 => FileKind::Folder,
            0o120_000 => FileKind::Link,
            _ => FileKind::Special,
        }
    }

    pub fn permissions(self) -> u32 {
        self.0 & 0o7777
    }
}

/// A hash of a file's device, inode and time of birth, which a move within one disk keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity(pub u64);

/// Journals of format 1 have only `mode` and `blob`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub mode: FileMode,
    /// A file's content or a link's target. A folder has none, nor has a file that is not covered.
    pub blob: Option<Blob>,
    #[serde(default)]
    pub size: u64,
    /// The owner and the extended attributes. Where the permissions differ, those of `mode` count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Attributes>,
    #[serde(default, skip_serializing_if = "HardLinks::is_none")]
    pub hard_links: HardLinks,
}

/// Whether a file had other names too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HardLinks {
    #[default]
    None,
    /// It had, but none of them was found.
    Unknown,
    /// This was one of them.
    To(PathBuf),
}

impl HardLinks {
    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

impl Version {
    pub fn kind(&self) -> FileKind {
        self.mode.kind()
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FileKind::Folder
    }

    /// Whether both are known to differ in their owner or their extended attributes.
    pub fn differs_in_attributes(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.attributes, &other.attributes) else {
            return false;
        };
        ours.owner != theirs.owner || ours.group != theirs.group || ours.extended != theirs.extended
    }
}

/// Whether both are absent, or both have the same content and mode.
pub fn alike(one: Option<&Version>, other: Option<&Version>) -> bool {
    let essence = |version: &Version| (version.mode, version.blob);
    one.map(essence) == other.map(essence)
}

#[cfg(test)]
impl Version {
    pub fn file(text: &str) -> Self {
        let blob = Some(Blob::of(text.as_bytes()));
        Self { mode: FileMode::NEW_FILE, blob, size: text.len() as u64, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_has_the_name_that_git_gives_it() {
        let blob = Blob::of(b"hello\n");
        assert_eq!(blob.to_string(), "ce013625030ba8dba906f756967f9e9ca394464a");
        assert_eq!(blob.loose_path(), PathBuf::from("ce/013625030ba8dba906f756967f9e9ca394464a"));
    }
}
