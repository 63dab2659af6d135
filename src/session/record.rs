//! A message as JSON: the original's fields, and ours under `acp`.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::background::Background;
use super::entry::{Entry, Origin, ShownCall};
use super::markup;
use crate::llm::{Image, Message, Reasoning, Role, ToolCall};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record<'a> {
    role: Cow<'a, str>,
    #[serde(deserialize_with = "nullable")]
    content: Cow<'a, str>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<CallRecord<'a>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "str::is_empty")]
    tool_call_id: Cow<'a, str>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_zero")]
    is_error: bool,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    images: Vec<ImageRecord<'a>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_zero")]
    meta: Meta,
    acp: Option<Ours<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct CallRecord<'a> {
    id: Cow<'a, str>,
    r#type: Cow<'a, str>,
    name: Cow<'a, str>,
    #[serde(deserialize_with = "deep")]
    arguments: Cow<'a, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ImageRecord<'a> {
    media_type: Cow<'a, str>,
    #[serde(deserialize_with = "nullable")]
    data: Cow<'a, str>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Meta {
    #[serde(skip_serializing_if = "is_zero")]
    is_summary: bool,
    #[serde(skip_serializing_if = "is_zero")]
    summary_of: usize,
    #[serde(skip_serializing_if = "is_zero")]
    agent_feedback: bool,
}

#[derive(Serialize, Deserialize)]
struct Ours<'a> {
    /// Hexadecimal, since many JSON readers round large numbers.
    id: String,
    origin: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    typed: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    shown: Cow<'a, [ShownCall]>,
    #[serde(default, deserialize_with = "deep", skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, Reasoning>>,
    #[serde(default, skip_serializing_if = "is_zero")]
    images_refused: bool,
    #[serde(default, skip_serializing_if = "is_zero")]
    withheld: bool,
    #[serde(default, skip_serializing_if = "is_zero")]
    cleared: bool,
    #[serde(default, skip_serializing_if = "is_zero")]
    background: Cow<'a, Background>,
}

fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Go writes `null` for an empty list or map.
fn nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// Parsed on its own, so that a model's JSON which was just within the nesting limit still is.
fn deep<'de, D: Deserializer<'de>, T: Default + DeserializeOwned>(from: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(from)?.get()).unwrap_or_default())
}

impl Entry {
    /// Made once, since every save writes every message.
    pub fn json(&self) -> serde_json::Result<&RawValue> {
        if let Some(stored) = self.stored.get() {
            return Ok(stored);
        }
        let json = serde_json::value::to_raw_value(&self.record())?;
        Ok(self.stored.get_or_init(|| json))
    }

    fn record(&self) -> Record<'_> {
        let message = &*self.message;
        let role = match message.role {
            _ if self.origin == Origin::System => "system",
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::Tool => "tool",
        };
        let calls = message.calls.iter().map(|call| CallRecord {
            id: Cow::from(&call.id),
            r#type: "function".into(),
            name: Cow::from(&call.name),
            arguments: Cow::Borrowed(&call.arguments),
        });
        let images = message.images.iter().map(|image| ImageRecord {
            media_type: Cow::from(&image.media_type),
            data: Cow::from(&image.data),
        });
        Record {
            role: role.into(),
            content: Cow::from(&message.text),
            tool_calls: calls.collect(),
            tool_call_id: Cow::from(&message.call_id),
            is_error: message.is_error,
            images: images.collect(),
            meta: Meta {
                is_summary: self.origin == Origin::Summary,
                summary_of: self.summary_of,
                agent_feedback: self.origin == Origin::Note,
            },
            acp: Some(Ours {
                id: format!("{:x}", self.id),
                origin: self.origin,
                typed: self.typed.as_ref().map(Cow::from),
                shown: Cow::from(&self.shown),
                reasoning: message.reasoning.as_ref().map(Cow::Borrowed),
                images_refused: self.images_refused,
                withheld: self.withheld,
                cleared: self.cleared,
                background: Cow::Borrowed(&self.background),
            }),
        }
    }
}

/// Reads the message at this place of a conversation.
pub(super) fn entry(raw: &RawValue, place: usize) -> Result<Arc<Entry>, String> {
    let damaged = |cause: &dyn std::fmt::Display| format!("message {}: {cause}", place + 1);
    let record: Record = serde_json::from_str(raw.get()).map_err(|error| damaged(&error))?;
    let (role, origin) = match &*record.role.trim().to_lowercase() {
        "" => return Err(damaged(&"it has no role")),
        _ if record.meta.is_summary => (Role::User, Origin::Summary),
        "assistant" => (Role::Assistant, Origin::Reply),
        "tool" => (Role::Tool, Origin::Result),
        "user" if record.meta.agent_feedback || markup::is_note(&record.content) => {
            (Role::User, Origin::Note)
        }
        "user" => (Role::User, Origin::Prompt),
        _ => (Role::User, Origin::System),
    };
    let calls = record.tool_calls.into_iter().filter(|_| role == Role::Assistant);
    let calls = calls.map(|call| ToolCall {
        id: call.id.into(),
        name: call.name.into(),
        arguments: Some(call.arguments.into_owned()).filter(Value::is_object).unwrap_or(json!({})),
        fault: None,
    });
    let images = record.images.into_iter().filter(|image| !image.data.is_empty());
    let images =
        images.map(|image| Image { media_type: image.media_type.into(), data: image.data.into() });
    let mut ours = record.acp;
    let message = Message {
        role,
        text: record.content.into(),
        images: images.collect(),
        calls: calls.collect(),
        reasoning: ours.as_mut().and_then(|ours| ours.reasoning.take()).map(Cow::into_owned),
        call_id: record.tool_call_id.into(),
        is_error: record.is_error,
    };
    let entry = Entry {
        summary_of: record.meta.summary_of,
        stored: raw.to_owned().into(),
        ..Entry::new(origin, message)
    };
    Ok(Arc::new(match ours {
        Some(ours) => Entry {
            id: u64::from_str_radix(&ours.id, 16).unwrap_or(entry.id),
            origin: ours.origin,
            typed: ours.typed.map(Cow::into_owned),
            shown: ours.shown.into_owned(),
            images_refused: ours.images_refused,
            withheld: ours.withheld,
            cleared: ours.cleared,
            background: ours.background.into_owned(),
            ..entry
        },
        None => Entry { id: derived_id(&entry.message.text, place), foreign: true, ..entry },
    }))
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
fn derived_id(text: &str, place: usize) -> u64 {
    let bytes = text.bytes().take(256).chain((place as u64).to_le_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

pub(super) fn serialize<S: Serializer>(entries: &[Arc<Entry>], to: S) -> Result<S::Ok, S::Error> {
    let stored: Result<Vec<_>, _> = entries.iter().map(|entry| entry.json()).collect();
    stored.map_err(serde::ser::Error::custom)?.serialize(to)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Arc<Entry>>, D::Error> {
    let raw = Vec::<Box<RawValue>>::deserialize(from)?;
    raw.iter().enumerate().map(|(place, raw)| entry(raw, place).map_err(D::Error::custom)).collect()
}
