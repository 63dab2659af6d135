//! OpenAI's Responses. Nothing is stored on the server: each request replays the conversation.

use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{Json, Text, count, object, parse};
use super::{Draft, Part, data_url, effort_word, nonblank, parts, parts_to_last_said};
use crate::llm::catalog::Trait;
use crate::llm::fault::Fault;
use crate::llm::{Message, Model, Request, Role, Stop, Usage};

pub fn encode<'a>(model: &'a Model, request: &'a Request) -> Json<'a> {
    let tools = request.tools.iter().map(|spec| {
        object! {
            "type": "function",
            "name": &spec.name,
            "description": &spec.description,
            "parameters": &*spec.parameters,
            "strict": false,
        }
    });
    let reasons = model.effort.is_some() || model.has(Trait::Reasoning) == Some(true);
    let summary = (!model.models.without_summaries.lock().contains(&model.id)).then_some("auto");
    object! {
        "model": &model.name,
        "stream": true,
        "store": false,
        "max_output_tokens": model.optional_limit(),
        "reasoning": reasons.then(|| object! {"effort": effort_word(model), "summary": summary}),
        "include": Json::some(reasons.then_some("reasoning.encrypted_content")),
        "tools": Json::some(tools),
        "instructions": nonblank(&request.system),
        "input": Json::some(request.messages.iter().flat_map(|message| items(model, message))),
    }
}

fn items<'a>(model: &Model, message: &'a Message) -> Vec<Json<'a>> {
    let content = || match &message.images[..] {
        [] => (&message.text).into(),
        images => {
            let text = nonblank(&message.text).map(|t| object! {"type": "input_text", "text": t});
            let image =
                |i| object! {"type": "input_image", "detail": "auto", "image_url": data_url(i)};
            Json::some(text.into_iter().chain(images.iter().map(image)))
        }
    };
    match message.role {
        Role::User => vec![object! {"role": "user", "content": content()}],
        Role::Tool => vec![object! {
            "type": "function_call_output", "call_id": &message.call_id, "output": content(),
        }],
        Role::Assistant => assistant(model, message),
    }
}

fn assistant<'a>(model: &Model, message: &'a Message) -> Vec<Json<'a>> {
    let phase = parts(model, message).into_iter().rev().find_map(|part| match part {
        Part::Signed(block) => block.get("phase"),
        _ => None,
    });
    let item = |part| match part {
        Part::Signed(item) => item.get("type").map(|_| item.into()),
        Part::Text(text) => Some(object! {
            "type": "message",
            "role": "assistant",
            "phase": phase,
            "content": text,
        }),
        Part::Call(call) => Some(object! {
            "type": "function_call",
            "call_id": &call.id,
            "name": &call.name,
            "arguments": call.arguments.to_string(),
        }),
    };
    parts_to_last_said(model, message).into_iter().filter_map(item).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    delta: Text<'a>,
    item: Value,
    response: Value,
    error: Value,
}

pub fn decode(json: &str, draft: &mut Draft) -> Result<(), Fault> {
    let event: Event = parse(json)?;
    match event.kind.trim_start_matches("response.") {
        "output_text.delta" => draft.text(&event.delta),
        "refusal.delta" => {
            draft.refused = true;
            draft.text(&event.delta);
        }
        "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.thought(&event.delta),
        "reasoning_summary_part.added" if draft.has_thought() => draft.thought("\n\n"),
        "output_item.added" if event.item["type"] == "function_call" => {
            add_call(&event.item, draft)
        }
        "output_item.done" => add(event.item, draft),
        "completed" | "incomplete" => end(&event.response, draft),
        "failed" | "error" => return Err(Fault::event(json.as_bytes())),
        "" if !event.error.is_null() => return Err(Fault::event(json.as_bytes())),
        _ => {}
    }
    Ok(())
}

fn add(mut item: Value, draft: &mut Draft) {
    match item["type"].as_str() {
        Some("function_call") => add_call(&item, draft),
        Some("message") if item["phase"].is_string() => {
            draft.keep(None, json!({"phase": item["phase"]}));
        }
        // An item with neither could be looked up only on a server that had stored it.
        Some("reasoning")
            if item["encrypted_content"].is_string() || item["content"][0].is_object() =>
        {
            item.as_object_mut().map(|item| item.shift_remove("status"));
            draft.keep(None, item);
        }
        _ => {}
    }
}

/// A call is announced, and later given whole. One that was only announced was cut off.
fn add_call(item: &Value, draft: &mut Draft) {
    let text = |field: &str| item[field].as_str().unwrap_or_default();
    let arguments = match &item["arguments"] {
        object @ Value::Object(_) => object.to_string(),
        _ => text("arguments").to_owned(),
    };
    match draft.call(|call| call.id == text("call_id")) {
        Some(call) => call.arguments = arguments,
        None => draft.open_call(None, text("call_id"), text("name"), &arguments),
    }
}

fn end(response: &Value, draft: &mut Draft) {
    let (counts, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
    let [cache_read, cache_write] =
        ["cached_tokens", "cache_write_tokens"].map(|k| count(&details[k]));
    draft.usage = Usage {
        input: count(&counts["input_tokens"])
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: count(&counts["output_tokens"]),
        reasoning: count(&counts["output_tokens_details"]["reasoning_tokens"]),
        ..Usage::default()
    };
    let output = response["output"].as_array().into_iter().flatten();
    output.filter(|item| item["type"] == "function_call").for_each(|item| add_call(item, draft));
    draft.end(match response["incomplete_details"]["reason"].as_str() {
        Some("content_filter") => Stop::Refusal,
        Some(_) => Stop::OutputLimit,
        None if draft.refused => Stop::Refusal,
        None => Stop::Finished,
    });
}
