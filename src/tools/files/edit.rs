//! `write_file` and `patch_file`.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{self, Document};
use super::replace::{line_at, replace};
use super::seen::SeenFiles;
use super::{Target, masks};
use crate::auth::MASK;
use crate::policy::{self, Action};
use crate::session::{CallKind, Location, Session};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};
use crate::{sys, text};

/// A bigger file's diff shows only the lines around the change.
const MAX_DIFF: usize = 128 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Write {
    #[serde(alias = "path", alias = "file_path")]
    file: String,
    content: String,
    #[serde(default)]
    append: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Patch {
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

enum Change {
    Write(String),
    Append(String),
    Patch(Patch),
}

pub struct WriteFile;

impl BuiltIn for WriteFile {
    type Args = Write;

    const INFO: ToolInfo = ToolInfo {
        name: "write_file",
        description: "Create a file, with its parents, or replace all of it.",
        aliases: &["Write"],
        original_names: &["coder"],
        subject: "@coder write",
        access: Access::Changes,
        waits: false,
        for_subagents: true,
    };

    fn prepare(write: Write, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let change = if write.append { Change::Append } else { Change::Write };
        Edit::call(session, &write.file, change(write.content))
    }
}

pub struct PatchFile;

impl BuiltIn for PatchFile {
    type Args = Patch;

    const INFO: ToolInfo = ToolInfo {
        name: "patch_file",
        description: "Replace text in a file. Prefer it to write_file for existing files.",
        aliases: &["Edit"],
        original_names: &["coder"],
        subject: "@coder patch",
        access: Access::Changes,
        waits: false,
        for_subagents: true,
    };

    fn prepare(patch: Patch, session: &Arc<Session>) -> Result<PreparedCall, String> {
        if patch.search.is_empty() {
            return Err("Invalid arguments: `search` is empty. To add text, use write_file.".into());
        }
        Edit::call(session, &patch.file.clone(), Change::Patch(patch))
    }
}

#[derive(Clone)]
struct Edit {
    target: Target,
    change: Arc<Change>,
}

struct Planned {
    document: Document,
    new: String,
    summary: String,
}

impl Edit {
    fn call(session: &Session, file: &str, change: Change) -> Result<PreparedCall, String> {
        if file.trim().is_empty() || file.ends_with('/') {
            return Err("Invalid arguments: `file` must name a file.".into());
        }
        let target = Target::resolve(session, file)?;
        let (title, subject) = match change {
            Change::Patch(_) => (format!("Patching: {}", target.name), PatchFile::INFO.subject),
            _ => (format!("Writing: {}", target.name), WriteFile::INFO.subject),
        };
        let path = target.path.clone();
        let mut action = Action::new(subject).writes("file", path.clone());
        if matches!(change, Change::Append(_)) {
            action = action.argument("append", "");
        }
        let edit = Self { target, change: Arc::new(change) };
        Ok(PreparedCall::new(title, CallKind::Edit, action, edit).at(&path, None))
    }

    /// Made again after a dialog, since the file may have changed meanwhile.
    async fn plan(&self, turn: &Turn) -> Result<Planned, String> {
        let document = Document::open(turn, &self.target).await?;
        let edit = self.clone();
        let turn = turn.clone();
        sys::blocking(move || {
            let (new, summary) = edit.apply(&turn, &document)?;
            edit.check(&turn, &document, &new)?;
            Ok(Planned { document, new, summary })
        })
        .await
    }

    fn apply(&self, turn: &Turn, document: &Document) -> Result<(String, String), String> {
        let Target { path, name } = &self.target;
        if document.conflict {
            return Err(format!(
                "{name} changed on disk, and the editor has unsaved changes to the same lines. \
                 Nothing was written. Ask the user to save or reload the file."
            ));
        }
        let adopt = |text| document.encoding.normalize(text);
        match (&*self.change, &document.text) {
            (Change::Patch(_), None) => Err(self.target.missing()),
            (Change::Write(content) | Change::Append(content), None) => {
                Ok((content.clone(), format!("Created {name}.")))
            }
            (Change::Append(more), Some(old)) => {
                Ok((old.clone() + &adopt(more), format!("Appended to {name}.")))
            }
            (Change::Write(content), Some(old)) => {
                let seen = turn.conversation.parts.get::<SeenFiles>();
                if !seen.knows(path, old).unwrap_or(!document.unsaved) {
                    return Err(format!(
                        "{name} has changed since you last read it. Nothing was written. \
                         Read it again, and keep those changes."
                    ));
                }
                // So that a change made while the dialog is open is noticed too.
                seen.saw(path, old);
                Ok((adopt(content), format!("Wrote {name}.")))
            }
            (Change::Patch(patch), Some(old)) => {
                match replace(old, &adopt(&patch.search), &adopt(&patch.replace), patch.all) {
                    Ok((new, _)) if new == *old => {
                        Err(format!("The patch leaves {name} as it is."))
                    }
                    Ok((new, 1)) => Ok((new, format!("Patched {name}."))),
                    Ok((new, count)) => Ok((new, format!("Patched {name} in {count} places."))),
                    Err(_) if patch.search.contains(MASK) => Err(masks::refusal(&self.target.name)),
                    Err(_) if !policy::readable(&turn.session)(path) => {
                        Err(format!("{name} was not changed: the search text must occur once."))
                    }
                    Err(cause) => Err(format!("{name} was not changed: {cause}")),
                }
            }
        }
    }

    fn check(&self, turn: &Turn, document: &Document, new: &str) -> Result<(), String> {
        let old = document.text.as_deref().unwrap_or_default();
        if new.len() as u64 > document::MAX_BYTES {
            return Err(format!("{} would be over the limit of 32 MiB.", self.target.name));
        }
        if masks::would_write_mask(turn, old, new) {
            return Err(masks::refusal(&self.target.name));
        }
        document.encode(new).map(drop)
    }
}

#[async_trait]
impl Work for Edit {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        match self.plan(turn).await {
            Ok(Planned { document, new, .. }) => {
                Ok(diff(&turn.session, &self.target.path, document.text.as_deref(), &new))
            }
            Err(cause) if self.target.is_open_to(&turn.session).await => Err(cause),
            // Even a failure tells the model something of the file, so the user is asked first.
            Err(_) => Ok(Vec::new()),
        }
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        let Planned { document, new, mut summary } = self.plan(&turn).await?;
        let (path, seen) = (&self.target.path, turn.conversation.parts.get::<SeenFiles>());
        let shown = diff(&turn.session, path, document.text.as_deref(), &new);
        let old = document.text.as_deref();
        let line = line_at(&new, shared_length(old.unwrap_or_default().bytes(), new.bytes()));
        // A patch on top of the user's change does not show the model that change.
        let informed = old.is_none_or(|old| seen.knows(path, old) == Some(true));

        if !document.save(&turn, &new).await? {
            summary += " The change is in the editor, which has not saved it to disk yet.";
        }
        if informed {
            seen.saw(path, &new);
        }
        let locations = vec![Location { path: path.clone(), line: line.try_into().ok() }];
        Ok(Output { shown: Some(shown), locations, ..summary.into() })
    }
}

fn shared_length(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

pub(super) fn diff(session: &Session, path: &Path, old: Option<&str>, new: &str) -> Vec<Content> {
    const CONTEXT: usize = 3;
    let (mut before, mut after, mut content) = (old.unwrap_or_default(), new, Vec::new());
    if before.len().max(after.len()) > MAX_DIFF {
        let start = shared_length(before.bytes(), after.bytes());
        let start = memchr::memrchr_iter(b'\n', &after.as_bytes()[..start]).nth(CONTEXT);
        let start = start.map_or(0, |end| end + 1);
        (before, after) = (&before[start..], &after[start..]);
        let shared = shared_length(before.bytes().rev(), after.bytes().rev());
        let kept =
            memchr::memchr_iter(b'\n', &after.as_bytes()[after.len() - shared..]).nth(CONTEXT);
        let end = kept.map_or(0, |kept| shared - kept - 1);
        (before, after) = (&before[..before.len() - end], &after[..after.len() - end]);
        let note = format!("A large file, shown in part from line {}.", line_at(new, start));
        content.push(Content::Text(note));
    }
    let bounded = |side| text::ends(&session.redact(side), MAX_DIFF).into_owned();
    let old = old.map(|_| bounded(before));
    content.insert(0, Content::Diff { path: path.to_owned(), old, new: bounded(after) });
    content
}
