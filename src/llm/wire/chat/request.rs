//! Writes a Chat Completions request.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::kept;
use crate::llm::catalog::Trait;
use crate::llm::choice::Effort;
use crate::llm::message::{Message, Request, Role, ToolSpec};
use crate::llm::model::Model;
use crate::llm::wire::history::{alternating, nonblank, own_reasoning, parts};
use crate::llm::wire::layout::Part;
use crate::llm::wire::shapes::{CacheMarker, Content, DataUrl};
use crate::providers::{Extra, Quirk, ThinkingStyle};

#[derive(Default, Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<NestedLevel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<ThinkingSwitch>,
    #[serde(flatten)]
    broker: Option<BrokerOptions<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
struct NestedLevel {
    effort: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum ThinkingSwitch {
    Enabled {
        #[serde(skip_serializing_if = "Option::is_none")]
        clear_thinking: Option<bool>,
    },
    Disabled,
}

#[derive(Serialize)]
struct BrokerOptions<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    models: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transforms: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<ProviderOrder<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMarker>,
}

#[derive(Serialize)]
struct ProviderOrder<'a> {
    order: Vec<&'a str>,
}

/// A tool as Chat Completions and Ollama describe one.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct FunctionTool<'a> {
    function: FunctionSpec<'a>,
}

#[derive(Serialize)]
struct FunctionSpec<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

