//! Reads what a server sends: within bounds, and more forgivingly than the SDK, which drops a
//! reply that it cannot parse and so leaves its call waiting.

use layers::json::{MAX_VALUES, count_values, mend_surrogates};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion, RequestId, ServerJsonRpcMessage};
use serde_json::{Value, json};

use crate::text;

pub const MAX_BYTES: usize = 16 << 20;
/// A reply has its id within this many bytes of one of its ends.
pub const END_BYTES: usize = 128;
/// This marks an error that came without a code, or that we put in the place of a reply.
pub const NO_CODE: ErrorCode = ErrorCode(0);

/// Why a server's text was not read as JSON.
#[derive(Debug, thiserror::Error)]
pub enum UnreadableReply {
    #[error("its reply is over the limit of 16 MiB")]
    TooLong,
    #[error("its reply is over the limit of {MAX_VALUES} JSON values")]
    TooManyValues,
    #[error("its reply is not valid JSON: {0}")]
    NotJson(#[from] serde_json::Error),
}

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
        Err(cause) => Some(failure(id_at_an_end(json)?, cause.to_string())),
    }
}

/// An error to stand in for the reply to this request.
pub fn failure(id: RequestId, cause: String) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::new(NO_CODE, cause, None), Some(id))
}

/// Parses JSON, but refuses what is past a limit before any of it is built.
pub fn parse(json: &str) -> Result<Value, UnreadableReply> {
    if json.len() > MAX_BYTES {
        return Err(UnreadableReply::TooLong);
    }
    if count_values(json.as_bytes()) > MAX_VALUES {
        return Err(UnreadableReply::TooManyValues);
    }
    Ok(serde_json::from_slice(&mend_surrogates(json.as_bytes()))?)
}

/// Reads a message that has no method as a response or an error, unless it is only a log line.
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
        // The SDK looks in `data` for the revisions that a server supports.
        let data = error.get("data").cloned();
        let error = ErrorData::new(code.map_or(NO_CODE, ErrorCode), words, data);
        return Some(ServerJsonRpcMessage::error(error, id));
    }
    let mut result = message["result"].take();
    if result.get("protocolVersion").is_some() {
        result = greeting(&result);
    }
    Some(ServerJsonRpcMessage::response(serde_json::from_value(result).ok()?, id?))
}

/// The answer to `initialize`, reduced to what we use and so certain to parse. An unknown revision
/// counts as the oldest, in which all that we use works alike.
fn greeting(answer: &Value) -> Value {
    let is_answered = |known: &&ProtocolVersion| answer["protocolVersion"] == known.as_str();
    let revision = ProtocolVersion::KNOWN_VERSIONS.iter().find(is_answered);
    let mut capabilities = json!({"tools": {}});
    for name in ["prompts", "resources"] {
        if answer["capabilities"][name].is_object() {
            capabilities[name] = json!({});
        }
    }
    json!({
        "protocolVersion": revision.unwrap_or(&ProtocolVersion::V_2024_11_05),
        "capabilities": capabilities,
        "serverInfo": {"name": "", "version": ""},
        "instructions": answer["instructions"].as_str().unwrap_or_default(),
    })
}

/// The id of a reply that cannot be parsed. It stands before the result, or after it.
fn id_at_an_end(json: &str) -> Option<RequestId> {
    let bare = |end: &str| {
        let end = end.replace(char::is_whitespace, "");
        end.replace(r#""jsonrpc":"2.0","#, "").replace(r#","jsonrpc":"2.0""#, "")
    };
    let head = bare(text::head(json, END_BYTES));
    let tail = bare(text::tail(json, END_BYTES));
    let (before, _) = head.split_once(r#""result":"#).or_else(|| head.split_once(r#""error":"#))?;
    let id = match before {
        "{" => tail.rsplit_once(r#","id":"#)?.1.strip_suffix('}'),
        _ => before.strip_prefix(r#"{"id":"#)?.strip_suffix(','),
    };
    serde_json::from_str(id?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_cut_off_fails_the_request_at_either_end_of_it() {
        for text in [r#"{"id": 7, "result": {"cont"#, r#"{"result":{"cont,"jsonrpc":"2.0","id":7}"#]
        {
            let error = json!(read(text).unwrap());
            assert_eq!((&error["id"], &error["error"]["code"]), (&json!(7), &json!(0)), "{text}");
        }
    }

    #[test]
    fn log_lines_are_noise() {
        for text in ["starting", r#"{"level":"info","id":0}"#, r#"sent {"method":"ping","id":1}"#] {
            assert!(read(text).is_none(), "{text}");
        }
    }
}
