//! The list of commands that an editor offers and `/help` shows.

use std::collections::HashSet;
use std::sync::Arc;

use super::registry::{Listed, Registry};
use super::{disk, skill, templates};
use crate::mcp;
use crate::session::{Mode, Session};

/// Lists modes, built-in commands, templates, skills and MCP prompts. Of two with one name, the one
/// that runs stays.
pub async fn listed(session: &Arc<Session>, registry: &'static Registry) -> Vec<Listed> {
    let modes = Mode::ALL.into_iter().map(Mode::spec).flat_map(|mode| {
        mode.commands.iter().map(|name| Listed {
            name: (*name).to_owned(),
            about: format!("{} mode: {}", mode.name, mode.about.to_lowercase()),
            hint: mode.hint.map(str::to_owned),
        })
    });
    let built_in = registry.commands().map(|command| Listed {
        name: command.name.to_owned(),
        about: command.about.to_owned(),
        hint: command.hint(),
    });
    let mut listed: Vec<_> = modes.chain(built_in).collect();
    let on_disk = |session: &Session| {
        [templates::listed(session, registry), skill::listed(session, registry)]
    };
    let mut users_own: Vec<_> =
        disk::in_background(session, on_disk).await.into_iter().flatten().collect();
    for prompt in mcp::prompt_commands(session) {
        users_own.push(Listed { name: prompt.name, about: prompt.about, hint: prompt.hint });
    }
    let is_taken = |name: &str| users_own.iter().any(|own| own.name.eq_ignore_ascii_case(name));
    listed.retain(|command| registry.is_reserved(&command.name) || !is_taken(&command.name));
    listed.extend(users_own);
    let mut names = HashSet::new();
    listed.retain(|command| names.insert(command.name.clone()));
    listed
}

/// Whether `/name` calls up a skill.
pub async fn is_skill(session: &Arc<Session>, registry: &'static Registry, name: &str) -> bool {
    let skills = disk::in_background(session, |session| skill::listed(session, registry)).await;
    skills.iter().any(|skill| skill.name.eq_ignore_ascii_case(name))
}
