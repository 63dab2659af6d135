//! An entry as JSON, which has the original's fields, and ours under `acp`.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::appearance::Appearance;
use super::background::Background;
use super::digest::Digest;
use super::entry::{Entry, Origin, ShownCall};
use super::markup;
use crate::compat::nullable;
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
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    is_error: bool,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    images: Vec<ImageRecord<'a>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    meta: Meta,
    acp: Option<AcpRecord<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct CallRecord<'a> {
    id: Cow<'a, str>,
    r#type: Cow<'a, str>,
    name: Cow<'a, str>,
    #[serde(deserialize_with = "unnested")]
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
    #[serde(skip_serializing_if = "is_default")]
    is_summary: bool,
    #[serde(skip_serializing_if = "is_default")]
    summary_of: usize,
    #[serde(skip_serializing_if = "is_default")]
    agent_feedback: bool,
}

#[derive(Serialize, Deserialize)]
struct AcpRecord<'a> {
    /// The id is in hexadecimal, since many JSON readers round large numbers.
    id: String,
    origin: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    typed: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    shown: Cow<'a, [ShownCall]>,
    #[serde(default, deserialize_with = "unnested", skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, Reasoning>>,
    #[serde(default, skip_serializing_if = "is_default")]
    images_refused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    withheld: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    cleared: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    background: Cow<'a, Background>,
    #[serde(default, deserialize_with = "unnested", skip_serializing_if = "is_default")]
    appearance: Cow<'a, Appearance>,
    /// The file of the archive that has what is left out of this record.
    #[serde(skip_serializing_if = "Option::is_none")]
    bulk: Option<Digest>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Parses a value on its own, so that a model's JSON which was just within the nesting limit still is.
fn unnested<'de, D: Deserializer<'de>, T: Default + DeserializeOwned>(
    from: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(from)?.get()).unwrap_or_default())
}

impl Entry {
    /// The entry as a session's file has it. It is made once, since every save writes it again.
    pub fn json(&self) -> serde_json::Result<&RawValue> {
        if let Some(stored) = self.stored.get() {
            return Ok(stored);
        }
        let json = serde_json::value::to_raw_value(&self.saved_record())?;
        // One message that a load refuses would cost the whole file, so none is ever written.
        serde_json::from_str::<Record>(json.get())?;
        Ok(self.stored.get_or_init(|| json))
    }

    /// The record without the bulk, if that is in the archive.
    fn saved_record(&self) -> Record<'_> {
        let mut record = self.whole_record();
        if let Some(name) = self.bulk_name()
            && let Some(acp) = &mut record.acp
        {
            acp.bulk = Some(name.clone());
            for shown in acp.shown.to_mut() {
                shown.content = None;
            }
            record.images.clear();
            if self.cleared {
                record.content = self.sent().text.clone().into();
            }
        }
        record
    }

    /// The record of all that the entry has in memory.
    fn whole_record(&self) -> Record<'_> {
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
            acp: Some(AcpRecord {
                id: format!("{:x}", self.id),
                origin: self.origin,
                typed: self.typed.as_ref().map(Cow::from),
                shown: Cow::from(&self.shown),
                reasoning: message.reasoning.as_ref().map(Cow::Borrowed),
                images_refused: self.images_refused,
                withheld: self.withheld,
                cleared: self.cleared,
                background: Cow::Borrowed(&self.background),
                appearance: Cow::Borrowed(&self.appearance),
                bulk: self.unloaded_bulk.clone(),
            }),
        }
    }
}

impl Record<'_> {
    /// What the role and the original's marks say of a message. It is `None` without a role.
    fn role_and_origin(&self) -> Option<(Role, Origin)> {
        Some(match &*self.role.trim().to_lowercase() {
            "" => return None,
            _ if self.meta.is_summary => (Role::User, Origin::Summary),
            "assistant" => (Role::Assistant, Origin::Reply),
            "tool" => (Role::Tool, Origin::Result),
            "user" if self.meta.agent_feedback || markup::is_note(&self.content) => {
                (Role::User, Origin::Note)
            }
            "user" => (Role::User, Origin::Prompt),
            _ => (Role::User, Origin::System),
        })
    }

    fn into_message(self, role: Role) -> Message {
        let calls = self.tool_calls.into_iter().filter(|_| role == Role::Assistant);
        let calls = calls.map(|call| ToolCall {
            id: call.id.into(),
            name: call.name.into(),
            arguments: if call.arguments.is_object() {
                call.arguments.into_owned()
            } else {
                json!({})
            },
            fault: None,
        });
        let images = self.images.into_iter().filter(|image| !image.data.is_empty());
        let images = images
            .map(|image| Image { media_type: image.media_type.into(), data: image.data.into() });
        Message {
            role,
            text: self.content.into(),
            images: images.collect(),
            calls: calls.collect(),
            reasoning: None,
            call_id: self.tool_call_id.into(),
            is_error: self.is_error,
        }
    }
}

