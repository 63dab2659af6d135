//! Asks each source of knowledge for its part of a turn's request.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;

use super::agents::{self, Agent};
use super::assembled::{Assembled, Recipient, add_section};
use super::prompt::Prompt;
use super::scan::Scan;
use super::{budget, contexts, instructions, memory, skills};
use crate::llm::Model;
use crate::session::{Mode, Session};
use crate::sys;

/// Whose request is put together.
enum Reader {
    /// The session's own model, which acts as the persona if there is one.
    Thread(Mode),
    Subagent {
        agent: Option<Arc<Agent>>,
        tools: Vec<String>,
    },
}

/// Puts together all that a turn tells the model besides the conversation, and makes the session's
/// conversation act as its persona. `readable` loads the permission rules, and is called only if a
/// link has to be checked against them.
pub async fn assemble<Readable: Fn(&Path) -> bool + 'static>(
    session: &Arc<Session>,
    mode: Mode,
    model: &Model,
    prompt: &str,
    readable: fn(&Session) -> Readable,
) -> Assembled {
    Assembly::new(session, mode, prompt, readable).run_off_thread(model).await
}

/// Like `assemble`, for a subagent that acts as this agent, or as none, and has the `tools` named.
pub async fn assemble_for_subagent<Readable: Fn(&Path) -> bool + 'static>(
    session: &Arc<Session>,
    agent: Option<Arc<Agent>>,
    tools: Vec<String>,
    model: &Model,
    prompt: &str,
    readable: fn(&Session) -> Readable,
) -> Assembled {
    let assembly = Assembly {
        reader: Reader::Subagent { agent, tools },
        session: session.clone(),
        prompt: Prompt::part_to_examine(prompt),
        readable,
    };
    assembly.run_off_thread(model).await
}

/// The work of `assemble` as a value, for a caller that takes it to another thread with work of
/// its own.
pub struct Assembly<Readable> {
    reader: Reader,
    session: Arc<Session>,
    prompt: String,
    readable: fn(&Session) -> Readable,
}

impl<Readable: Fn(&Path) -> bool + 'static> Assembly<Readable> {
    pub fn new(
        session: &Arc<Session>,
        mode: Mode,
        prompt: &str,
        readable: fn(&Session) -> Readable,
    ) -> Self {
        let prompt = Prompt::part_to_examine(prompt);
        Self { reader: Reader::Thread(mode), session: session.clone(), prompt, readable }
    }

    /// This blocks.
    pub fn run(self, model: &Model) -> Assembled {
        self.run_within(budget::free_bytes(model))
    }

    pub async fn run_off_thread(self, model: &Model) -> Assembled {
        let free_bytes = budget::free_bytes(model);
        sys::blocking(move || self.run_within(free_bytes)).await
    }

    fn run_within(self, free_bytes: usize) -> Assembled {
        let Self { reader, session, prompt, readable } = self;
        let readable = LazyCell::new(|| readable(&session));
        let may_read = &|path: &Path| (*readable)(path);
        let scan = Scan::new(&session);
        let is_subagent = matches!(reader, Reader::Subagent { .. });
        let (has_tools, agent, only_tools) = match reader {
            Reader::Thread(mode) => {
                let has_tools = mode.offers_tools();
                (has_tools, agents::begin_turn(&scan, has_tools, may_read), None)
            }
            Reader::Subagent { agent, tools } => (true, agent, Some(tools)),
        };
        let agent = agent.as_deref();
        let only_tools = only_tools.as_deref();
        let recipient =
            Recipient { has_tools, only_tools, is_subagent, agent, free_bytes, may_read };
        gather(&scan, &recipient, &prompt)
    }
}

/// The memory and context files that cannot be used, and why; `findings` has all the others. This
/// takes the session's notices, so it is for a session that runs no turns. This blocks.
pub fn problems(session: &Session) -> Vec<String> {
    let recipient = Recipient {
        has_tools: false,
        only_tools: None,
        is_subagent: false,
        agent: None,
        free_bytes: usize::MAX,
        may_read: &|_| true,
    };
    let prompt = Prompt::new("", &session.workspace());
    memory::add(&Scan::new(session), &recipient, &prompt, &mut Assembled::default());
    contexts::list(session);
    session.take_notices()
}

/// The sources that change least often come first, so that a change spoils the least of a cache.
fn gather(scan: &Scan, recipient: &Recipient, prompt: &str) -> Assembled {
    let session = scan.session;
    let prompt = Prompt::new(prompt, &session.workspace());
    let mut assembled = Assembled::default();
    instructions::add(scan, recipient, &prompt, &mut assembled);
    skills::add(scan, recipient, &prompt, &mut assembled);
    agents::add(session, recipient, &mut assembled);
    contexts::add(session, recipient, &prompt, &mut assembled);
    memory::add(scan, recipient, &prompt, &mut assembled);
    let today = jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d").to_string();
    add_section(&mut assembled.stable, "Today's date", &today);
    let Assembled { stable, relevant, invoked, .. } = &mut assembled;
    for section in stable.iter_mut().chain(relevant).chain(invoked) {
        section.title = session.redact(&section.title);
        section.body = session.redact(&section.body);
    }
    assembled
}
