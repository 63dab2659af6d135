//! Turns a server's result into what the model reads.

use serde_json::Value;

use super::message;
use crate::llm::Image;
use crate::text;
use crate::tools::image;
use crate::turn::Output;

const MAX_IMAGES: usize = 8;

/// The output of a tool call.
pub fn of_tool(result: &Value) -> Output {
    if !result.is_object() || !(result["content"].is_array() || result["content"].is_null()) {
        return Output::failure(format!(
            "The server's reply is no tool result: {}",
            text::head(&result.to_string(), 2000)
        ));
    }
    if result["resultType"].as_str().is_some_and(|kind| kind != "complete") {
        return Output::failure(
            "The server wants to run a background task, which this client does not offer.",
        );
    }
    let is_known = |key: &String| {
        matches!(&**key, "content" | "structuredContent" | "isError" | "resultType" | "_meta")
    };
    // A server that was written by hand may give its answer bare.
    if result.as_object().is_some_and(|map| !map.is_empty() && !map.keys().any(is_known)) {
        return result.to_string().into();
    }
    let mut output = Output { failed: result["isError"] == true, ..Output::default() };
    let blocks = result["content"].as_array().into_iter().flatten();
    let mut parts: Vec<_> = blocks.map(|block| describe(block, &mut output.images)).collect();
    // Most servers repeat their structured result as text, and once is enough.
    let structured = &result["structuredContent"];
    if !structured.is_null() && !parts.iter().any(|part| repeats(part, structured)) {
        parts.push(structured.to_string());
    }
    Output { text: joined(&parts), ..output }
}

/// The text and the images of some content blocks, such as those of a prompt or a resource.
pub fn of_blocks(blocks: &[Value]) -> Output {
    let mut images = Vec::new();
    let parts: Vec<_> = blocks.iter().map(|block| describe(block, &mut images)).collect();
    Output { images, ..joined(&parts).into() }
}

fn joined(parts: &[String]) -> String {
    let text = parts.join("\n");
    if text.trim().is_empty() { "(no output)".into() } else { text }
}

/// Whether this text is the structured result, or the one value that it wraps.
fn repeats(text: &str, structured: &Value) -> bool {
    let is_wrapped = structured
        .as_object()
        .is_some_and(|map| map.len() == 1 && map.values().any(|only| only == text));
    is_wrapped || message::parse(text).is_ok_and(|parsed| parsed == *structured)
}

/// The text of one block. An image is added to `images`, and its text gives its number.
fn describe(block: &Value, images: &mut Vec<Image>) -> String {
    let body = if block["type"] == "resource" { &block["resource"] } else { block };
    let part = |key: &str| body[key].as_str().unwrap_or_default();
    let untyped = if block["text"].is_string() { "text" } else { "unknown" };
    let kind = block["type"].as_str().unwrap_or(untyped);
    let uri = part("uri");
    let data = body["data"].as_str().or(body["blob"].as_str());
    match (kind, data) {
        ("text", _) => part("text").to_owned(),
        ("resource", None) => format!("[resource {uri}]\n{}", part("text")),
        ("resource_link", _) => format!("[link {uri}] {} {}", part("name"), part("description")),
        (_, Some(data)) if kind == "image" || part("mimeType").starts_with("image/") => {
            match image::check_base64(data) {
                Ok(_) if images.len() == MAX_IMAGES => {
                    format!("[image left out: the limit is {MAX_IMAGES}]")
                }
                Ok(image) => {
                    images.push(image);
                    format!("[image {}]", images.len())
                }
                Err(cause) => format!("[image left out: {cause}]"),
            }
        }
        _ => format!("[{kind} content left out: {} {uri}]", part("mimeType")),
    }
}
