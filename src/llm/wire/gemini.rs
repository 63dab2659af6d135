//! Google's Gemini API.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::json::{Json, Text, object, parse};
use super::{Callers, Draft, Part, nonblank, parts, turns};
use crate::llm::catalog::Trait;
use crate::llm::fault::{Fault, Kind};
use crate::llm::{Effort, Message, Model, Request, Role, Stop, Usage};

const SIGNATURE: &str = "thoughtSignature";
/// What Google documents for calls that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn encode<'a>(model: &'a Model, request: &'a Request) -> Json<'a> {
    let mut callers = Callers::default();
    let turns = turns(request, |message| blocks(model, message, callers.name(message)));
    let contents = turns.into_iter().map(|(assistant, parts)| {
        object! {"role": if assistant { "model" } else { "user" }, "parts": parts}
    });
    let functions = request.tools.iter().map(|spec| {
        object! {
            "name": &spec.name, "description": &spec.description, "parametersJsonSchema": &*spec.parameters,
        }
    });
    let tools = (!request.tools.is_empty())
        .then(|| vec![object! {"functionDeclarations": Json::some(functions)}]);
    let system =
        nonblank(&request.system).map(|text| object! {"parts": vec![object! {"text": text}]});
    let limits =
        object! {"maxOutputTokens": model.optional_limit(), "thinkingConfig": thinking(model)};
    object! {
        "generationConfig": limits,
        "tools": tools,
        "systemInstruction": system,
        "contents": Json::some(contents),
    }
}

/// Gemini 2 takes a budget and checks no signatures; later ones take a level and do.
fn is_second_generation(model: &Model) -> bool {
    model.name.contains("gemini-2")
}

fn thinking(model: &Model) -> Option<Json<'static>> {
    let Some(effort) = model.effort else {
        let reasons = model.has(Trait::Reasoning).unwrap_or(model.name.starts_with("gemini"));
        return reasons.then(|| object! {"includeThoughts": true});
    };
    let least = if model.name.contains("pro") { 128 } else { 0 };
    let (budget, level): (u64, _) = match effort {
        Effort::Off => (least, "LOW"),
        Effort::Low => (1024, "LOW"),
        Effort::Medium => (4096, "MEDIUM"),
        Effort::High => (16_384, "HIGH"),
        Effort::Max => (24_576, "HIGH"),
    };
    let shown = effort != Effort::Off;
    Some(match is_second_generation(model) {
        true => object! {"includeThoughts": shown, "thinkingBudget": budget},
        false => object! {"includeThoughts": shown, "thinkingLevel": level},
    })
}

fn blocks<'a>(model: &Model, message: &'a Message, tool: &'a str) -> Vec<Json<'a>> {
    let images = message.images.iter().map(|image| {
        object! {"inlineData": object! {"mimeType": &image.media_type, "data": &image.data}}
    });
    let first = match message.role {
        Role::Assistant => return assistant(model, message),
        Role::User => nonblank(&message.text).map(|text| object! {"text": text}),
        Role::Tool => {
            let outcome = if message.is_error { "error" } else { "output" };
            let response = object! {outcome: &message.text};
            let result = object! {"id": &message.call_id, "name": tool, "response": response};
            Some(object! {"functionResponse": result})
        }
    };
    first.into_iter().chain(images).collect()
}

/// Each signature goes back on the part that it came with.
fn assistant<'a>(model: &Model, message: &'a Message) -> Vec<Json<'a>> {
    let (mut blocks, mut signature) = (Vec::new(), None);
    let mut unsigned = (!is_second_generation(model)).then_some(UNSIGNED);
    for part in parts(model, message) {
        match part {
            Part::Signed(block) => signature = block[SIGNATURE].as_str(),
            Part::Text(text) => blocks.push(object! {"text": text, SIGNATURE: signature.take()}),
            Part::Call(call) => blocks.push(object! {
                "functionCall": object! {"id": &call.id, "name": &call.name, "args": &call.arguments},
                SIGNATURE: signature.take().or(unsigned.take()),
            }),
        }
        if matches!(part, Part::Call(_)) {
            unsigned = None;
        }
    }
    // The signature of a streamed text comes after it.
    if let ([only], true) = (&mut blocks[..], message.calls.is_empty() && signature.is_some()) {
        *only = object! {"text": &message.text, SIGNATURE: signature};
    }
    blocks
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(borrow)]
    candidates: Option<Vec<Candidate<'a>>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Option<Value>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Content<'a>,
    finish_reason: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Vec<Piece<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thought: Option<bool>,
    thought_signature: Text<'a>,
    function_call: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

pub fn decode(json: &str, draft: &mut Draft) -> Result<(), Fault> {
    let event: Event = parse(json)?;
    if event.error.is_some() {
        return Err(Fault::event(json.as_bytes()));
    }
    if let Some(counts) = event.usage_metadata {
        draft.usage = Usage {
            input: counts.prompt_token_count.saturating_sub(counts.cached_content_token_count),
            cache_read: counts.cached_content_token_count,
            output: counts.candidates_token_count.saturating_add(counts.thoughts_token_count),
            reasoning: counts.thoughts_token_count,
            ..Usage::default()
        };
    }
    if event.prompt_feedback.is_some_and(|feedback| feedback["blockReason"].is_string()) {
        draft.end(Stop::Refusal);
    }
    let Some(candidate) = event.candidates.into_iter().flatten().next() else { return Ok(()) };
    candidate.content.parts.into_iter().for_each(|piece| add(piece, draft));
    draft.stop = Some(match &*candidate.finish_reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "MAX_TOKENS" => Stop::OutputLimit,
        "SAFETY"
        | "RECITATION"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "LANGUAGE"
        | "MODEL_ARMOR"
        | "ESCALATION"
        | "PUP_LIMITED_DISABLED" => Stop::Refusal,
        reason @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "MALFORMED_RESPONSE") => {
            return Err(Fault::new(Kind::Passing, format!("gave up on its reply ({reason})")));
        }
        reason @ "MISSING_THOUGHT_SIGNATURE" => {
            return Err(Fault::new(
                Kind::StaleReasoning,
                format!("refused the history ({reason})"),
            ));
        }
        _ => Stop::Finished,
    });
    Ok(())
}

fn add(piece: Piece, draft: &mut Draft) {
    if !piece.thought_signature.is_empty() {
        draft.keep(None, json!({SIGNATURE: &*piece.thought_signature}));
    }
    match piece.function_call {
        Some(call) => {
            let text = |field: &str| call[field].as_str().unwrap_or_default();
            draft.open_call(None, text("id"), text("name"), &call["args"].to_string());
        }
        None if piece.thought == Some(true) => draft.thought(&piece.text),
        None => draft.text(&piece.text),
    }
}
