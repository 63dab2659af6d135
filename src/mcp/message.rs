//! Reads what a server sends: within bounds, and more forgivingly than the SDK, which drops a
//! reply that it cannot parse and so leaves its call waiting.

use layers::json::{MAX_VALUES, count_values, mend_surrogates};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion, RequestId, ServerJsonRpcMessage};
use serde_json::{Value, json};

use crate::text;

pub const MAX_BYTES: usize = 16 << 20;
pub const TOO_LONG: &str = "its reply is over the limit of 16 MiB";
/// So much of either end of a reply holds its id.
pub const END_BYTES: usize = 128;
/// Marks an error that came without a code, or that we put in the place of a reply.
pub const NO_CODE: ErrorCode = ErrorCode(0);

/// The message in `text`, or `None` for noise. A reply that cannot be read becomes an error.
pub fn read(text: &str) -> Option<ServerJsonRpcMessage> {
    // What a server prints without a newline lands in front of its next reply.
    let (noise, json) = text.trim_end().split_at(text.find('{')?);
    let is_clean = noise.trim_start_matches('\u{feff}').trim().is_empty();
    match parse(json) {
        Ok(message) if message["method"].is_null() => reply(message),
        Ok(mut message) if is_clean => {
            message["jsonrpc"] = "2.0".into();
            serde_json::from_value(message).ok()
        }
        Ok(_) => None,
        Err(_) if !is_clean => None,
        Err(cause) => Some(failure(id_at_an_end(json)?, cause)),
    }
}

pub fn failure(id: RequestId, cause: String) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::new(NO_CODE, cause, None), Some(id))
}

/// Refuses what is past a limit before any of it is built.
pub fn parse(json: &str) -> Result<Value, String> {
    if json.len() > MAX_BYTES {
        return Err(TOO_LONG.into());
    } else if count_values(json.as_bytes()) > MAX_VALUES {
        return Err(format!("its reply is over the limit of {MAX_VALUES} JSON values"));
    }
    serde_json::from_slice(&mend_surrogates(json.as_bytes()))
        .map_err(|error| format!("its reply is not valid JSON: {error}"))
}

fn reply(mut message: Value) -> Option<ServerJsonRpcMessage> {
    let id = serde_json::from_value::<RequestId>(message["id"].take()).ok();
    let has = |key: &str| message.get(key).is_some();
    if !has("jsonrpc") && !(id.is_some() && (has("result") || has("error"))) {
        return None;
    }
    let error = &message["error"];
    if !error.is_null() {
        let code = error["code"].as_i64().and_then(|code| code.try_into().ok());
        let words = error["message"].as_str().or(error.as_str());
        // The message is often only "Invalid params", with the cause in `data`.
        let words = match (words, &error["data"]) {
            (None, _) => error.to_string(),
            (Some(words), Value::Null) => words.to_owned(),
            (Some(words), data) => format!("{words}: {}", text::head(&data.to_string(), 2000)),
        };
        let error = ErrorData::new(code.map_or(NO_CODE, ErrorCode), words, None);
        return Some(ServerJsonRpcMessage::error(error, id));
    }
    let mut result = message["result"].take();
    if let Some(revision) = result.get("protocolVersion") {
        result = greeting(revision);
    }
    Some(ServerJsonRpcMessage::response(serde_json::from_value(result).ok()?, id?))
}

/// Of the answer to `initialize` only the revision matters, and tools work alike in the oldest.
fn greeting(revision: &Value) -> Value {
    let known = ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| revision == known.as_str());
    json!({
        "protocolVersion": known.unwrap_or(&ProtocolVersion::V_2024_11_05),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "", "version": ""},
    })
}

/// The id of a reply that cannot be parsed. It stands before the result, or after it.
fn id_at_an_end(json: &str) -> Option<RequestId> {
    let bare = |end: &str| {
        let end = end.replace(char::is_whitespace, "");
        end.replace(r#""jsonrpc":"2.0","#, "").replace(r#","jsonrpc":"2.0""#, "")
    };
    let (head, tail) = (bare(text::head(json, END_BYTES)), bare(text::tail(json, END_BYTES)));
    let (before, _) = head.split_once(r#""result":"#).or_else(|| head.split_once(r#""error":"#))?;
    let id = match before {
        "{" => tail.rsplit_once(r#","id":"#)?.1.strip_suffix('}'),
        _ => before.strip_prefix(r#"{"id":"#)?.strip_suffix(','),
    };
    serde_json::from_str(id?).ok()
}
