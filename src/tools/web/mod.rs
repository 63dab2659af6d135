//! `web_fetch` and `web_search`.

mod guard;
mod html;
pub mod page;
pub mod search;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::arguments::positive;
use super::{Access, BuiltIn, ToolInfo};
use crate::config::Config;
use crate::session::{CallKind, Session};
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

#[derive(Deserialize, JsonSchema)]
pub struct FetchArguments {
    url: String,
    offset: Option<i64>,
}

pub struct WebFetch;

impl BuiltIn for WebFetch {
    type Args = FetchArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "web_fetch",
        description: "Read a web page as text.",
        aliases: &["WebFetch"],
        original_names: &["webfetch"],
        subject: "@webfetch",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: FetchArguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let FetchArguments { url, offset } = arguments;
        let url = address(&session.config(), &url)?;
        let title = format!("Fetching: {}", text::one_line(url.as_str(), 200));
        let mut action = Self::INFO.action().argument("url", url.as_str()).automatic();
        action.aliases.push("@webfetch fetch".into());
        let work = move |permit: Permit| {
            page::read(permit.turn.session.config(), url.clone(), positive(offset).unwrap_or(0))
        };
        Ok(PreparedCall::new(title, CallKind::Fetch, action, work).timeout(TIME_LIMIT))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SearchArguments {
    query: String,
}

pub struct WebSearch;

impl BuiltIn for WebSearch {
    type Args = SearchArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "web_search",
        description: "Search the web.",
        aliases: &["WebSearch"],
        original_names: &["websearch"],
        subject: "@websearch",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: SearchArguments, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let query = text::one_line(&arguments.query, 400);
        if query.is_empty() {
            return Err("`query` is empty.".into());
        }
        let title = format!("Searching: {query}");
        let mut action = Self::INFO.action().argument("query", &query).automatic();
        action.aliases.push("@websearch search".into());
        let work = move |permit: Permit| search::run(permit.turn.session.config(), query.clone());
        Ok(PreparedCall::new(title, CallKind::Search, action, work).timeout(TIME_LIMIT))
    }
}
