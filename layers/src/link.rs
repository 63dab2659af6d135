//! A session's line to whichever connection drives it now.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use crate::{
    Peer, RequestError, SessionId,
    frames::Frames,
    outbox::SOFT_LIMIT,
    schema::{ToolCall, ToolContent, ToolStatus, Update},
};

/// Past this size a turn's journal loses its older half.
const JOURNAL_LIMIT: usize = 16 << 20;

/// Where a session's updates and requests go.
///
/// Make one for each session and keep it there. Put a clone into each prompt's extensions above
/// [`SessionLimit`](crate::SessionLimit), which then makes the prompt's sender the driver. An agent
/// whose sessions never change connection can skip this: the layers make one for each turn.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    session: SessionId,
    /// Replaced only while `turn` is locked, so that no update falls between two drivers.
    driver: watch::Sender<Peer>,
    turn: Mutex<Turn>,
}

#[derive(Default)]
struct Turn {
    journal: Option<Journal>,
    /// The calls that the driver shows as unfinished.
    open: Vec<ToolCall>,
}

/// What a client needs to join the running turn.
struct Journal {
    earlier: Arc<dyn Fn() -> Vec<Update> + Send + Sync>,
    updates: Frames,
    truncated: bool,
}

impl Turn {
    fn record(&mut self, session: &SessionId, update: &Update) {
        // A running call's output is sent again and again, and its closing update has the last.
        let passing = matches!(update, Update::ToolCallUpdate(ToolCall { status: None, .. }));
        let Some(journal) = self.journal.as_mut().filter(|_| !passing) else { return };
        journal.updates.stream(session, update);
        if journal.updates.bytes().len() > JOURNAL_LIMIT {
            journal.updates.discard(JOURNAL_LIMIT / 2);
            journal.truncated = true;
        }
    }

    fn follow_calls(&mut self, update: Update) {
        match update {
            Update::ToolCall(call) => self.open.push(call),
            Update::ToolCallUpdate(ToolCall { id, status: status @ Some(_), .. }) => {
                let named = self.open.iter_mut().filter(|call| call.id == id);
                named.for_each(|call| call.status = status);
            }
            _ => return,
        }
        self.open.retain(|call| {
            !matches!(call.status, Some(ToolStatus::Completed | ToolStatus::Failed))
        });
    }
}

impl Link {
    /// A link for `session`, driven by `peer`.
    pub fn new(session: impl Into<SessionId>, peer: &Peer) -> Self {
        let driver = watch::Sender::new(peer.clone());
        Self(Arc::new(Shared { session: session.into(), driver, turn: Mutex::default() }))
    }

    /// The session's id.
    pub fn session_id(&self) -> &SessionId {
        &self.0.session
    }

    /// The connection that drives the session. It may have ended.
    pub fn peer(&self) -> Peer {
        self.0.driver.borrow().clone()
    }

    /// Queues an update without waiting. Text joins a chunk that is still in the queue, so a slow
    /// client gets fewer and longer chunks; none is held back for it.
    pub fn update(&self, update: Update) {
        let session = &self.0.session;
        let turn = &mut *self.0.turn.lock();
        self.0.driver.borrow().outbox().push(|frames| frames.stream(session, &update));
        turn.record(session, &update);
        turn.follow_calls(update);
    }

    /// Waits while the client is more than 1 MiB behind. Call it between streamed updates, racing
    /// the turn's token.
    pub async fn room(&self) {
        self.with_driver(|peer| async move { peer.outbox().below(SOFT_LIMIT).await }).await;
    }

    /// Sends a request to the present driver; see [`Peer::request`].
    pub async fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, RequestError> {
        self.peer().request(method, params).await
    }

    /// Like [`request`](Self::request), for a dialog: it outlasts a disconnect, and moves to each
    /// new driver. Bound it with a timeout.
    pub async fn ask<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, RequestError> {
        let params = &serde_json::value::to_raw_value(&params)?;
        self.with_driver(|peer| async move {
            match peer.request(method, params).await {
                Err(RequestError::Disconnected) => std::future::pending().await,
                answer => answer,
            }
        })
        .await
    }

