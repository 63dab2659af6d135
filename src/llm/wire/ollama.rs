//! Ollama's own API, the only one of its APIs in which a request can set the window.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chat::FunctionTool;
use super::draft::Draft;
use super::history::{Callers, alternating, nonblank, own_reasoning};
use super::lenient::{Text, parse};
use crate::llm::choice::Effort;
use crate::llm::fault::Fault;
use crate::llm::message::{Message, Request, Role, Stop};
use crate::llm::model::Model;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<Think>,
    /// Unless this and `shift` are false, Ollama silently drops what does not fit.
    truncate: bool,
    shift: bool,
    options: Options,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Think {
    Switch(bool),
    Level(&'static str),
}

#[derive(Serialize)]
struct Options {
    num_ctx: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u64>,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a Value,
}

pub fn encode(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let history = alternating(&request.messages, false);
    let mut messages = Vec::with_capacity(history.len() + 1);
    if let Some(system) = nonblank(&request.system) {
        messages.push(WireMessage { role: "system", content: system.into(), ..Default::default() });
    }
    let mut callers = Callers::default();
    for message in &history {
        let wire_message = wire_message(model, message, callers.tool_of(message));
        match messages.last_mut() {
            Some(last) if last.role == "user" && message.role == Role::User => {
                last.content.to_mut().extend(["\n\n", &message.text]);
                last.images.extend(wire_message.images);
            }
            _ => messages.push(wire_message),
        }
    }
    serde_json::to_vec(&Body {
        model: &model.name,
        stream: true,
        think: think(model),
        truncate: false,
        shift: false,
        options: Options { num_ctx: model.window, num_predict: model.limit },
        tools: request.tools.iter().map(|spec| FunctionTool::new(spec)).collect(),
        messages,
    })
}

fn think(model: &Model) -> Option<Think> {
    match model.effort()? {
        Effort::Off => Some(Think::Switch(false)),
        // Only gpt-oss takes a level, and it ignores a plain yes or no.
        _ if model.name.contains("gpt-oss") => model.level().map(Think::Level),
        _ => Some(Think::Switch(true)),
    }
}

fn wire_message<'a>(model: &Model, message: &'a Message, tool: &'a str) -> WireMessage<'a> {
    let calls = message.calls.iter().map(|call| WireCall {
        id: &call.id,
        function: Function { name: &call.name, arguments: &call.arguments },
    });
    WireMessage {
        role: match message.role {
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::Tool => "tool",
        },
        content: message.text.as_str().into(),
        thinking: own_reasoning(model, message).and_then(|reasoning| nonblank(&reasoning.text)),
        images: message.images.iter().map(|image| image.data.as_str()).collect(),
        tool_calls: calls.collect(),
        tool_name: nonblank(tool),
        tool_call_id: nonblank(&message.call_id),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(borrow)]
    message: Piece<'a>,
    done: bool,
    done_reason: Text<'a>,
    prompt_eval_count: u64,
    eval_count: u64,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece<'a> {
    #[serde(borrow)]
    content: Text<'a>,
    thinking: Text<'a>,
    tool_calls: Option<Vec<Value>>,
}

pub fn decode(json: &str, draft: &mut Draft) -> Result<(), Fault> {
    let line: Line = parse(json)?;
    if line.error.is_some() {
        return Err(Fault::event(json.as_bytes()));
    }
    draft.thought(&line.message.thinking);
    draft.text(&line.message.content);
    for call in line.message.tool_calls.into_iter().flatten() {
        let id = call["id"].as_str().unwrap_or_default();
        let name = call["function"]["name"].as_str().unwrap_or_default();
        draft.open_call(None, id, name, &call["function"]["arguments"].to_string());
    }
    if line.done {
        draft.usage.input = line.prompt_eval_count;
        draft.usage.output = line.eval_count;
        draft.end(if &*line.done_reason == "length" { Stop::OutputLimit } else { Stop::Finished });
    }
    Ok(())
}
