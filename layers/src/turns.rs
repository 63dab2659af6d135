//! Knows which sessions are in a turn, across all connections.

use std::{collections::HashMap, sync::Arc};

use futures::future::{FutureExt, join_all};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Link, Peer, SessionId};

/// The running and queued turns of a process. Clones share them.
///
/// [`SessionLimit`](crate::SessionLimit) fills it, and [`Cancellation`](crate::Cancellation) finds
/// in it the token to fire.
#[derive(Clone, Debug, Default)]
pub struct Turns(Arc<Mutex<HashMap<SessionId, ListedTurn>>>);

#[derive(Debug)]
struct ListedTurn {
    link: Link,
    /// Firing this cancels the turn.
    token: CancellationToken,
    /// This fires once the turn's response is queued.
    answered: CancellationToken,
}

impl ListedTurn {
    fn cancel(&self) -> impl Future<Output = ()> + Send + use<> {
        self.token.cancel();
        self.answered.clone().cancelled_owned()
    }
}

impl Turns {
    /// Says whether `session` is in a turn.
    pub fn is_busy(&self, session: &str) -> bool {
        self.0.lock().contains_key(session)
    }

    /// Cancels the turn of `session`, if it has one, before returning. Await the result to wait
    /// until that turn has been answered.
    pub fn cancel(&self, session: &str) -> impl Future<Output = ()> + Send + use<> {
        join_all(self.0.lock().get(session).map(ListedTurn::cancel)).map(drop)
    }

    /// Does what [`cancel`](Self::cancel) does, for every turn.
    pub fn cancel_all(&self) -> impl Future<Output = ()> + Send + use<> {
        join_all(self.0.lock().values().map(ListedTurn::cancel)).map(drop)
    }

    /// Cancels the turn of `session` if `peer` is the connection that drives it.
    pub(crate) fn cancel_if_driven_by(&self, session: &str, peer: &Peer) {
        if let Some(turn) = self.0.lock().get(session)
            && turn.link.peer() == *peer
        {
            turn.token.cancel();
        }
    }

    /// Stops the subagent that has this session id, in whichever turn it runs.
    pub(crate) fn cancel_subagent(&self, child: &str) {
        for turn in self.0.lock().values() {
            turn.link.with_unfinished(|unfinished| {
                if let Some(child) = unfinished.subagent(child) {
                    child.token.cancel();
                }
            });
        }
    }

    /// Registers a turn, unless the session of `link` already has one.
    pub(crate) fn admit(&self, link: &Link, token: &CancellationToken) -> Option<AdmittedTurn> {
        let session = link.session_id();
        let mut turns = self.0.lock();
        if turns.contains_key(session) {
            return None;
        }
        let answered = CancellationToken::new();
        let turn =
            ListedTurn { link: link.clone(), token: token.clone(), answered: answered.clone() };
        turns.insert(session.clone(), turn);
        let busy = BusyGuard { turns: self.clone(), session: session.clone() };
        Some(AdmittedTurn { busy, answered: answered.drop_guard() })
    }
}

pub(crate) struct AdmittedTurn {
    pub busy: BusyGuard,
    /// Dropping this tells those who cancelled the turn that it has been answered.
    pub answered: DropGuard,
}

/// Frees the session for its next turn when it is dropped.
pub(crate) struct BusyGuard {
    turns: Turns,
    session: SessionId,
}

impl Drop for BusyGuard {
    fn drop(&mut self) {
        self.turns.0.lock().remove(&self.session);
    }
}
