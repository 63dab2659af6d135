//! The tools `delete_file` and `move_file`. On a symbolic link they act on the link.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::entries;
use super::target::Target;
use crate::session::{CallKind, Session};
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
        in_agent_files: &["Edit", "patch"],
        original_names: &["coder"],
        subject: "@coder delete",
        access: Access::EditsFiles,
        waits: false,
        for_subagents: true,
    };

    fn prepare(removal: Removal, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve_entry(session, &removal.file)?;
        let title = format!("Deleting: {}", target.name);
        let path = target.path.clone();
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
        in_agent_files: &["Edit", "patch"],
        original_names: &["coder"],
        subject: "@coder move",
        access: Access::EditsFiles,
        waits: false,
        for_subagents: true,
    };

    fn prepare(renaming: Renaming, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let from = Target::resolve_entry(session, &renaming.file)?;
        let mut to = Target::resolve_new_entry(session, &renaming.dest)?;
        if renaming.dest.ends_with('/')
            && let Some(name) = from.path.file_name()
        {
            let dir = Target::resolve(session, &renaming.dest)?;
            to = Target::new(&session.workspace(), dir.path.join(name));
        }
        let title = format!("Moving: {} → {}", from.name, to.name);
        let source = from.path.clone();
        let dest = to.path.clone();
        let action = Self::INFO.action().writes("file", source.clone());
        let action = action.writes("dest", dest.clone());
        Ok(PreparedCall::new(title, CallKind::Move, action, Move { from, to })
            .at(&source, None)
            .at(&dest, None))
    }
}

struct Delete(Target);

#[async_trait]
impl Work for Delete {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        entries::check_deletion(turn, &self.0).await
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        let diff = self.preview(&turn).await?;
        entries::delete(&turn, &self.0).await?;
        let shown = Some(diff).filter(|diff| !diff.is_empty());
        Ok(Output { shown, ..format!("Deleted {}.", self.0.name).into() })
    }
}

struct Move {
    from: Target,
    to: Target,
}

#[async_trait]
impl Work for Move {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        entries::check_move(turn, &self.from, &self.to).await?;
        Ok(Vec::new())
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        entries::check_move(&turn, &self.from, &self.to).await?;
        entries::rename(&turn, &self.from, &self.to).await?;
        Ok(format!("Moved {} to {}.", self.from.name, self.to.name).into())
    }
}