    /// Keeps the running turn's updates from here on, so that a client can [`join`](Self::join) it.
    /// `earlier` gives the conversation up to here, the user's prompt included.
    pub fn keep_journal(&self, earlier: impl Fn() -> Vec<Update> + Send + Sync + 'static) {
        let (earlier, updates) = (Arc::new(earlier), Frames::default());
        self.0.turn.lock().journal = Some(Journal { earlier, updates, truncated: false });
    }

    /// Adds to the journal what the driver shows already, such as more words of the user's.
    pub fn record(&self, update: &Update) {
        self.0.turn.lock().record(&self.0.session, update);
    }

    /// Sends `peer` the conversation and the running turn so far, and makes it the driver, with
    /// neither a gap nor a repeat. Does nothing, and gives false, if no turn keeps a journal.
    #[must_use]
    pub fn join(&self, peer: &Peer) -> bool {
        let session = &self.0.session;
        let earlier = self.0.turn.lock().journal.as_ref().map(|journal| journal.earlier.clone());
        let Some(earlier) = earlier else { return false };
        // Not under the lock, since it may take long and take locks of its own.
        let history = earlier();
        let turn = self.0.turn.lock();
        let same_turn = |journal: &&Journal| Arc::ptr_eq(&journal.earlier, &earlier);
        let Some(journal) = turn.journal.as_ref().filter(same_turn) else { return false };
        peer.outbox().push(|frames| {
            history.iter().for_each(|update| frames.update(session, update));
            if journal.truncated {
                let notice = "(The start of this turn is too long to show again.)\n\n";
                frames.update(session, &Update::message(notice));
            }
            frames.extend(journal.updates.bytes());
        });
        self.replace_driver(&turn, peer);
        true
    }

    /// Makes `peer` the driver and replays nothing, as `session/resume` does. It is only told of the
    /// tool calls in progress, since it will hear of their end.
    pub fn take_over(&self, peer: &Peer) {
        let turn = self.0.turn.lock();
        if self.replace_driver(&turn, peer) {
            for call in &turn.open {
                peer.update(&self.0.session, &Update::ToolCall(call.clone()));
            }
        }
    }

    /// Closes the calls that the old driver shows. False if `peer` was the driver already.
    fn replace_driver(&self, turn: &Turn, peer: &Peer) -> bool {
        let old = self.peer();
        if old == *peer {
            return false;
        }
        for call in &turn.open {
            let closed = ToolCall {
                status: Some(ToolStatus::Failed),
                content: Some(vec![ToolContent::text("This goes on in another client.")]),
                ..ToolCall::new(&call.id)
            };
            old.update(&self.0.session, &Update::ToolCallUpdate(closed));
        }
        self.0.driver.send_replace(peer.clone());
        true
    }

    /// Runs `work` on the driver, starting over whenever another takes its place.
    async fn with_driver<F: Future>(&self, work: impl Fn(Peer) -> F) -> F::Output {
        let mut driver = self.0.driver.subscribe();
        loop {
            let peer = driver.borrow_and_update().clone();
            tokio::select! {
                biased;
                output = work(peer) => return output,
                _ = driver.changed() => {}
            }
        }
    }

    /// Completes when the driver's connection has ended.
    pub(crate) async fn unattended(&self) {
        self.with_driver(|peer| async move { peer.disconnected().await }).await;
    }

    /// Completes when the driver is gone for good and nobody has taken its place.
    pub(crate) async fn abandoned(&self) {
        self.with_driver(|peer| async move { peer.given_up().await }).await;
    }

    /// Starts a turn that `peer` drives. It lasts until the guard is dropped.
    pub(crate) fn begin_turn(&self, peer: &Peer) -> TurnGuard {
        self.take_over(peer);
        TurnGuard(self.clone())
    }
}

pub(crate) struct TurnGuard(Link);

impl Drop for TurnGuard {
    fn drop(&mut self) {
        *self.0.0.turn.lock() = Turn::default();
    }
}
