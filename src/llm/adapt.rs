//! Suits a request to one server: leaves out what the server cannot take, and learns more of that
//! from its refusals. The history itself never changes.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::fault::{Fault, FaultKind};
use super::learned::Refusals;
use super::listener::Listener;
use super::message::{Image, Message, Request, Role};
use super::model::Model;
use super::{advice, wire};
use crate::providers::{Quirk, Wire};

/// Bedrock counts an image's size in base64.
const MAX_CONVERSE_IMAGE: usize = 5 << 20;
const SHORT_ID_LENGTH: usize = 9;

/// The words by which a refusal shows each quirk. The first match counts, so the narrow come first.
const SIGNS: &[(Quirk, &[&str])] = &[
    (Quirk::NoStreamOptions, &["stream_options", "include_usage"]),
    (Quirk::NoCacheKey, &["prompt_cache_key"]),
    (Quirk::NoCacheMarkers, &["cache_control", "cachepoint", "prompt caching"]),
    (Quirk::NoEagerInput, &["eager_input_streaming"]),
    (Quirk::NoSummaries, &["reasoning summaries", "reasoning.summary"]),
    (
        Quirk::NoEncryptedReasoning,
        &["encrypted content", "encrypted_content", "'include'", "include:"],
    ),
    (Quirk::NoThinkingDisplay, &[".display", "'display'", "\"display\"", "`display`"]),
    (Quirk::NoKeepThinking, &["clear_thinking"]),
    (Quirk::ShortCallIds, &["length of 9", "length 9"]),
    (Quirk::ReasoningOnEveryCall, &["reasoning_content is missing"]),
    (Quirk::ReasoningOnEveryReply, &["must be passed back", "missing `reasoning_content`"]),
    (Quirk::NoReasoningBack, &["reasoning_content", "reasoning_details", "assistant.reasoning"]),
    (Quirk::NoReasoningBack, &["reasoning input", "thinkchunk"]),
    (Quirk::NoDefaultThinking, &["effort", "thinking", "reasoning", "output_config", "'think'"]),
    (Quirk::NoDefaultLimit, &["max_tokens", "max_completion_tokens", "max_output_tokens"]),
];

/// Writes the body of a request as this model's server takes it.
pub(super) fn encode(model: &Model, request: &Request, listener: &dyn Listener) -> Vec<u8> {
    let mut request = Cow::Borrowed(request);
    leave_out_refused_tools(model, &mut request, listener);
    leave_out_unsuitable_images(model, &mut request, listener);
    if model.has_quirk(Quirk::ShortCallIds) {
        request.to_mut().messages.iter_mut().for_each(shorten_call_ids);
    }
    wire::encode(model, &request)
}

/// Learns from the refusal of the body `refused`. Gives another body to try, if it taught anything.
pub(super) fn after_refusal(
    model: &Model,
    request: &Request,
    refused: &[u8],
    fault: &Fault,
    listener: &dyn Listener,
) -> Option<Vec<u8>> {
    let changed_body = || Some(encode(model, request, listener)).filter(|body| body != refused);
    match fault.kind {
        FaultKind::StaleReasoning => {
            // Reasoning that precedes the refused block is still valid, and worth keeping.
            let first_refused = fault.number_after("messages.").unwrap_or(0);
            [first_refused, 0].into_iter().find_map(|turn| {
                wire::retire_reasoning(model, messages_from_turn(&request.messages, turn));
                changed_body()
            })
        }
        FaultKind::Parameter | FaultKind::Rejected => {
            if let Some(name) = refused_tool(model, request, fault) {
                update_refusals(model, |refusals| refusals.tools.push(name));
                return changed_body();
            }
            let (quirk, _) = SIGNS.iter().find(|(_, words)| fault.mentions(words))?;
            let body = learn_quirk(model, *quirk, changed_body)?;
            if *quirk == Quirk::NoDefaultThinking {
                let cause = advice::cause(fault, model);
                listener.warn(&format!("{cause}. {} is no longer asked to think.", model.name));
            }
            Some(body)
        }
        _ => None,
    }
}

