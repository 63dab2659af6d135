//! OpenAI's Chat Completions, which most other providers and local servers speak too.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::json::{Json, Text, count, object, parse};
use super::{Draft, Part, data_url, effort_word, nonblank, own_reasoning, parts};
use crate::config::switch;
use crate::llm::catalog::Trait;
use crate::llm::fault::{Fault, Kind};
use crate::llm::providers::Dial;
use crate::llm::{Effort, Image, Message, Model, Request, Role, Stop, ToolSpec, Usage};

/// Kept when reasoning came in the field `reasoning`, which is then where it goes back.
const SHORT_FIELD: &str = "in_reasoning_field";
/// Gemini's signature on a call.
const EXTRA: &str = "extra_content";

pub fn encode<'a>(model: &'a Model, request: &'a Request) -> Json<'a> {
    let (provider, name) = (model.provider, &model.name);
    let openais_own = !model.endpoint.custom || model.facts.is_some() || name.starts_with("gpt-");
    let limit = if provider.name == "OPENAI" && openais_own {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    let mut body = object! {
        "model": name,
        "stream": true,
        "stream_options": object! {"include_usage": true},
        limit: model.optional_limit(),
        "tools": Json::some(request.tools.iter().map(|spec| tool(spec))),
        "messages": messages(model, request),
    };
    let own = |ending| provider.var(&model.config, ending);
    match provider.dial {
        Dial::ReasoningEffort => body.set("reasoning_effort", effort_word(model)),
        Dial::ReasoningObject => {
            body.set("reasoning", effort_word(model).map(|effort| object! {"effort": effort}));
        }
        Dial::ThinkingSwitch => {
            let on = model.effort.map(|e| e != Effort::Off).or(own("THINKING").and_then(switch));
            let on = on.filter(|on| *on || model.has(Trait::ThinksAlways) != Some(true));
            body.set(
                "thinking",
                on.map(|on| object! {"type": if on { "enabled" } else { "disabled" }}),
            );
        }
        Dial::Fixed => {}
    }
    if provider.name == "OPENROUTER" {
        let list = |ending| own(ending).map(|list| Json::some(list.split(',').map(str::trim)));
        body.set("models", list("FALLBACK_MODELS"));
        body.set("transforms", list("TRANSFORMS"));
        body.set("provider", list("PROVIDER_ORDER").map(|order| object! {"order": order}));
        body.set("cache_control", model.is_claude().then(|| object! {"type": "ephemeral"}));
    }
    body
}

pub fn tool(spec: &ToolSpec) -> Json<'_> {
    let function = object! {"name": &spec.name, "description": &spec.description, "parameters": &*spec.parameters};
    object! {"type": "function", "function": function}
}

fn messages<'a>(model: &Model, request: &'a Request) -> Vec<Json<'a>> {
    let system = nonblank(&request.system).map(|text| object! {"role": "system", "content": text});
    let mut out: Vec<_> = system.into_iter().collect();
    for run in request.messages.chunk_by(|a, b| a.role == Role::Tool && b.role == Role::Tool) {
        out.extend(run.iter().map(|message| match message.role {
            Role::User => user(&message.text, message.images.iter()),
            Role::Assistant => assistant(model, message),
            Role::Tool => {
                object! {"role": "tool", "tool_call_id": &message.call_id, "content": &message.text}
            }
        }));
        // A result cannot hold an image, and nothing may come between results.
        let results = run.iter().filter(|message| message.role == Role::Tool);
        let mut images = results.flat_map(|message| &message.images).peekable();
        if images.peek().is_some() {
            out.push(user("The images of those results:", images));
        }
    }
    out
}

fn user<'a>(text: &'a str, images: impl Iterator<Item = &'a Image>) -> Json<'a> {
    let image =
        |image| object! {"type": "image_url", "image_url": object! {"url": data_url(image)}};
    let images: Vec<_> = images.map(image).collect();
    if images.is_empty() {
        return object! {"role": "user", "content": text};
    }
    let text = nonblank(text).map(|text| object! {"type": "text", "text": text});
    object! {"role": "user", "content": Json::some(text.into_iter().chain(images))}
}

