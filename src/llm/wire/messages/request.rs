//! Writes a Messages request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::llm::catalog::Trait;
use crate::llm::choice::Effort;
use crate::llm::message::{Image, Message, Request};
use crate::llm::model::Model;
use crate::llm::wire::history::{SideMessages, nonblank, parts_without_trailing_reasoning, runs};
use crate::llm::wire::layout::Part;
use crate::llm::wire::shapes::{CacheMarker, Content};
use crate::providers::{Quirk, Routing};

const SMALLEST_BUDGET: u64 = 1024;

#[derive(Serialize)]
struct Body<'a> {
    /// Vertex has the model in the URL, and takes `anthropic_version` in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anthropic_version: Option<&'static str>,
    stream: bool,
    max_tokens: u64,
    #[serde(flatten)]
    thinking: ThinkingMembers,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Cacheable<'a>; 1]>,
    messages: Vec<WireMessage<'a>>,
}

/// The members that ask Claude to think, here and on Bedrock.
#[derive(Default, Serialize)]
pub struct ThinkingMembers {
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Thinking {
    Adaptive {
        #[serde(skip_serializing_if = "Option::is_none")]
        display: Option<&'static str>,
    },
    Enabled {
        budget_tokens: u64,
    },
    Disabled,
}

#[derive(Serialize)]
struct OutputConfig {
    effort: &'static str,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
    /// Without this the arguments are held back until they are whole, so that writing a large file
    /// is minutes of silence.
    #[serde(skip_serializing_if = "Option::is_none")]
    eager_input_streaming: Option<bool>,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Vec<Cacheable<'a>>,
}

#[derive(Serialize)]
struct Cacheable<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMarker>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: ImageSource<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        is_error: Option<bool>,
        content: Content<'a, Block<'a>>,
    },
    /// A block of thinking, exactly as the model sent it.
    #[serde(untagged)]
    Signed(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct ImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn encode(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let caches = !model.has_quirk(Quirk::NoCacheMarkers);
    let marker = || caches.then_some(CacheMarker {});
    let mut messages: Vec<_> =
        runs(&request.messages).map(|run| wire_message(model, run)).collect();
    // One marker writes this request to the cache; the one before finds the last request there.
    for message in messages.iter_mut().rev().filter(|message| message.role == "user").take(2) {
        if let Some(last) = message.content.last_mut() {
            last.cache_control = marker();
        }
    }
    let system = nonblank(&request.system).map(|text| Block::Text { text });
    let streams_input = model.is_claude && !model.has_quirk(Quirk::NoEagerInput);
    let tools = request.tools.iter().map(|spec| Tool {
        name: &spec.name,
        description: &spec.description,
        input_schema: &spec.parameters,
        eager_input_streaming: streams_input.then_some(true),
    });
    let is_vertex = matches!(model.provider.routing, Routing::Vertex { .. });
    serde_json::to_vec(&Body {
        model: (!is_vertex).then_some(&model.name),
        anthropic_version: is_vertex.then_some("vertex-2023-10-16"),
        stream: true,
        max_tokens: model.max_output,
        thinking: ThinkingMembers::of(model),
        tools: tools.collect(),
        system: system.map(|block| [Cacheable { block, cache_control: marker() }]),
        messages,
    })
}

impl ThinkingMembers {
    /// Newer models take a level, and older ones a budget.
    pub fn of(model: &Model) -> Self {
        let is_adaptive = model.has(Trait::AdaptiveThinking);
        let thinks_unasked = model.has(Trait::ThinksUnasked);
        // GovCloud refuses the member that asks to see the thinking.
        let shows =
            !model.region.starts_with("us-gov") && !model.has_quirk(Quirk::NoThinkingDisplay);
        let adaptive = Thinking::Adaptive { display: shows.then_some("summarized") };
        let level = model.level().map(|effort| OutputConfig { effort });
        let (thinking, output_config) = match model.effort() {
            None if model.has_quirk(Quirk::NoDefaultThinking) => (None, None),
            None if thinks_unasked && is_adaptive => (Some(adaptive), None),
            Some(Effort::Off) if model.has(Trait::ThinksAlways) => (None, level),
            Some(Effort::Off) if thinks_unasked => (Some(Thinking::Disabled), None),
            None | Some(Effort::Off) => (None, None),
            Some(_) if is_adaptive => (Some(adaptive), level),
            Some(effort) => (budget(effort, model.max_output), None),
        };
        Self { thinking, output_config }
    }

    pub fn is_empty(&self) -> bool {
        self.thinking.is_none() && self.output_config.is_none()
    }
}

/// A quarter of the reply's limit is always left for the answer.
fn budget(effort: Effort, max_output: u64) -> Option<Thinking> {
    let wanted = match effort {
        Effort::Off | Effort::Low => 0,
        Effort::Medium => 4096,
        Effort::High => 16_384,
        Effort::Max => 32_768,
    };
    let budget_tokens = wanted.min(max_output - max_output / 4);
    (budget_tokens >= SMALLEST_BUDGET).then_some(Thinking::Enabled { budget_tokens })
}

fn wire_message<'a>(model: &Model, run: SideMessages<'a>) -> WireMessage<'a> {
    let unmarked = |block| Cacheable { block, cache_control: None };
    match run {
        SideMessages::Assistant(replies) => {
            let parts =
                replies.iter().flat_map(|reply| parts_without_trailing_reasoning(model, reply));
            WireMessage {
                role: "assistant",
                content: parts.map(assistant_block).map(unmarked).collect(),
            }
        }
        SideMessages::User { results, prompts } => {
            // A failed result may hold only text, so its images follow the results.
            let failed = results.iter().filter(|result| result.is_error);
            let blocks = (results.iter().map(|result| result_block(result)))
                .chain(failed.flat_map(|result| &result.images).map(image_block))
                .chain(prompts.iter().flat_map(|prompt| text_and_images(prompt)));
            WireMessage { role: "user", content: blocks.map(unmarked).collect() }
        }
    }
}

fn assistant_block(part: Part<'_>) -> Block<'_> {
    match part {
        Part::Signed(block) => Block::Signed(block),
        Part::Text(text) => Block::Text { text },
        Part::Call(call) => {
            Block::ToolUse { id: plain_id(&call.id), name: &call.name, input: &call.arguments }
        }
    }
}

fn result_block(result: &Message) -> Block<'_> {
    let content = if result.images.is_empty() || result.is_error {
        Content::Text(&result.text)
    } else {
        Content::Blocks(text_and_images(result).collect())
    };
    let is_error = result.is_error.then_some(true);
    Block::ToolResult { tool_use_id: plain_id(&result.call_id), is_error, content }
}

fn text_and_images(message: &Message) -> impl Iterator<Item = Block<'_>> {
    let text = nonblank(&message.text).map(|text| Block::Text { text });
    text.into_iter().chain(message.images.iter().map(image_block))
}

fn image_block(Image { media_type, data }: &Image) -> Block<'_> {
    Block::Image { source: ImageSource { media_type, data } }
}

/// Spells another provider's id for a call in the characters that Claude accepts.
pub fn plain_id(id: &str) -> Cow<'_, str> {
    let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c);
    if id.contains(is_foreign) { id.replace(is_foreign, "_").into() } else { id.into() }
}
