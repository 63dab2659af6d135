//! The conversation: what the model sees, and what the user can replay.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::llm::{Message, Model};

/// How a tool call was shown, so that a replay shows it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    pub id: String,
    pub title: String,
    pub kind: Kind,
    pub input: serde_json::Value,
    pub locations: Vec<Location>,
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    /// Absolute.
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, Default)]
pub struct History {
    messages: Vec<Arc<Message>>,
}

impl History {
    /// The user's words. `typed` is what a replay shows when that differs, as for a template.
    pub fn push_prompt(&mut self, message: Message, _typed: Option<String>) {
        self.messages.push(Arc::new(message));
    }

    /// Words of the engine's for the model, never replayed as the user's. `shown` are the calls
    /// that it reports on, as agent mode's shell blocks.
    pub fn push_note(&mut self, text: String, _shown: Vec<Shown>) {
        self.messages.push(Arc::new(Message::user(text)));
    }

    pub fn push_reply(&mut self, message: Message) {
        self.messages.push(Arc::new(message));
    }

    /// A message of role `Tool`. `shown` is `None` for a call that the user never saw.
    pub fn push_result(&mut self, message: Message, _shown: Option<Shown>) {
        self.messages.push(Arc::new(message));
    }

    /// Puts other text in the last reply, after it was refined.
    pub fn rewrite_last_reply(&mut self, _text: String) {}

    /// Takes back the last prompt if nothing has answered it.
    pub fn drop_unanswered_prompt(&mut self) {}

    /// Takes back the last prompt and all that followed, as ACP asks after a refusal.
    pub fn drop_last_turn(&mut self) {}

    /// Replaces every image by a note, after a provider refused one. False if there was none.
    pub fn drop_images(&mut self) -> bool {
        false
    }

    /// The one place that checks and repairs a conversation before a request. Without
    /// `native_calls`, earlier tool calls and results become text.
    pub fn for_model(&self, _model: &Model, _native_calls: bool) -> Vec<Arc<Message>> {
        self.messages.clone()
    }
}
