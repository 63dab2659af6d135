//! A way back from each turn: its files and its conversation.

use super::Turn;
use crate::policy::Action;

/// Before a turn's prompt enters the history.
pub fn begin(_turn: &Turn) {}

/// Before a permitted call that is not read-only runs.
pub async fn before_change(_turn: &Turn, _action: &Action) {}

/// At the end of a turn, also after Stop.
pub async fn finish(_turn: &Turn) {}
