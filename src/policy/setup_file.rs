//! Finds the JSON files that can start a program or change a rule, and says how far each is trusted.

use std::io;
use std::path::{Path, PathBuf};

use crate::compat::typed::TypedJson;
use crate::session::Session;
use crate::sys::fs;
use crate::trust::consent::{self, Consent};
use crate::trust::{self, Finding, Standing, Trust};

const MAX_BYTES: u64 = 1 << 20;

pub struct SetupFile {
    pub path: PathBuf,
    /// The folder whose trust it needs. The user's own files have none.
    pub project: Option<PathBuf>,
    pub is_trusted: bool,
    /// Its content, or why that cannot be read.
    pub json: Result<TypedJson, String>,
}

impl SetupFile {
    /// Gives `None` if there is no such file. This blocks.
    pub fn of_user(path: PathBuf) -> Option<Self> {
        exists(&path).then(|| Self { json: read(&path), path, project: None, is_trusted: true })
    }

    /// Finds the files of these names in the project's root, and then in the session's folder. All
    /// must be among those that trust covers. This blocks.
    pub fn of_project(session: &Session, names: &[&str]) -> Vec<Self> {
        let config = session.config();
        let workspace = session.workspace();
        let mut folders = vec![&workspace.project, &workspace.cwd];
        folders.dedup();
        let mut found = Vec::new();
        for folder in folders {
            for name in names.iter().filter(|name| exists(&folder.join(name))) {
                let real = workspace.resolve(folder);
                // What the home folder holds is the user's own, and is read as that.
                if real == workspace.resolve(config.home()) && !name.starts_with(".mcp") {
                    continue;
                }
                let path = folder.join(name);
                let json = if workspace.resolve(&path).starts_with(real) {
                    read(&path)
                } else {
                    Err("it is a link that leads out of the project".to_owned())
                };
                // Trust is looked up last, so that it cannot be that of an earlier text.
                let is_trusted = Trust::of(&config.dir(), folder).covers(name);
                found.push(Self { path, project: Some(folder.clone()), is_trusted, json });
            }
        }
        found
    }

    /// Claude Code's settings: the user's, then the project's. This blocks.
    pub fn of_claude_code(session: &Session) -> Vec<Self> {
        let own = Self::of_user(users_claude_file(session));
        own.into_iter().chain(Self::of_project(session, &trust::CLAUDE_FILES)).collect()
    }

    /// Says whether the programs that it names may run. `command` is the one with which the user
    /// lets another product's file in their home be used. This blocks.
    pub fn standing(&self, session: &Session, command: &str) -> Standing {
        let dir = session.config().dir();
        let has_consent = || consent::get(&dir, &self.path) == Some(Consent::Given);
        match self.project {
            Some(_) if !self.is_trusted => Standing::WaitsForTrust,
            None if !self.path.starts_with(&dir) && !has_consent() => {
                Standing::Unused(format!("it was written for another product; `{command}` uses it"))
            }
            _ => Standing::InForce,
        }
    }

    pub fn finding(&self, kind: &'static str, what: String, standing: Standing) -> Finding {
        Finding { kind, file: self.path.clone(), what, standing }
    }

    pub fn fault(&self, kind: &'static str, fault: String) -> Finding {
        self.finding(kind, String::new(), Standing::Broken(fault))
    }
}

pub fn users_claude_file(session: &Session) -> PathBuf {
    session.config().home().join(trust::CLAUDE_FILES[0])
}

pub fn users_cursor_file(session: &Session) -> PathBuf {
    session.config().home().join(trust::MCP_FILES[1])
}

/// A link that leads nowhere exists too, so that the user hears of it.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn read(path: &Path) -> Result<TypedJson, String> {
    TypedJson::new(fs::read_text(path, MAX_BYTES).map_err(|error: io::Error| error.to_string())?)
}
