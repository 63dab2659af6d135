//! A history as the user saw it.

use std::sync::Arc;

use serde_json::Value;

use super::appearance::{Appearance, WindowUse};
use super::entry::{CallKind, Entry, Origin, ShownCall};
use super::history::History;
use super::markup::{self, Piece};
use crate::llm::Image;
use crate::text;

/// One thing that a replay shows.
pub enum Replayed<'a> {
    User { text: &'a str, images: &'a [Image] },
    Thought(&'a str),
    Agent(&'a str),
    Call { shown: ShownCall, output: &'a str },
}

/// All that a replay shows for one entry of a history.
pub struct ReplayedEntry<'a> {
    pub id: u64,
    pub items: Vec<Replayed<'a>>,
    pub appearance: &'a Appearance,
    /// The text of a summary, which marks where the conversation was compacted.
    pub summary: Option<&'a str>,
}

impl History {
    /// What the user saw of the messages in memory, in order.
    pub fn replay(&self) -> impl Iterator<Item = Replayed<'_>> {
        self.replay_by_entry().flat_map(|entry| entry.items)
    }

    pub fn replay_by_entry(&self) -> impl Iterator<Item = ReplayedEntry<'_>> {
        self.entries.iter().enumerate().map(|(index, entry)| ReplayedEntry {
            id: entry.id,
            items: items(entry, &self.entries[index + 1..]),
            appearance: &entry.appearance,
            summary: (entry.origin == Origin::Summary).then_some(entry.message.text.as_str()),
        })
    }

    /// How full the window was when the user last saw that.
    pub fn last_usage(&self) -> Option<WindowUse> {
        self.entries.iter().rev().find_map(|entry| entry.appearance.usage)
    }
}

fn items<'a>(entry: &'a Entry, later: &'a [Arc<Entry>]) -> Vec<Replayed<'a>> {
    let mut items = match entry.origin {
        Origin::Prompt | Origin::Steering => {
            vec![Replayed::User { text: entry.typed(), images: &entry.message.images }]
        }
        Origin::Reply => reply(entry, later),
        Origin::Note => {
            let output = if entry.shown.len() == 1 { &*entry.message.text } else { "" };
            entry.shown.iter().cloned().map(|shown| Replayed::Call { shown, output }).collect()
        }
        Origin::Result | Origin::Summary | Origin::System => Vec::new(),
    };
    items.retain(|item| match item {
        Replayed::User { text, images } => !text.trim().is_empty() || !images.is_empty(),
        Replayed::Thought(text) | Replayed::Agent(text) => !text.trim().is_empty(),
        Replayed::Call { .. } => true,
    });
    items
}

/// What the user saw of a reply. The results of its calls are among the `later` entries.
fn reply<'a>(entry: &'a Entry, later: &'a [Arc<Entry>]) -> Vec<Replayed<'a>> {
    let message = &entry.message;
    let thought = message.reasoning.as_ref().map(|reasoning| Replayed::Thought(&reasoning.text));
    let mut items = Vec::from_iter(thought);
    let pieces = if entry.foreign {
        markup::pieces(&message.text)
    } else {
        vec![Piece::Text(&message.text)]
    };
    let id = |items: &[Replayed]| format!("call-{:016x}-{}", entry.id, items.len());
    for piece in pieces {
        items.push(match piece {
            Piece::Text(text) => Replayed::Agent(text),
            Piece::Thought(text) => Replayed::Thought(text),
            Piece::Call { name, arguments } => {
                let note = later.first().filter(|next| next.origin == Origin::Note);
                let note = note.map_or("", |note| &note.message.text);
                let output = markup::tool_output(note);
                let shown = ShownCall::guessed(id(&items), name, arguments, output.is_none());
                Replayed::Call { shown, output: output.unwrap_or(note) }
            }
        });
    }
    let answers = later.iter().take_while(|next| next.origin != Origin::Reply);
    let mut results: Vec<_> = answers.filter(|next| next.origin == Origin::Result).collect();
    for call in &message.calls {
        let found = results.iter().position(|result| result.message.call_id == call.id);
        let result = found.map(|index| results.remove(index));
        let input = call.arguments.clone();
        let shown = match result {
            Some(result) if !result.shown.is_empty() => {
                let mut shown = ShownCall { input, ..result.shown[0].clone() };
                if shown.name.is_empty() {
                    shown.name.clone_from(&call.name);
                }
                shown
            }
            // We record every call that is shown, so this one never was.
            Some(result) if !result.foreign && !result.withheld => continue,
            _ => {
                let failed = result.is_none_or(|result| result.message.is_error);
                ShownCall::guessed(id(&items), &call.name, input, failed)
            }
        };
        let output = result.map_or("Interrupted.", |result| &result.message.text);
        items.push(Replayed::Call { shown, output });
    }
    items
}

impl ShownCall {
    /// Makes up how to show a call that no tool has prepared: the original made it, a crash cut it
    /// short, or its arguments are still arriving.
    pub fn guessed(id: String, name: &str, input: Value, failed: bool) -> Self {
        let (tool, arguments) = match (name, input["cmd"].as_str()) {
            ("@coder", Some(subcommand)) => (subcommand, &input["args"]),
            _ => (name, &input),
        };
        let (verb, kind) = match tool {
            "read_file" | "read" => ("Read", CallKind::Read),
            "list_directory" | "tree" => ("List", CallKind::Read),
            "search_files" | "search" => ("Search", CallKind::Search),
            "write_file" | "write" => ("Write", CallKind::Edit),
            "patch_file" | "apply_patch" | "patch" | "multipatch" => ("Edit", CallKind::Edit),
            "delete_file" => ("Delete", CallKind::Delete),
            "move_file" => ("Move", CallKind::Move),
            "run_command" | "exec" | "run_tests" | "test" => ("Run", CallKind::Execute),
            "web_fetch" | "@webfetch" => ("Fetch", CallKind::Fetch),
            "web_search" | "@websearch" => ("Search", CallKind::Search),
            other => (other, CallKind::Other),
        };
        let keys = ["file", "cmd", "term", "url", "query", "dir"];
        let subject = keys.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
        let is_command = kind == CallKind::Execute && !subject.trim().is_empty();
        let verb = if is_command { "" } else { verb };
        let title = text::one_line(&format!("{verb} {subject}"), 120);
        let name = name.to_owned();
        Self {
            id,
            name,
            title,
            kind,
            input,
            locations: Vec::new(),
            failed,
            content: None,
            child: None,
        }
    }
}
