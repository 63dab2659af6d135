//! Fetches one page, and gives a window of its text.

use std::net::SocketAddr;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, redirect};
use url::Url;

use super::guard::Guard;
use super::html;
use crate::config::Config;
use crate::net::http;
use crate::tools::image;
use crate::turn::Output;
use crate::{sys, text};

const MAX_REDIRECTS: usize = 10;
const MAX_BODY_BYTES: usize = 5 << 20;
const WINDOW_BYTES: usize = 16_000;

pub(super) async fn read(config: Arc<Config>, url: Url, offset: usize) -> Result<Output, String> {
    let mut response = send(&config, &url, Client::get).await?;
    let (status, reached) = (response.status(), response.url().clone());
    let kind = header(&response, "content-type").unwrap_or_default().to_lowercase();
    let (mut body, mut notes) = (Vec::new(), String::new());
    while notes.is_empty() {
        match response.chunk().await {
            Ok(None) => break,
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Err(_) => notes += "\n[The connection broke, so the page is incomplete.]",
        }
        if body.len() > MAX_BODY_BYTES {
            notes += "\n[Only the first 5 MiB of the page were read.]";
        }
    }
    if status.is_success() && kind.starts_with("image/") && !kind.contains("svg") {
        let images =
            vec![image::check(&body).map_err(|cause| format!("It cannot be shown: {cause}."))?];
        return Ok(Output { images, ..format!("The image at {reached}").into() });
    }
    let page = sys::blocking(move || as_text(&body, &kind)).await;
    if !status.is_success() {
        return Err(format!("HTTP {status}\n{}", text::head(&page.unwrap_or_default(), 1000)));
    }
    let page = page?;
    let start = page.floor_char_boundary(offset);
    let window = text::head(&page[start..], WINDOW_BYTES);
    let (end, length) = (start + window.len(), page.len());
    if end < length {
        notes += &format!("\n[{} more bytes: call again with offset {end}.]", length - end);
    } else if window.trim().is_empty() {
        notes += &format!("[No text here: the page has {length} bytes of it.]");
    }
    let moved = if reached == url { String::new() } else { format!("[Redirected to {reached}]\n") };
    Ok(format!("{moved}{window}{notes}").into())
}

/// Sends `request`, and follows redirects by hand so that the guard sees each hop. Another origin
/// gets a plain GET, without the request's headers.
pub async fn send(
    config: &Config,
    first: &Url,
    request: impl Fn(&Client, Url) -> RequestBuilder,
) -> Result<Response, String> {
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let response = match url.origin() == first.origin() {
            true => hop(config, &url, &request).await?,
            false => hop(config, &url, Client::get).await?,
        };
        match header(&response, "location").filter(|_| response.status().is_redirection()) {
            Some(location) => {
                url = url.join(&location).map_err(|_| "The page redirects to no valid address.")?
            }
            None => return Ok(response),
        }
    }
    Err(format!("The page redirects more than {MAX_REDIRECTS} times."))
}

async fn hop(
    config: &Config,
    url: &Url,
    request: impl Fn(&Client, Url) -> RequestBuilder,
) -> Result<Response, String> {
    let guard = Guard::of(config);
    guard.check_url(url)?;
    // Without this header, a server may choose any coding.
    let plain = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
    let mut client =
        http::builder(config)?.redirect(redirect::Policy::none()).default_headers(plain);
    let mut unknown = false;
    if let Some(name) = url.domain() {
        // The connection is pinned to the answer that was judged: a second look-up could differ.
        // With no answer, only a proxy can go on.
        let found = tokio::net::lookup_host((name, 0)).await;
        let addresses: Vec<SocketAddr> = found.into_iter().flatten().collect();
        addresses.iter().try_for_each(|address| guard.check_address(address.ip()))?;
        (client, unknown) = (client.resolve_to_addrs(name, &addresses), addresses.is_empty());
    }
    let failed = |error: reqwest::Error| {
        let cause = if unknown { "its name was not found".into() } else { http::cause(&error) };
        format!("{} cannot be reached: {cause}.", url.host_str().unwrap_or_default())
    };
    request(&client.build().map_err(failed)?, url.clone()).send().await.map_err(failed)
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

fn as_text(body: &[u8], kind: &str) -> Result<String, String> {
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_lowercase();
    let is_html = kind.contains("html") || (kind.is_empty() && start.contains("<html"));
    let declared = charset(kind).or_else(|| charset(&start).filter(|_| is_html));
    let (text, ..) = declared.unwrap_or(UTF_8).decode(body);
    if kind.contains("pdf") || text::head(&text, 8192).contains('\0') {
        return Err(format!("It is not text ({kind})."));
    }
    Ok(if is_html { html::to_text(&text) } else { text.into_owned() })
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(label.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}
