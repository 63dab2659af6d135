//! Which sessions are in a turn, across all connections.

use std::{collections::HashMap, sync::Arc};

use futures::future::{FutureExt, join_all};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::SessionId;

/// The running and queued turns of a process. Clones share them.
///
/// [`SessionLimit`](crate::SessionLimit) fills it, and [`Cancellation`](crate::Cancellation) finds
/// in it the token to fire.
#[derive(Clone, Default)]
pub struct Turns(Arc<Mutex<HashMap<SessionId, Turn>>>);

struct Turn {
    token: CancellationToken,
    answered: CancellationToken,
}

impl Turn {
    fn cancel(&self) -> impl Future<Output = ()> + Send + use<> {
        self.token.cancel();
        self.answered.clone().cancelled_owned()
    }
}

impl Turns {
    /// Whether `session` is in a turn.
    pub fn is_busy(&self, session: &str) -> bool {
        self.0.lock().contains_key(session)
    }

    /// Cancels the turn of `session`, if it has one, before returning. Await the result to wait
    /// until that turn has been answered.
    pub fn cancel(&self, session: &str) -> impl Future<Output = ()> + Send + use<> {
        join_all(self.0.lock().get(session).map(Turn::cancel)).map(drop)
    }

    /// Like [`cancel`](Self::cancel), for every turn.
    pub fn cancel_all(&self) -> impl Future<Output = ()> + Send + use<> {
        join_all(self.0.lock().values().map(Turn::cancel)).map(drop)
    }

    /// Registers a turn unless the session has one. The first guard frees the session, and the
    /// second tells those who wait that the turn has been answered.
    pub(crate) fn admit(
        &self,
        session: &SessionId,
        token: &CancellationToken,
    ) -> Option<(Busy, DropGuard)> {
        let mut turns = self.0.lock();
        if turns.contains_key(session) {
            return None;
        }
        let answered = CancellationToken::new();
        turns.insert(session.clone(), Turn { token: token.clone(), answered: answered.clone() });
        Some((Busy { turns: self.clone(), session: session.clone() }, answered.drop_guard()))
    }
}

pub(crate) struct Busy {
    turns: Turns,
    session: SessionId,
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.turns.0.lock().remove(&self.session);
    }
}
