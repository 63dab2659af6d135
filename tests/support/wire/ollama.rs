//! Ollama's own API.

use serde_json::{Value, json};

use super::super::{Conversation, Finish, Item, Part, Reply, Tool, array, http, string};
use super::{BRIDGE, Wire, require, require_roles_in_turn};

#[derive(Debug)]
pub struct Ollama;

impl Wire for Ollama {
    fn env(&self, base: &str) -> Vec<(&'static str, String)> {
        vec![("LLM_PROVIDER", "OLLAMA".into()), ("OLLAMA_BASE_URL", base.into())]
    }

    fn serves(&self, path: &str) -> bool {
        path == "/api/chat"
    }

    fn parse(&self, _: &http::Request, body: &Value) -> Result<Conversation, String> {
        let whole = body["options"]["num_ctx"].is_u64() && body["truncate"] == false;
        require(whole, || "the prompt could be cut silently".into())?;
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
            let (text, items) = (string(&message["content"]).to_owned(), &mut conversation.items);
            items.extend(message["thinking"].as_str().map(|text| Item::Reasoning(text.into())));
            match string(&message["role"]) {
                "system" => conversation.system += &text,
                "user" => items.push(Item::User(text)),
                "assistant" if text == BRIDGE => {}
                "assistant" => items.extend((!text.is_empty()).then_some(Item::Assistant(text))),
                "tool" if message["tool_name"].is_string() => {
                    items.push(Item::Result { id: string(&message["tool_call_id"]).into(), text });
                }
                role => return Err(format!("unknown role {role:?}, or a result without its tool")),
            }
            items.extend(
                array(&message["images"]).iter().map(|data| Item::Image(string(data).into())),
            );
            items.extend(array(&message["tool_calls"]).iter().map(|call| Item::Call {
                id: string(&call["id"]).into(),
                name: string(&call["function"]["name"]).into(),
                arguments: call["function"]["arguments"].clone(),
            }));
        }
        Ok(conversation)
    }

    fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn start(&self, _: &Reply) -> Vec<u8> {
        Vec::new()
    }

    fn part(&self, reply: &Reply, index: usize) -> Vec<u8> {
        let messages = match &reply.parts[index] {
            Part::Text(pieces) => pieces.iter().map(|piece| json!({"content": piece})).collect(),
            Part::Reasoning(text) => vec![json!({"content": "", "thinking": text})],
            Part::Call { id, name, arguments } => {
                let arguments: Value = arguments.parse().unwrap_or_default();
                vec![
                    json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]}),
                ]
            }
        };
        messages
            .iter()
            .flat_map(|message| line(&json!({"message": message, "done": false})))
            .collect()
    }

    fn end(&self, reply: &Reply) -> Vec<u8> {
        let reason = if reply.finish_reason() == Finish::Length { "length" } else { "stop" };
        let tokens = reply.tokens();
        line(
            &json!({"done": true, "done_reason": reason, "prompt_eval_count": tokens.input, "eval_count": tokens.output}),
        )
    }

    fn error(&self, _: u16, message: &str) -> Value {
        json!({"error": message})
    }

    fn side_request(&self, request: &http::Request) -> Option<Value> {
        (request.path == "/api/show").then(|| {
            json!({
                "model_info": {"llama.context_length": 40960},
                "capabilities": ["completion", "tools", "thinking", "vision"],
            })
        })
    }
}

fn line(event: &Value) -> Vec<u8> {
    format!("{event}\n").into()
}
