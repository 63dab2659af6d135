//! The tools that read, find and change files.

mod arrange;
mod bases;
mod browse;
pub(super) mod document;
mod edit;
mod encoding;
#[cfg(fuzzing)]
pub mod fuzz;
mod masks;
mod merge;
mod read;
mod replace;
mod restoring;
pub(super) mod seen;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use arrange::{DeleteFile, MoveFile};
pub use browse::{ListDirectory, SearchFiles};
pub use edit::{PatchFile, WriteFile};
pub use read::ReadFile;
pub use restoring::ToolDocuments;

use super::arguments;
use crate::config::settings;
use crate::session::{Session, Workspace};
use crate::{policy, sys};

/// A resolved path, and its name in titles and messages.
#[derive(Clone)]
pub(super) struct Target {
    path: PathBuf,
    name: String,
}

impl Target {
    pub(super) fn new(workspace: &Workspace, path: PathBuf) -> Self {
        Self { name: workspace.short(&path), path }
    }

    fn resolve(session: &Session, path: &str) -> Result<Self, String> {
        Ok(Self::new(&session.workspace(), arguments::resolve(session, path)?))
    }

    /// Like `resolve`, but a symbolic link at the end stands for itself.
    fn resolve_parent(session: &Session, path: &str) -> Result<Self, String> {
        let path = Path::new(path);
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(format!("`{}` does not name a file.", path.display()));
        };
        let parent = arguments::resolve(session, &parent.to_string_lossy())?;
        Ok(Self::new(&session.workspace(), parent.join(name)))
    }

    /// Whether the model could read it without asking.
    async fn is_open_to(&self, session: &Arc<Session>) -> bool {
        let (session, path) = (session.clone(), self.path.clone());
        sys::blocking(move || {
            session.workspace().contains(&path) && policy::readable(&session)(&path)
        })
        .await
    }

    fn cannot(&self, verb: &str, error: io::Error) -> String {
        match error.kind() {
            io::ErrorKind::NotFound => self.missing(),
            io::ErrorKind::FileTooLarge => {
                format!("{} is too large for this tool: {error}. Use run_command.", self.name)
            }
            _ => format!("Cannot {verb} {}: {error}.", self.name),
        }
    }

    fn missing(&self) -> String {
        format!("{} does not exist. Find the right path with list_directory.", self.name)
    }
}

/// Fails if a link has appeared on a resolved path since it was judged. Blocks.
fn still_resolved(workspace: &Workspace, path: &Path) -> Result<(), String> {
    if workspace.resolve(path) != path {
        return Err(format!("{} now leads somewhere else; try again.", workspace.short(path)));
    }
    Ok(())
}

/// The bytes that a result may have, with room for a closing note, and still reach the model whole.
fn page_size(session: &Session) -> usize {
    match session.config().get(&settings::RESULT_LIMIT) {
        0 => 200_000,
        limit => limit.saturating_sub(500).max(500),
    }
}
