//! Small histories for the unit tests of this module.

use super::history::History;
use crate::llm::Message;

/// A history with one turn for each prompt, whose reply has this many bytes.
pub(super) fn conversation(prompts: &[&str], reply_bytes: usize) -> History {
    let mut history = History::default();
    for prompt in prompts {
        history.push_prompt(Message::user(*prompt), None);
        history.push_reply(Message::assistant("x".repeat(reply_bytes)));
    }
    history
}

/// Summarises all but the last `kept` messages.
pub(super) fn compact(history: &mut History, kept: usize) {
    let older = history.older(kept, u64::MAX).unwrap();
    history.summarise(&older, "The summary.".to_owned());
}

/// The prompts that are in memory.
pub(super) fn prompts(history: &History) -> Vec<&str> {
    history.turns().map(|(_, words)| words).collect()
}
