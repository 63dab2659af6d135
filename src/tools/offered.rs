//! Which tools a session's model gets: the standard ones, and those that the user has set up.

use std::sync::{Arc, LazyLock};

use super::standard::standard;
use super::tool::Tool;
use super::{files, knowledge, language_servers, plugins, waits};
use crate::config::settings;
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
    static SCHEDULER: LazyLock<Tool> = LazyLock::new(Tool::built_in::<waits::Scheduler>);
    static LSP: LazyLock<Tool> = LazyLock::new(Tool::built_in::<files::Lsp>);
    let mut tools = Vec::new();
    if session.config().get(&settings::SCHEDULER) {
        tools.push(SCHEDULER.clone());
    }
    if language_servers::has_servers(session).await {
        tools.push(LSP.clone());
    }
    tools.extend(knowledge::tools(session));
    tools.extend(plugins::tools(session).await);
    tools
}
