//! A subagent's turn, which some editors show as a session of its own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::audience::Event;
use super::call::Permit;
use super::handle::{ChildSession, Turn};
use crate::session::{ChildEnd, Replayed, ShownCall, ShownChild};
use crate::sys::Part;
use crate::text;

/// A replay shows this much of a subagent's task. The call that gave it still has the whole.
const KEPT_TASK_BYTES: usize = 2_000;

/// The child sessions of a turn, by the id of the call that opened each.
#[derive(Default)]
struct Children(Mutex<HashMap<String, ShownChild>>);

impl Part for Children {
    type Scope = Turn;
}

/// The turn of a subagent, with a new conversation. Dropped unfinished, it counts as cancelled.
pub struct ChildTurn {
    pub turn: Turn,
    call_id: String,
    /// This is `None` if the editor shows the subagent's work among its parent's.
    session: Option<Box<dyn ChildSession>>,
    end: ChildEnd,
}

impl ChildTurn {
    /// Begins the turn of the subagent that the permitted call has given `task` to.
    pub fn open(permit: &Permit, title: &str, task: &str) -> Self {
        let parent = &permit.turn;
        let call_id = permit.call_id.clone();
        let mut turn = Turn { conversation: Arc::default(), ..parent.clone() };
        let title = parent.session.redact(title);
        let task = parent.session.redact(task);
        let session = parent.children.open(&mut turn, &title, &task);
        if let Some(session) = &session {
            let shown = ShownChild {
                id: session.id().to_owned(),
                title,
                task: text::ends(&task, KEPT_TASK_BYTES).into_owned(),
                calls: Vec::new(),
                report_id: 0,
                end: ChildEnd::default(),
            };
            parent.parts.get::<Children>().0.lock().insert(call_id.clone(), shown);
            parent.audience.send(Event::Delegated { call_id: &call_id, child: session.id() });
        }
        Self { turn, call_id, session, end: ChildEnd::default() }
    }

    /// Whether the subagent has a session of its own, in which it can speak as the main one does.
    pub fn is_shown_apart(&self) -> bool {
        self.session.is_some()
    }

    pub async fn finish(mut self, end: ChildEnd) {
        if self.is_shown_apart() {
            self.turn.editor.settle().await;
        }
        self.end = match end {
            ChildEnd::Failed(cause) => ChildEnd::Failed(self.turn.session.redact(&cause)),
            other => other,
        };
    }

    /// The child session that this call of `turn` opened, if it did.
    pub fn opened_by(turn: &Turn, call_id: &str) -> Option<ShownChild> {
        let children = turn.parts.existing::<Children>()?;
        children.0.lock().get(call_id).cloned()
    }
}

impl Drop for ChildTurn {
    fn drop(&mut self) {
        let Some(session) = self.session.take() else { return };
        session.finish(&self.end);
        let history = self.turn.conversation.history();
        let calls = history.replay().filter_map(|item| match item {
            Replayed::Call { shown, .. } => {
                Some(ShownCall { input: serde_json::Value::Null, content: None, ..shown })
            }
            _ => None,
        });
        let children = self.turn.parts.get::<Children>();
        if let Some(shown) = children.0.lock().get_mut(&self.call_id) {
            shown.calls = calls.collect();
            shown.report_id = history.last_reply_id().unwrap_or_default();
            shown.end = std::mem::take(&mut self.end);
        }
    }
}
