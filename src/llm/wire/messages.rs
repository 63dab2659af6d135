//! Anthropic's Messages.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::json::{Json, Text, object, parse};
use super::{Draft, Part, nonblank, parts_to_last_said, turns};
use crate::llm::catalog::Trait;
use crate::llm::fault::Fault;
use crate::llm::{Effort, Message, Model, Request, Role, Stop};

const SMALLEST_BUDGET: u64 = 1024;

pub fn encode<'a>(model: &'a Model, request: &'a Request) -> Json<'a> {
    let cached = || object! {"type": "ephemeral"};
    let mut turns = turns(request, |message| blocks(model, message));
    // One mark writes this request to the cache; the one before finds the last request there.
    for (_, blocks) in turns.iter_mut().rev().filter(|(assistant, _)| !assistant).take(2) {
        if let Some(last) = blocks.last_mut() {
            last.set("cache_control", cached());
        }
    }
    let system = nonblank(&request.system)
        .map(|text| object! {"type": "text", "text": text, "cache_control": cached()});
    let tools = request.tools.iter().map(|spec| {
        object! {"name": &spec.name, "description": &spec.description, "input_schema": &*spec.parameters}
    });
    let messages = turns.into_iter().map(|(assistant, content)| {
        object! {"role": if assistant { "assistant" } else { "user" }, "content": content}
    });
    let (thinking, output_config) = thinking(model);
    object! {
        "model": &model.name,
        "stream": true,
        "max_tokens": model.max_output,
        "thinking": thinking,
        "output_config": output_config,
        "tools": Json::some(tools),
        "system": Json::some(system),
        "messages": Json::some(messages),
    }
}

/// The members `thinking` and `output_config`. Newer models take an effort, older ones a budget.
pub fn thinking(model: &Model) -> (Option<Json<'static>>, Option<Json<'static>>) {
    let is = |wanted| model.has(wanted) == Some(true);
    let adaptive = || Some(object! {"type": "adaptive", "display": "summarized"});
    let budget = match model.effort {
        None if is(Trait::ThinksUnasked) && is(Trait::AdaptiveThinking) => {
            return (adaptive(), None);
        }
        Some(Effort::Off) if is(Trait::ThinksAlways) => {
            return (None, Some(object! {"effort": "low"}));
        }
        Some(Effort::Off) if is(Trait::ThinksUnasked) => {
            return (Some(object! {"type": "disabled"}), None);
        }
        None | Some(Effort::Off) => 0,
        Some(effort) if model.has(Trait::AdaptiveThinking).unwrap_or(is_recent_claude(model)) => {
            return (adaptive(), Some(object! {"effort": effort.id()}));
        }
        Some(Effort::Low) => 0,
        Some(Effort::Medium) => 4096,
        Some(Effort::High) => 16_384,
        Some(Effort::Max) => 32_768,
    };
    let budget = (model.max_output - model.max_output / 4).min(budget);
    let enabled = object! {"type": "enabled", "budget_tokens": budget};
    ((budget >= SMALLEST_BUDGET).then_some(enabled), None)
}

/// For names that the catalog does not know: every Claude from version 5 thinks adaptively.
fn is_recent_claude(model: &Model) -> bool {
    model.is_claude() && model.name.chars().find(char::is_ascii_digit).is_some_and(|n| n >= '5')
}

fn blocks<'a>(model: &Model, message: &'a Message) -> Vec<Json<'a>> {
    let text = |text: &'a str| object! {"type": "text", "text": text};
    let images = message.images.iter().map(|image| {
        let source =
            object! {"type": "base64", "media_type": &image.media_type, "data": &image.data};
        object! {"type": "image", "source": source}
    });
    let content = nonblank(&message.text).map(text).into_iter().chain(images);
    let block = |part| match part {
        Part::Signed(block) => block.into(),
        Part::Text(said) => text(said),
        Part::Call(call) => object! {
            "type": "tool_use", "id": plain_id(&call.id), "name": &call.name, "input": &call.arguments,
        },
    };
    match message.role {
        Role::User => content.collect(),
        Role::Assistant => parts_to_last_said(model, message).into_iter().map(block).collect(),
        Role::Tool => vec![object! {
            "type": "tool_result",
            "tool_use_id": plain_id(&message.call_id),
            "is_error": message.is_error.then_some(true),
            "content": if message.images.is_empty() { (&message.text).into() } else { Json::some(content) },
        }],
    }
}

