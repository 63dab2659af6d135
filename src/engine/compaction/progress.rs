//! Shows the user a compaction, and its end whatever that is.

use crate::llm;
use crate::session::Older;
use crate::turn::{CompactionStage, Event, Turn};

/// A compaction that the user sees going on. Dropped before it has ended, it counts as cancelled.
pub struct Progress<'a> {
    turn: &'a Turn,
    id: u64,
    has_ended: bool,
}

impl<'a> Progress<'a> {
    /// `news` is for an editor that cannot show compactions, and may be empty.
    pub fn begin(turn: &'a Turn, older: &Older, news: &str) -> Self {
        let id = older.summary_id;
        turn.audience.send(Event::Compaction(id, CompactionStage::Begun { news }));
        Self { turn, id, has_ended: false }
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
        self.has_ended = true;
        self.turn.audience.send(Event::Compaction(self.id, stage));
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.end(CompactionStage::Cancelled);
        }
    }
}
