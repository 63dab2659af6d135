//! `delete_file` and `move_file`. On a symbolic link they act on the link.

use std::fs;
use std::io::ErrorKind;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::Document;
use super::edit::diff;
use super::seen;
use super::{Target, still_resolved};
use crate::session::{CallKind, Session};
use crate::sys;
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};

#[derive(Deserialize, JsonSchema)]
pub struct Removal {
    #[serde(alias = "path", alias = "file_path")]
    file: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Renaming {
    #[serde(alias = "path", alias = "source")]
    file: String,
    #[serde(alias = "destination")]
    #[schemars(description = "The new path")]
    dest: String,
}

pub struct DeleteFile;

impl BuiltIn for DeleteFile {
    type Args = Removal;

    const INFO: ToolInfo = ToolInfo {
        name: "delete_file",
        description: "Delete a file or an empty directory.",
        aliases: &[],
        original_names: &["coder"],
        subject: "@coder delete",
        access: Access::Changes,
        waits: false,
        for_subagents: true,
    };

    fn prepare(removal: Removal, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve_parent(session, &removal.file)?;
        let (title, path) = (format!("Deleting: {}", target.name), target.path.clone());
        let action = Self::INFO.action().writes("file", path.clone());
        Ok(PreparedCall::new(title, CallKind::Delete, action, Delete(target)).at(&path, None))
    }
}

pub struct MoveFile;

impl BuiltIn for MoveFile {
    type Args = Renaming;

    const INFO: ToolInfo = ToolInfo {
        name: "move_file",
        description: "Move or rename a file or directory. Never overwrites.",
        aliases: &[],
        original_names: &["coder"],
        subject: "@coder move",
        access: Access::Changes,
        waits: false,
        for_subagents: true,
    };

    fn prepare(renaming: Renaming, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let from = Target::resolve_parent(session, &renaming.file)?;
        let mut to = Target::resolve_parent(session, &renaming.dest)?;
        if let Some(name) = from.path.file_name().filter(|_| renaming.dest.ends_with('/')) {
            let dir = Target::resolve(session, &renaming.dest)?;
            to = Target::new(&session.workspace(), dir.path.join(name));
        }
        let title = format!("Moving: {} → {}", from.name, to.name);
        let (source, dest) = (from.path.clone(), to.path.clone());
        let action = Self::INFO.action().writes("file", source.clone());
        let action = action.writes("dest", dest.clone());
        Ok(PreparedCall::new(title, CallKind::Move, action, Move { from, to })
            .at(&source, None)
            .at(&dest, None))
    }
}

/// What is at the path, if anything. Blocks.
fn look(session: &Session, target: &Target) -> Result<Option<fs::Metadata>, String> {
    still_resolved(&session.workspace(), target.path.parent().unwrap_or(&target.path))?;
    sys::fs::optional(target.path.symlink_metadata()).map_err(|error| target.cannot("reach", error))
}

/// The text of a file that is about to leave its path. Unsaved changes would be lost, so they fail.
async fn leaving(turn: &Turn, target: &Target) -> Result<Option<String>, String> {
    let (session, file) = (turn.session.clone(), target.clone());
    sys::blocking(move || look(&session, &file)?.ok_or_else(|| file.missing())).await?;
    match Document::open(turn, target).await {
        Ok(document) if document.unsaved || document.conflict => Err(format!(
            "{} has unsaved changes in the editor. Ask the user to save or discard them.",
            target.name
        )),
        opened => Ok(opened.ok().and_then(|document| document.text)),
    }
}

struct Delete(Target);

#[async_trait]
impl Work for Delete {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        let text = leaving(turn, &self.0).await?;
        Ok(text.map_or_else(Vec::new, |text| diff(&turn.session, &self.0.path, Some(&text), "")))
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        let (shown, target) = (self.preview(&turn).await?, self.0.clone());
        sys::blocking(move || {
            let is_dir = look(&turn.session, &target)?.is_some_and(|found| found.is_dir());
            let remove = if is_dir { fs::remove_dir } else { fs::remove_file };
            remove(target.path.clone()).map_err(|error| match error.kind() {
                ErrorKind::DirectoryNotEmpty => {
                    format!("{} is a directory that is not empty; use run_command.", target.name)
                }
                _ => target.cannot("delete", error),
            })?;
            seen::forget(&turn, &target.path);
            let shown = Some(shown).filter(|diff| !diff.is_empty());
            Ok(Output { shown, ..format!("Deleted {}.", target.name).into() })
        })
        .await
    }
}

#[derive(Clone)]
struct Move {
    from: Target,
    to: Target,
}

impl Move {
    /// Blocks.
    fn check_free(&self, session: &Session) -> Result<(), String> {
        let Self { from, to } = self;
        // Where letter case does not count, a file may take another spelling of its own name.
        let respelled = || {
            from.name != to.name
                && from.name.to_lowercase() == to.name.to_lowercase()
                && to.path.canonicalize().is_ok_and(|real| real == from.path)
        };
        match look(session, to)? {
            Some(_) if !respelled() => {
                Err(format!("{} already exists. Give another path, or delete it first.", to.name))
            }
            _ if to.path.starts_with(&from.path) => Err("It cannot move into itself.".into()),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Work for Move {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        leaving(turn, &self.from).await?;
        let (this, session) = (self.clone(), turn.session.clone());
        sys::blocking(move || this.check_free(&session)).await?;
        Ok(Vec::new())
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        self.preview(&turn).await?;
        let Self { from, to } = self.clone();
        sys::blocking(move || {
            (to.path.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::rename(&from.path, &to.path))
                .map_err(|error| from.cannot("move", error))?;
            seen::forget(&turn, &from.path);
            seen::forget(&turn, &to.path);
            Ok(format!("Moved {} to {}.", from.name, to.name).into())
        })
        .await
    }
}
