//! The wire formats. Each writes a request, and reads one event at a time into a `Draft`.

mod chat;
mod converse;
mod draft;
mod framing;
mod gemini;
mod json;
mod messages;
mod ollama;
mod responses;

use std::hash::{DefaultHasher, Hash, Hasher};

pub(super) use draft::Draft;
pub(super) use framing::Reader;
use json::Json;
use serde_json::Value;

use super::catalog::Trait;
use super::fault::Fault;
use super::{Effort, Image, Message, Model, Reasoning, Request, Role, ToolCall};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
    Converse,
}

impl Wire {
    pub fn encode(self, model: &Model, request: &Request) -> Vec<u8> {
        let body = match self {
            Self::Chat => chat::encode(model, request),
            Self::Responses => responses::encode(model, request),
            Self::Messages => messages::encode(model, request),
            Self::Gemini => gemini::encode(model, request),
            Self::Ollama => ollama::encode(model, request),
            Self::Converse => converse::encode(model, request),
        };
        serde_json::to_vec(&body).unwrap_or_default()
    }

    /// `name` is the event's own, where the format keeps it outside the JSON.
    fn decode(self, name: &str, event: &str, draft: &mut Draft) -> Result<(), Fault> {
        match self {
            Self::Chat => chat::decode(event, draft),
            Self::Responses => responses::decode(event, draft),
            Self::Messages => messages::decode(event, draft),
            Self::Gemini => gemini::decode(event, draft),
            Self::Ollama => ollama::decode(event, draft),
            Self::Converse => converse::decode(name, event, draft),
        }
    }
}

/// A piece of an assistant's turn.
enum Part<'a> {
    /// A block of the format's own, such as signed thinking.
    Signed(&'a Value),
    Text(&'a str),
    Call(&'a ToolCall),
}

/// An assistant's turn in the order in which the model made it. See `Draft::layout`.
fn parts<'a>(model: &Model, message: &'a Message) -> Vec<Part<'a>> {
    let mut text =
        Some(message.text.as_str()).filter(|text| !text.trim().is_empty()).map(Part::Text);
    let mut calls = message.calls.iter().map(Part::Call);
    let layout = own_reasoning(model, message).and_then(|reasoning| reasoning.signed.as_array());
    let mut parts: Vec<_> = (layout.into_iter().flatten())
        .filter_map(|item| match item.as_str() {
            Some(draft::TEXT) => text.take(),
            Some(_) => calls.next(),
            None => Some(Part::Signed(item)),
        })
        .collect();
    parts.extend(text.into_iter().chain(calls));
    parts
}

/// The same, for formats that refuse reasoning with nothing after it.
fn parts_to_last_said<'a>(model: &Model, message: &'a Message) -> Vec<Part<'a>> {
    let mut parts = parts(model, message);
    while parts.pop_if(|part| matches!(part, Part::Signed(_))).is_some() {}
    parts
}

fn own_reasoning<'a>(model: &Model, message: &'a Message) -> Option<&'a Reasoning> {
    let reasoning = message.reasoning.as_ref().filter(|reasoning| reasoning.model == model.id)?;
    let stale = model.models.stale.lock();
    (stale.is_empty() || !stale.contains(&digest(reasoning))).then_some(reasoning)
}

/// Leaves this conversation's reasoning out of later requests. False if there was none.
pub(super) fn retire_reasoning(model: &Model, request: &Request) -> bool {
    let sent = request.messages.iter().filter_map(|message| own_reasoning(model, message));
    let digests: Vec<_> = sent.map(digest).collect();
    model.models.stale.lock().extend(&digests);
    !digests.is_empty()
}

fn digest(reasoning: &Reasoning) -> u64 {
    let mut hasher = DefaultHasher::new();
    reasoning.signed.hash(&mut hasher);
    hasher.finish()
}

/// Runs of messages from one side, for formats whose two roles must alternate.
fn turns<'a>(
    request: &'a Request,
    mut blocks: impl FnMut(&'a Message) -> Vec<Json<'a>>,
) -> Vec<(bool, Vec<Json<'a>>)> {
    let mut turns: Vec<(bool, Vec<Json>)> = Vec::new();
    for message in &request.messages {
        let (assistant, blocks) = (message.role == Role::Assistant, blocks(message));
        match turns.last_mut() {
            Some((side, turn)) if *side == assistant => turn.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((assistant, blocks)),
        }
    }
    turns
}

/// The name of the tool that each result answers, for formats that want it.
#[derive(Default)]
struct Callers<'a>(&'a [ToolCall]);

impl<'a> Callers<'a> {
    /// To be shown every message, in order.
    fn name(&mut self, message: &'a Message) -> &'a str {
        if message.role == Role::Assistant {
            self.0 = &message.calls;
        }
        self.0.iter().find(|call| call.id == message.call_id).map_or("", |call| &call.name)
    }
}

fn nonblank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.data)
}

/// OpenAI's word for an effort. Older models cannot turn reasoning off.
fn effort_word(model: &Model) -> Option<&'static str> {
    Some(match model.effort? {
        Effort::Off if model.has(Trait::EffortNone) == Some(false) => "low",
        Effort::Off => "none",
        Effort::Max => "high",
        effort => effort.id(),
    })
}
