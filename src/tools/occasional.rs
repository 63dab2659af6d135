//! The list of the tools that are offered only where they have something to work on.

use std::future::ready;
use std::sync::{Arc, LazyLock};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::tool::Tool;
use super::{files, knowledge, language_servers, waits};
use crate::config::settings;
use crate::knowledge::{contexts, skills};
use crate::session::Session;

pub struct Occasional {
    pub tool: Tool,
    pub is_offered: fn(&Arc<Session>) -> BoxFuture<'_, bool>,
}

/// The order is fixed, since providers cache a request by its beginning.
pub fn occasional() -> &'static [Occasional] {
    static TOOLS: LazyLock<Vec<Occasional>> = LazyLock::new(|| {
        vec![
            Occasional {
                tool: Tool::built_in::<waits::Scheduler>(),
                is_offered: |session| ready(session.config().get(&settings::SCHEDULER)).boxed(),
            },
            Occasional {
                tool: Tool::built_in::<files::Lsp>(),
                is_offered: |session| language_servers::has_servers(session).boxed(),
            },
            Occasional {
                tool: Tool::built_in::<knowledge::Memory>(),
                is_offered: |session| ready(session.config().get(&settings::MEMORY)).boxed(),
            },
            Occasional {
                tool: Tool::built_in::<knowledge::Skills>(),
                is_offered: |session| ready(has_skills_to_open(session)).boxed(),
            },
            Occasional {
                tool: Tool::built_in::<knowledge::Knowledge>(),
                is_offered: |session| ready(!contexts::attached(session).is_empty()).boxed(),
            },
        ]
    });
    &TOOLS
}

/// Even a skill that only the user may call up can have files for the model to read.
fn has_skills_to_open(session: &Session) -> bool {
    skills::offered(session).iter().any(|skill| !skill.manual_only || skill.dir().is_some())
}