fn assistant<'a>(model: &Model, message: &'a Message) -> Json<'a> {
    let (mut calls, mut details) = (Vec::new(), Vec::new());
    let (mut field, mut extra) = ("reasoning_content", None);
    for part in parts(model, message) {
        match part {
            Part::Signed(block) if block.get(SHORT_FIELD).is_some() => field = "reasoning",
            Part::Signed(block) if block.get(EXTRA).is_some() => extra = block.get(EXTRA),
            Part::Signed(detail) => details.push(detail),
            Part::Call(call) => calls.push(object! {
                "id": &call.id,
                "type": "function",
                "function": object! {"name": &call.name, "arguments": call.arguments.to_string()},
                EXTRA: extra.take(),
            }),
            Part::Text(_) => {}
        }
    }
    // Reasoning matters to a model only on the way to a tool's result.
    let reasoning = own_reasoning(model, message).and_then(|reasoning| nonblank(&reasoning.text));
    // Moonshot refuses a call that has none, as one that another model made.
    let reasoning = reasoning.or((model.provider.name == "MOONSHOT").then_some(" "));
    object! {
        "role": "assistant",
        "content": &message.text,
        field: reasoning.filter(|_| !calls.is_empty()),
        "reasoning_details": Json::some(details),
        "tool_calls": Json::some(calls),
    }
}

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
    /// The whole reply: from a server that does not stream, or repeated by MiniMax at the end.
    message: Option<Box<Delta<'a>>>,
    finish_reason: Text<'a>,
    /// Where Moonshot puts it.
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
        draft.closed = true;
        return Ok(());
    }
    let chunk: Chunk = parse(event)?;
    if chunk.error.is_some() || chunk.base_resp.is_some_and(|base| count(&base["status_code"]) > 0)
    {
        return Err(Fault::event(event.as_bytes()));
    }
    let choice = chunk.choices.and_then(|choices| choices.into_iter().next()).unwrap_or_default();
    if let Some(counts) = chunk.usage.or(choice.usage) {
        draft.usage = usage(&counts);
    }
    let whole = choice.message.filter(|_| draft.size() == 0).map(|message| *message);
    if let Some(delta) = choice.delta.or(whole) {
        add(delta, draft)?;
    }
    match &*choice.finish_reason {
        "" => {}
        "length" => draft.stop = Some(Stop::OutputLimit),
        "content_filter" | "sensitive" => draft.stop = Some(Stop::Refusal),
        "error" | "network_error" => return Err(Fault::new(Kind::Passing, "failed in mid-reply")),
        _ if draft.refused => draft.stop = Some(Stop::Refusal),
        _ => draft.stop = Some(Stop::Finished),
    }
    Ok(())
}

fn add(delta: Delta, draft: &mut Draft) -> Result<(), Fault> {
    if delta.reasoning_content.is_empty() && !delta.reasoning.is_empty() {
        if !draft.has_thought() {
            draft.keep(None, json!({SHORT_FIELD: true}));
        }
        draft.thought(&delta.reasoning);
    }
    draft.thought(&delta.reasoning_content);
    delta.reasoning_details.into_iter().flatten().for_each(|detail| add_detail(detail, draft));
    match delta.content.map(RawValue::get) {
        Some(list) if list.starts_with('[') => add_blocks(&parse(list)?, Draft::text, draft),
        Some(text) => draft.text(&parse::<Text>(text)?),
        None => {}
    }
    draft.text(&delta.refusal);
    draft.refused |= !delta.refusal.is_empty();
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
        let same_id = piece.id.is_empty() || call.id.is_empty() || call.id == *piece.id;
        (same_id || name.is_empty() && index.is_some()) && (index.is_none() || call.index == index)
    });
    // The cheap tests come first, so that a long call is not parsed again at each piece.
    let follows = |earlier: &str| {
        !name.is_empty()
            && arguments
                .trim_start()
                .chars()
                .next()
                .map_or(piece.id.is_empty(), |c| "{\"".contains(c))
            && earlier.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(earlier).is_ok()
    };
    match known {
        Some(call) if !follows(&call.arguments) => {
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
                draft.keep(None, json!({EXTRA: extra}));
            }
            draft.open_call(index, &piece.id, &name, arguments);
        }
    }
    Ok(())
}

fn usage(counts: &Value) -> Usage {
    let (prompt, details) = (count(&counts["prompt_tokens"]), &counts["prompt_tokens_details"]);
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
        charged: counts["cost"].as_f64().filter(|dollars| (0.0..1e6).contains(dollars)),
    }
}
