//! Shows that a child session waits for the user.

use crate::{
    Link,
    schema::{SubagentUpdate, Update, WorkState},
};

/// The child's state is `requires_action` for as long as one of these lives.
pub(crate) struct WaitingChild<'a>(&'a Link);

impl<'a> WaitingChild<'a> {
    /// Gives `None` if the link is not that of a child.
    pub fn new(link: &'a Link) -> Option<Self> {
        if !link.is_child() {
            return None;
        }
        count_dialogs(link, 1);
        Some(Self(link))
    }
}

impl Drop for WaitingChild<'_> {
    fn drop(&mut self) {
        count_dialogs(self.0, -1);
    }
}

fn count_dialogs(link: &Link, change: isize) {
    let changed = link.with_unfinished(|unfinished| {
        let child = unfinished.subagent(link.session_id())?;
        child.open_dialogs = child.open_dialogs.saturating_add_signed(change);
        let state = match child.open_dialogs {
            0 => WorkState::Running,
            _ => WorkState::RequiresAction,
        };
        if child.announcement.state == state {
            return None;
        }
        child.announcement.state = state.clone();
        Some((child.parent.clone(), state))
    });
    if let Some((parent, state)) = changed {
        let update = SubagentUpdate::new(link.session_id().clone(), state);
        link.for_session(parent).update(Update::SubagentUpdate(update));
    }
}
