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
const ADVICE: &str = "The user may have edited these, or rejected your edit. Read one again before \
    you rely on it, and do not redo a rejected edit unasked.";

/// How each known file stood at the last prompt. A file that still stands so is not opened again.
#[derive(Default)]
struct LastChecks(Mutex<HashMap<PathBuf, Check>>);

impl Part for LastChecks {
    type Scope = Conversation;
}

struct Check {
    state: State,
    /// The version that the file had, or `None` if it was gone. The model has heard of that.
    found_version: Option<u64>,
}

#[derive(PartialEq)]
struct State {
    seen_version: u64,
    on_disk: Option<FileStamp>,
}

/// Tells the model of each change that it has not heard of, if there is any.
pub async fn changes_since_seen(turn: &Turn) -> Option<Section> {
    let mut known = turn.conversation.parts.existing::<SeenFiles>()?.versions();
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

async fn find_changes(turn: &Turn, known: Vec<(PathBuf, u64)>, lines: &mut Vec<String>) {
    let checks = turn.conversation.parts.get::<LastChecks>();
    let with_state = |(path, seen_version): (PathBuf, u64)| {
        let state = State { seen_version, on_disk: FileStamp::of(&path) };
        (path, state)
    };
    let states: Vec<_> = sys::blocking(move || known.into_iter().map(with_state).collect()).await;
    for (path, state) in states {
        let heard_version = match checks.0.lock().get(&path) {
            Some(last) if last.state == state => continue,
            Some(last) if last.state.seen_version == state.seen_version => last.found_version,
            _ => Some(state.seen_version),
        };
        let target = Target::new(&turn.session.workspace(), path.clone());
        let Ok(document) = Document::open(turn, &target).await else { continue };
        let found_version = document.text.as_deref().map(seen::hash);
        if found_version != heard_version {
            let fate = if found_version.is_none() { " (deleted)" } else { "" };
            lines.push(format!("- {}{fate}", target.name));
        }
        checks.0.lock().insert(path, Check { state, found_version });
    }
}
