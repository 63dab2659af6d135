//! Which of a project's own files the user trusts.

use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};
use serde::Deserialize;

use super::record;
use crate::sys::fs;

pub const POLICY_FILE: &str = "coder_policy.json";
pub const HOOKS_FILE: &str = ".chatcli/hooks.json";
pub const CLAUDE_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
pub const MCP_FILES: [&str; 3] = [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json"];
/// Every record of trust, however old, was made of these.
const BASIC_FILES: [&str; 2] = [POLICY_FILE, ".env"];

/// This file of `~/.chatcli` maps each trusted project's path to a digest of its covered files.
const FILE: &str = "trusted_projects.json";
/// This stands in place of a digest, so that the original's record no longer counts here.
const WITHDRAWN: &str = "withdrawn";
const ORIGINALS_FILE: &str = "trusted_workspaces.json";
const MAX_FILE: u64 = 4 << 20;

/// How far a project is trusted as its files are now. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    None,
    /// The trust is older than the project's hooks, MCP files or Claude Code's settings.
    Basic,
    /// The user trusted it in the original, which also covers the hooks in its own format.
    Original,
    Whole,
}

impl Trust {
    /// `dir` is `~/.chatcli`. This blocks.
    pub fn of(dir: &Path, project: &Path) -> Self {
        let recorded = record::get::<String>(&dir.join(FILE), project).ok().flatten();
        let own = match recorded.as_deref() {
            Some(WITHDRAWN) => return Self::None,
            Some(recorded) => match digests(project) {
                Ok(now) if now.whole == recorded => return Self::Whole,
                Ok(now) if now.basic == recorded => Self::Basic,
                _ => Self::None,
            },
            None => Self::None,
        };
        if original_trusts(dir, project) { Self::Original } else { own }
    }

    /// `file` is one of `covered_files`.
    pub fn covers(self, file: &str) -> bool {
        self >= match file {
            _ if BASIC_FILES.contains(&file) => Self::Basic,
            HOOKS_FILE => Self::Original,
            _ => Self::Whole,
        }
    }
}

/// Trust is given to these files of a project as they are, and lapses when one changes.
pub fn covered_files() -> impl Iterator<Item = &'static str> {
    BASIC_FILES.into_iter().chain(later_files())
}

fn later_files() -> impl Iterator<Item = &'static str> {
    [HOOKS_FILE].into_iter().chain(CLAUDE_FILES).chain(MCP_FILES)
}

/// Whether the user trusts the project's `.env`, its policy file and its code. This blocks.
pub fn is_trusted(dir: &Path, project: &Path) -> bool {
    Trust::of(dir, project) >= Trust::Basic
}

/// Trusts the project's files as they are now, or withdraws the trust. This blocks.
pub fn set(dir: &Path, project: &Path, trusted: bool) -> io::Result<()> {
    let digest = if trusted {
        Some(digests(project)?.whole)
    } else {
        original_trusts(dir, project).then(|| WITHDRAWN.to_owned())
    };
    record::update(&dir.join(FILE), project, |_| digest)
}

/// The two are equal in a project that has only the basic files.
struct Digests {
    basic: String,
    whole: String,
}

fn digests(project: &Path) -> io::Result<Digests> {
    let add = |digest: &mut Context, bytes: &[u8]| {
        digest.update(&(bytes.len() as u64).to_le_bytes());
        digest.update(bytes);
    };
    let mut digest = Context::new(&SHA256);
    for name in BASIC_FILES {
        add(&mut digest, &content(project, name)?.unwrap_or_default());
    }
    let basic = hex::encode(digest.clone().finish());
    for name in later_files() {
        if let Some(bytes) = content(project, name)? {
            add(&mut digest, name.as_bytes());
            add(&mut digest, &bytes);
        }
    }
    Ok(Digests { basic, whole: hex::encode(digest.finish()) })
}

fn content(project: &Path, name: &str) -> io::Result<Option<Vec<u8>>> {
    let path = project.join(name);
    let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    path.is_file().then(|| fs::read(&path, MAX_FILE).map_err(named)).transpose()
}

#[derive(Deserialize)]
struct OriginalsRecord {
    workspaces: Vec<OriginalsEntry>,
}

#[derive(Deserialize)]
struct OriginalsEntry {
    path: PathBuf,
    fingerprint: String,
}

fn original_trusts(dir: &Path, project: &Path) -> bool {
    let check = || {
        let text = fs::read_text(&dir.join(ORIGINALS_FILE), MAX_FILE)?;
        let record: OriginalsRecord = serde_json::from_str(&text)?;
        let real = project.canonicalize()?;
        let Some(entry) = record.workspaces.iter().find(|entry| entry.path == real) else {
            return Ok(false);
        };
        let mut digest = Context::new(&SHA256);
        for name in [".env", HOOKS_FILE, POLICY_FILE] {
            if let Some(bytes) = content(project, name)? {
                digest.update(&[name.as_bytes(), b"\0", &bytes, b"\0"].concat());
            }
        }
        io::Result::Ok(hex::encode(digest.finish()) == entry.fingerprint)
    };
    check().unwrap_or(false)
}
