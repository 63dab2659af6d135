//! Which tools a session's model gets: the standard ones, and those that the user has set up.

use std::sync::Arc;

use super::occasional::occasional;
use super::standard::standard;
use super::tool::Tool;
use super::{files, plugins};
use crate::llm::Model;
use crate::session::Session;

/// The standard tools, the caller's `extra` one, and the configured ones, which replace any of the
/// same name.
pub async fn offered(session: &Arc<Session>, model: &Model, extra: Option<Tool>) -> Vec<Tool> {
    let mut tools = standard().to_vec();
    tools.extend(extra);
    for mut added in configured(session).await {
        if let Some(index) = tools.iter().position(|tool| tool.spec.name == added.spec.name) {
            added.info = tools.remove(index).info;
        }
        tools.push(added);
    }
    files::list_patch_tool_for(&model.name, &mut tools);
    tools
}

/// The tools that depend on what the user has set up, in a fixed order.
async fn configured(session: &Arc<Session>) -> Vec<Tool> {
    let mut tools = Vec::new();
    for entry in occasional() {
        if (entry.is_offered)(session).await {
            tools.push(entry.tool.clone());
        }
    }
    tools.extend(plugins::tools(session).await);
    tools
}
