//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::super::{Conversation, Finish, Item, Part, Reply, Tool, array, http, string};
use super::{BRIDGE, KEY, Wire, data_events, halves, require, require_roles_in_turn, text_of};

#[derive(Debug)]
pub struct Chat;

impl Wire for Chat {
    fn env(&self, base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("LLM_PROVIDER", "OPENAI".into()),
            ("OPENAI_API_KEY", KEY.into()),
            ("OPENAI_API_URL", format!("{base}/v1/chat/completions")),
        ]
    }

    fn serves(&self, path: &str) -> bool {
        path.ends_with("/chat/completions") || path.ends_with("/chatcompletion_v2")
    }

    fn parse(&self, _: &http::Request, body: &Value) -> Result<Conversation, String> {
        require(body["stream"] == true, || "the request does not stream".into())?;
        require(body["tools"] != json!([]), || "`tools` is an empty array".into())?;
        require_roles_in_turn(array(&body["messages"]))?;
        let tools =
            array(&body["tools"]).iter().map(|tool| &tool["function"]).map(|function| Tool {
                name: string(&function["name"]).into(),
                description: string(&function["description"]).into(),
                schema: function["parameters"].clone(),
            });
        let (model, tools) = (string(&body["model"]).into(), tools.collect());
        let mut conversation = Conversation { model, tools, ..Conversation::default() };
        for message in array(&body["messages"]) {
            let (text, items) = (text_of(&message["content"]), &mut conversation.items);
            match string(&message["role"]) {
                "system" | "developer" => conversation.system += &text,
                "user" => items.extend(user_items(&message["content"])),
                "assistant" if text == BRIDGE => {}
                "assistant" => items.extend(assistant_items(message, text)?),
                "tool" => {
                    items.push(Item::Result { id: string(&message["tool_call_id"]).into(), text })
                }
                role => return Err(format!("unknown role {role:?}")),
            }
        }
        Ok(conversation)
    }

    fn start(&self, _: &Reply) -> Vec<u8> {
        data_events([delta(json!({"role": "assistant", "content": null}))])
    }

    fn part(&self, reply: &Reply, index: usize) -> Vec<u8> {
        match &reply.parts[index] {
            Part::Text(pieces) => {
                data_events(pieces.iter().map(|piece| delta(json!({"content": piece}))))
            }
            Part::Reasoning(text) => data_events([delta(json!({"reasoning_content": text}))]),
            Part::Call { id, name, arguments } => {
                let (index, [head, tail]) = (reply.calls_before(index), halves(arguments));
                let pieces = [
                    json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": head}}),
                    json!({"index": index, "function": {"arguments": tail}}),
                ];
                data_events(pieces.map(|piece| delta(json!({"tool_calls": [piece]}))))
            }
        }
    }

    fn end(&self, reply: &Reply) -> Vec<u8> {
        let reason = match reply.finish_reason() {
            Finish::Stop => "stop",
            Finish::ToolCalls => "tool_calls",
            Finish::Length => "length",
            Finish::Refusal => "content_filter",
        };
        let tokens = reply.tokens();
        let events = data_events([
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}),
            json!({"choices": [], "usage": {
                "prompt_tokens": tokens.input,
                "completion_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "prompt_tokens_details": {"cached_tokens": tokens.cached},
                "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
            }}),
        ]);
        [&events[..], b"data: [DONE]\n\n"].concat()
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        json!({"error": {"message": message, "type": kind, "code": null}})
    }
}

fn delta(delta: Value) -> Value {
    json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

fn user_items(content: &Value) -> Vec<Item> {
    let item = |block: &Value| match block["image_url"]["url"].as_str() {
        Some(url) => Item::Image(url.into()),
        None => Item::User(string(&block["text"]).into()),
    };
    match array(content) {
        [] => vec![Item::User(string(content).into())],
        blocks => blocks.iter().map(item).collect(),
    }
}

fn assistant_items(message: &Value, text: String) -> Result<Vec<Item>, String> {
    require(message["tool_calls"] != json!([]), || "`tool_calls` is an empty array".into())?;
    let calls = array(&message["tool_calls"]);
    let reasoning = message["reasoning_content"].as_str().map(|text| Item::Reasoning(text.into()));
    let text = (calls.is_empty() || !text.trim().is_empty()).then_some(Item::Assistant(text));
    let calls = calls.iter().map(|call| Item::Call {
        id: string(&call["id"]).into(),
        name: string(&call["function"]["name"]).into(),
        arguments: serde_json::from_str(string(&call["function"]["arguments"])).unwrap_or_default(),
    });
    Ok(reasoning.into_iter().chain(text).chain(calls).collect())
}