impl<'a> FunctionTool<'a> {
    pub fn new(ToolSpec { name, description, parameters }: &'a ToolSpec) -> Self {
        Self { function: FunctionSpec { name, description, parameters } }
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireMessage<'a> {
    System { content: &'a str },
    User { content: Content<'a, UserBlock<'a>> },
    Assistant(AssistantMessage<'a>),
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum UserBlock<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum AssistantBlock<'a> {
    Text { text: &'a str },
    Thinking { thinking: Vec<AssistantBlock<'a>> },
}

#[derive(Serialize)]
struct AssistantMessage<'a> {
    content: Content<'a, AssistantBlock<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_opaque: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireCall<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

/// Which of the assistant's messages a server wants the reasoning of.
struct ReasoningRules {
    is_refused: bool,
    is_due_on_every_reply: bool,
    is_due_on_every_call: bool,
    /// Whether it uses the reasoning of an answer too, where there is any.
    is_kept: bool,
}

pub fn encode(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let history = alternating(&request.messages, true);
    let counts_usage = !model.has_quirk(Quirk::NoStreamOptions);
    let mut body = Body {
        model: &model.name,
        stream: true,
        stream_options: counts_usage.then_some(StreamOptions { include_usage: true }),
        broker: model.takes(Extra::Broker).then(|| broker_options(model)),
        tools: request.tools.iter().map(|spec| FunctionTool::new(spec)).collect(),
        messages: messages(model, &request.system, &history),
        ..Body::default()
    };
    // The address may be another maker's server, which knows only the plain format.
    let is_vendors_model =
        !model.endpoint.is_custom || model.is_catalogued() || model.endpoint.is_azure();
    if model.takes(Extra::CompletionLimit) && (is_vendors_model || model.name.starts_with("gpt-")) {
        body.max_completion_tokens = model.optional_limit();
    } else {
        body.max_tokens = model.optional_limit();
    }
    if model.takes(Extra::CacheKey) && is_vendors_model {
        body.prompt_cache_key = model.cache_key();
    }
    ask_for_thinking(model, &mut body);
    serde_json::to_vec(&body)
}

fn ask_for_thinking(model: &Model, body: &mut Body) {
    match model.provider.thinking {
        ThinkingStyle::Level => body.reasoning_effort = model.level(),
        ThinkingStyle::NestedLevel => {
            body.reasoning = model.level().map(|effort| NestedLevel { effort })
        }
        ThinkingStyle::Switch => {
            let Some(effort) = model.effort() else { return };
            let thinks_always = model.has(Trait::ThinksAlways);
            if effort == Effort::Off && !thinks_always {
                body.thinking = Some(ThinkingSwitch::Disabled);
                return;
            }
            body.reasoning_effort = model.level();
            if model.takes(Extra::KeepThinking) && !model.has_quirk(Quirk::NoKeepThinking) {
                body.thinking = Some(ThinkingSwitch::Enabled { clear_thinking: Some(false) });
            } else if !thinks_always {
                body.thinking = Some(ThinkingSwitch::Enabled { clear_thinking: None });
            }
        }
    }
}

fn broker_options(model: &Model) -> BrokerOptions<'_> {
    let list = |ending| Some(model.setup().own(ending)?.split(',').map(str::trim).collect());
    let caches = model.is_claude && !model.has_quirk(Quirk::NoCacheMarkers);
    BrokerOptions {
        models: list("FALLBACK_MODELS"),
        transforms: list("TRANSFORMS"),
        provider: list("PROVIDER_ORDER").map(|order| ProviderOrder { order }),
        cache_control: caches.then_some(CacheMarker {}),
    }
}

fn messages<'a>(
    model: &Model,
    system: &'a str,
    history: &'a [Arc<Message>],
) -> Vec<WireMessage<'a>> {
    let rules = ReasoningRules {
        is_refused: model.has_quirk(Quirk::NoReasoningBack),
        is_due_on_every_reply: model.has(Trait::KeepsReasoning)
            || model.has_quirk(Quirk::ReasoningOnEveryReply),
        is_due_on_every_call: model.has_quirk(Quirk::ReasoningOnEveryCall),
        is_kept: model.takes(Extra::KeepThinking) || model.takes(Extra::ThinkingInContent),
    };
    let mut messages = Vec::with_capacity(history.len() + 1);
    messages.extend(nonblank(system).map(|content| WireMessage::System { content }));
    for run in history.chunk_by(|one, next| one.role == Role::User && next.role == Role::User) {
        let first = &run[0];
        messages.push(match first.role {
            Role::User => WireMessage::User { content: user_content(run) },
            Role::Assistant => WireMessage::Assistant(assistant_message(model, first, &rules)),
            Role::Tool => WireMessage::Tool { tool_call_id: &first.call_id, content: &first.text },
        });
    }
    messages
}

/// Makes one message of a run of the user's, since some templates refuse two in a row.
fn user_content(run: &[Arc<Message>]) -> Content<'_, UserBlock<'_>> {
    if let [only] = run
        && only.images.is_empty()
    {
        return Content::Text(&only.text);
    }
    let mut blocks = Vec::new();
    for message in run {
        blocks.extend(nonblank(&message.text).map(|text| UserBlock::Text { text }));
        let urls = message.images.iter().map(|image| ImageUrl { url: DataUrl(image) });
        blocks.extend(urls.map(|image_url| UserBlock::ImageUrl { image_url }));
    }
    Content::Blocks(blocks)
}

fn assistant_message<'a>(
    model: &Model,
    message: &'a Message,
    rules: &ReasoningRules,
) -> AssistantMessage<'a> {
    let mut wire = AssistantMessage {
        content: Content::Text(&message.text),
        reasoning_content: reasoning_to_send(model, message, rules),
        reasoning: None,
        reasoning_text: None,
        reasoning_opaque: None,
        reasoning_details: Vec::new(),
        tool_calls: Vec::new(),
    };
    if model.takes(Extra::ThinkingInContent)
        && let Some(text) = wire.reasoning_content.take()
    {
        let thought = AssistantBlock::Thinking { thinking: vec![AssistantBlock::Text { text }] };
        let answer = nonblank(&message.text).map(|text| AssistantBlock::Text { text });
        wire.content = Content::Blocks([thought].into_iter().chain(answer).collect());
    }
    let mut call_signature = None;
    for part in parts(model, message) {
        match part {
            Part::Text(_) => {}
            Part::Call(call) => wire.tool_calls.push(WireCall {
                id: &call.id,
                function: Function { name: &call.name, arguments: call.arguments_text() },
                extra_content: call_signature.take(),
            }),
            Part::Signed(block) if let Some(signature) = block.get(kept::CALL_SIGNATURE) => {
                call_signature = Some(signature);
            }
            Part::Signed(_) if rules.is_refused => {}
            Part::Signed(block) if block.get(kept::IN_REASONING).is_some() => {
                wire.reasoning = wire.reasoning_content.take();
            }
            Part::Signed(block) if block.get(kept::IN_REASONING_TEXT).is_some() => {
                wire.reasoning_text = wire.reasoning_content.take();
            }
            Part::Signed(block) if let Some(opaque) = block.get(kept::OPAQUE) => {
                wire.reasoning_opaque = Some(opaque);
            }
            Part::Signed(detail) => wire.reasoning_details.push(detail),
        }
    }
    wire
}

fn reasoning_to_send<'a>(
    model: &Model,
    message: &'a Message,
    rules: &ReasoningRules,
) -> Option<&'a str> {
    let own = own_reasoning(model, message).and_then(|reasoning| nonblank(&reasoning.text));
    let has_calls = !message.calls.is_empty();
    if rules.is_refused {
        None
    } else if has_calls && rules.is_due_on_every_call {
        own.or(Some(" "))
    } else if rules.is_due_on_every_reply {
        own.or(Some(""))
    } else {
        // To most models, reasoning matters only on the way to a tool's result.
        own.filter(|_| has_calls || rules.is_kept)
    }
}
