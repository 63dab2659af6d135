//! One piece of the user's or a project's set-up that was found, and whether it is obeyed.

use std::fmt;
use std::path::PathBuf;

pub struct Finding {
    /// The heading that it is listed under, such as `Hooks`.
    pub kind: &'static str,
    pub file: PathBuf,
    /// What the file holds, in a few words of Markdown. It is empty if the file says it all.
    pub what: String,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    InForce,
    WaitsForTrust,
    /// It is sound, and is not obeyed for this reason.
    Unused(String),
    /// It cannot be obeyed until this fault is mended.
    Broken(String),
}

impl fmt::Display for Standing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InForce => out.write_str("in force"),
            Self::WaitsForTrust => out.write_str("waits for trust"),
            Self::Unused(reason) => write!(out, "not used: {reason}"),
            Self::Broken(fault) => write!(out, "not loaded: {fault}"),
        }
    }
}
