//! Makes HTTP requests to addresses that the model chose, under the guard.

use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, redirect};
use url::Url;

use crate::config::Config;
use crate::net::guard::Guard;
use crate::net::http;
use crate::policy::hosts;
use crate::session::Session;

const MAX_REDIRECTS: usize = 10;

/// An address that may be fetched, as far as its text tells.
pub fn address(config: &Config, text: &str) -> Result<Url, String> {
    let text = text.trim();
    // A development server seldom has a certificate.
    let is_local = matches!(text.split([':', '/']).next(), Some("localhost" | "127.0.0.1"));
    let scheme = if is_local { "http" } else { "https" };
    let whole = if text.contains("://") { text.to_owned() } else { format!("{scheme}://{text}") };
    let url = Url::parse(&whole).map_err(|error| format!("That is not a URL: {error}."))?;
    Guard::of(config).check_url(&url)?;
    Ok(url)
}

/// Sends `request`, and follows redirects by hand so that the policy and the guard see each hop.
/// Another origin gets a plain GET, without the request's headers.
pub async fn send(
    session: &Arc<Session>,
    first: &Url,
    request: impl Fn(&Client, Url) -> RequestBuilder,
) -> Result<Response, String> {
    let config = &session.config();
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        Guard::of(config).check_url(&url)?;
        hosts::admit_fetch(session, &url).await?;
        let response = if url.origin() == first.origin() {
            send_once(config, &url, &request).await?
        } else {
            send_once(config, &url, Client::get).await?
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

async fn send_once(
    config: &Config,
    url: &Url,
    request: impl Fn(&Client, Url) -> RequestBuilder,
) -> Result<Response, String> {
    let guard = Guard::of(config);
    guard.check_url(url)?;
    http::load_roots(config, url).await;
    // Without this header, a server may choose any coding.
    let plain = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
    let mut client =
        http::builder(config)?.redirect(redirect::Policy::none()).default_headers(plain);
    let mut name_is_unknown = false;
    if let Some(name) = url.domain() {
        // The connection is pinned to the answer that was judged: a second look-up could differ.
        // With no answer, only a proxy can go on.
        let found = tokio::net::lookup_host((name, 0)).await;
        let addresses: Vec<SocketAddr> = found.into_iter().flatten().collect();
        addresses.iter().try_for_each(|address| guard.check_address(address.ip()))?;
        client = client.resolve_to_addrs(name, &addresses);
        name_is_unknown = addresses.is_empty();
    }
    let failed = |error: reqwest::Error| {
        let cause =
            if name_is_unknown { "its name was not found".into() } else { http::cause(&error) };
        format!("{} cannot be reached: {cause}.", url.host_str().unwrap_or_default())
    };
    request(&client.build().map_err(failed)?, url.clone()).send().await.map_err(failed)
}

pub fn header(response: &Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}
