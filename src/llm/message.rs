//! The messages of a conversation, in no provider's dialect.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub role: Role,
    pub text: String,
    /// Only user and tool messages have images.
    pub images: Vec<Image>,
    /// Only an assistant's message has calls.
    pub calls: Vec<ToolCall>,
    /// Only an assistant's message has reasoning.
    pub reasoning: Option<Reasoning>,
    /// A tool message names the call that it answers.
    pub call_id: String,
    /// A tool message says whether its call failed.
    pub is_error: bool,
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self { role: Role::Assistant, ..Self::user(text) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub media_type: String,
    /// The bytes of the file, in base64.
    pub data: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// This is always an object, and is empty when `fault` is set.
    pub arguments: Value,
    /// Why the model's arguments could not be read, in words for the model. The call is not run.
    pub fault: Option<String>,
}

impl ToolCall {
    /// The arguments as JSON. Every request repeats every call, and `Display` takes thrice as long.
    pub fn arguments_text(&self) -> String {
        serde_json::to_string(&self.arguments).unwrap_or_default()
    }
}

/// What a model needs back of its own reasoning. No other model may be sent it. It is empty if it
/// only records which model spelled the ids of the message's calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// The `Model::id` that made it.
    pub model: String,
    /// The thoughts as the user saw them.
    pub text: String,
    /// The wire format's own blocks and signatures, in the order that `wire::layout` describes.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub signed: Value,
}

#[derive(Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type object, written once for all the requests that carry it.
    pub parameters: Box<RawValue>,
}

#[derive(Clone, Default)]
pub struct Request {
    pub system: Arc<str>,
    /// Every call has its result and every id is unique, as `History::for_model` ensures.
    pub messages: Vec<Arc<Message>>,
    pub tools: Vec<Arc<ToolSpec>>,
}

impl Request {
    /// Makes a request of one question, with no history and no tools.
    pub fn single(system: &str, question: impl Into<String>) -> Self {
        Self {
            system: system.into(),
            messages: vec![Arc::new(Message::user(question))],
            tools: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub message: Message,
    pub stop: Stop,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its reply itself, with or without tool calls.
    Finished,
    OutputLimit,
    Refusal,
}

/// The tokens of one call. The first four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// This count includes the reasoning.
    pub output: u64,
    pub reasoning: u64,
    /// The provider reported no counts, so these come from the length of the text.
    pub estimated: bool,
    /// US dollars, where the provider itself says what it charged.
    pub charged: Option<f64>,
}

impl Usage {
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// How much of the window the conversation fills after this call.
    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}
