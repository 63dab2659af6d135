//! Makes a long history cheaper to send without summarising it.

use std::sync::Arc;

use super::entry::{Entry, Origin, estimate_tokens};
use super::history::History;
use crate::llm::Role;

/// The note that replaces a result costs about as much as a result of this many tokens.
const SMALLEST_CLEARED: u64 = 100;

impl History {
    /// Has a note stand in for each tool result that is older than the last `kept_tokens`. Since
    /// that spoils the provider's cache, nothing changes unless it saves `least_saved` tokens.
    /// Returns the number of results that were cleared.
    pub fn clear_old_results(&mut self, kept_tokens: u64, least_saved: u64) -> usize {
        let last_reply = self.last(Origin::Reply);
        let mut newer_tokens = 0;
        let mut saved = 0;
        let mut old_results = Vec::new();
        for (index, entry) in self.visible().rev() {
            let tokens = estimate_tokens(&entry.sent());
            let was_read = Some(index) < last_reply;
            let is_old = was_read && newer_tokens >= kept_tokens;
            if is_old && is_output(entry) && tokens >= SMALLEST_CLEARED {
                old_results.push(index);
                saved += tokens;
            }
            newer_tokens += tokens;
        }
        if saved < least_saved {
            return 0;
        }
        for index in &old_results {
            self.shorten_for_replay(*index);
            self.edit(*index).cleared = true;
        }
        self.drop_stale_signatures();
        old_results.len()
    }

    /// A provider signs reasoning together with all that precedes it, so the signatures are void
    /// once earlier messages have changed. While a reply's calls are being answered they stay,
    /// because some providers refuse such a reply without them.
    pub(super) fn drop_stale_signatures(&mut self) {
        if self.entries.last().is_some_and(|entry| entry.message.role == Role::Tool) {
            return;
        }
        let signed = self.visible().filter(|(_, entry)| is_signed(entry));
        let signed: Vec<_> = signed.map(|(index, _)| index).collect();
        for index in signed {
            let message = Arc::make_mut(&mut self.edit(index).message);
            if let Some(reasoning) = &mut message.reasoning {
                reasoning.signed = serde_json::Value::Null;
            }
        }
    }
}

/// Whether it is a tool's result, or the note that holds the output of agent mode's blocks.
fn is_output(entry: &Entry) -> bool {
    entry.origin == Origin::Result || (entry.origin == Origin::Note && !entry.shown.is_empty())
}

fn is_signed(entry: &Entry) -> bool {
    entry.message.reasoning.as_ref().is_some_and(|reasoning| !reasoning.signed.is_null())
}
