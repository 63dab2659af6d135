//! `apply_patch`, which changes any number of files in the format that OpenAI's models know.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arrange::{DeleteFile, MoveFile};
use super::change::Change;
use super::edit::{Edit, FileEdit};
use super::patch_format::{self, FilePatch, Operation};
use super::target::Target;
use super::write::{PatchFile, WriteFile, resolve_file};
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::tools::{Access, BuiltIn, Tool, ToolInfo};
use crate::turn::PreparedCall;

/// A patch may name this many files.
const MAX_FILES: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(alias = "patch", alias = "patchText")]
    input: String,
}

pub struct ApplyPatch;

impl BuiltIn for ApplyPatch {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "apply_patch",
        description: "Edit files, all or none. Give 3 lines of context.\n*** Begin Patch\n\
                      *** Update File: path\n[*** Move to: path]\n@@ [enclosing line]\n context\n\
                      -old\n+new\n*** Add File: path\n+line\n*** Delete File: path\n*** End Patch",
        aliases: &["applypatch"],
        in_agent_files: &["patch_file", "Edit", "MultiEdit", "patch", "replace"],
        original_names: &["coder"],
        subject: "@coder patch",
        access: Access::EditsFiles,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        prepare_in(Path::new(""), &arguments.input, session)
    }
}

/// Takes over a shell line that calls `apply_patch`, which would run in `dir`. Any other line gives
/// `None`.
pub fn patch_from_command(
    line: &str,
    dir: &Path,
    session: &Arc<Session>,
) -> Option<Result<PreparedCall, String>> {
    Some(patch_format::parse_command(line)?.and_then(|invocation| {
        let dir = dir.join(session.config().expand_home(&invocation.dir.unwrap_or_default()));
        prepare_in(&dir, &invocation.patch, session)
    }))
}

/// Lists only the way to patch that a model was trained on. The other can still be called.
pub fn list_patch_tool_for(model: &str, tools: &mut [Tool]) {
    let unlisted =
        if knows_patch_format(model) { PatchFile::INFO.name } else { ApplyPatch::INFO.name };
    let has_both = [PatchFile::INFO.name, ApplyPatch::INFO.name]
        .iter()
        .all(|name| tools.iter().any(|tool| tool.spec.name == *name));
    if has_both && let Some(tool) = tools.iter_mut().find(|tool| tool.spec.name == unlisted) {
        tool.listed = false;
    }
}

/// Whether a model is of the GPT-5 family or a later one, under any provider's prefix.
fn knows_patch_format(model: &str) -> bool {
    let model = model.to_lowercase();
    let Some((_, version)) = model.split_once("gpt-") else { return model.contains("codex") };
    let major = version.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    // Azure spells GPT-3.5 as `gpt-35`.
    major.parse().is_ok_and(|major: u32| major >= 5 && major != 35)
}

fn prepare_in(dir: &Path, patch: &str, session: &Arc<Session>) -> Result<PreparedCall, String> {
    let files = patch_format::parse(patch).map_err(|cause| format!("Invalid patch. {cause}"))?;
    if files.len() > MAX_FILES {
        return Err(format!("A patch may name at most {MAX_FILES} files. Split it."));
    }
    let mut edits = Vec::new();
    for file in join_sections(files) {
        edits.push(file_edit(dir, file, session)?);
    }
    let targets: Vec<Target> = edits.iter().flat_map(FileEdit::targets).cloned().collect();
    let mut paths = HashSet::new();
    if let Some(repeated) = targets.iter().find(|target| !paths.insert(&target.path)) {
        return Err(format!("Invalid patch. It names {} twice. Use two patches.", repeated.name));
    }

    let mut action = ApplyPatch::INFO.action();
    action.writes = targets.iter().map(|target| target.path.clone()).collect();
    action.parts = edits.iter().flat_map(actions).collect();
    let title = match targets.as_slice() {
        [first, _, _, _, ..] => {
            format!("Patching: {} and {} more files", first.name, targets.len() - 1)
        }
        few => {
            let names: Vec<&str> = few.iter().map(|target| target.name.as_str()).collect();
            format!("Patching: {}", names.join(", "))
        }
    };
    let call = PreparedCall::new(title, CallKind::Edit, action, Edit::new(edits));
    Ok(targets.iter().fold(call, |call, target| call.at(&target.path, None)))
}

