//! Slash commands and templates.

mod config;
mod context;
mod disk;
mod help;
mod mcp;
mod memory;
mod model;
mod plugin;
mod policy;
mod quality;
mod registry;
mod route;
mod session;
mod skill;
pub mod templates;
mod undo;
mod websearch;

use std::sync::Arc;

pub use model::RequestCounts;
pub(crate) use registry::form;
pub use registry::{Answer, Args, Command, Failure, Form};
use route::is_reserved;
pub use route::{Route, route, slash_word};

use crate::session::{Mode, Session};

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
        help::COMMANDS,
        model::COMMANDS,
        session::COMMANDS,
        undo::COMMANDS,
        context::COMMANDS,
        memory::COMMANDS,
        policy::COMMANDS,
        quality::COMMANDS,
        mcp::COMMANDS,
        plugin::COMMANDS,
        skill::COMMANDS,
        websearch::COMMANDS,
        config::COMMANDS,
    ]
    .into_iter()
    .flatten()
}

/// All that a user can type after `/`: modes, built-ins, templates and skills.
pub async fn listed(session: &Arc<Session>) -> Vec<Listed> {
    let modes = Mode::ALL.into_iter().map(Mode::spec).flat_map(|mode| {
        mode.commands.iter().map(|name| Listed {
            name: (*name).to_owned(),
            about: format!("{} mode: {}", mode.name, mode.about.to_lowercase()),
            hint: mode.hint.map(str::to_owned),
        })
    });
    let built_in = all().map(|command| Listed {
        name: command.name.to_owned(),
        about: command.about.to_owned(),
        hint: command.hint(),
    });
    let mut listed: Vec<_> = modes.chain(built_in).collect();
    let on_disk = |session: &Session| [templates::listed(session), skill::listed(session)];
    listed.extend(disk::in_background(session, on_disk).await.into_iter().flatten());
    let mut names = std::collections::HashSet::new();
    listed.retain(|command| names.insert(command.name.clone()));
    listed
}
