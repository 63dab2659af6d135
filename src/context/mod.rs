//! What the model is told besides the conversation: instructions, memory, contexts and skills.

use std::sync::Arc;

use crate::llm::Choice;
use crate::session::{Mode, Session};

#[derive(Default)]
pub struct Assembled {
    /// Follows the mode's own system prompt. The same from turn to turn, so that caches hit.
    pub stable: String,
    /// What this prompt called up. It goes with this turn's requests and is never stored.
    pub relevant: String,
    /// A skill's wish for this turn's model or effort.
    pub choice: Choice,
}

/// The one place where a turn's context is put together. `prompt` may start with a skill's `/name`.
pub async fn assemble(_session: &Arc<Session>, _mode: Mode, _prompt: &str) -> Assembled {
    Assembled::default()
}
