//! Google's Gemini API.

use serde_json::{Value, json};

use super::super::{Conversation, Finish, Item, Part, Reply, Tool, array, http, string};
use super::{KEY, Wire, data_events, require, text_of};

#[derive(Debug)]
pub struct Gemini;

impl Wire for Gemini {
    fn env(&self, base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("LLM_PROVIDER", "GOOGLEAI".into()),
            ("GOOGLEAI_API_KEY", KEY.into()),
            ("GOOGLEAI_BASE_URL", format!("{base}/v1beta")),
        ]
    }

    fn serves(&self, path: &str) -> bool {
        path.ends_with(":streamGenerateContent")
    }

    fn parse(&self, request: &http::Request, body: &Value) -> Result<Conversation, String> {
        require(request.query == "alt=sse", || "the request does not ask for events".into())?;
        let tools = array(&body["tools"][0]["functionDeclarations"]).iter().map(|tool| Tool {
            name: string(&tool["name"]).into(),
            description: string(&tool["description"]).into(),
            schema: tool["parametersJsonSchema"].clone(),
        });
        let mut items = Vec::new();
        for content in array(&body["contents"]) {
            let parts = array(&content["parts"]);
            let first_call = parts.iter().find(|part| part["functionCall"].is_object());
            require(first_call.is_none_or(|part| part["thoughtSignature"].is_string()), || {
                "a function call is missing its thought signature".into()
            })?;
            let results = parts.iter().filter(|part| part["functionResponse"].is_object()).count();
            require(results == 0 || results == parts.len(), || {
                "function responses must have a content of their own".into()
            })?;
            for part in parts {
                items.push(item(part, content["role"] == "model")?);
                for nested in array(&part["functionResponse"]["parts"]) {
                    items.push(item(nested, false)?);
                }
            }
        }
        Ok(Conversation {
            model: request.path.rsplit(['/', ':']).nth(1).unwrap_or_default().into(),
            system: text_of(&body["systemInstruction"]["parts"]),
            items,
            tools: tools.collect(),
        })
    }

    fn start(&self, _: &Reply) -> Vec<u8> {
        Vec::new()
    }

    fn part(&self, reply: &Reply, index: usize) -> Vec<u8> {
        let parts = match &reply.parts[index] {
            Part::Text(pieces) => pieces.iter().map(|piece| json!({"text": piece})).collect(),
            Part::Reasoning(text) => vec![json!({"text": text, "thought": true})],
            Part::Call { name, arguments, .. } => {
                let args: Value = arguments.parse().unwrap_or_default();
                let mut part = json!({"functionCall": {"name": name, "args": args}});
                if reply.calls_before(index) == 0 {
                    part["thoughtSignature"] = json!("signed-call");
                }
                vec![part]
            }
        };
        let event = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
        data_events(parts.into_iter().map(event))
    }

    fn end(&self, reply: &Reply) -> Vec<u8> {
        let reason = match reply.finish_reason() {
            Finish::Stop | Finish::ToolCalls => "STOP",
            Finish::Length => "MAX_TOKENS",
            Finish::Refusal => "SAFETY",
        };
        let tokens = reply.tokens();
        data_events([json!({"candidates": [{"finishReason": reason}], "usageMetadata": {
            "promptTokenCount": tokens.input,
            "cachedContentTokenCount": tokens.cached,
            "candidatesTokenCount": tokens.output - tokens.reasoning,
            "thoughtsTokenCount": tokens.reasoning,
        }})])
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({"error": {"code": status, "message": message, "status": "FAILED"}})
    }
}

fn item(part: &Value, from_model: bool) -> Result<Item, String> {
    let (call, result) = (&part["functionCall"], &part["functionResponse"]);
    Ok(if call.is_object() {
        let [id, name] = ["id", "name"].map(|field| string(&call[field]).into());
        Item::Call { id, name, arguments: call["args"].clone() }
    } else if result.is_object() {
        require(!string(&result["name"]).is_empty(), || "a function response has no name".into())?;
        let text = ["output", "error"].map(|field| string(&result["response"][field])).concat();
        Item::Result { id: string(&result["id"]).into(), text }
    } else if let Some(data) = part["inlineData"]["data"].as_str() {
        Item::Image(data.into())
    } else if from_model {
        Item::Assistant(string(&part["text"]).into())
    } else {
        Item::User(string(&part["text"]).into())
    })
}
