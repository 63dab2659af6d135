//! Slash commands and templates.

mod context;
mod mcp;
mod memory;
mod model;
mod plugin;
mod policy;
mod registry;
mod session;
mod skill;
mod templates;
mod undo;
mod websearch;

pub(crate) use registry::form;
pub use registry::{Answer, Args, Command, Failure, Form};

/// A command as an editor lists it.
#[derive(Clone, PartialEq)]
pub struct Listed {
    pub name: String,
    pub about: String,
    pub hint: Option<String>,
}

/// The built-in commands, in the order in which they are listed.
fn all() -> impl Iterator<Item = &'static Command> {
    [
        model::COMMANDS,
        session::COMMANDS,
        undo::COMMANDS,
        context::COMMANDS,
        memory::COMMANDS,
        policy::COMMANDS,
        mcp::COMMANDS,
        plugin::COMMANDS,
        skill::COMMANDS,
        websearch::COMMANDS,
    ]
    .into_iter()
    .flatten()
}

/// Whether a template or skill may not take this name.
fn is_reserved(name: &str) -> bool {
    all().any(|command| command.name == name)
}
