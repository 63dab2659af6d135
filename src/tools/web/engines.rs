//! The search engines behind `web_search`.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::found::Found;
use super::{duckduckgo, html};
use crate::config::settings::SearchChoice;
use crate::config::{Config, settings};
use crate::net::http;
use crate::sys;
use crate::turn::Output;

const MAX_RESULTS: usize = 10;
const MAX_REPLY_BYTES: usize = 2 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Searxng,
    Brave,
    DuckDuckGo,
}

impl Backend {
    /// In the order in which `auto` tries them.
    pub const ALL: [Self; 3] = [Self::Searxng, Self::Brave, Self::DuckDuckGo];

    pub fn name(self) -> &'static str {
        match self {
            Self::Searxng => "searxng",
            Self::Brave => "brave",
            Self::DuckDuckGo => "duckduckgo",
        }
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
        let request = request.timeout(TIME_LIMIT).build().map_err(|error| http::cause(&error))?;
        http::load_roots(config, request.url()).await;
        let response = client.execute(request).await.map_err(|error| http::cause(&error))?;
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
        if self == Self::DuckDuckGo {
            return duckduckgo::results(body);
        }
        let reply: Reply = serde_json::from_str(body).map_err(|_| match body.len() {
            MAX_REPLY_BYTES.. => "its reply is over 2 MiB",
            _ => "its reply is not JSON with a list of results",
        })?;
        let listed = match (reply.results, reply.web) {
            (Some(listed), _) if listed.is_empty() && !reply.unresponsive_engines.is_empty() => {
                return Err("the engines behind it did not answer, or are blocking it".into());
            }
            (Some(listed), _) | (None, Some(Web { results: listed })) => listed,
            // Brave leaves out `web` when it has found nothing.
            (None, None) if reply.kind.as_deref() == Some("search") => Vec::new(),
            (None, None) => return Err("its reply holds no list of results".into()),
        };
        let plain = |text: Option<String>| {
            let text = text.unwrap_or_default();
            if self == Self::Brave { html::words(&text) } else { text }
        };
        let found = |result: Listed| {
            let snippet = plain(result.content.or(result.description));
            Some(Found { title: plain(result.title), url: result.url?, snippet })
        };
        Ok(listed.into_iter().filter_map(found).collect())
    }
}

/// A reply of SearXNG, which has the first two fields, or of Brave, which has the last two.
#[derive(Deserialize)]
struct Reply {
    results: Option<Vec<Listed>>,
    #[serde(default)]
    unresponsive_engines: Vec<serde::de::IgnoredAny>,
    #[serde(rename = "type")]
    kind: Option<String>,
    web: Option<Web>,
}

#[derive(Deserialize)]
struct Web {
    results: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
    description: Option<String>,
}

/// Asks the engines in turn until one has results.
pub async fn search(config: Arc<Config>, query: String) -> Result<Output, String> {
    let mut faults = Vec::new();
    let mut has_answer = false;
    for backend in Backend::order(&config) {
        match backend.ask(&config, &query).await {
            Ok(results) if results.is_empty() => has_answer = true,
            Ok(results) => {
                let entries: Vec<_> =
                    results.iter().take(MAX_RESULTS).map(Found::to_string).collect();
                return Ok(entries.join("\n\n").into());
            }
            Err(cause) => faults.push(format!("{}: {cause}", backend.name())),
        }
    }
    let faults = faults.join("; ");
    if !has_answer {
        Err(format!("The search failed. {faults}."))
    } else if faults.is_empty() {
        Ok("No results.".to_owned().into())
    } else {
        Ok(format!("No results, but not every engine answered. {faults}.").into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_answer_is_told_from_no_answer() {
        for (backend, body, is_answer) in [
            (Backend::Searxng, r#"{"results": [], "unresponsive_engines": []}"#, true),
            (
                Backend::Searxng,
                r#"{"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}"#,
                false,
            ),
            (Backend::Brave, r#"{"type": "search"}"#, true),
            (Backend::Brave, r#"{"type": "ErrorResponse"}"#, false),
        ] {
            assert_eq!(backend.read(body).is_ok(), is_answer, "{body}");
        }
    }
}
