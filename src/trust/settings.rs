//! Which projects the user trusts with their `coder_policy.json` and `.env`.

use std::io;
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};

use super::record;
use crate::sys::fs;

pub const POLICY_FILE: &str = "coder_policy.json";
/// Trust is given to these files of a project as they are, and lapses when one changes.
pub const COVERED_FILES: [&str; 2] = [POLICY_FILE, ".env"];
/// This file of `~/.chatcli` maps each trusted project's path to a digest of its covered files.
const FILE: &str = "trusted_projects.json";
const MAX_COVERED_FILE: u64 = 4 << 20;

/// Whether the user trusted this project's files as they are now. `dir` is `~/.chatcli`.
/// This blocks.
pub fn is_trusted(dir: &Path, project: &Path) -> bool {
    let recorded = record::get::<String>(&dir.join(FILE), project).ok().flatten();
    recorded.is_some_and(|recorded| digest(project).is_ok_and(|now| now == recorded))
}

/// Trusts the project's files as they are now, or withdraws the trust. This blocks.
pub fn set(dir: &Path, project: &Path, trusted: bool) -> io::Result<()> {
    let digest = if trusted { Some(digest(project)?) } else { None };
    record::update(&dir.join(FILE), project, |_| digest)
}

fn digest(project: &Path) -> io::Result<String> {
    let mut digest = Context::new(&SHA256);
    for path in COVERED_FILES.map(|name| project.join(name)) {
        let bytes = if path.is_file() { fs::read(&path, MAX_COVERED_FILE)? } else { Vec::new() };
        digest.update(&(bytes.len() as u64).to_le_bytes());
        digest.update(&bytes);
    }
    Ok(hex::encode(digest.finish()))
}