/// Remembers the quirk, unless it changes nothing in the request and so was not what was meant.
fn learn_quirk(
    model: &Model,
    quirk: Quirk,
    changed_body: impl Fn() -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    // Another session may have learned it since this request was written.
    if model.has_quirk(quirk) {
        return changed_body();
    }
    update_refusals(model, |refusals| refusals.quirks.push(quirk));
    let body = changed_body();
    if body.is_none() {
        update_refusals(model, |refusals| refusals.quirks.retain(|known| *known != quirk));
    }
    body
}

fn update_refusals(model: &Model, change: impl FnOnce(&mut Refusals)) {
    change(model.models.refusals.lock().entry(model.refusals_key.clone()).or_default());
}

/// The messages from this turn on, where a turn is a run of messages from one side.
fn messages_from_turn(messages: &[Arc<Message>], turn: u64) -> &[Arc<Message>] {
    let is_assistant = |message: &Message| message.role == Role::Assistant;
    let turns = messages.chunk_by(|one, next| is_assistant(one) == is_assistant(next));
    let earlier = turns.take(turn.try_into().unwrap_or(usize::MAX));
    &messages[earlier.map(<[_]>::len).sum()..]
}

/// The name of the tool whose schema the provider refuses, if it says which that is.
fn refused_tool(model: &Model, request: &Request, fault: &Fault) -> Option<String> {
    if !fault.mentions(&["schema", "parameters"]) {
        return None;
    }
    let refused = refused_tools(model);
    let mut sent = request.tools.iter().map(|tool| &tool.name).filter(|n| !refused.contains(n));
    let openings = ["function_declarations[", "tools.", "tools["];
    match openings.into_iter().find_map(|opening| fault.number_after(opening)) {
        Some(index) => sent.nth(index.try_into().ok()?).cloned(),
        None => sent.find(|name| fault.mentions(&[&format!("'{}'", name.to_lowercase())])).cloned(),
    }
}

fn refused_tools(model: &Model) -> Vec<String> {
    let refusals = model.models.refusals.lock();
    refusals.get(&model.refusals_key).map(|refusals| refusals.tools.clone()).unwrap_or_default()
}

fn leave_out_refused_tools(model: &Model, request: &mut Cow<Request>, listener: &dyn Listener) {
    for name in refused_tools(model) {
        if let Some(index) = request.tools.iter().position(|tool| tool.name == name) {
            request.to_mut().tools.remove(index);
            let provider = model.provider.name;
            listener.warn(&format!(
                "{provider} refuses the schema of `{name}`, so that tool is left out."
            ));
        }
    }
}

fn leave_out_unsuitable_images(model: &Model, request: &mut Cow<Request>, listener: &dyn Listener) {
    let objection = |image: &Image| match model.endpoint.wire {
        Wire::Gemini if image.media_type == "image/gif" => Some("takes no GIF; convert it to PNG"),
        Wire::Converse if image.data.len() > MAX_CONVERSE_IMAGE => {
            Some("takes none over 3.75 MiB; scale it down")
        }
        _ => None,
    };
    for index in 0..request.messages.len() {
        let Some(why) = request.messages[index].images.iter().find_map(objection) else { continue };
        let note = format!("An image was left out: {} {why}.", model.provider.name);
        let message = Arc::make_mut(&mut request.to_mut().messages[index]);
        message.images.retain(|image| objection(image).is_none());
        message.text += &format!("\n\n[{note}]");
        listener.warn(&note);
    }
}

fn shorten_call_ids(message: &mut Arc<Message>) {
    if message.role == Role::Tool && !is_short_id(&message.call_id) {
        let message = Arc::make_mut(message);
        message.call_id = short_id(&message.call_id);
    }
    for index in 0..message.calls.len() {
        if !is_short_id(&message.calls[index].id) {
            let call = &mut Arc::make_mut(message).calls[index];
            call.id = short_id(&call.id);
        }
    }
}

fn is_short_id(id: &str) -> bool {
    id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The same id always gives the same short one, so a call and its result stay paired.
fn short_id(id: &str) -> String {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    format!("{:016x}", hasher.finish())[..SHORT_ID_LENGTH].to_owned()
}
