//! A session's line to whichever connection drives it now.

use std::{fmt, sync::Arc};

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
    /// The driver is replaced only while `turn` is locked, so that no update falls between two drivers.
    driver: watch::Sender<Peer>,
    turn: Mutex<TurnRecord>,
}

/// What the link remembers of the running turn, for the sake of a client that takes it over.
#[derive(Default)]
struct TurnRecord {
    journal: Option<Journal>,
    /// The driver shows these tool calls as unfinished.
    open_calls: Vec<ToolCall>,
}

/// What a client needs to join the running turn.
struct Journal {
    /// This makes the updates that show the conversation before the turn.
    earlier: Arc<dyn Fn() -> Vec<Update> + Send + Sync>,
    updates: Frames,
    /// This is set once the oldest updates have been discarded.
    truncated: bool,
}

impl TurnRecord {
    fn record(&mut self, session: &SessionId, update: &Update) {
        // A running call's output is sent again and again, and its closing update has the last.
        if matches!(update, Update::ToolCallUpdate(ToolCall { status: None, .. })) {
            return;
        }
        let Some(journal) = &mut self.journal else { return };
        journal.updates.stream(session, update);
        if journal.updates.len() > JOURNAL_LIMIT {
            journal.updates.discard(JOURNAL_LIMIT / 2);
            journal.truncated = true;
        }
    }

    fn track_open_calls(&mut self, update: Update) {
        match update {
            Update::ToolCall(call) => self.open_calls.push(call),
            Update::ToolCallUpdate(ToolCall { id, status: status @ Some(_), .. }) => {
                for call in self.open_calls.iter_mut().filter(|call| call.id == id) {
                    call.status = status;
                }
            }
            _ => return,
        }
        self.open_calls.retain(|call| {
            !matches!(call.status, Some(ToolStatus::Completed | ToolStatus::Failed))
        });
    }
}

impl Link {
    /// Makes a link for `session`, driven by `peer`.
    pub fn new(session: impl Into<SessionId>, peer: &Peer) -> Self {
        let driver = watch::Sender::new(peer.clone());
        Self(Arc::new(Shared { session: session.into(), driver, turn: Mutex::default() }))
    }

    /// Gives the session's id.
    pub fn session_id(&self) -> &SessionId {
        &self.0.session
    }

    /// Gives the connection that drives the session. It may have ended.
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
        turn.track_open_calls(update);
    }

    /// Waits while the client is more than 1 MiB behind. Call it between streamed updates, racing
    /// the turn's token.
    pub async fn room(&self) {
        self.with_driver(|peer| async move { peer.outbox().drained_to(SOFT_LIMIT).await }).await;
    }

    /// Sends a request to the present driver; see [`Peer::request`].
    pub async fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, RequestError> {
        self.peer().request(method, params).await
    }

    /// Sends a request that outlasts a disconnect and moves to each new driver. It has no timeout,
    /// so a turn should ask the user through its [`Permissions`](crate::Permissions) instead.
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
        let earlier = Arc::new(earlier);
        let journal = Journal { earlier, updates: Frames::default(), truncated: false };
        self.0.turn.lock().journal = Some(journal);
    }

    /// Adds to the journal what the driver shows already, such as more words of the user's.
    pub fn record(&self, update: &Update) {
        self.0.turn.lock().record(&self.0.session, update);
    }

    /// Sends `peer` the conversation and the running turn so far, and makes it the driver, with
    /// neither a gap nor a repeat. It does nothing, and gives false, if no turn keeps a journal.
    #[must_use]
    pub fn join(&self, peer: &Peer) -> bool {
        let session = &self.0.session;
        let earlier = self.0.turn.lock().journal.as_ref().map(|journal| journal.earlier.clone());
        let Some(earlier) = earlier else { return false };
        // This may take long and take locks of its own, so the turn is not locked meanwhile.
        let history = earlier();
        let mut turn = self.0.turn.lock();
        let Some(journal) = &mut turn.journal else { return false };
        let is_same_turn = Arc::ptr_eq(&journal.earlier, &earlier);
        if !is_same_turn {
            return false;
        }
        peer.outbox().push(|frames| {
            for update in &history {
                frames.update(session, update);
            }
            if journal.truncated {
                let notice = "(The start of this turn is too long to show again.)\n\n";
                frames.update(session, &Update::message(notice));
            }
            frames.extend(journal.updates.lines());
        });
        self.replace_driver(&turn, peer);
        true
    }

    /// Makes `peer` the driver and replays nothing, as `session/resume` does. It is only told of the
    /// tool calls in progress, since it will hear of their end.
    pub fn take_over(&self, peer: &Peer) {
        let turn = self.0.turn.lock();
        if self.peer() == *peer {
            return;
        }
        // A waiting dialog moves as soon as the driver changes, so its call must be known by then.
        for call in &turn.open_calls {
            peer.update(&self.0.session, &Update::ToolCall(call.clone()));
        }
        self.replace_driver(&turn, peer);
    }

    /// Makes `peer` the driver, and closes the calls that the old one shows.
    fn replace_driver(&self, turn: &TurnRecord, peer: &Peer) {
        let old = self.peer();
        if old == *peer {
            return;
        }
        for call in &turn.open_calls {
            let closed = ToolCall {
                status: Some(ToolStatus::Failed),
                content: Some(vec![ToolContent::text("This goes on in another client.")]),
                ..ToolCall::new(&call.id)
            };
            old.update(&self.0.session, &Update::ToolCallUpdate(closed));
        }
        self.0.driver.send_replace(peer.clone());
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

    /// Completes when the driver is gone for good and nobody has taken its place. On a server that
    /// is once the driver has been gone for the linger time, and the session may then be released.
    pub async fn abandoned(&self) {
        self.with_driver(|peer| async move { peer.given_up().await }).await;
    }

    /// Starts a turn that `peer` drives. It lasts until the guard is dropped.
    pub(crate) fn begin_turn(&self, peer: &Peer) -> TurnGuard {
        self.take_over(peer);
        TurnGuard(self.clone())
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Link").field("session", &self.0.session).finish_non_exhaustive()
    }
}

/// Clears what the link remembers of a turn when it is dropped.
pub(crate) struct TurnGuard(Link);

impl Drop for TurnGuard {
    fn drop(&mut self) {
        *self.0.0.turn.lock() = TurnRecord::default();
    }
}
