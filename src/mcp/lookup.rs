//! `find_mcp_tools`, by which the model looks up tools when there are too many to send them all.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::llm::ToolSpec;
use crate::policy::Action;
use crate::session::{CallKind, Conversation, Session};
use crate::sys::{self, Part};
use crate::text::{self, rank};
use crate::tools::{Access, Tool};
use crate::turn::{Output, Permit, PreparedCall};

const MAX_FOUND: usize = 8;
const MAX_REMEMBERED: usize = 24;
/// The room that all servers share in the description for the names of their tools.
const NAMES_BYTES: usize = 1500;

/// A tool that can be looked up.
pub struct Findable {
    pub server: String,
    pub spec: Arc<ToolSpec>,
}

/// The names that the model has looked up, oldest first. Their schemas go with each request.
#[derive(Default)]
struct FoundTools(Mutex<Vec<String>>);

impl Part for FoundTools {
    type Scope = Conversation;
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
}

/// The names of the tools that this session's model has looked up lately.
pub fn found(session: &Session) -> Vec<String> {
    session.conversation.parts.get::<FoundTools>().0.lock().clone()
}

/// The tool that searches these tools, which are grouped by server. `advice` ends its description.
pub fn tool(tools: Arc<[Findable]>, advice: &str) -> Tool {
    let mut description =
        "Find MCP tools by keywords or name, and make them callable. Servers:".to_owned();
    for own in tools.chunk_by(|a, b| a.server == b.server) {
        let names: Vec<_> = own.iter().map(|tool| tool.spec.name.as_str()).collect();
        let names = text::one_line(&names.join(" "), NAMES_BYTES * own.len() / tools.len());
        description += &format!("\n{} ({}): {names}", own[0].server, own.len());
    }
    description += advice;
    Tool::typed("find_mcp_tools", &description, Access::Reads, move |Arguments { query }, _| {
        let title = format!("Finding tools: {}", text::one_line(&query, 80));
        let action = Action::new("@tools describe").automatic();
        let tools = tools.clone();
        let work = move |permit| make_callable(permit, tools.clone(), query.clone());
        Ok(PreparedCall::new(title, CallKind::Search, action, work))
    })
}

async fn make_callable(
    permit: Permit,
    tools: Arc<[Findable]>,
    query: String,
) -> Result<Output, String> {
    let hits = sys::blocking(move || search(&tools, &query)).await;
    if hits.is_empty() {
        return Ok("No tool matches. Try other words.".to_owned().into());
    }
    let found = permit.turn.conversation.parts.get::<FoundTools>();
    let mut found = found.0.lock();
    found.retain(|name| hits.iter().all(|hit| hit.name != *name));
    found.extend(hits.iter().map(|hit| hit.name.clone()));
    let excess = found.len().saturating_sub(MAX_REMEMBERED);
    found.drain(..excess);

    let mut answer = "These tools can now be called:".to_owned();
    for hit in hits {
        answer += &format!("\n- {}: {}", hit.name, text::one_line(&hit.description, 200));
    }
    Ok(answer.into())
}

/// The tools that `query` names, or else those that it describes best.
fn search(tools: &[Findable], query: &str) -> Vec<Arc<ToolSpec>> {
    let words: HashSet<_> = query.split([' ', ',']).collect();
    let is_named = |spec: &&Arc<ToolSpec>| {
        words.contains(&*spec.name) || spec.name.strip_prefix("mcp_") == Some(query.trim())
    };
    let named = tools.iter().map(|tool| &tool.spec).filter(is_named);
    let named: Vec<_> = named.take(MAX_FOUND).cloned().collect();
    if !named.is_empty() {
        return named;
    }
    // The name is given twice, so that it counts for more than the description.
    let texts = tools.iter().map(|Findable { server, spec }| {
        format!("{0} {0} {server} {1}", spec.name, spec.description)
    });
    let index: rank::Index = texts.collect();
    index.search(query, MAX_FOUND).iter().map(|hit| tools[hit.document].spec.clone()).collect()
}
