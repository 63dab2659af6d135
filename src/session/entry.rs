//! One message of a conversation, with what a replay and the store need to know about it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::appearance::Appearance;
use super::background::Background;
use super::digest::Digest;
use crate::llm::{Message, Role};

/// How a tool call was shown, so that a replay shows it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShownCall {
    pub id: String,
    /// The tool's name. It is empty in the files of the first release.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub title: String,
    pub kind: CallKind,
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub input: serde_json::Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    pub failed: bool,
    /// What the finished call showed, if that was not the text of its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Vec<Content>>,
    /// The child session in which the call's subagent worked, if the editor showed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<Box<ShownChild>>,
}

/// The outline of a child session. What its calls showed is not kept, since a subagent is there to
/// read more than a thread should hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShownChild {
    pub id: String,
    pub title: String,
    pub task: String,
    pub calls: Vec<ShownCall>,
    /// The id of the subagent's last reply, under which its report was shown.
    #[serde(default)]
    pub report_id: u64,
    pub end: ChildEnd,
}

/// How a subagent's work ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildEnd {
    Answered,
    OutputLimit,
    StepLimit,
    Refusal,
    #[default]
    Cancelled,
    Failed(String),
}

/// One part of what the user sees of a tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// The editor draws this text as markdown.
    Text(String),
    /// The path is resolved, and `old` is `None` for a new file.
    Diff {
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        old: Option<String>,
        new: String,
    },
    /// This is the id of one of the editor's terminals.
    Terminal(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    Execute,
    Think,
    Fetch,
    #[serde(other)]
    Other,
}

/// A place in a file that a tool call is about, which an editor can follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    /// The path is absolute.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// A file name that is not UTF-8 must not make a whole session unsavable.
fn lossy<S: serde::Serializer>(path: &std::path::Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

/// Who an entry comes from. Its message's role says less, since much is sent as the user's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Origin {
    /// The user's words start a turn.
    Prompt,
    /// The user corrects a running turn.
    Steering,
    /// The engine speaks under the user's role.
    Note,
    /// A summary stands for everything before it.
    Summary,
    /// The model answers, or calls tools.
    Reply,
    /// A tool answers one call.
    Result,
    /// Another program's system prompt is kept in the file, but never sent or shown.
    System,
}

/// One message of a history, with all that is known of it besides what the model is sent.
#[derive(Clone)]
pub(super) struct Entry {
    /// The id survives a restart, and a prompt's id is also its turn's.
    pub id: u64,
    /// The `tick` at which this process first had it.
    pub born: u64,
    pub origin: Origin,
    pub message: Arc<Message>,
    /// What a replay shows of a prompt, when that is not its text.
    pub typed: Option<String>,
    /// The calls that this result or note reports on, as the user saw them.
    pub shown: Vec<ShownCall>,
    /// A provider refused its images, so they are not sent again.
    pub images_refused: bool,
    /// A provider took a request only without it, so a note is sent in its place.
    pub withheld: bool,
    /// It is an old result that has made way for a note, to keep requests small.
    pub cleared: bool,
    pub background: Background,
    pub appearance: Appearance,
    /// For a summary, the number of messages that it stands for.
    pub summary_of: usize,
    /// Another program wrote it, so its text may hold markup, and nothing says how it was shown.
    pub foreign: bool,
    /// The entry as JSON. A load fills this, or else the first save, and an edit empties it. Later
    /// saves copy it, and so keep the keys that we do not know.
    pub stored: OnceLock<Box<RawValue>>,
    /// The file of the archive that has the rest of this entry. Reading the entry sets this, and
    /// `load_bulk` takes it.
    pub unloaded_bulk: Option<Digest>,
    /// What `bulk_name` has worked out. An edit empties it.
    pub bulk_digest: OnceLock<Option<Digest>>,
}

impl Entry {
    pub fn new(origin: Origin, message: Message) -> Self {
        Self {
            id: fastrand::u64(..),
            born: tick(),
            origin,
            message: Arc::new(message),
            typed: None,
            shown: Vec::new(),
            images_refused: false,
            withheld: false,
            cleared: false,
            background: Background::default(),
            appearance: Appearance::default(),
            summary_of: 0,
            foreign: false,
            stored: OnceLock::new(),
            unloaded_bulk: None,
            bulk_digest: OnceLock::new(),
        }
    }

    /// The words of a prompt as the user gave them.
    pub fn typed(&self) -> &str {
        self.typed.as_deref().unwrap_or(&self.message.text)
    }

    /// The message as a model gets it.
    pub fn sent(&self) -> Arc<Message> {
        const WITHHELD: &str = "[This content is left out: the provider rejected a request that \
            held it. Work on without it, or ask for a smaller part.]";
        const CLEARED: &str =
            "[This old result was cleared to save room. Look again if you still need it.]";
        if self.withheld || self.cleared {
            let note = Message::user(if self.withheld { WITHHELD } else { CLEARED });
            let Message { role, is_error, ref call_id, .. } = *self.message;
            return Arc::new(Message { role, is_error, call_id: call_id.clone(), ..note });
        }
        if self.background.preface.is_empty() {
            return self.message.clone();
        }
        let text = format!("{}\n\n{}", self.background.preface, self.message.text);
        Arc::new(Message { text, ..Message::clone(&self.message) })
    }

    /// Whether a model's view of the conversation can start here.
    pub fn can_lead(&self) -> bool {
        self.message.role != Role::Tool
    }
}

/// The next reading of a clock that orders the changes of this process.
pub(super) fn tick() -> u64 {
    static CLOCK: AtomicU64 = AtomicU64::new(1);
    CLOCK.fetch_add(1, Ordering::Relaxed)
}

/// Counts as the original does, at four bytes a token, with a flat rate for an image.
pub fn estimate_tokens(message: &Message) -> u64 {
    const FRAMING: usize = 16;
    const IMAGE: usize = 6_000;
    let calls = message.calls.iter().map(|call| FRAMING + json_len(&call.arguments));
    let reasoning = message.reasoning.as_ref().map_or(0, |reasoning| reasoning.text.len());
    let bytes = FRAMING + message.text.len() + reasoning + message.images.len() * IMAGE;
    (bytes + calls.sum::<usize>()).div_ceil(4) as u64
}

/// Estimates the length of the value as JSON, without writing it.
fn json_len(value: &serde_json::Value) -> usize {
    use serde_json::Value;
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => 3 + items.iter().map(json_len).sum::<usize>(),
        Value::Object(map) => {
            3 + map.iter().map(|(key, value)| key.len() + 3 + json_len(value)).sum::<usize>()
        }
        _ => 5,
    }
}
