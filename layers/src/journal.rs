//! The updates of a running turn, kept for a client that joins it.

use std::sync::Arc;

use serde::Deserialize;

use crate::{
    Peer, SessionId,
    frames::Frames,
    schema::{ClientCapabilities, ToolCall, Update},
};

/// Past this size a turn's journal loses its older half.
const JOURNAL_LIMIT: usize = 16 << 20;

/// Makes the updates that show a client the conversation before the turn, each with its session.
pub(crate) type Earlier = Arc<dyn Fn(&Peer) -> Vec<(SessionId, Update)> + Send + Sync>;

/// What a client needs to join the running turn.
pub(crate) struct Journal {
    pub earlier: Earlier,
    updates: Frames,
    /// This is set once the oldest updates have been discarded.
    truncated: bool,
    /// This is set once there is an update that not every client may be sent.
    needs_sifting: bool,
}

impl Journal {
    pub fn new(earlier: Earlier) -> Self {
        Self { earlier, updates: Frames::default(), truncated: false, needs_sifting: false }
    }

    pub fn record(&mut self, session: &SessionId, update: &Update) {
        // A running call's output is sent again and again, and its closing update has the last. A
        // notice is only for whoever is there.
        if matches!(
            update,
            Update::ToolCallUpdate(ToolCall { status: None, .. }) | Update::Notice(_)
        ) {
            return;
        }
        self.needs_sifting |= !update.is_for(&ClientCapabilities::default());
        self.updates.stream(session, update);
        if self.updates.len() > JOURNAL_LIMIT {
            self.updates.discard(JOURNAL_LIMIT / 2);
            self.truncated = true;
        }
    }

    /// Adds to `frames` as much of the turn of `session` as this client understands.
    pub fn copy_to(&mut self, frames: &mut Frames, session: &str, client: &ClientCapabilities) {
        if self.truncated {
            let notice = "(The start of this turn is too long to show again.)\n\n";
            frames.update(session, &Update::message(notice));
        }
        if !self.needs_sifting {
            return frames.extend(self.updates.lines());
        }
        for line in self.updates.lines().split_inclusive(|byte| *byte == b'\n') {
            if is_for(line, session, client) {
                frames.extend(line);
            }
        }
    }
}

fn is_for(line: &[u8], session: &str, client: &ClientCapabilities) -> bool {
    #[derive(Deserialize)]
    struct Notification {
        params: Params,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        session_id: String,
        update: Update,
    }
    let Ok(Notification { params }) = serde_json::from_slice(line) else { return true };
    params.update.is_for(client) && (client.subagents || params.session_id == session)
}
