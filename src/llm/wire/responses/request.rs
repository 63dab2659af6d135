//! Writes a Responses request.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::llm::message::{Message, Request, Role};
use crate::llm::model::Model;
use crate::llm::wire::history::{nonblank, parts};
use crate::llm::wire::layout::Part;
use crate::llm::wire::shapes::{Content, DataUrl};
use crate::providers::Quirk;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<ReasoningOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct ReasoningOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
        content: &'a str,
    },
    /// It goes back without its id, which would name an item that the server has not stored.
    Reasoning {
        summary: &'a [Value],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        content: &'a [Value],
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<&'a str>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a, Block<'a>>,
    },
    #[serde(untagged)]
    Prompt {
        role: &'static str,
        content: Content<'a, Block<'a>>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    InputText { text: &'a str },
    InputImage { detail: &'static str, image_url: DataUrl<'a> },
}

pub fn encode(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let tools = request.tools.iter().map(|spec| Tool {
        name: &spec.name,
        description: &spec.description,
        parameters: &spec.parameters,
        strict: false,
    });
    let reasons_unasked = model.reasons == Some(true) && !model.has_quirk(Quirk::NoDefaultThinking);
    let reasons = model.effort().is_some() || reasons_unasked;
    let summary = (!model.has_quirk(Quirk::NoSummaries)).then_some("auto");
    let encrypts = reasons && !model.has_quirk(Quirk::NoEncryptedReasoning);
    let mut input = Vec::with_capacity(request.messages.len());
    for message in &request.messages {
        match message.role {
            Role::User => input.push(Item::Prompt { role: "user", content: content(message) }),
            Role::Assistant => input.extend(assistant_items(model, message)),
            Role::Tool => {
                input.push(Item::FunctionCallOutput {
                    call_id: &message.call_id,
                    output: content(message),
                });
            }
        }
    }
    serde_json::to_vec(&Body {
        model: &model.name,
        stream: true,
        store: false,
        max_output_tokens: model.optional_limit(),
        prompt_cache_key: model.cache_key(),
        reasoning: reasons.then(|| ReasoningOptions { effort: model.level(), summary }),
        include: encrypts.then_some(["reasoning.encrypted_content"]),
        tools: tools.collect(),
        instructions: nonblank(&request.system),
        input,
    })
}

fn content(message: &Message) -> Content<'_, Block<'_>> {
    if message.images.is_empty() {
        return Content::Text(&message.text);
    }
    let text = nonblank(&message.text).map(|text| Block::InputText { text });
    let urls = message.images.iter().map(DataUrl);
    let images = urls.map(|image_url| Block::InputImage { detail: "auto", image_url });
    Content::Blocks(text.into_iter().chain(images).collect())
}

fn assistant_items<'a>(model: &Model, message: &'a Message) -> Vec<Item<'a>> {
    let list = |value: &'a Value| value.as_array().map_or(&[][..], Vec::as_slice);
    let mut items = Vec::new();
    for part in parts(model, message) {
        match part {
            Part::Text(content) => {
                items.push(Item::Message { role: "assistant", phase: None, content })
            }
            Part::Call(call) => items.push(Item::FunctionCall {
                call_id: &call.id,
                name: &call.name,
                arguments: call.arguments_text(),
            }),
            // A message's phase is kept when the message is done, and so follows its text.
            Part::Signed(block) if let Some(kept_phase) = block.get("phase") => {
                if let Some(Item::Message { phase, .. }) = items.last_mut() {
                    *phase = Some(kept_phase);
                }
            }
            Part::Signed(block) => items.push(Item::Reasoning {
                summary: list(&block["summary"]),
                content: list(&block["content"]),
                encrypted_content: block["encrypted_content"].as_str(),
            }),
        }
    }
    // The server refuses reasoning with nothing after it.
    while let Some(Item::Reasoning { .. }) = items.last() {
        items.pop();
    }
    items
}
