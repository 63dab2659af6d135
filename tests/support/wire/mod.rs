//! The wire formats that the scripted model speaks. To add one, write its file and list it in `ALL`.

mod chat;
mod converse;
mod gemini;
mod messages;
mod ollama;
mod responses;

pub use chat::Chat;
pub use converse::Converse;
pub use gemini::Gemini;
pub use messages::Messages;
pub use ollama::Ollama;
pub use responses::Responses;
use serde_json::Value;

pub(super) use super::conversation::require;
use super::{Conversation, Reply, array, http, string};

/// One server speaks them all, each on its own path.
pub const ALL: &[&dyn Wire] = &[&Chat, &Messages, &Responses, &Gemini, &Ollama, &Converse];

/// The provider key that the agent is given.
pub const KEY: &str = "sk-scripted-0123456789abcdef";

pub trait Wire: std::fmt::Debug + Sync {
    /// The variables that point the agent at this wire on the server `base`.
    fn env(&self, base: &str) -> Vec<(&'static str, String)>;

    fn serves(&self, path: &str) -> bool;

    /// Reads a request, or says why the provider would refuse its shape.
    fn parse(&self, request: &http::Request, body: &Value) -> Result<Conversation, String>;

    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    /// The events before the first part.
    fn start(&self, reply: &Reply) -> Vec<u8>;

    /// The events of `reply.parts[index]`.
    fn part(&self, reply: &Reply, index: usize) -> Vec<u8>;

    /// The closing events: finish reason and usage.
    fn end(&self, reply: &Reply) -> Vec<u8>;

    fn error(&self, status: u16, message: &str) -> Value;

    /// The answer to a request that is no completion, such as one for a model's details.
    fn side_request(&self, _request: &http::Request) -> Option<Value> {
        None
    }
}

/// What the agent has the assistant say between a result and the user. It is no part of the history.
pub const BRIDGE: &str = "[The tool results were received.]";

/// The rule of the strictest chat templates, such as Mistral's and Gemma's.
fn require_roles_in_turn(messages: &[Value]) -> Result<(), String> {
    for pair in messages.windows(2) {
        let roles = (string(&pair[0]["role"]), string(&pair[1]["role"]));
        let is_refused = matches!(roles, ("user" | "tool", "user") | ("assistant", "assistant"));
        require(!is_refused, || format!("Unexpected role {:?} after role {:?}", roles.1, roles.0))?;
    }
    Ok(())
}

/// Server-sent events without names.
pub fn data_events(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>().into_bytes()
}

/// Server-sent events, each named after its `type`.
pub fn named_events(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let named = |event: Value| format!("event: {}\ndata: {event}\n\n", string(&event["type"]));
    events.into_iter().map(named).collect::<String>().into_bytes()
}

/// Splits a call's arguments, since real providers send them in pieces.
pub fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// The text of content that is either a string or a list of blocks.
pub fn text_of(content: &Value) -> String {
    let blocks = || {
        array(content)
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n")
    };
    content.as_str().map_or_else(blocks, Into::into)
}

/// The signature that the model puts on its reasoning, and wants back with it.
pub fn signature(reasoning: &str) -> String {
    format!("signed-{}", reasoning.len())
}
