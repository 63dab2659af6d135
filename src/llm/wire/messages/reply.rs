//! Reads the events of a Messages stream.

use serde::Deserialize;
use serde_json::Value;

use crate::llm::fault::Fault;
use crate::llm::message::Stop;
use crate::llm::wire::draft::Draft;
use crate::llm::wire::lenient::{Text, parse};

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
    let index = event.index;
    let delta = event.delta.unwrap_or_default();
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
        "content_block_start" => open_block(index, event.content_block, draft),
        "message_start" => add_counts(&event.message["usage"], draft),
        "message_delta" => {
            add_counts(&event.usage, draft);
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

fn open_block(index: Option<u64>, block: Value, draft: &mut Draft) {
    let text = |field: &str| block[field].as_str().unwrap_or_default();
    match text("type") {
        "text" => draft.text(text("text")),
        "tool_use" => {
            let is_given = block["input"].as_object().is_some_and(|input| !input.is_empty());
            let input = if is_given { block["input"].to_string() } else { String::new() };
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

/// Notes why the reply ended. Bedrock gives the same reasons.
pub fn stop(reason: &str, draft: &mut Draft) {
    if ["schema_enforcement_failed", "malformed_tool_use", "malformed_model_output"]
        .contains(&reason)
    {
        draft.reason_not_to_run =
            Some("The arguments did not fit the tool's schema. The call was not run.");
    }
    draft.stop = Some(match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::OutputLimit,
        "refusal" | "guardrail_intervened" | "content_filtered" => Stop::Refusal,
        _ => Stop::Finished,
    });
}

/// Counts are totals so far, and only those that changed need be there.
fn add_counts(counts: &Value, draft: &mut Draft) {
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
