//! Reads the chunks of a Chat Completions stream.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::kept;
use crate::llm::fault::{Fault, FaultKind};
use crate::llm::message::{Stop, Usage};
use crate::llm::wire::draft::Draft;
use crate::llm::wire::lenient::{Text, count, parse};

/// xAI states its charge in ticks.
const TICKS_PER_DOLLAR: f64 = 1e10;

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Value>>,
    error: Option<IgnoredAny>,
    /// MiniMax reports its errors here.
    base_resp: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// A server that does not stream puts the whole reply here, and MiniMax repeats it at the end.
    message: Option<Box<Delta<'a>>>,
    finish_reason: Text<'a>,
    /// Moonshot puts the counts here.
    usage: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    reasoning_text: Text<'a>,
    reasoning_opaque: Text<'a>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallPiece<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallPiece<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Text<'a>,
    function: Option<Function<'a>>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    arguments: Option<&'a RawValue>,
}

pub fn decode(event: &str, draft: &mut Draft) -> Result<(), Fault> {
    if event == "[DONE]" {
        return close(draft);
    }
    let chunk: Chunk = parse(event)?;
    if chunk.error.is_some() || chunk.base_resp.is_some_and(|base| count(&base["status_code"]) > 0)
    {
        return Err(Fault::event(event.as_bytes()));
    }
    let choice = chunk.choices.and_then(|choices| choices.into_iter().next()).unwrap_or_default();
    if let Some(counts) = chunk.usage.or(choice.usage) {
        draft.usage = read_usage(&counts);
    }
    let whole = choice.message.filter(|_| draft.size() == 0).map(|message| *message);
    if let Some(delta) = choice.delta.or(whole) {
        add(delta, draft)?;
    }
    match &*choice.finish_reason {
        "" => {}
        "length" => draft.stop = Some(Stop::OutputLimit),
        "content_filter" | "sensitive" => draft.stop = Some(Stop::Refusal),
        "error" | "network_error" => {
            return Err(Fault::new(FaultKind::Passing, "failed in mid-reply"));
        }
        _ if draft.is_refusal => draft.stop = Some(Stop::Refusal),
        _ => draft.stop = Some(Stop::Finished),
    }
    Ok(())
}

/// Some servers name no finish reason. The counts come last, so with them the reply is whole.
fn close(draft: &mut Draft) -> Result<(), Fault> {
    match draft.stop {
        Some(stop) => draft.end(stop),
        None if draft.usage.total() > 0 => draft.end(Stop::Finished),
        None => {
            let what = "ended the stream with neither a finish reason nor counts of tokens";
            return Err(Fault::new(FaultKind::BadReply, what));
        }
    }
    Ok(())
}

fn add(delta: Delta, draft: &mut Draft) -> Result<(), Fault> {
    // A server that fills several of these members repeats the same thought in each.
    let members = [
        (&delta.reasoning_content, None),
        (&delta.reasoning, Some(kept::IN_REASONING)),
        (&delta.reasoning_text, Some(kept::IN_REASONING_TEXT)),
    ];
    if let Some((thought, marker)) = members.into_iter().find(|(thought, _)| !thought.is_empty()) {
        if let Some(marker) = marker.filter(|_| !draft.has_thought()) {
            draft.keep(None, json!({marker: true}));
        }
        draft.thought(thought);
    }
    if !delta.reasoning_opaque.is_empty() {
        draft.keep(None, json!({kept::OPAQUE: &*delta.reasoning_opaque}));
    }
    for detail in delta.reasoning_details.into_iter().flatten() {
        add_detail(detail, draft);
    }
    match delta.content.map(RawValue::get) {
        Some(list) if list.starts_with('[') => add_blocks(&parse(list)?, Draft::text, draft),
        Some(text) => draft.text(&parse::<Text>(text)?),
        None => {}
    }
    draft.text(&delta.refusal);
    draft.is_refusal |= !delta.refusal.is_empty();
    delta.tool_calls.into_iter().flatten().try_for_each(|piece| add_call(piece, draft))
}

