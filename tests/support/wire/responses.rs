//! OpenAI Responses.

use serde_json::{Value, json};

use super::super::{Conversation, Finish, Item, Part, Reply, Tool, array, http, string};
use super::{Chat, KEY, Wire, halves, named_events, require, signature, text_of};

#[derive(Debug)]
pub struct Responses;

impl Wire for Responses {
    fn env(&self, base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("LLM_PROVIDER", "OPENAI".into()),
            ("OPENAI_API_KEY", KEY.into()),
            ("OPENAI_USE_RESPONSES", "true".into()),
            ("OPENAI_RESPONSES_API_URL", format!("{base}/v1/responses")),
        ]
    }

    fn serves(&self, path: &str) -> bool {
        path.ends_with("/responses")
    }

    fn parse(&self, _: &http::Request, body: &Value) -> Result<Conversation, String> {
        require(body["stream"] == true && body["store"] == false, || {
            "stream, and do not store".into()
        })?;
        let tools = array(&body["tools"]).iter().map(|tool| Tool {
            name: string(&tool["name"]).into(),
            description: string(&tool["description"]).into(),
            schema: tool["parameters"].clone(),
        });
        Ok(Conversation {
            model: string(&body["model"]).into(),
            system: string(&body["instructions"]).into(),
            items: array(&body["input"]).iter().map(items).collect::<Result<Vec<_>, _>>()?.concat(),
            tools: tools.collect(),
        })
    }

    fn start(&self, _: &Reply) -> Vec<u8> {
        named_events([
            json!({"type": "response.created", "response": {"status": "in_progress", "error": null}}),
        ])
    }

    fn part(&self, reply: &Reply, index: usize) -> Vec<u8> {
        let (kind, pieces, added, done) = match &reply.parts[index] {
            Part::Text(pieces) => (
                "output_text",
                pieces.iter().map(String::as_str).collect(),
                json!({"type": "message", "role": "assistant", "content": []}),
                json!({"content": [{"type": "output_text", "text": pieces.concat()}]}),
            ),
            Part::Reasoning(text) => (
                "reasoning_summary_text",
                vec![text.as_str()],
                json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "par"}),
                json!({"summary": [{"type": "summary_text", "text": text}], "encrypted_content": signature(text)}),
            ),
            Part::Call { id, name, arguments } => (
                "function_call_arguments",
                halves(arguments).to_vec(),
                json!({"type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": ""}),
                json!({"arguments": arguments}),
            ),
        };
        let mut whole = added.clone();
        whole.as_object_mut().unwrap().extend(done.as_object().unwrap().clone());
        let item = |step, item| json!({"type": format!("response.output_item.{step}"), "output_index": index, "item": item});
        let deltas = pieces.into_iter().map(|piece| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": piece}));
        named_events([item("added", added)].into_iter().chain(deltas).chain([item("done", whole)]))
    }

    fn end(&self, reply: &Reply) -> Vec<u8> {
        let (status, details) = match reply.finish_reason() {
            Finish::Stop | Finish::ToolCalls => ("completed", Value::Null),
            Finish::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
            Finish::Refusal => ("incomplete", json!({"reason": "content_filter"})),
        };
        let tokens = reply.tokens();
        named_events([json!({"type": format!("response.{status}"), "response": {
            "status": status,
            "incomplete_details": details,
            "usage": {
                "input_tokens": tokens.input,
                "input_tokens_details": {"cached_tokens": tokens.cached},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            },
        }})])
    }

    fn error(&self, status: u16, message: &str) -> Value {
        Chat.error(status, message)
    }
}

fn items(item: &Value) -> Result<Vec<Item>, String> {
    let id = string(&item["call_id"]).to_owned();
    let (first, content) = match item["role"].as_str().unwrap_or(string(&item["type"])) {
        "user" => (Item::User(text_of(&item["content"])), &item["content"]),
        "assistant" => (Item::Assistant(text_of(&item["content"])), &item["content"]),
        "function_call_output" => {
            (Item::Result { id, text: text_of(&item["output"]) }, &item["output"])
        }
        "function_call" => {
            let arguments = string(&item["arguments"]).parse().unwrap_or_default();
            (Item::Call { id, name: string(&item["name"]).into(), arguments }, &Value::Null)
        }
        "reasoning" => {
            let text = text_of(&item["summary"]);
            require(item["encrypted_content"] == signature(&text), || {
                "invalid_encrypted_content".into()
            })?;
            (Item::Reasoning(text), &Value::Null)
        }
        other => return Err(format!("unknown item {other:?}")),
    };
    let images = array(content).iter().filter_map(|block| block["image_url"].as_str());
    Ok([first].into_iter().chain(images.map(|url| Item::Image(url.into()))).collect())
}
