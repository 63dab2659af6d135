//! Which agent a conversation acts as, and which ones its model can delegate to.

use std::path::Path;
use std::sync::Arc;

use super::agent::Agent;
use super::catalog;
use crate::knowledge::scan::Scan;
use crate::session::{Conversation, Session};
use crate::sys::{Part, Slot};
use crate::text;

#[derive(Clone)]
pub struct Acting {
    pub agent: Arc<Agent>,
    /// A subagent that was given no agent is held to the tools of its parent's agent, but takes nothing
    /// else from that agent's file.
    pub only_inherits_tools: bool,
}

/// Each turn sets this for the session's conversation, and a delegation for its subagent's.
#[derive(Default)]
struct ActingAgent(Slot<Option<Acting>>);

impl Part for ActingAgent {
    type Scope = Conversation;
}

/// Each turn fills this as it starts, and `delegate_subagent` reads it.
#[derive(Default)]
struct Delegable(Slot<Vec<Arc<Agent>>>);

impl Part for Delegable {
    type Scope = Session;
}

pub fn acting_in(conversation: &Conversation) -> Option<Acting> {
    conversation.parts.existing::<ActingAgent>()?.0.get()
}

pub fn set_acting(conversation: &Conversation, acting: Option<Acting>) {
    conversation.parts.get::<ActingAgent>().0.set(acting);
}

fn own_agent(conversation: &Conversation) -> Option<Arc<Agent>> {
    acting_in(conversation).filter(|acting| !acting.only_inherits_tools).map(|acting| acting.agent)
}

/// The name of a subagent's agent, or of the thread's persona.
pub fn name_in(conversation: &Conversation) -> Option<String> {
    Some(own_agent(conversation)?.name.clone())
}

/// The limit that the conversation's agent puts on the steps of a turn.
pub fn step_limit_in(conversation: &Conversation) -> Option<usize> {
    own_agent(conversation)?.step_limit
}

/// The agents that the running turn's model can give a task to.
pub fn delegable(session: &Session) -> Vec<Arc<Agent>> {
    session.parts.get::<Delegable>().0.get()
}

/// Settles the agents of a turn, and gives its persona. The agents' folders are not read if the
/// turn has no persona and cannot delegate. This blocks.
pub fn begin_turn(
    scan: &Scan,
    can_delegate: bool,
    may_read: &dyn Fn(&Path) -> bool,
) -> Option<Arc<Agent>> {
    let session = scan.session;
    let chosen = session.persona.get();
    let mut agents = Vec::new();
    if can_delegate || chosen.is_some() {
        agents = catalog::scan_for(scan);
        agents.retain(|agent| scan.may_send(may_read, &agent.path, &agent.real));
    }
    let persona = chosen.and_then(|name| {
        let found = agents.iter().find(|agent| agent.can_be_persona && agent.is_named(&name));
        if found.is_none() {
            session.notify_again(format!(
                "The persona {} was not found, so this turn runs without its instructions and \
                 limits. Restore its file, or choose another.",
                text::code(&name)
            ));
        }
        found.cloned()
    });
    let acting = persona.clone().map(|agent| Acting { agent, only_inherits_tools: false });
    set_acting(&session.conversation, acting);
    agents.retain(|agent| agent.can_be_subagent);
    session.parts.get::<Delegable>().0.set(agents);
    persona
}