/// Another provider's id for a call, in the characters that Claude accepts.
pub fn plain_id(id: &str) -> Cow<'_, str> {
    let foreign = |c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c);
    if id.contains(foreign) { id.replace(foreign, "_").into() } else { id.into() }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    index: Option<u64>,
    delta: Option<Delta<'a>>,
    content_block: Value,
    message: Value,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
}

pub fn decode(json: &str, draft: &mut Draft) -> Result<(), Fault> {
    let event: Event = parse(json)?;
    let (index, delta) = (event.index, event.delta.unwrap_or_default());
    match &*event.kind {
        "content_block_delta" if !delta.text.is_empty() => draft.text(&delta.text),
        "content_block_delta" if !delta.partial_json.is_empty() => {
            if let Some(call) = draft.call(|call| call.index == index) {
                call.arguments += &*delta.partial_json;
            }
        }
        "content_block_delta" if !delta.signature.is_empty() => {
            draft.extend(index, "signature", &delta.signature);
        }
        "content_block_delta" if !delta.thinking.is_empty() => {
            draft.thought(&delta.thinking);
            draft.extend(index, "thinking", &delta.thinking);
        }
        "content_block_start" => open(index, event.content_block, draft),
        "message_start" => count(&event.message["usage"], draft),
        "message_delta" => {
            count(&event.usage, draft);
            if !delta.stop_reason.is_empty() {
                stop(&delta.stop_reason, draft);
            }
        }
        "message_stop" => draft.end(draft.stop.unwrap_or(Stop::Finished)),
        "error" => return Err(Fault::event(json.as_bytes())),
        _ => {}
    }
    Ok(())
}

fn open(index: Option<u64>, block: Value, draft: &mut Draft) {
    let text = |field: &str| block[field].as_str().unwrap_or_default();
    match text("type") {
        "text" => draft.text(text("text")),
        "tool_use" => {
            let given = block["input"].as_object().is_some_and(|input| !input.is_empty());
            let input = if given { block["input"].to_string() } else { String::new() };
            draft.open_call(index, text("id"), text("name"), &input);
        }
        "thinking" => {
            draft.thought(text("thinking"));
            draft.keep(index, block);
            draft.extend(index, "signature", "");
        }
        "redacted_thinking" => draft.keep(index, block),
        _ => {}
    }
}

/// Bedrock's reasons are these too.
pub fn stop(reason: &str, draft: &mut Draft) {
    if ["schema_enforcement_failed", "malformed_tool_use", "malformed_model_output"]
        .contains(&reason)
    {
        draft.distrust = Some("The arguments did not fit the tool's schema. The call was not run.");
    }
    draft.stop = Some(match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::OutputLimit,
        "refusal" | "guardrail_intervened" | "content_filtered" => Stop::Refusal,
        _ => Stop::Finished,
    });
}

/// Counts are totals so far, and only those that changed need be there.
fn count(counts: &Value, draft: &mut Draft) {
    let usage = &mut draft.usage;
    for (place, total) in [
        ("/input_tokens", &mut usage.input),
        ("/cache_read_input_tokens", &mut usage.cache_read),
        ("/cache_creation_input_tokens", &mut usage.cache_write),
        ("/output_tokens", &mut usage.output),
        ("/output_tokens_details/thinking_tokens", &mut usage.reasoning),
    ] {
        *total = counts.pointer(place).and_then(Value::as_u64).unwrap_or(*total);
    }
}