/// Mistral's reasoning models send their content as a list of blocks.
fn add_blocks<'a>(blocks: &Value, add: fn(&mut Draft<'a>, &str), draft: &mut Draft<'a>) {
    for block in blocks.as_array().into_iter().flatten() {
        add_blocks(&block["thinking"], Draft::thought, draft);
        add(draft, block["text"].as_str().unwrap_or_default());
    }
}

/// OpenRouter streams a block of reasoning in pieces, and wants it back whole.
fn add_detail(detail: Value, draft: &mut Draft) {
    let index = Some(count(&detail["index"]));
    let same = draft.block(index).is_some_and(|block| block["type"] == detail["type"]);
    if same && detail.get("data").is_none() {
        for field in ["text", "summary", "signature"] {
            if let Some(piece) = detail[field].as_str() {
                draft.extend(index, field, piece);
            }
        }
    } else if detail.is_object() {
        draft.keep(index, detail);
    }
}

/// Some servers give every call index 0 or none, and some repeat the id or name in every piece.
fn add_call(piece: CallPiece, draft: &mut Draft) -> Result<(), Fault> {
    let Function { name, arguments } = piece.function.unwrap_or_default();
    let raw = arguments.map_or("", RawValue::get);
    let unquoted: Option<Text> = raw.starts_with('"').then(|| parse(raw)).transpose()?;
    let arguments = unquoted.as_deref().unwrap_or(raw);
    let index = piece.index.and_then(|index| u64::try_from(index).ok());
    let known = draft.call(|call| {
        let has_same_id = piece.id.is_empty() || call.id.is_empty() || call.id == *piece.id;
        let only_continues = name.is_empty() && index.is_some();
        (has_same_id || only_continues) && (index.is_none() || call.index == index)
    });
    let looks_like_a_start = match arguments.trim_start().chars().next() {
        Some(first) => matches!(first, '{' | '"'),
        None => piece.id.is_empty(),
    };
    // The cheap tests come first, so that a long call is not parsed again at each piece.
    let is_new_call_after = |earlier: &str| {
        !name.is_empty()
            && looks_like_a_start
            && earlier.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(earlier).is_ok()
    };
    match known {
        Some(call) if !is_new_call_after(&call.arguments) => {
            // Some gateways open a call with empty arguments, and then stream the real ones.
            if call.arguments == "{}" && arguments.starts_with('{') {
                call.arguments.clear();
            }
            call.arguments += arguments;
            if call.name.is_empty() {
                call.name += &*name;
            }
        }
        _ => {
            if let Some(extra) = piece.extra_content {
                draft.keep(None, json!({kept::CALL_SIGNATURE: extra}));
            }
            draft.open_call(index, &piece.id, &name, arguments);
        }
    }
    Ok(())
}

fn read_usage(counts: &Value) -> Usage {
    let prompt = count(&counts["prompt_tokens"]);
    let details = &counts["prompt_tokens_details"];
    let cached =
        [&details["cached_tokens"], &counts["cached_tokens"], &counts["prompt_cache_hit_tokens"]];
    let cache_read = cached.map(count).into_iter().max().unwrap_or(0);
    let cache_write = count(&details["cache_write_tokens"]);
    // xAI counts reasoning in the total, but not in the completion.
    let beyond_prompt = count(&counts["total_tokens"]).saturating_sub(prompt);
    Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: count(&counts["completion_tokens"]).max(beyond_prompt),
        reasoning: count(&counts["completion_tokens_details"]["reasoning_tokens"]),
        estimated: false,
        charged: charge(counts).filter(|dollars| (0.0..1e6).contains(dollars)),
    }
}

/// The US dollars that the provider says it charged.
fn charge(counts: &Value) -> Option<f64> {
    if let Some(ticks) = counts["cost_in_usd_ticks"].as_f64() {
        return Some(ticks / TICKS_PER_DOLLAR);
    }
    let own = counts["cost"].as_f64()?;
    if counts["is_byok"] != true {
        return Some(own);
    }
    // With the user's own key, OpenRouter's cost is only its fee.
    Some(own + counts["cost_details"]["upstream_inference_cost"].as_f64()?)
}
