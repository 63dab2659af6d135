//! What checkpoints keep in memory for a session.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::session::{Session, TurnId};
use crate::sys::Part;

#[derive(Default)]
pub struct SessionCheckpoints {
    busy: Arc<tokio::sync::Mutex<()>>,
    /// The turns whose journals lack a line that could not be written. The layer adds to it, and a
    /// take-back reports it, since the disk may have refused a note of the failure too.
    pub incomplete_turns: Mutex<HashSet<TurnId>>,
}

impl Part for SessionCheckpoints {
    type Scope = Session;
}

/// Waits until no change is being made, recorded or taken back, and keeps the next one waiting.
///
/// A stopped call is recorded after its turn has ended, so the next turn may have to wait here.
pub async fn exclusive(session: &Session) -> OwnedMutexGuard<()> {
    let busy = session.parts.get::<SessionCheckpoints>().busy.clone();
    busy.lock_owned().await
}
