//! Gives a subagent a child session, with a client that has those.

use std::sync::Arc;

use layers::{Permissions, Subagent};

use super::audience::ClientAudience;
use super::editor::ClientEditor;
use super::updates;
use crate::tool_stack;
use crate::turn::{ChildEnd, ChildSession, ChildSessions, Turn};

/// Opens children of the session that these permissions are for.
pub struct ClientChildren(pub Permissions);

impl ChildSessions for ClientChildren {
    fn open(&self, turn: &mut Turn, title: &str, task: &str) -> Option<Box<dyn ChildSession>> {
        let subagent = Subagent::start(&self.0, title, task)?;
        let own = subagent.permissions();
        let audience = ClientAudience::new(own.link().clone(), turn.session.clone());
        turn.audience = Arc::new(audience.child_of(turn.audience.clone()));
        turn.editor = Arc::new(ClientEditor::new(own.clone()));
        turn.tools = tool_stack::new(own.clone());
        turn.children = Arc::new(Self(own.clone()));
        turn.cancel = own.token().clone();
        Some(Box::new(subagent))
    }
}

impl ChildSession for Subagent {
    fn id(&self) -> &str {
        self.permissions().link().session_id()
    }

    fn finish(self: Box<Self>, end: &ChildEnd) {
        Subagent::finish(*self, updates::end_of_child(end));
    }
}
