//! Reads the events of a Converse stream.

use serde::Deserialize;
use serde_json::{Value, json};

use super::request::REDACTED;
use crate::llm::fault::Fault;
use crate::llm::message::Usage;
use crate::llm::wire::draft::Draft;
use crate::llm::wire::lenient::{Text, count, parse};
use crate::llm::wire::messages;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event<'a> {
    content_block_index: Option<u64>,
    #[serde(borrow)]
    delta: Delta<'a>,
    start: Value,
    stop_reason: Text<'a>,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Delta<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    tool_use: Option<Piece<'a>>,
    reasoning_content: Option<Piece<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece<'a> {
    #[serde(borrow)]
    input: Text<'a>,
    text: Text<'a>,
    signature: Text<'a>,
    redacted_content: Text<'a>,
}

pub fn decode(name: &str, json: &str, draft: &mut Draft) -> Result<(), Fault> {
    let event: Event = parse(json)?;
    let index = event.content_block_index;
    match name {
        "contentBlockStart" if let Some(call) = event.start.get("toolUse") => {
            let text = |field: &str| call[field].as_str().unwrap_or_default();
            draft.open_call(index, text("toolUseId"), text("name"), "");
        }
        "contentBlockDelta" => add(index, event.delta, draft),
        "messageStop" => messages::stop(&event.stop_reason, draft),
        "metadata" => {
            draft.usage = Usage {
                input: count(&event.usage["inputTokens"]),
                cache_read: count(&event.usage["cacheReadInputTokens"]),
                cache_write: count(&event.usage["cacheWriteInputTokens"]),
                output: count(&event.usage["outputTokens"]),
                ..Usage::default()
            };
            draft.is_closed = draft.stop.is_some();
        }
        _ => {}
    }
    Ok(())
}

fn add(index: Option<u64>, delta: Delta, draft: &mut Draft) {
    draft.text(&delta.text);
    if let Some(piece) = delta.tool_use
        && let Some(call) = draft.call(|call| call.index == index)
    {
        call.arguments += &*piece.input;
    }
    let Some(piece) = delta.reasoning_content else { return };
    if draft.block(index).is_none() {
        draft.keep(
            index,
            if piece.redacted_content.is_empty() { json!({"text": ""}) } else { json!({}) },
        );
    }
    draft.thought(&piece.text);
    let fields =
        [("text", piece.text), ("signature", piece.signature), (REDACTED, piece.redacted_content)];
    for (field, piece) in fields.iter().filter(|(_, piece)| !piece.is_empty()) {
        draft.extend(index, field, piece);
    }
}

/// Reads a frame that reports an error, whose kind is in a header.
pub fn exception(kind: &str, payload: &[u8]) -> Fault {
    let body: Value = serde_json::from_slice(payload).unwrap_or_default();
    let message = format!("{kind}: {}", body["message"].as_str().unwrap_or_default());
    Fault::event(json!({"message": message}).to_string().as_bytes())
}
