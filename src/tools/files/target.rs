//! The file that a tool's argument names.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::matching::Spelling;
use crate::session::{Session, Workspace};
use crate::tools::arguments;
use crate::{policy, sys};

/// A resolved path, and its name in titles and messages.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) path: PathBuf,
    pub(super) name: String,
}

impl Target {
    pub(super) fn new(workspace: &Workspace, path: PathBuf) -> Self {
        Self { name: workspace.short(&path), path }
    }

    /// Resolves a path argument. A name that does not exist stands for the one name that looks the
    /// same, since models type a plain space for the narrow one in a screenshot's name.
    pub(super) fn resolve(session: &Session, path: &str) -> Result<Self, String> {
        let workspace = session.workspace();
        let path = arguments::resolve(session, path)?;
        if path.exists() {
            return Ok(Self::new(&workspace, path));
        }
        let mut respelled = PathBuf::new();
        for component in path.components() {
            respelled = or_look_alike(respelled.join(component));
        }
        Ok(Self::new(&workspace, workspace.resolve(respelled)))
    }

    /// Like `resolve`, but a symbolic link at the end stands for itself.
    pub(super) fn resolve_entry(session: &Session, path: &str) -> Result<Self, String> {
        let entry = Self::resolve_new_entry(session, path)?;
        Ok(Self::new(&session.workspace(), or_look_alike(entry.path)))
    }

    /// Like `resolve_entry`, but the last name is taken exactly as it is spelled.
    pub(super) fn resolve_new_entry(session: &Session, path: &str) -> Result<Self, String> {
        let path = Path::new(path);
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(format!("`{}` does not name a file.", path.display()));
        };
        let parent = Self::resolve(session, &parent.to_string_lossy())?;
        Ok(Self::new(&session.workspace(), parent.path.join(name)))
    }

    /// Whether the model could read it without asking.
    pub(super) async fn is_open_to(&self, session: &Arc<Session>) -> bool {
        let session = session.clone();
        let path = self.path.clone();
        sys::blocking(move || {
            session.workspace().contains(&path) && policy::readable(&session)(&path)
        })
        .await
    }

    /// Tells the model why an operation on the file failed.
    pub(super) fn cannot(&self, verb: &str, error: io::Error) -> String {
        match error.kind() {
            io::ErrorKind::NotFound => self.missing(),
            io::ErrorKind::FileTooLarge if verb != "write" => {
                format!("{} is too large for this tool: {error}. Use run_command.", self.name)
            }
            _ => format!("Cannot {verb} {}: {error}.", self.name),
        }
    }

    pub(super) fn missing(&self) -> String {
        format!("{} does not exist. Check the path.", self.name)
    }
}

/// Gives the path itself if it exists, and else its only sibling whose name looks the same.
fn or_look_alike(path: PathBuf) -> PathBuf {
    if path.symlink_metadata().is_ok() {
        return path;
    }
    let plain_name = |path: &Path| Some(Spelling::ONE_HYPHEN.plain(path.file_name()?.to_str()?));
    let (Some(wanted), Some(Ok(siblings))) = (plain_name(&path), path.parent().map(Path::read_dir))
    else {
        return path;
    };
    let siblings = siblings.flatten().map(|entry| entry.path());
    let mut alike = siblings.filter(|sibling| plain_name(sibling).as_ref() == Some(&wanted));
    match (alike.next(), alike.next()) {
        (Some(only), None) => only,
        _ => path,
    }
}

/// Fails if a link has appeared on a resolved path since the policy judged it. This blocks.
pub(super) fn still_resolved(workspace: &Workspace, path: &Path) -> Result<(), String> {
    if workspace.resolve(path) != path {
        return Err(format!("{} now leads somewhere else; try again.", workspace.short(path)));
    }
    Ok(())
}
