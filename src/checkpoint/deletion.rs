//! Removes a deleted session's checkpoints.

use std::sync::Arc;

use super::state::exclusive;
use super::store;
use super::take_back::undone_turns;
use super::turns::last_turns;
use crate::session::Process;
use crate::sys;

/// Removes the checkpoints of a session that is about to be deleted, and that has no running turn.
///
/// Journals of format 1 are found by the session's turns, so those of a session that is not open
/// are left to expire.
pub async fn forget_session(process: &Arc<Process>, id: &str) {
    let mut turns = Vec::new();
    if let Some(session) = process.session(id) {
        let _busy = exclusive(&session).await;
        turns.extend(last_turns(&session, usize::MAX).await.into_iter().map(|(id, _)| id));
        turns.extend(undone_turns(&session).await);
    }
    let config = process.config.clone();
    let id = id.to_owned();
    sys::blocking(move || store::forget_turns(&config, &id, &turns)).await;
}
