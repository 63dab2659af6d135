//! What the user has said about a file that another product keeps in their home.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::record;

/// This file of `~/.chatcli` maps the path of each such file to its `Consent`.
const FILE: &str = "other_tools.json";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Consent {
    /// The user knows of the file, and has not asked for it to be used.
    Withheld,
    Given,
}

/// Gives `None` if the user has never been told of the file. `dir` is `~/.chatcli`. This blocks.
pub fn get(dir: &Path, file: &Path) -> Option<Consent> {
    record::get(&dir.join(FILE), file).ok().flatten()
}

/// This blocks.
pub fn set(dir: &Path, file: &Path, consent: Consent) -> io::Result<()> {
    record::update(&dir.join(FILE), file, |_| Some(consent))
}
