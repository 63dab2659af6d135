//! Offers each of these tools only where it has something to work on.

use std::sync::LazyLock;

use super::contexts::Knowledge;
use super::memory::Memory;
use super::skill::Skills;
use crate::config::settings;
use crate::knowledge::{contexts, skills};
use crate::session::Session;
use crate::tools::Tool;

pub fn tools(session: &Session) -> impl Iterator<Item = Tool> + use<> {
    static TOOLS: LazyLock<[Tool; 3]> = LazyLock::new(|| {
        [Tool::built_in::<Memory>(), Tool::built_in::<Skills>(), Tool::built_in::<Knowledge>()]
    });
    let offered = [
        session.config().get(&settings::MEMORY),
        skills::offered(session).iter().any(|skill| !skill.manual_only || skill.dir().is_some()),
        !contexts::attached(session).is_empty(),
    ];
    TOOLS.iter().zip(offered).filter(|(_, offered)| *offered).map(|(tool, _)| tool.clone())
}
