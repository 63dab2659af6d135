//! The search engines behind `web_search`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::html;
use crate::config::settings::SearchChoice;
use crate::config::{Config, settings};
use crate::net::http;
use crate::turn::Output;
use crate::{sys, text};

const MAX_RESULTS: usize = 10;
const MAX_REPLY_BYTES: usize = 2 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Searxng,
    Brave,
    DuckDuckGo,
}

struct Found {
    title: String,
    url: String,
    snippet: String,
}

impl Backend {
    /// In the order in which `auto` tries them.
    pub const ALL: [Self; 3] = [Self::Searxng, Self::Brave, Self::DuckDuckGo];

    pub fn name(self) -> &'static str {
        ["searxng", "brave", "duckduckgo"][self as usize]
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|backend| backend.name().eq_ignore_ascii_case(name))
    }

    /// The setting that it needs and does not have.
    pub fn lacks(self, config: &Config) -> Option<&'static str> {
        let needed = match self {
            Self::Searxng => &settings::SEARXNG_URL,
            Self::Brave => &settings::BRAVE_KEY,
            Self::DuckDuckGo => return None,
        };
        config.get(needed).is_empty().then_some(needed.name)
    }

    /// The engine that the user has chosen, unless they leave it to us.
    pub fn chosen(config: &Config) -> Option<Self> {
        match config.get(&settings::WEB_SEARCH) {
            SearchChoice::Auto => None,
            SearchChoice::Searxng => Some(Self::Searxng),
            SearchChoice::Brave => Some(Self::Brave),
            SearchChoice::DuckDuckGo => Some(Self::DuckDuckGo),
        }
    }

    /// The user's choice alone, so that no query goes to another; else all that are set up.
    pub fn order(config: &Config) -> Vec<Self> {
        match Self::chosen(config) {
            Some(chosen) => vec![chosen],
            None => {
                Self::ALL.into_iter().filter(|backend| backend.lacks(config).is_none()).collect()
            }
        }
    }

    async fn ask(self, config: &Config, query: &str) -> Result<Vec<Found>, String> {
        if let Some(setting) = self.lacks(config) {
            return Err(format!("{setting} is not set"));
        }
        let client = http::client(config)?;
        let request = match self {
            Self::Searxng => {
                let base = config.get(&settings::SEARXNG_URL);
                let base = base.trim_end_matches('/').trim_end_matches("/search");
                client.get(format!("{base}/search")).query(&[("q", query), ("format", "json")])
            }
            Self::Brave => (client.get(config.get(&settings::BRAVE_URL)).query(&[("q", query)]))
                .header("accept", "application/json")
                .header("x-subscription-token", config.get(&settings::BRAVE_KEY)),
            Self::DuckDuckGo => {
                client.post(config.get(&settings::DUCKDUCKGO_URL)).form(&[("q", query)])
            }
        };
        let response =
            request.timeout(TIME_LIMIT).send().await.map_err(|error| http::cause(&error))?;
        match (self, response.status().as_u16()) {
            (_, 200) => {}
            (Self::DuckDuckGo, 202) | (_, 429) => {
                return Err("it is limiting requests; try later".into());
            }
            (Self::Searxng, 403) => {
                return Err("HTTP 403; add `json` to its `search.formats`".into());
            }
            (Self::Brave, status @ (401 | 422)) => {
                return Err(format!("HTTP {status}; check BRAVE_API_KEY"));
            }
            (_, status) => return Err(format!("HTTP {status}")),
        }
        let body = http::body(response, MAX_REPLY_BYTES).await;
        sys::blocking(move || self.read(&String::from_utf8_lossy(&body))).await
    }

    fn read(self, body: &str) -> Result<Vec<Found>, String> {
        let (list, snippet) = match self {
            Self::Searxng => ("/results", "content"),
            Self::Brave => ("/web/results", "description"),
            Self::DuckDuckGo => {
                return Ok(body
                    .split("result__a")
                    .skip(1)
                    .filter_map(duckduckgo_result)
                    .take(MAX_RESULTS)
                    .collect());
            }
        };
        let reply: Value = serde_json::from_str(body).map_err(|_| match body.len() {
            MAX_REPLY_BYTES.. => "its reply is over 2 MiB",
            _ => "its reply is not JSON",
        })?;
        let found = |result: &Value| {
            let part = |key: &str| {
                let text = result[key].as_str().unwrap_or_default();
                if self == Self::Brave { html::words(text) } else { text.to_owned() }
            };
            Some(Found {
                title: part("title"),
                url: result["url"].as_str()?.into(),
                snippet: part(snippet),
            })
        };
        Ok(reply
            .pointer(list)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(found)
            .take(MAX_RESULTS)
            .collect())
    }
}

/// From a result's link on: its target is wrapped in a redirect, as `uddg`. Adverts give `None`.
fn duckduckgo_result(html: &str) -> Option<Found> {
    let inside = |html: &str| Some(html::words(html.split_once('>')?.1.split_once("</a>")?.0));
    let link = html::attribute(html.split_once('>')?.0, "href")?;
    let link = Url::parse("https://duckduckgo.com").ok()?.join(&link).ok()?;
    let target = link.query_pairs().find(|(key, _)| key == "uddg");
    let url = target.map_or_else(|| link.to_string(), |(_, target)| target.into_owned());
    let snippet = html.split_once("result__snippet").and_then(|(_, rest)| inside(rest));
    let found = Found { title: inside(html)?, url, snippet: snippet.unwrap_or_default() };
    Some(found).filter(|found| !found.url.contains("duckduckgo.com/y.js"))
}

pub(super) async fn run(config: Arc<Config>, query: String) -> Result<Output, String> {
    let (mut faults, mut answered) = (Vec::new(), false);
    for backend in Backend::order(&config) {
        match backend.ask(&config, &query).await {
            Ok(results) if results.is_empty() => answered = true,
            Ok(results) => {
                let entry = |Found { title, url, snippet }: &Found| {
                    let [title, url, snippet] =
                        [title, url, snippet].map(|part| text::one_line(part, 500));
                    format!("{title}\n{url}\n{snippet}")
                };
                return Ok(results.iter().map(entry).collect::<Vec<_>>().join("\n\n").into());
            }
            Err(cause) => faults.push(format!("{}: {cause}", backend.name())),
        }
    }
    match answered {
        true => Ok("No results.".to_owned().into()),
        false => Err(format!("The search failed. {}.", faults.join("; "))),
    }
}
