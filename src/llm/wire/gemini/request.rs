//! Writes a Gemini request.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::llm::catalog::Trait;
use crate::llm::choice::Effort;
use crate::llm::message::{Image, Message, Request};
use crate::llm::model::Model;
use crate::llm::wire::history::{Callers, MOVED_IMAGES, SideMessages, nonblank, parts, runs};
use crate::llm::wire::layout::Part;
use crate::providers::Quirk;

/// The key of a kept block, which holds the signature of the part that follows it.
pub(super) const SIGNATURE: &str = "thoughtSignature";
/// What Google documents as the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    generation_config: GenerationConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<SystemInstruction<'a>>,
    contents: Vec<Content<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerationConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_config: Option<ThinkingConfig>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ThinkingConfig {
    include_thoughts: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_budget: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_level: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a RawValue,
}

#[derive(Serialize)]
struct SystemInstruction<'a> {
    parts: [Payload<'a>; 1],
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<WirePart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WirePart<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        id: &'a str,
        name: &'a str,
        args: &'a Value,
    },
    FunctionResponse {
        id: &'a str,
        name: &'a str,
        response: Outcome<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Payload<'a>>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

pub fn encode(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let declarations = request.tools.iter().map(|spec| Declaration {
        name: &spec.name,
        description: &spec.description,
        parameters_json_schema: &spec.parameters,
    });
    let tools = Tools { function_declarations: declarations.collect() };
    serde_json::to_vec(&Body {
        generation_config: GenerationConfig {
            max_output_tokens: model.optional_limit(),
            thinking_config: thinking(model),
        },
        tools: (!request.tools.is_empty()).then_some([tools]),
        system_instruction: nonblank(&request.system)
            .map(|text| SystemInstruction { parts: [Payload::Text(text)] }),
        contents: contents(model, &request.messages),
    })
}

fn thinking(model: &Model) -> Option<ThinkingConfig> {
    let Some(effort) = model.effort() else {
        let shows = model.reasons == Some(true) && !model.has_quirk(Quirk::NoDefaultThinking);
        return shows.then(|| ThinkingConfig { include_thoughts: true, ..Default::default() });
    };
    let mut config =
        ThinkingConfig { include_thoughts: effort != Effort::Off, ..Default::default() };
    if model.has(Trait::ThinkingBudget) {
        config.thinking_budget = Some(match effort {
            Effort::Off if model.has(Trait::ThinksAlways) => 128,
            Effort::Off => 0,
            Effort::Low => 1024,
            Effort::Medium => 4096,
            Effort::High => 16_384,
            Effort::Max => 24_576,
        });
    } else {
        // No model that takes a level can stop thinking.
        let level = model.level().map(|level| if level == "none" { "low" } else { level });
        config.thinking_level = level.map(str::to_uppercase);
    }
    Some(config)
}

/// Results get a content of their own, since Gemini refuses one in which anything follows them.
fn contents<'a>(model: &Model, messages: &'a [Arc<Message>]) -> Vec<Content<'a>> {
    let mut contents = Vec::new();
    let mut callers = Callers::default();
    for run in runs(messages) {
        match run {
            SideMessages::Assistant(replies) => {
                let mut parts = Vec::new();
                for reply in replies {
                    callers.tool_of(reply);
                    parts.extend(model_parts(model, reply));
                }
                contents.push(Content { role: "model", parts });
            }
            SideMessages::User { results, prompts } => {
                let responses = results.iter().map(|r| response(model, r, callers.tool_of(r)));
                contents.push(user_content(responses));
                let mut following = Vec::new();
                let has_images = results.iter().any(|result| !result.images.is_empty());
                if has_images && !model.has(Trait::ImagesInResults) {
                    following.push(Payload::Text(MOVED_IMAGES));
                    following.extend(results.iter().flat_map(|result| &result.images).map(inline));
                }
                for prompt in prompts {
                    following.extend(nonblank(&prompt.text).map(Payload::Text));
                    following.extend(prompt.images.iter().map(inline));
                }
                contents.push(user_content(following.into_iter()));
            }
        }
    }
    contents.retain(|content| !content.parts.is_empty());
    contents
}

fn user_content<'a>(parts: impl Iterator<Item = Payload<'a>>) -> Content<'a> {
    let parts = parts.map(|data| WirePart { data, thought_signature: None });
    Content { role: "user", parts: parts.collect() }
}

fn response<'a>(model: &Model, result: &'a Message, tool: &'a str) -> Payload<'a> {
    let images = if model.has(Trait::ImagesInResults) { &result.images[..] } else { &[] };
    let text = &result.text;
    Payload::FunctionResponse {
        id: &result.call_id,
        name: tool,
        response: if result.is_error { Outcome::Error(text) } else { Outcome::Output(text) },
        parts: images.iter().map(inline).collect(),
    }
}

fn inline(image: &Image) -> Payload<'_> {
    Payload::InlineData { mime_type: &image.media_type, data: &image.data }
}

/// Each signature goes back on the part that it came with.
fn model_parts<'a>(model: &Model, message: &'a Message) -> Vec<WirePart<'a>> {
    let mut wire_parts = Vec::new();
    let mut signature = None;
    // A reply's first call must have a signature. The models that take a budget check none.
    let mut stand_in = (!model.has(Trait::ThinkingBudget)).then_some(UNSIGNED);
    for part in parts(model, message) {
        match part {
            Part::Signed(block) => signature = block[SIGNATURE].as_str(),
            Part::Text(text) => {
                wire_parts.push(WirePart {
                    data: Payload::Text(text),
                    thought_signature: signature.take(),
                });
            }
            Part::Call(call) => {
                let data =
                    Payload::FunctionCall { id: &call.id, name: &call.name, args: &call.arguments };
                wire_parts.push(WirePart { data, thought_signature: signature.or(stand_in) });
                signature = None;
                stand_in = None;
            }
        }
    }
    // The signature of a streamed text comes after it.
    if let Some(last) = wire_parts.last_mut()
        && signature.is_some()
        && message.calls.is_empty()
    {
        last.thought_signature = signature;
    }
    wire_parts
}
