//! Which projects the user trusts with their `coder_policy.json` and `.env`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};

use crate::sys::fs;

pub const POLICY_FILE: &str = "coder_policy.json";
/// Trust is given to these files of a project as they are, and lapses when one changes.
pub const COVERED_FILES: [&str; 2] = [POLICY_FILE, ".env"];
/// This file of `~/.chatcli` maps each trusted project's path to a digest of its covered files.
const RECORD: &str = "trusted_projects.json";
const MAX_FILE: u64 = 4 << 20;

/// Whether the user trusted this project's files as they are now. `dir` is `~/.chatcli`.
/// This blocks.
pub fn is_trusted(dir: &Path, project: &Path) -> bool {
    let Ok(all) = read(dir) else { return false };
    let recorded = key(project).ok().and_then(|key| all.get(&key));
    recorded.is_some_and(|recorded| digest(project).is_ok_and(|now| now == *recorded))
}

/// Trusts the project's files as they are now, or withdraws the trust. This blocks.
pub fn set(dir: &Path, project: &Path, trusted: bool) -> io::Result<()> {
    let path = dir.join(RECORD);
    let _lock = fs::lock(&path)?;
    let mut all = read(dir).map_err(|error| {
        io::Error::other(format!("{} cannot be read: {error}. Fix or delete it", path.display()))
    })?;
    if trusted {
        all.insert(key(project)?, digest(project)?);
    } else {
        all.remove(&key(project)?);
    }
    fs::write_private(&path, &serde_json::to_vec_pretty(&all)?)
}

fn read(dir: &Path) -> io::Result<BTreeMap<String, String>> {
    let text = fs::optional(fs::read_text(&dir.join(RECORD), MAX_FILE))?;
    Ok(serde_json::from_str(text.as_deref().unwrap_or("{}"))?)
}

fn key(project: &Path) -> io::Result<String> {
    Ok(project.canonicalize()?.display().to_string())
}

fn digest(project: &Path) -> io::Result<String> {
    let mut digest = Context::new(&SHA256);
    for path in COVERED_FILES.map(|name| project.join(name)) {
        let bytes = if path.is_file() { fs::read(&path, MAX_FILE)? } else { Vec::new() };
        digest.update(&(bytes.len() as u64).to_le_bytes());
        digest.update(&bytes);
    }
    Ok(hex::encode(digest.finish()))
}
