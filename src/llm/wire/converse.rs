//! Amazon Bedrock's Converse stream.

use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{Json, Text, count, object, parse};
use super::messages::{self, plain_id};
use super::{Draft, Part, nonblank, parts_to_last_said, turns};
use crate::llm::catalog::Trait;
use crate::llm::fault::Fault;
use crate::llm::{Message, Model, Request, Role, Usage};

const REDACTED: &str = "redactedContent";

pub fn encode<'a>(model: &'a Model, request: &'a Request) -> Json<'a> {
    // Other vendors' models refuse a cache point, or cache without one.
    let caches = model.is_claude() && model.has(Trait::Caching) != Some(false);
    let cache_point = || caches.then(|| object! {"cachePoint": object! {"type": "default"}});
    let mut turns = turns(request, |message| blocks(model, message));
    if let Some((_, last)) = turns.last_mut() {
        last.extend(cache_point());
    }
    let messages = turns.into_iter().map(|(assistant, content)| {
        object! {"role": if assistant { "assistant" } else { "user" }, "content": content}
    });
    let system = nonblank(&request.system)
        .map(|text| Json::some([object! {"text": text}].into_iter().chain(cache_point())));
    let tools = request.tools.iter().map(|spec| {
        object! {"toolSpec": object! {
            "name": &spec.name,
            "description": nonblank(&spec.description),
            "inputSchema": object! {"json": &*spec.parameters},
        }}
    });
    let extra = match messages::thinking(model) {
        (None, None) => None,
        (thinking, output) => Some(object! {"thinking": thinking, "output_config": output}),
    };
    let limit = if model.is_claude() { Some(model.max_output) } else { model.optional_limit() };
    object! {
        "inferenceConfig": object! {"maxTokens": limit},
        "additionalModelRequestFields": extra.filter(|_| model.is_claude()),
        "toolConfig": (!request.tools.is_empty()).then(|| object! {"tools": Json::some(tools)}),
        "system": system,
        "messages": Json::some(messages),
    }
}

fn blocks<'a>(model: &Model, message: &'a Message) -> Vec<Json<'a>> {
    let images = message.images.iter().map(|image| {
        let format = image.media_type.trim_start_matches("image/");
        object! {"image": object! {"format": format, "source": object! {"bytes": &image.data}}}
    });
    let text = nonblank(&message.text).or((message.role == Role::Tool).then_some("(no output)"));
    let content = text.map(|text| object! {"text": text}).into_iter().chain(images);
    let block = |part| match part {
        Part::Signed(block) if block.get(REDACTED).is_some() => object! {"reasoningContent": block},
        Part::Signed(block) => object! {"reasoningContent": object! {"reasoningText": block}},
        Part::Text(text) => object! {"text": text},
        Part::Call(call) => object! {"toolUse": object! {
            "toolUseId": plain_id(&call.id), "name": &call.name, "input": &call.arguments,
        }},
    };
    match message.role {
        Role::User => content.collect(),
        Role::Assistant => parts_to_last_said(model, message).into_iter().map(block).collect(),
        Role::Tool => vec![object! {"toolResult": object! {
            "toolUseId": plain_id(&message.call_id),
            "status": (message.is_error && model.is_claude()).then_some("error"),
            "content": Json::some(content),
        }}],
    }
}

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
            draft.closed = draft.stop.is_some();
        }
        _ => {}
    }
    Ok(())
}

fn add(index: Option<u64>, delta: Delta, draft: &mut Draft) {
    draft.text(&delta.text);
    if let (Some(piece), Some(call)) = (delta.tool_use, draft.call(|call| call.index == index)) {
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

/// A frame that reports an error, whose kind is in a header.
pub fn exception(kind: &str, payload: &[u8]) -> Fault {
    let body: Value = serde_json::from_slice(payload).unwrap_or_default();
    let message = format!("{kind}: {}", body["message"].as_str().unwrap_or_default());
    Fault::event(json!({"message": message}).to_string().as_bytes())
}
