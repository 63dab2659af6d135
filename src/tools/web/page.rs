//! Fetches one page, and gives a window of its text.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use reqwest::Client;
use url::Url;

use super::html;
use super::request::{header, send};
use crate::session::Session;
use crate::tools::{image, pdf};
use crate::turn::Output;
use crate::{sys, text};

const MAX_BODY_BYTES: usize = 5 << 20;
const WINDOW_BYTES: usize = 16_000;

pub(super) async fn read(session: Arc<Session>, url: Url, offset: usize) -> Result<Output, String> {
    let mut response = send(&session, &url, Client::get).await?;
    let status = response.status();
    let reached = response.url().clone();
    let media_type = header(&response, "content-type").unwrap_or_default().to_lowercase();
    let mut body = Vec::new();
    let mut notes = String::new();
    while notes.is_empty() {
        match response.chunk().await {
            Ok(None) => break,
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Err(_) => notes += "\n[The connection broke, so the page is incomplete.]",
        }
        // A PDF cannot be read in part, so it may be as large as one on the disk.
        let limit = if pdf::is_pdf(&body) { pdf::MAX_BYTES } else { MAX_BODY_BYTES };
        if body.len() > limit {
            notes += &format!("\n[Only the first {} MiB of the page were read.]", limit >> 20);
        }
    }
    if status.is_success() && media_type.starts_with("image/") && !media_type.contains("svg") {
        let images =
            vec![image::check(&body).map_err(|cause| format!("It cannot be shown: {cause}."))?];
        return Ok(Output { images, ..format!("The image at {reached}").into() });
    }
    let page = sys::blocking(move || as_text(&body, &media_type)).await;
    if !status.is_success() {
        return Err(format!("HTTP {status}\n{}", text::head(&page.unwrap_or_default(), 1000)));
    }
    let page = page.map_err(|cause| cause + &notes)?;
    let start = page.floor_char_boundary(offset);
    let window = text::head(&page[start..], WINDOW_BYTES);
    let end = start + window.len();
    let length = page.len();
    if end < length {
        notes += &format!("\n[{} more bytes: call again with offset {end}.]", length - end);
    } else if window.trim().is_empty() {
        notes += &format!("[No text here: the page has {length} bytes of it.]");
    }
    let moved = if reached == url { String::new() } else { format!("[Redirected to {reached}]\n") };
    Ok(format!("{moved}{window}{notes}").into())
}

fn as_text(body: &[u8], media_type: &str) -> Result<String, String> {
    if pdf::is_pdf(body) {
        return pdf::to_text(body).map_err(|cause| format!("It cannot be read: {cause}."));
    }
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_lowercase();
    let is_html = media_type.contains("html") || (media_type.is_empty() && start.contains("<html"));
    let declared = charset(media_type).or_else(|| charset(&start).filter(|_| is_html));
    let (text, ..) = declared.unwrap_or(UTF_8).decode(body);
    if text::head(&text, 8192).contains('\0') {
        return Err(format!("It is not text ({media_type})."));
    }
    Ok(if is_html { html::to_text(&text) } else { text.into_owned() })
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(label.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}
