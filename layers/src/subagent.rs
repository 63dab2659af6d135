//! Shows a part of a turn's work as a child session, which the user can stop alone.

use crate::{
    Link, Permissions, SessionId, TurnEnd,
    schema::{SessionMessage, SubagentUpdate, Update, WorkState},
    unfinished::RunningSubagent,
};

/// A child session. It is `running` until it is finished, and `requires_action` while one of its
/// dialogs is open. One that is dropped unfinished ends as cancelled.
///
/// Run its work with its own [`permissions`](Self::permissions): updates and dialogs then carry the
/// child's id, and their token also fires on a `session/cancel` that names the child.
#[derive(Debug)]
pub struct Subagent {
    parent: Link,
    permissions: Permissions,
    /// `finish` sets this, and `drop` sends it.
    end: TurnEnd,
}

impl Subagent {
    /// Announces a child that has been given `task`. If the client has no child sessions this gives
    /// `None`, and the work belongs in the parent's session.
    pub fn start(parent: &Permissions, title: &str, task: &str) -> Option<Self> {
        let link = parent.link().clone();
        if !link.peer().capabilities().subagents {
            return None;
        }
        let id = SessionId::from(uuid::Uuid::new_v4().to_string());
        let permissions = parent.for_child(id.clone());
        let announcement =
            SubagentUpdate::new(id.clone(), WorkState::Running).titled(title).cancellable();
        let running = RunningSubagent {
            parent: link.session_id().clone(),
            announcement: announcement.clone(),
            token: permissions.token().clone(),
            open_dialogs: 0,
        };
        link.with_unfinished(|unfinished| unfinished.subagents.push(running));
        link.update(Update::SubagentUpdate(announcement));
        let task = SessionMessage::task(link.session_id(), &id, task);
        permissions.link().update(Update::SessionMessage(task));
        Some(Self { parent: link, permissions, end: TurnEnd::CANCELLED })
    }

    /// Gives the child's link and token, and its way to ask the user.
    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    /// Tells the client that the child's work has ended, and how.
    pub fn finish(mut self, end: TurnEnd) {
        self.end = end;
    }
}

impl Drop for Subagent {
    fn drop(&mut self) {
        let id = self.permissions.link().session_id();
        self.permissions.token().cancel();
        self.parent.with_unfinished(|unfinished| {
            unfinished.subagents.retain(|child| child.announcement.session_id != *id);
        });
        let idle = SubagentUpdate::new(id.clone(), self.end.clone().into());
        self.parent.update(Update::SubagentUpdate(idle));
    }
}
