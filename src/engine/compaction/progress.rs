//! Shows the user a compaction, and its end whatever that is.

use std::sync::Arc;

use crate::llm;
use crate::session::Older;
use crate::turn::{CompactionStage, Event, Severity, Turn};

/// A compaction that the user sees going on. Dropped before it has ended, it counts as cancelled.
pub struct Progress<'a> {
    turn: &'a Turn,
    /// This is the summary's id while the user waits to be shown the end.
    awaited: Option<u64>,
}

impl<'a> Progress<'a> {
    /// `news` is for an editor that cannot show compactions, and may be empty.
    pub fn begin(turn: &'a Turn, older: &Older, news: &str) -> Self {
        // A subagent's compaction takes nothing from the thread, so it is only mentioned.
        if !Arc::ptr_eq(&turn.conversation, &turn.session.conversation) {
            turn.audience.send(Event::Notice(Severity::Housekeeping, news));
            return Self { turn, awaited: None };
        }
        let id = older.summary_id;
        turn.audience.send(Event::Compaction(id, CompactionStage::Begun { news }));
        Self { turn, awaited: Some(id) }
    }

    pub fn succeed(mut self, summary: &str) {
        self.end(CompactionStage::Done { summary });
    }

    /// Shows the error, and gives it back.
    pub fn fail(mut self, error: llm::Error) -> llm::Error {
        self.end(CompactionStage::Failed { cause: &error.to_string() });
        error
    }

    fn end(&mut self, stage: CompactionStage<'_>) {
        if let Some(id) = self.awaited.take() {
            self.turn.audience.send(Event::Compaction(id, stage));
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.end(CompactionStage::Cancelled);
    }
}
