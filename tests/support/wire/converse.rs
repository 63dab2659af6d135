//! Amazon Bedrock's Converse stream.

use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

use super::super::{Conversation, Finish, Item, Part, Reply, Tool, array, http, string};
use super::{KEY, Wire, halves, require, signature, text_of};

#[derive(Debug)]
pub struct Converse;

impl Converse {
    /// A binary frame. `header` is `:event-type` or `:exception-type`.
    pub fn frame(header: &'static str, kind: &'static str, payload: &Value) -> Vec<u8> {
        let header = Header::new(header, HeaderValue::String(kind.into()));
        let (message, mut bytes) =
            (Message::new(payload.to_string()).add_header(header), Vec::new());
        aws_smithy_eventstream::frame::write_message_to(&message, &mut bytes).unwrap();
        bytes
    }
}

fn event(kind: &'static str, payload: Value) -> Vec<u8> {
    Converse::frame(":event-type", kind, &payload)
}

impl Wire for Converse {
    fn env(&self, base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("LLM_PROVIDER", "BEDROCK".into()),
            ("AWS_BEARER_TOKEN_BEDROCK", KEY.into()),
            ("BEDROCK_BASE_URL", base.into()),
        ]
    }

    fn serves(&self, path: &str) -> bool {
        path.ends_with("/converse-stream")
    }

    fn parse(&self, request: &http::Request, body: &Value) -> Result<Conversation, String> {
        let tools = array(&body["toolConfig"]["tools"]).iter().map(|tool| &tool["toolSpec"]);
        let tools = tools.map(|spec| Tool {
            name: string(&spec["name"]).into(),
            description: string(&spec["description"]).into(),
            schema: spec["inputSchema"]["json"].clone(),
        });
        let (messages, mut items) = (array(&body["messages"]), Vec::new());
        let alternate = messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]);
        require(alternate, || "the roles must alternate".into())?;
        for message in messages {
            for block in array(&message["content"]).iter().filter(|b| b.get("cachePoint").is_none())
            {
                items.push(item(block, message["role"] == "assistant")?);
            }
        }
        let calls = items.iter().any(|item| matches!(item, Item::Call { .. }));
        require(!calls || body["toolConfig"].is_object(), || "calls need a toolConfig".into())?;
        Ok(Conversation {
            model: request.path.rsplit('/').nth(1).unwrap_or_default().into(),
            system: text_of(&body["system"]),
            items,
            tools: tools.collect(),
        })
    }

    fn content_type(&self) -> &'static str {
        "application/vnd.amazon.eventstream"
    }

    fn start(&self, _: &Reply) -> Vec<u8> {
        event("messageStart", json!({"role": "assistant"}))
    }

    fn part(&self, reply: &Reply, index: usize) -> Vec<u8> {
        let mut frames = Vec::new();
        let deltas = match &reply.parts[index] {
            Part::Text(pieces) => pieces.iter().map(|piece| json!({"text": piece})).collect(),
            Part::Reasoning(text) => vec![
                json!({"reasoningContent": {"text": text}}),
                json!({"reasoningContent": {"signature": signature(text)}}),
            ],
            Part::Call { id, name, arguments } => {
                let start = json!({"toolUse": {"toolUseId": id, "name": name}});
                frames =
                    event("contentBlockStart", json!({"contentBlockIndex": index, "start": start}));
                halves(arguments).map(|piece| json!({"toolUse": {"input": piece}})).to_vec()
            }
        };
        for delta in deltas {
            frames.extend(event(
                "contentBlockDelta",
                json!({"contentBlockIndex": index, "delta": delta}),
            ));
        }
        [frames, event("contentBlockStop", json!({"contentBlockIndex": index}))].concat()
    }

    fn end(&self, reply: &Reply) -> Vec<u8> {
        let reason = match reply.finish_reason() {
            Finish::Stop => "end_turn",
            Finish::ToolCalls => "tool_use",
            Finish::Length => "max_tokens",
            Finish::Refusal => "content_filtered",
        };
        let tokens = reply.tokens();
        let usage = json!({
            "inputTokens": tokens.input - tokens.cached,
            "cacheReadInputTokens": tokens.cached,
            "outputTokens": tokens.output,
        });
        [
            event("messageStop", json!({"stopReason": reason})),
            event("metadata", json!({"usage": usage})),
        ]
        .concat()
    }

    fn error(&self, _: u16, message: &str) -> Value {
        json!({"message": message})
    }
}

fn item(block: &Value, from_model: bool) -> Result<Item, String> {
    let (call, result) = (&block["toolUse"], &block["toolResult"]);
    let reasoning = &block["reasoningContent"]["reasoningText"];
    Ok(if call.is_object() {
        let [id, name] = ["toolUseId", "name"].map(|field| string(&call[field]).into());
        Item::Call { id, name, arguments: call["input"].clone() }
    } else if result.is_object() {
        Item::Result { id: string(&result["toolUseId"]).into(), text: text_of(&result["content"]) }
    } else if let Some(text) = reasoning["text"].as_str() {
        require(reasoning["signature"] == signature(text), || "invalid `signature`".into())?;
        Item::Reasoning(text.into())
    } else if let Some(data) = block["image"]["source"]["bytes"].as_str() {
        Item::Image(data.into())
    } else if from_model {
        Item::Assistant(string(&block["text"]).into())
    } else {
        Item::User(string(&block["text"]).into())
    })
}
