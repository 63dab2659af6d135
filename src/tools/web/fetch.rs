//! `web_fetch`.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::page;
use super::request::address;
use crate::session::{CallKind, Session};
use crate::text;
use crate::tools::arguments::positive;
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Permit, PreparedCall};

const TIME_LIMIT: Duration = Duration::from_secs(45);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    url: String,
    offset: Option<i64>,
}

pub struct WebFetch;

impl BuiltIn for WebFetch {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "web_fetch",
        description: "Read a web page as text.",
        aliases: &["WebFetch"],
        in_agent_files: &[],
        original_names: &["webfetch"],
        subject: "@webfetch",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { url, offset } = arguments;
        let url = address(&session.config(), &url)?;
        let title = format!("Fetching: {}", text::one_line(url.as_str(), 200));
        let mut action = Self::INFO.action().argument("url", url.as_str()).automatic();
        action.aliases.push("@webfetch fetch".into());
        let work = move |permit: Permit| {
            page::read(permit.turn.session.clone(), url.clone(), positive(offset).unwrap_or(0))
        };
        Ok(PreparedCall::new(title, CallKind::Fetch, action, work).timeout(TIME_LIMIT))
    }
}
