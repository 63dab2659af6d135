//! Writes a Converse request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::llm::catalog::Trait;
use crate::llm::message::{Image, Message, Request};
use crate::llm::model::Model;
use crate::llm::wire::history::{SideMessages, nonblank, parts_without_trailing_reasoning, runs};
use crate::llm::wire::layout::Part;
use crate::llm::wire::messages::{ThinkingMembers, plain_id};
use crate::providers::Quirk;

/// The key of a kept block that holds reasoning which the provider has encrypted.
pub(super) const REDACTED: &str = "redactedContent";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    inference_config: InferenceConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    additional_model_request_fields: Option<MakersMembers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<ToolConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InferenceConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
}

/// What Bedrock passes on to the model unread, and so in the words of the model's maker.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum MakersMembers {
    Reasoning {
        effort: &'static str,
    },
    ReasoningEffort(&'static str),
    #[serde(untagged)]
    Claude(ThinkingMembers),
}

#[derive(Serialize)]
struct ToolConfig<'a> {
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Tool<'a> {
    ToolSpec {
        name: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        description: Option<&'a str>,
        input_schema: Schema<'a>,
    },
}

#[derive(Serialize)]
struct Schema<'a> {
    json: &'a RawValue,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text(&'a str),
    Image {
        format: &'a str,
        source: ImageSource<'a>,
    },
    ToolUse {
        tool_use_id: Cow<'a, str>,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        content: Vec<Block<'a>>,
    },
    ReasoningContent(Reasoning<'a>),
    CachePoint {
        r#type: &'static str,
    },
}

#[derive(Serialize)]
struct ImageSource<'a> {
    bytes: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Reasoning<'a> {
    ReasoningText(&'a Value),
    RedactedContent(&'a Value),
}

pub fn encode(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let mut system: Vec<_> = nonblank(&request.system).map(Block::Text).into_iter().collect();
    let mut messages: Vec<_> =
        runs(&request.messages).map(|run| wire_message(model, run)).collect();
    // Other makers' models refuse a cache point, or cache without one.
    if model.is_claude && !model.lacks(Trait::Caching) && !model.has_quirk(Quirk::NoCacheMarkers) {
        let last_message = messages.last_mut().map(|message| &mut message.content);
        for blocks in last_message.into_iter().chain([&mut system]) {
            if !blocks.is_empty() {
                blocks.push(Block::CachePoint { r#type: "default" });
            }
        }
    }
    let tools = request.tools.iter().map(|spec| Tool::ToolSpec {
        name: &spec.name,
        description: nonblank(&spec.description),
        input_schema: Schema { json: &spec.parameters },
    });
    let max_tokens = if model.is_claude { Some(model.max_output) } else { model.optional_limit() };
    serde_json::to_vec(&Body {
        inference_config: InferenceConfig { max_tokens },
        additional_model_request_fields: thinking(model),
        tool_config: (!request.tools.is_empty()).then(|| ToolConfig { tools: tools.collect() }),
        system,
        messages,
    })
}

fn thinking(model: &Model) -> Option<MakersMembers> {
    if model.is_claude {
        let members = ThinkingMembers::of(model);
        (!members.is_empty()).then_some(MakersMembers::Claude(members))
    } else if model.has(Trait::NestedLevel) {
        model.level().map(|effort| MakersMembers::Reasoning { effort })
    } else {
        model.level().map(MakersMembers::ReasoningEffort)
    }
}

fn wire_message<'a>(model: &Model, run: SideMessages<'a>) -> WireMessage<'a> {
    match run {
        SideMessages::Assistant(replies) => {
            let parts =
                replies.iter().flat_map(|reply| parts_without_trailing_reasoning(model, reply));
            WireMessage { role: "assistant", content: parts.map(assistant_block).collect() }
        }
        SideMessages::User { results, prompts } => {
            let mut content: Vec<_> = results.iter().map(|r| result_block(model, r)).collect();
            for result in results.iter().filter(|result| !holds_its_images(model, result)) {
                content.extend(result.images.iter().map(image_block));
            }
            for prompt in prompts {
                content.extend(nonblank(&prompt.text).map(Block::Text));
                content.extend(prompt.images.iter().map(image_block));
            }
            WireMessage { role: "user", content }
        }
    }
}

fn assistant_block(part: Part<'_>) -> Block<'_> {
    match part {
        Part::Signed(block) => Block::ReasoningContent(match block.get(REDACTED) {
            Some(encrypted) => Reasoning::RedactedContent(encrypted),
            None => Reasoning::ReasoningText(block),
        }),
        Part::Text(text) => Block::Text(text),
        Part::Call(call) => Block::ToolUse {
            tool_use_id: plain_id(&call.id),
            name: &call.name,
            input: &call.arguments,
        },
    }
}

/// Most makers' models refuse an image inside a result, and Claude refuses one in a failed result.
fn holds_its_images(model: &Model, result: &Message) -> bool {
    model.has(Trait::ImagesInResults) && !result.is_error
}

fn result_block<'a>(model: &Model, result: &'a Message) -> Block<'a> {
    let mut content = vec![Block::Text(nonblank(&result.text).unwrap_or("(no output)"))];
    if holds_its_images(model, result) {
        content.extend(result.images.iter().map(image_block));
    }
    let status = (result.is_error && model.is_claude).then_some("error");
    Block::ToolResult { tool_use_id: plain_id(&result.call_id), status, content }
}

fn image_block(image: &Image) -> Block<'_> {
    let format = image.media_type.trim_start_matches("image/");
    Block::Image { format, source: ImageSource { bytes: &image.data } }
}
