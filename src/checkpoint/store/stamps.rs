//! Remembers the blob of each file, so that a file that has not changed is read only once.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufWriter, Write};

use super::directory::Store;
use crate::checkpoint::version::Blob;

/// Each entry of the file is a stamp, and then a blob's name.
const ENTRY_BYTES: usize = 8 + 20;
/// In the file, this bit of a stamp says that the file has extended attributes.
const EXTENDED_BIT: u64 = 1;

/// A hash of a file's path, inode, size and times, which differs once the file has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp(u64);

impl Stamp {
    pub fn new(hash: u64) -> Self {
        Self(hash & !EXTENDED_BIT)
    }
}

/// What was learned by reading a file. Its blob is in the store.
#[derive(Clone, Copy)]
pub struct Known {
    pub blob: Blob,
    pub has_extended_attributes: bool,
}

pub type Stamps = HashMap<Stamp, Known>;

impl Store {
    pub fn stamps(&self) -> Stamps {
        let bytes = fs::read(self.dir.join("stamps")).unwrap_or_default();
        let entries = bytes.as_chunks::<ENTRY_BYTES>().0;
        let mut stamps = HashMap::with_capacity(entries.len());
        stamps.extend(entries.iter().filter_map(|entry| {
            let (number, name) = entry.split_first_chunk()?;
            let number = u64::from_le_bytes(*number);
            let blob = Blob(name.try_into().ok()?);
            let has_extended_attributes = number & EXTENDED_BIT != 0;
            Some((Stamp::new(number), Known { blob, has_extended_attributes }))
        }));
        stamps
    }

    pub fn set_stamps(&self, stamps: impl Iterator<Item = (Stamp, Known)>) -> io::Result<()> {
        let draft = tempfile::NamedTempFile::new_in(&self.dir)?;
        let mut draft = BufWriter::with_capacity(64 << 10, draft);
        for (Stamp(number), known) in stamps {
            let flag = if known.has_extended_attributes { EXTENDED_BIT } else { 0 };
            draft.write_all(&(number | flag).to_le_bytes())?;
            draft.write_all(&known.blob.0)?;
        }
        draft.into_inner()?.persist(self.dir.join("stamps"))?;
        Ok(())
    }
}
