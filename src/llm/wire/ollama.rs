//! Ollama's own API, the only one of its APIs in which a request can set the window.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::json::{Json, Text, object, parse};
use super::{Callers, Draft, chat, effort_word, nonblank, own_reasoning};
use crate::llm::fault::Fault;
use crate::llm::{Effort, Model, Request, Role, Stop};

pub fn encode<'a>(model: &'a Model, request: &'a Request) -> Json<'a> {
    let system = nonblank(&request.system).map(|text| object! {"role": "system", "content": text});
    let mut callers = Callers::default();
    let messages = request.messages.iter().map(|message| {
        let calls = message.calls.iter().map(|call| {
            let function = object! {"name": &call.name, "arguments": &call.arguments};
            object! {"id": &call.id, "function": function}
        });
        object! {
            "role": match message.role {
                Role::User => "user",
                Role::Assistant => "assistant",
                Role::Tool => "tool",
            },
            "content": &message.text,
            "thinking": own_reasoning(model, message).map(|reasoning| &reasoning.text),
            "images": Json::some(message.images.iter().map(|image| &image.data)),
            "tool_calls": Json::some(calls),
            "tool_name": nonblank(callers.name(message)),
            "tool_call_id": nonblank(&message.call_id),
        }
    });
    // Only gpt-oss takes a level, and it ignores a plain yes or no.
    let think: Json = match model.effort {
        Some(Effort::Off) | None => model.effort.map(|_| false).into(),
        Some(_) if model.name.contains("gpt-oss") => effort_word(model).into(),
        Some(_) => true.into(),
    };
    object! {
        "model": &model.name,
        "stream": true,
        "think": think,
        // Left to itself, Ollama silently drops what does not fit.
        "truncate": false,
        "shift": false,
        "options": object! {"num_ctx": model.window, "num_predict": model.limit},
        "tools": Json::some(request.tools.iter().map(|spec| chat::tool(spec))),
        "messages": Json::some(system.into_iter().chain(messages)),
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
        let [id, name] = [&call["id"], &call["function"]["name"]].map(|v| v.as_str().unwrap_or(""));
        draft.open_call(None, id, name, &call["function"]["arguments"].to_string());
    }
    if line.done {
        (draft.usage.input, draft.usage.output) = (line.prompt_eval_count, line.eval_count);
        draft.end(if &*line.done_reason == "length" { Stop::OutputLimit } else { Stop::Finished });
    }
    Ok(())
}
