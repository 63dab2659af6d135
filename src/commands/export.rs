//! `/export`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Answer, Args, Command, form};
use crate::llm::{Message, Role};
use crate::session::store::Chapters;
use crate::session::{History, Replayed};
use crate::text::counted;
use crate::turn::Turn;
use crate::{sys, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "export",
    about: "Write this conversation to a file",
    forms: &[form!(
        "[path...]",
        "Write Markdown to a `.md` or `.txt` file, else JSON lines; with no path, into `~/.chatcli/exports`",
        export
    )],
}];

/// One message in the ShareGPT form.
#[derive(Serialize)]
struct Line {
    from: &'static str,
    value: String,
}

#[derive(Clone, Copy)]
enum Format {
    /// This is for people, and holds what the thread showed.
    Markdown,
    /// This is for programs, and holds all that the model got.
    JsonLines,
}

impl Format {
    fn of(path: &Path) -> Self {
        let suffix = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match suffix.as_str() {
            "md" | "markdown" | "mdx" | "txt" => Self::Markdown,
            _ => Self::JsonLines,
        }
    }

    fn pieces(self, history: &History) -> Vec<String> {
        match self {
            Self::Markdown => history.replay().filter_map(as_markdown).collect(),
            Self::JsonLines => history.messages().filter_map(as_json_line).collect(),
        }
    }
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
    let typed = path.clone();
    let is_folder =
        sys::blocking(move || typed.is_dir() || typed.to_string_lossy().ends_with('/')).await;
    let format = if is_folder { Format::JsonLines } else { Format::of(&path) };
    let mut pieces = Vec::new();
    let mut chapters = Chapters::of(&turn.session);
    while let Some(chapter) = chapters.next().await {
        pieces.extend(format.pieces(&chapter));
    }
    sys::blocking(move || {
        if is_folder {
            path = free_name_in(&path);
        }
        // A slip of the keyboard must not replace a source file.
        if path.exists() && path.extension().is_none_or(|suffix| suffix != "jsonl") {
            return Err(format!("{} exists, and was left as it is. Name a new file.", text::code(path.display())).into());
        }
        pieces.extend(format.pieces(&history));
        sys::fs::write_private(&path, pieces.concat().as_bytes())
            .map_err(|error| format!("{} could not be written: {error}", path.display()))?;
        let place = text::code(path.display());
        Ok(match format {
            Format::Markdown => format!("Exported the conversation as Markdown to {place}."),
            Format::JsonLines => format!(
                "Exported {} to {place}. They are JSON lines; a name that ends in .md gives Markdown.",
                counted(pieces.len(), "message", "messages")
            ),
        })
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

fn as_markdown(item: Replayed) -> Option<String> {
    match item {
        Replayed::User { text, .. } => Some(format!("## You\n\n{}\n\n## Agent\n\n", text.trim())),
        Replayed::Agent(text) => Some(format!("{}\n\n", text.trim())),
        Replayed::Call { shown, .. } => {
            let outcome = if shown.failed { " (failed)" } else { "" };
            Some(format!("- {}{outcome}\n\n", text::code(&shown.title)))
        }
        _ => None,
    }
}

/// Writes a message as one line of JSON, unless it is blank.
fn as_json_line(message: &Message) -> Option<String> {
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
