//! `/export`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Answer, Args, Command, form};
use crate::llm::{Message, Role};
use crate::session::store::Chapters;
use crate::sys;
use crate::text::counted;
use crate::turn::Turn;

pub const COMMANDS: &[Command] = &[Command {
    name: "export",
    about: "Write this conversation as JSON lines",
    forms: &[form!(
        "[path...]",
        "Write it to this path, or else into `~/.chatcli/exports`",
        export
    )],
}];

/// One message in the ShareGPT form.
#[derive(Serialize)]
struct Line {
    from: &'static str,
    value: String,
}

async fn export(turn: &Turn, args: &Args) -> Answer {
    let config = turn.session.config();
    let history = turn.conversation.history();
    if history.is_empty() {
        return Err("there is nothing to export yet; send a prompt first".into());
    }
    let mut path = match args["path"].trim_matches(['"', '\'']) {
        "" => config.dir().join("exports/"),
        typed => turn.session.workspace().cwd.join(config.expand_home(typed)),
    };
    let mut lines = Vec::new();
    let mut chapters = Chapters::of(&turn.session);
    while let Some(chapter) = chapters.next().await {
        lines.extend(chapter.messages().filter_map(exported));
    }
    sys::blocking(move || {
        if path.is_dir() || path.to_string_lossy().ends_with('/') {
            path = free_name_in(&path);
        }
        // A slip of the keyboard must not replace a source file.
        if path.exists() && path.extension().is_none_or(|suffix| suffix != "jsonl") {
            return Err(format!("{} exists; name a new or a `.jsonl` file", path.display()).into());
        }
        lines.extend(history.messages().filter_map(exported));
        sys::fs::write_private(&path, lines.concat().as_bytes())
            .map_err(|error| format!("{} could not be written: {error}", path.display()))?;
        let count = counted(lines.len(), "message", "messages");
        Ok(format!("Exported {count} to `{}`.", path.display()))
    })
    .await
}

/// A name made of the time, with a number after it if an export of the same second is there.
fn free_name_in(dir: &Path) -> PathBuf {
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    let suffixes = [String::new()].into_iter().chain((2..).map(|number| format!("-{number}")));
    let mut names = suffixes.map(|suffix| dir.join(format!("trajectory-{now}{suffix}.jsonl")));
    names.find(|path| !path.exists()).unwrap_or_default()
}

/// Writes a message as one line of JSON, unless it is blank.
fn exported(message: &Message) -> Option<String> {
    let mut value = message.text.clone();
    for call in &message.calls {
        value += &format!("\n<tool_call name=\"{}\">{}</tool_call>", call.name, call.arguments);
    }
    let (from, value) = match (message.role, value.trim()) {
        (_, "") => return None,
        (Role::User, value) => ("human", value.to_owned()),
        (Role::Assistant, value) => ("gpt", value.to_owned()),
        (Role::Tool, value) => ("tool", format!("<tool_response>\n{value}\n</tool_response>")),
    };
    Some(format!("{}\n", serde_json::to_string(&Line { from, value }).ok()?))
}
