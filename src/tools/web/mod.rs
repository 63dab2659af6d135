//! `web_fetch` and `web_search`.

mod guard;
mod html;
pub mod page;
pub mod search;

use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::arguments::{lenient, positive};
use super::{Tool, parameters};
use crate::config::Config;
use crate::policy::Action;
use crate::session::CallKind;
use crate::text;
use crate::turn::{Permit, PreparedCall};

const TIME_LIMIT: Duration = Duration::from_secs(45);

/// An address that may be fetched, as far as its text tells.
pub fn address(config: &Config, text: &str) -> Result<Url, String> {
    let text = text.trim();
    // A development server seldom has a certificate.
    let is_local = matches!(text.split([':', '/']).next(), Some("localhost" | "127.0.0.1"));
    let scheme = if is_local { "http" } else { "https" };
    let whole = if text.contains("://") { text.to_owned() } else { format!("{scheme}://{text}") };
    let url = Url::parse(&whole).map_err(|error| format!("That is not a URL: {error}."))?;
    guard::Guard::of(config).check_url(&url)?;
    Ok(url)
}

pub fn fetch() -> Tool {
    #[derive(Deserialize)]
    struct Arguments {
        url: String,
        offset: Option<i64>,
    }
    let fields = parameters(&[("url", "string", ""), ("offset?", "integer", "")]);
    lenient(
        "web_fetch",
        "Read a web page as text.",
        fields,
        |Arguments { url, offset }, session| {
            let url = address(&session.config(), &url)?;
            let title = format!("Fetching: {}", text::one_line(url.as_str(), 200));
            let mut action = Action::new("@webfetch").argument("url", url.as_str()).automatic();
            action.aliases.push("@webfetch fetch".into());
            let work = move |permit: Permit| {
                page::read(permit.turn.session.config(), url.clone(), positive(offset).unwrap_or(0))
            };
            Ok(PreparedCall::new(title, CallKind::Fetch, action, work).timeout(TIME_LIMIT))
        },
    )
}

pub fn search() -> Tool {
    #[derive(Deserialize)]
    struct Arguments {
        query: String,
    }
    let fields = parameters(&[("query", "string", "")]);
    lenient("web_search", "Search the web.", fields, |Arguments { query }, _| {
        let query = text::one_line(&query, 400);
        if query.is_empty() {
            return Err("`query` is empty.".into());
        }
        let title = format!("Searching: {query}");
        let mut action = Action::new("@websearch").argument("query", &query).automatic();
        action.aliases.push("@websearch search".into());
        let work = move |permit: Permit| search::run(permit.turn.session.config(), query.clone());
        Ok(PreparedCall::new(title, CallKind::Search, action, work).timeout(TIME_LIMIT))
    })
}
