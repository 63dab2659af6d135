//! Anthropic Messages.

use serde_json::{Value, json};

use super::super::{Conversation, Finish, Item, Part, Reply, Tool, array, http, string};
use super::{KEY, Wire, halves, named_events, require, signature, text_of};

#[derive(Debug)]
pub struct Messages;

impl Wire for Messages {
    fn env(&self, base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("LLM_PROVIDER", "CLAUDEAI".into()),
            ("ANTHROPIC_API_KEY", KEY.into()),
            ("ANTHROPIC_BASE_URL", base.into()),
        ]
    }

    fn serves(&self, path: &str) -> bool {
        path.ends_with("/v1/messages") || path.ends_with(":streamRawPredict")
    }

    fn parse(&self, request: &http::Request, body: &Value) -> Result<Conversation, String> {
        require(request.header("anthropic-version").is_some(), || "no anthropic-version".into())?;
        require(body["stream"] == true, || "the request does not stream".into())?;
        require(body["max_tokens"].is_u64(), || "`max_tokens` is required".into())?;
        let markers = request.text().matches(r#""cache_control":"#).count();
        require(markers <= 4, || format!("{markers} cache_control markers, at most 4 allowed"))?;
        let tools = array(&body["tools"]).iter().map(|tool| Tool {
            name: string(&tool["name"]).into(),
            description: string(&tool["description"]).into(),
            schema: tool["input_schema"].clone(),
        });
        let mut items = Vec::new();
        for message in array(&body["messages"]) {
            let (role, content) = (string(&message["role"]), &message["content"]);
            match array(content) {
                [] => items.push(item(role, &json!({"type": "text", "text": content}))?),
                blocks => {
                    for block in blocks {
                        items.push(item(role, block)?);
                        let nested = array(&block["content"]).iter();
                        let images: Vec<_> =
                            nested.filter(|b| b["type"] == "image").map(image).collect();
                        require(images.is_empty() || block["is_error"] != true, || {
                            "a failed result may hold only text".into()
                        })?;
                        items.extend(images);
                    }
                }
            }
        }
        let is_vertex = request.path.ends_with(":streamRawPredict");
        require(body["anthropic_version"].is_string() == is_vertex, || "wrong version".into())?;
        require(body["model"].is_string() != is_vertex, || "the model is misplaced".into())?;
        let in_path = request.path.rsplit(['/', ':']).nth(1).unwrap_or_default();
        let model = body["model"].as_str().unwrap_or(in_path).into();
        let system = text_of(&body["system"]);
        Ok(Conversation { model, system, items, tools: tools.collect() })
    }

    fn start(&self, reply: &Reply) -> Vec<u8> {
        let tokens = reply.tokens();
        named_events([json!({"type": "message_start", "message": {
            "id": "msg_1", "type": "message", "role": "assistant", "content": [], "model": "scripted",
            "usage": {
                "input_tokens": tokens.input - tokens.cached,
                "cache_read_input_tokens": tokens.cached,
                "output_tokens": 0,
            },
        }})])
    }

    fn part(&self, reply: &Reply, index: usize) -> Vec<u8> {
        let (block, deltas): (Value, Vec<Value>) = match &reply.parts[index] {
            Part::Text(pieces) => (
                json!({"type": "text", "text": ""}),
                pieces.iter().map(|piece| json!({"type": "text_delta", "text": piece})).collect(),
            ),
            Part::Reasoning(text) => (
                json!({"type": "thinking", "thinking": ""}),
                vec![
                    json!({"type": "thinking_delta", "thinking": text}),
                    json!({"type": "signature_delta", "signature": signature(text)}),
                ],
            ),
            Part::Call { id, name, arguments } => (
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                halves(arguments)
                    .map(|half| json!({"type": "input_json_delta", "partial_json": half}))
                    .into(),
            ),
        };
        let start = json!({"type": "content_block_start", "index": index, "content_block": block});
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let stop = json!({"type": "content_block_stop", "index": index});
        named_events([start].into_iter().chain(deltas.into_iter().map(delta)).chain([stop]))
    }

    fn end(&self, reply: &Reply) -> Vec<u8> {
        let reason = match reply.finish_reason() {
            Finish::Stop => "end_turn",
            Finish::ToolCalls => "tool_use",
            Finish::Length => "max_tokens",
            Finish::Refusal => "refusal",
        };
        let usage = json!({"output_tokens": reply.tokens().output});
        named_events([
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
            json!({"type": "message_stop"}),
        ])
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}

fn item(role: &str, block: &Value) -> Result<Item, String> {
    let field = |name: &str| string(&block[name]).to_owned();
    Ok(match (role, string(&block["type"])) {
        ("user", "text") => Item::User(field("text")),
        ("user", "image") => image(block),
        ("user", "tool_result") => {
            Item::Result { id: field("tool_use_id"), text: text_of(&block["content"]) }
        }
        ("assistant", "text") => Item::Assistant(field("text")),
        ("assistant", "redacted_thinking") => Item::Reasoning(field("data")),
        ("assistant", "thinking") => {
            // Recorded streams carry signatures of their own, which cannot be checked.
            let (text, signed) = (field("thinking"), field("signature"));
            let foreign = block["signature"].is_string() && !signed.starts_with("signed-");
            require(foreign || signed == signature(&text), || "invalid thinking signature".into())?;
            Item::Reasoning(text)
        }
        ("assistant", "tool_use") => {
            let id = field("id");
            let plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
            require(plain, || format!("invalid tool_use id {id:?}"))?;
            Item::Call { id, name: field("name"), arguments: block["input"].clone() }
        }
        (role, kind) => return Err(format!("a {role:?} message cannot hold a {kind:?} block")),
    })
}

fn image(block: &Value) -> Item {
    Item::Image(string(&block["source"]["data"]).into())
}
