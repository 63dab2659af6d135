//! `web_search`.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::engines;
use crate::session::{CallKind, Session};
use crate::text;
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Permit, PreparedCall};

const TIME_LIMIT: Duration = Duration::from_secs(45);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    query: String,
}

pub struct WebSearch;

impl BuiltIn for WebSearch {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "web_search",
        description: "Search the web.",
        aliases: &["WebSearch"],
        in_agent_files: &["google_web_search"],
        original_names: &["websearch"],
        subject: "@websearch",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let query = text::one_line(&arguments.query, 400);
        if query.is_empty() {
            return Err("`query` is empty.".into());
        }
        let title = format!("Searching: {query}");
        let mut action = Self::INFO.action().argument("query", &query).automatic();
        action.aliases.push("@websearch search".into());
        let work =
            move |permit: Permit| engines::search(permit.turn.session.config(), query.clone());
        Ok(PreparedCall::new(title, CallKind::Search, action, work).timeout(TIME_LIMIT))
    }
}
