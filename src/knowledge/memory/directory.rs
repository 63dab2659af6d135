//! The directory that holds the memory's files.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::compat;
use crate::config::Config;
use crate::sys::fs;

/// No larger file of the directory is read.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// Its name in the user's own folder.
pub const NAME: &str = "memory";

pub fn dir(config: &Config) -> PathBuf {
    config.dir().join(NAME)
}

/// Reads one of its JSON files, if that exists. This blocks.
pub fn read_json<T: Default + DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    fs::optional(compat::read(path, MAX_FILE_BYTES)).map_err(compat::naming_file(path))
}
