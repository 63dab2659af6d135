//! Reads the events of a Responses stream.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::llm::fault::Fault;
use crate::llm::message::{Stop, Usage};
use crate::llm::wire::draft::Draft;
use crate::llm::wire::lenient::{Text, count, parse};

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
            draft.is_refusal = true;
            draft.text(&event.delta);
        }
        "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.thought(&event.delta),
        "reasoning_summary_part.added" if draft.has_thought() => draft.thought("\n\n"),
        "output_item.added" => begin_item(&event.item, draft),
        "output_item.done" => finish_item(event.item, draft),
        "completed" | "incomplete" => end(&event.response, draft),
        "failed" | "error" => return Err(Fault::event(json.as_bytes())),
        "" if !event.error.is_null() => return Err(Fault::event(json.as_bytes())),
        _ => {}
    }
    Ok(())
}

fn begin_item(item: &Value, draft: &mut Draft) {
    match item["type"].as_str() {
        Some("function_call") => add_call(item, draft),
        // A commentary and the answer after it are two messages, and must not run together.
        Some("message") if item["phase"].is_string() && draft.has_text() => {
            draft.text("\n\n");
            draft.has_received_text = false;
        }
        _ => {}
    }
}

fn finish_item(item: Value, draft: &mut Draft) {
    match item["type"].as_str() {
        Some("function_call") => add_call(&item, draft),
        Some("message") => {
            add_unstreamed_text(&item, draft);
            if item["phase"].is_string() {
                draft.keep(None, json!({"phase": item["phase"]}));
            }
        }
        Some("reasoning") => draft.keep(None, item),
        _ => {}
    }
}

/// Some gateways send no deltas, and give a message's text only when it is whole.
fn add_unstreamed_text(message: &Value, draft: &mut Draft) {
    if draft.has_received_text {
        return;
    }
    for block in message["content"].as_array().into_iter().flatten() {
        draft.text(block["text"].as_str().unwrap_or_default());
    }
    // The next message will come in the same way.
    draft.has_received_text = false;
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
    draft.usage = read_usage(&response["usage"]);
    let had_text = draft.has_text();
    for item in response["output"].as_array().into_iter().flatten() {
        match item["type"].as_str() {
            Some("function_call") => add_call(item, draft),
            Some("message") if !had_text => add_unstreamed_text(item, draft),
            Some("reasoning") => add_late_reasoning(item, draft),
            _ => {}
        }
    }
    // An item with neither could be looked up only on a server that had stored it.
    draft.forget_blocks(|block| {
        block["type"] == "reasoning"
            && !block["encrypted_content"].is_string()
            && !block["content"][0].is_object()
    });
    draft.end(match response["incomplete_details"]["reason"].as_str() {
        Some("content_filter") => Stop::Refusal,
        Some(_) => Stop::OutputLimit,
        None if draft.is_refusal => Stop::Refusal,
        None => Stop::Finished,
    });
}

/// Azure may give an item's encrypted reasoning only with the whole response.
fn add_late_reasoning(item: &Value, draft: &mut Draft) {
    let is_same_item = |block: &Value| block["type"] == "reasoning" && block["id"] == item["id"];
    if let Some(block) = draft.find_block(is_same_item)
        && !block["encrypted_content"].is_string()
    {
        block["encrypted_content"] = item["encrypted_content"].clone();
    }
}

fn read_usage(counts: &Value) -> Usage {
    let details = &counts["input_tokens_details"];
    let cache_read = count(&details["cached_tokens"]);
    let cache_write = count(&details["cache_write_tokens"]);
    Usage {
        input: count(&counts["input_tokens"])
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: count(&counts["output_tokens"]),
        reasoning: count(&counts["output_tokens_details"]["reasoning_tokens"]),
        ..Usage::default()
    }
}
