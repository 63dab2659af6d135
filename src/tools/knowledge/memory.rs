//! `memory`: stores, finds and forgets facts.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Answer, blocking_call};
use crate::knowledge::memory::{self, Fact, Provenance, journal};
use crate::session::{CallKind, Session};
use crate::tools::arguments::required;
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::PreparedCall;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[schemars(description = "remember: one fact")]
    content: Option<String>,
    category: Option<String>,
    #[schemars(description = "recall, timeline")]
    query: Option<String>,
    #[schemars(description = "forget: text in the fact")]
    r#match: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Remember,
    Recall,
    Forget,
    Timeline,
}

pub struct Memory;

impl BuiltIn for Memory {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "memory",
        description: "Long-term memory across sessions. Keep only lasting facts and preferences.",
        aliases: &[],
        in_agent_files: &["save_memory"],
        original_names: &[],
        subject: "@memory",
        access: Access::Changes,
        waits: false,
        for_subagents: false,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { cmd, content, category, query, r#match } = arguments;
        let action = |subcommand| Self::INFO.action_for(subcommand);
        Ok(match cmd {
            Subcommand::Remember => {
                let content = required("content", &content)?;
                let category = category.unwrap_or_default();
                let fact = Fact::learned(session, content, &category, Provenance::Extraction)?;
                let title = format!("Remember: {}", fact.content);
                let action = action("remember").argument("content", &fact.content);
                blocking_call(&title, CallKind::Think, action, move |session| {
                    Ok(memory::remember(session, fact.clone())?)
                })
            }
            Subcommand::Forget => {
                let text = required("match", &r#match)?.to_owned();
                let title = format!("Forget every fact that contains: {text}");
                let action = action("forget").argument("match", &text);
                blocking_call(&title, CallKind::Think, action, move |session| {
                    Ok(memory::forget(session, &text)?)
                })
            }
            Subcommand::Recall => {
                let query = required("query", &query)?.to_owned();
                let action = action("recall").argument("query", &query);
                blocking_call(
                    &format!("Recall: {query}"),
                    CallKind::Think,
                    action,
                    move |session| recall(session, &query),
                )
            }
            Subcommand::Timeline => {
                let query = query.unwrap_or_default();
                blocking_call(
                    "Recall past episodes",
                    CallKind::Think,
                    action("timeline"),
                    move |session| Ok(journal::timeline(&session.config(), &query)?),
                )
            }
        })
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "content" | "category" => arguments.cmd == Subcommand::Remember,
            "query" => matches!(arguments.cmd, Subcommand::Recall | Subcommand::Timeline),
            "match" => arguments.cmd == Subcommand::Forget,
            _ => true,
        }
    }
}

fn recall(session: &Session, query: &str) -> Answer {
    let known = memory::known(session)?;
    let found = known.search(query);
    if found.is_empty() {
        return Ok("No fact matches.".into());
    }
    // Memory that cannot be written can still be read.
    if let Err(error) = memory::edit(&session.config(), |facts| facts.touch(found.iter().copied()))
    {
        tracing::warn!(%error, "a use of memory was not counted");
    }
    Ok(memory::list(found))
}
