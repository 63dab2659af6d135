//! Removes a deleted session's checkpoints.

use std::sync::Arc;

use super::state::exclusive;
use super::store::{forget_turns, has_unsigned_journals};
use super::take_back::undone_turns;
use super::turns::last_turns;
use crate::session::{Process, Session, store};
use crate::sys;

/// Removes the checkpoints of a session that has no running turn. The caller then deletes the
/// session, which this may have opened.
pub async fn forget_session(process: &Arc<Process>, id: &str) {
    let mut turns = Vec::new();
    if let Some(session) = session_to_ask(process, id).await {
        let _busy = exclusive(&session).await;
        turns.extend(last_turns(&session, usize::MAX).await.into_iter().map(|(id, _)| id));
        turns.extend(undone_turns(&session).await);
    }
    let config = process.config.clone();
    let id = id.to_owned();
    sys::blocking(move || forget_turns(&config, &id, &turns)).await;
}

/// Only a session's turns can tell which journals of format 1 are its own, so while there are any,
/// a saved session is opened.
async fn session_to_ask(process: &Arc<Process>, id: &str) -> Option<Arc<Session>> {
    if let Some(session) = process.session(id) {
        return Some(session);
    }
    let process = process.clone();
    let id = id.to_owned();
    sys::blocking(move || {
        if !has_unsigned_journals(&process.config) {
            return None;
        }
        let cwd = store::saved_cwd(&process, &id)?;
        Some(store::restore(&process, &id, cwd, Vec::new()).ok()?.session)
    })
    .await
}