/// Which message of a conversation could not be read, and why.
#[derive(Debug, thiserror::Error)]
#[error("message {}: {cause}", position.saturating_add(1))]
pub(super) struct UnreadableMessage {
    position: usize,
    cause: serde_json::Error,
}

/// Reads messages that follow each other, the first of which has this position in its conversation.
pub(super) fn read_all(
    messages: Vec<&RawValue>,
    first: usize,
) -> Result<Vec<Arc<Entry>>, UnreadableMessage> {
    let numbered = messages.into_iter().enumerate();
    numbered.map(|(index, raw)| read(raw, first.saturating_add(index))).collect()
}

/// Reads the message that has this position in its conversation.
pub(super) fn read(raw: &RawValue, position: usize) -> Result<Arc<Entry>, UnreadableMessage> {
    let unreadable = |cause| UnreadableMessage { position, cause };
    let mut record: Record = serde_json::from_str(raw.get()).map_err(unreadable)?;
    let no_role = || unreadable(Error::custom("it has no role"));
    let (role, origin) = record.role_and_origin().ok_or_else(no_role)?;
    let acp = record.acp.take();
    let summary_of = record.meta.summary_of;
    let mut message = record.into_message(role);
    let entry = match acp {
        Some(acp) => {
            message.reasoning = acp.reasoning.map(Cow::into_owned);
            let entry = Entry::new(acp.origin, message);
            Entry {
                id: u64::from_str_radix(&acp.id, 16).unwrap_or(entry.id),
                typed: acp.typed.map(Cow::into_owned),
                shown: acp.shown.into_owned(),
                images_refused: acp.images_refused,
                withheld: acp.withheld,
                cleared: acp.cleared,
                background: acp.background.into_owned(),
                appearance: acp.appearance.into_owned(),
                unloaded_bulk: acp.bulk,
                summary_of,
                ..entry
            }
        }
        None => {
            let id = derived_id(&message.text, position);
            Entry { id, foreign: true, summary_of, ..Entry::new(origin, message) }
        }
    };
    // A message that still has its bulk in it, as in format 1, is taken apart by the next save.
    if entry.is_bulky() {
        return Ok(Arc::new(entry));
    }
    Ok(Arc::new(Entry { stored: raw.to_owned().into(), ..entry }))
}

/// An id for a message that has none. It is FNV-1a, which unlike the standard hasher is the same in
/// every release.
fn derived_id(text: &str, position: usize) -> u64 {
    let bytes = text.bytes().take(256).chain((position as u64).to_le_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// Writes entries for use outside a session's file. Nothing there keeps their bulk in the archive,
/// so they are written whole.
pub(super) fn serialize<S: Serializer>(entries: &[Arc<Entry>], to: S) -> Result<S::Ok, S::Error> {
    let whole = entries.iter().map(|entry| match entry.bulk_name() {
        Some(_) => serde_json::value::to_raw_value(&entry.whole_record()),
        None => entry.json().map(ToOwned::to_owned),
    });
    let whole: Result<Vec<_>, _> = whole.collect();
    whole.map_err(serde::ser::Error::custom)?.serialize(to)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Arc<Entry>>, D::Error> {
    let messages = Vec::<Box<RawValue>>::deserialize(from)?;
    read_all(messages.iter().map(AsRef::as_ref).collect(), 0).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(json: &str) -> Result<Arc<Entry>, UnreadableMessage> {
        read(serde_json::from_str(json).unwrap(), 2)
    }

    #[test]
    fn another_programs_message_is_written_back_as_it_came() {
        let json = r#"{ "role": "User", "content": "Hi", "images": null, "unknown": 1 }"#;
        let first = entry(json).unwrap();
        assert_eq!((first.origin, first.json().unwrap().get()), (Origin::Prompt, json));
        assert_eq!(first.id, entry(json).unwrap().id);
    }

    #[test]
    fn an_unreadable_message_is_named_by_its_number() {
        let error = entry(r#"{"content": "Hi"}"#).err().unwrap();
        assert_eq!(error.to_string(), "message 3: it has no role");
    }

    #[test]
    fn a_cleared_result_is_saved_as_its_note_and_comes_back_with_its_bulk() {
        let message = Message { role: Role::Tool, ..Message::user("x".repeat(3_000)) };
        let cleared = Entry { cleared: true, ..Entry::new(Origin::Result, message) };
        let mut saved = entry(cleared.json().unwrap().get()).unwrap();
        assert_eq!(saved.message, cleared.sent());
        Arc::make_mut(&mut saved).load_bulk(&cleared.render_bulk().unwrap()).unwrap();
        assert_eq!((&saved.message, saved.bulk_name()), (&cleared.message, cleared.bulk_name()));
    }

    #[test]
    fn a_message_that_could_not_be_read_again_is_not_written() {
        let input = (0..200).fold(json!(1), |inner, _| json!([inner]));
        let shown = json!({"id": "", "title": "", "kind": "other", "failed": false});
        let shown = ShownCall { input, ..serde_json::from_value(shown).unwrap() };
        let note = Entry { shown: vec![shown], ..Entry::new(Origin::Note, Message::user("")) };
        assert!(note.json().is_err());
    }
}
