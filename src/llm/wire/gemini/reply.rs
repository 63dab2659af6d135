//! Reads the events of a Gemini stream.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::request::SIGNATURE;
use crate::llm::fault::{Fault, FaultKind};
use crate::llm::message::{Stop, Usage};
use crate::llm::wire::draft::Draft;
use crate::llm::wire::lenient::{Text, parse};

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
        "MAX_TOKENS" | "CONTINUATION" => Stop::OutputLimit,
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
            return Err(Fault::new(
                FaultKind::BadReply,
                format!("gave up on its reply ({reason})"),
            ));
        }
        reason @ "MISSING_THOUGHT_SIGNATURE" => {
            return Err(Fault::new(
                FaultKind::StaleReasoning,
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
