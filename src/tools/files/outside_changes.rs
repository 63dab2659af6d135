//! Finds the files that are no longer as the model last saw them, because the user has edited them
//! or has rejected the model's edit.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::document::Document;
use super::seen::{self, SeenFiles};
use super::target::Target;
use crate::knowledge::FileStamp;
use crate::session::{Conversation, Section};
use crate::sys::{self, Part};
use crate::turn::Turn;

/// The prompt waits for this, and an editor may be slow. What is left is checked next time.
const TIME_LIMIT: Duration = Duration::from_secs(1);
const MOST_NAMED: usize = 30;
const ADVICE: &str = "The user or a command has changed these, or the user rejected your edit. Read one \
    again before you rely on it, and do not redo a rejected edit unasked.";

/// How each known file stood at the last prompt. A file that still stands so is not opened again.
#[derive(Default)]
struct LastChecks(Mutex<HashMap<PathBuf, State>>);

impl Part for LastChecks {
    type Scope = Conversation;
}

#[derive(PartialEq)]
struct State {
    expected_version: Option<u64>,
    on_disk: Option<FileStamp>,
}

/// Tells the model of each change that it has not heard of, if there is any.
pub async fn changes_since_seen(turn: &Turn) -> Option<Section> {
    let mut known = turn.conversation.parts.existing::<SeenFiles>()?.expected_versions();
    known.sort_unstable();
    let mut lines = Vec::new();
    let _ = timeout(TIME_LIMIT, find_changes(turn, known, &mut lines)).await;
    if lines.is_empty() {
        return None;
    }
    if lines.len() > MOST_NAMED {
        let unnamed = lines.split_off(MOST_NAMED).len();
        lines.push(format!("- and {unnamed} more"));
    }
    Some(Section {
        title: "Files that have changed since you last saw them".to_owned(),
        body: turn.session.redact(&format!("{}\n\n{ADVICE}", lines.join("\n"))),
    })
}

async fn find_changes(turn: &Turn, known: Vec<(PathBuf, Option<u64>)>, lines: &mut Vec<String>) {
    let checks = turn.conversation.parts.get::<LastChecks>();
    let seen = turn.conversation.parts.get::<SeenFiles>();
    let with_state = |(path, expected_version): (PathBuf, Option<u64>)| {
        let state = State { expected_version, on_disk: FileStamp::of(&path) };
        (path, state)
    };
    let states: Vec<_> = sys::blocking(move || known.into_iter().map(with_state).collect()).await;
    for (path, state) in states {
        if checks.0.lock().get(&path) == Some(&state) {
            continue;
        }
        let target = Target::new(&turn.session.workspace(), path.clone());
        let Ok(document) = Document::open(turn, &target).await else { continue };
        let found_version = document.text.as_deref().map(seen::hash);
        if found_version != state.expected_version {
            let fate = if found_version.is_none() { " (deleted)" } else { "" };
            lines.push(format!("- {}{fate}", target.name));
            seen.heard_of(&path, found_version);
        }
        checks.0.lock().insert(path, State { expected_version: found_version, ..state });
    }
}
