//! The table of built-in commands. A new command is registered here.

use std::sync::Arc;

use super::registry::{Listed, Registry};
use super::{
    config, context, export, help, hooks, jobs, listing, mcp, memory, model, plugin, policy,
    quality, session, skill, task, undo, usage, websearch,
};
use crate::session::Session;

/// The commands are listed to the user in this order.
pub static REGISTRY: Registry = Registry(&[
    help::COMMANDS,
    task::COMMANDS,
    model::COMMANDS,
    usage::COMMANDS,
    session::COMMANDS,
    export::COMMANDS,
    undo::COMMANDS,
    jobs::COMMANDS,
    context::COMMANDS,
    memory::COMMANDS,
    policy::COMMANDS,
    hooks::COMMANDS,
    quality::COMMANDS,
    mcp::COMMANDS,
    plugin::COMMANDS,
    skill::COMMANDS,
    websearch::COMMANDS,
    config::COMMANDS,
]);

/// All that a user can type after `/`: modes, built-in commands, templates and skills.
pub async fn listed(session: &Arc<Session>) -> Vec<Listed> {
    listing::listed(session, &REGISTRY).await
}
