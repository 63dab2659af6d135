//! The tools that change one file's text: `write_file` and `patch_file`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::change::Change;
use super::edit::{Edit, FileEdit};
use super::target::Target;
use crate::session::{CallKind, Session};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::PreparedCall;

#[derive(Deserialize, JsonSchema)]
pub struct WriteArguments {
    #[serde(alias = "path", alias = "file_path")]
    file: String,
    // Some model servers parse the text of a JSON file, and pass on the value.
    #[schemars(with = "String")]
    content: Value,
    #[serde(default)]
    append: bool,
}

pub struct WriteFile;

impl BuiltIn for WriteFile {
    type Args = WriteArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "write_file",
        description: "Create a file, with its parents, or replace all of one that you have read.",
        aliases: &["Write"],
        in_agent_files: &[],
        original_names: &["coder"],
        subject: "@coder write",
        access: Access::EditsFiles,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: WriteArguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let WriteArguments { file, content, append } = arguments;
        let content = match content {
            Value::String(text) => text,
            Value::Null => return Err("Invalid arguments: `content` must be text.".into()),
            Value::Object(_) | Value::Array(_) => format!("{content:#}\n"),
            Value::Bool(_) | Value::Number(_) => content.to_string(),
        };
        let target = resolve_file(session, &file)?;
        let title = format!("Writing: {}", target.name);
        if append {
            let mut call = changing_call(title, &Self::INFO, target, Change::Append(content));
            call.action = call.action.argument("append", "");
            return Ok(call);
        }
        Ok(changing_call(title, &Self::INFO, target, Change::Write(content)))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct PatchArguments {
    #[serde(alias = "path", alias = "file_path")]
    file: String,
    #[serde(alias = "old_string")]
    #[schemars(description = "Exact text, without line numbers, that occurs once")]
    search: String,
    #[serde(alias = "new_string")]
    replace: String,
    #[serde(default, alias = "replace_all")]
    #[schemars(description = "Replace every occurrence")]
    all: bool,
}

pub struct PatchFile;

impl BuiltIn for PatchFile {
    type Args = PatchArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "patch_file",
        description: "Replace text in a file.",
        aliases: &["Edit", "MultiEdit"],
        in_agent_files: &["apply_patch", "patch", "replace"],
        original_names: &["coder"],
        subject: "@coder patch",
        access: Access::EditsFiles,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: PatchArguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let PatchArguments { file, search, replace, all } = arguments;
        if search.is_empty() {
            return Err("Invalid arguments: `search` is empty. To add text, use write_file.".into());
        }
        let target = resolve_file(session, &file)?;
        let title = format!("Patching: {}", target.name);
        let change = Change::Replace { search, replacement: replace, all };
        Ok(changing_call(title, &Self::INFO, target, change))
    }
}

pub(super) fn resolve_file(session: &Session, file: &str) -> Result<Target, String> {
    if file.trim().is_empty() || file.ends_with('/') {
        return Err(format!("Invalid arguments: `{file}` does not name a file."));
    }
    Target::resolve(session, file)
}

fn changing_call(title: String, tool: &ToolInfo, target: Target, change: Change) -> PreparedCall {
    let path = target.path.clone();
    let action = tool.action().writes("file", path.clone());
    let edit = Edit::new(vec![FileEdit::Change { target, change: Arc::new(change) }]);
    PreparedCall::new(title, CallKind::Edit, action, edit).at(&path, None)
}