/// All that a patch does to one path.
struct JoinedSections {
    path: String,
    move_to: Option<String>,
    /// This is `None` if the file is deleted.
    change: Option<Change>,
}

/// Models update one file in several sections, and rewrite a file by deleting and adding it.
fn join_sections(files: Vec<FilePatch>) -> Vec<JoinedSections> {
    let mut joined: Vec<JoinedSections> = Vec::new();
    for FilePatch { path, operation } in files {
        let earlier = joined.iter_mut().find(|file| file.path == path && file.move_to.is_none());
        match (earlier, operation) {
            (Some(JoinedSections { change: change @ None, .. }), Operation::Add { content }) => {
                *change = Some(Change::Recreate(content));
            }
            (
                Some(JoinedSections {
                    change: Some(Change::Hunks(rounds)),
                    move_to: earlier_move,
                    ..
                }),
                Operation::Update { move_to, hunks },
            ) => {
                rounds.push(hunks);
                *earlier_move = move_to;
            }
            (_, Operation::Add { content }) => {
                joined.push(JoinedSections {
                    path,
                    move_to: None,
                    change: Some(Change::Write(content)),
                });
            }
            (_, Operation::Update { move_to, hunks }) => {
                joined.push(JoinedSections {
                    path,
                    move_to,
                    change: Some(Change::Hunks(vec![hunks])),
                });
            }
            (_, Operation::Delete) => {
                joined.push(JoinedSections { path, move_to: None, change: None })
            }
        }
    }
    joined
}

fn file_edit(dir: &Path, file: JoinedSections, session: &Session) -> Result<FileEdit, String> {
    let in_dir =
        |path: &str| dir.join(session.config().expand_home(path)).to_string_lossy().into_owned();
    let path = in_dir(&file.path);
    let Some(change) = file.change else {
        return Ok(FileEdit::Delete(Target::resolve_entry(session, &path)?));
    };
    let Some(move_to) = file.move_to.filter(|move_to| *move_to != file.path) else {
        return Ok(FileEdit::Change {
            target: resolve_file(session, &path)?,
            change: Arc::new(change),
        });
    };
    let changes_text = match &change {
        Change::Hunks(rounds) => rounds.iter().flatten().any(|hunk| hunk.old != hunk.new),
        _ => true,
    };
    Ok(FileEdit::Move {
        from: Target::resolve_entry(session, &path)?,
        to: Target::resolve_new_entry(session, &in_dir(&move_to))?,
        change: changes_text.then(|| Arc::new(change)),
    })
}

/// Gives the calls of the other file tools that a file's edit amounts to, which is what rules name.
fn actions(edit: &FileEdit) -> Vec<Action> {
    let on = |tool: &ToolInfo, target: &Target| tool.action().writes("file", target.path.clone());
    match edit {
        FileEdit::Delete(target) => vec![on(&DeleteFile::INFO, target)],
        FileEdit::Change { target, change } => match **change {
            Change::Write(_) | Change::Append(_) => vec![on(&WriteFile::INFO, target)],
            Change::Recreate(_) => {
                vec![on(&DeleteFile::INFO, target), on(&WriteFile::INFO, target)]
            }
            Change::Replace { .. } | Change::Hunks(_) => vec![on(&PatchFile::INFO, target)],
        },
        FileEdit::Move { from, to, change } => {
            let mut actions = vec![on(&MoveFile::INFO, from).writes("dest", to.path.clone())];
            if change.is_some() {
                actions.extend([on(&PatchFile::INFO, from), on(&PatchFile::INFO, to)]);
            }
            actions
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_for_gpt_5_and_later() {
        for model in ["gpt-5", "GPT-5.4-mini", "openai/gpt-5.1-codex", "gpt-6", "codex-mini-latest"]
        {
            assert!(knows_patch_format(model), "{model}");
        }
        for model in ["gpt-4o", "gpt-4.1", "gpt-35-turbo", "gpt-oss-120b", "claude-sonnet-4-6"] {
            assert!(!knows_patch_format(model), "{model}");
        }
    }
}
