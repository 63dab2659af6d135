//! Opt-in: has the model pick facts worth keeping out of the conversation.

use crate::tools::Turn;

/// Starts an extraction in the background if one is due.
pub fn after_turn(_turn: &Turn) {}
