//! A session's line to whichever connection drives it now.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use crate::{
    Peer, RequestError, SessionId,
    journal::Journal,
    outbox::SOFT_LIMIT,
    schema::{ClientCapabilities, ToolCall, Update},
    unfinished::Unfinished,
};

/// Where a session's updates and requests go.
///
/// Make one for each session and keep it there. Put a clone into each prompt's extensions above
/// [`SessionLimit`](crate::SessionLimit), which then makes the prompt's sender the driver. An agent
/// whose sessions never change connection can skip this: the layers make one for each turn.
#[derive(Clone)]
pub struct Link {
    session: SessionId,
    shared: Arc<Shared>,
}

/// What a session's link shares with those of its child sessions.
struct Shared {
    /// This is the session that is no child.
    root: SessionId,
    /// The driver is replaced only while `turn` is locked, so that no update falls between two drivers.
    driver: watch::Sender<Peer>,
    turn: Mutex<TurnRecord>,
}

/// What the link remembers of the running turn, for the sake of a client that takes it over.
#[derive(Default)]
struct TurnRecord {
    journal: Option<Journal>,
    unfinished: Unfinished,
}

impl Link {
    /// Makes a link for `session`, driven by `peer`.
    pub fn new(session: impl Into<SessionId>, peer: &Peer) -> Self {
        let session = session.into();
        let driver = watch::Sender::new(peer.clone());
        let shared = Shared { root: session.clone(), driver, turn: Mutex::default() };
        Self { session, shared: Arc::new(shared) }
    }

    /// Gives the link of a child of this session, or of its parent. They all have one driver.
    #[must_use]
    pub fn for_session(&self, relative: impl Into<SessionId>) -> Self {
        Self { session: relative.into(), shared: self.shared.clone() }
    }

    /// Gives the session's id.
    pub fn session_id(&self) -> &SessionId {
        &self.session
    }

    pub(crate) fn is_child(&self) -> bool {
        self.session != self.shared.root
    }

    /// Gives the connection that drives the session. It may have ended.
    pub fn peer(&self) -> Peer {
        self.shared.driver.borrow().clone()
    }

    /// Queues an update without waiting. Text joins a chunk that is still in the queue, so a slow
    /// client gets fewer and longer chunks; none is held back for it.
    ///
    /// The driver is not sent an update that needs a capability which it lacks.
    pub fn update(&self, update: Update) {
        let turn = &mut *self.shared.turn.lock();
        let driver = self.shared.driver.borrow();
        let is_for = |client: ClientCapabilities| {
            update.is_for(&client) && (client.subagents || !self.is_child())
        };
        // Most updates are for every client, which spares them the look at the capabilities.
        if is_for(ClientCapabilities::default()) || is_for(driver.capabilities()) {
            driver.outbox().push(|frames| frames.stream(&self.session, &update));
        }
        drop(driver);
        if let Some(journal) = &mut turn.journal {
            journal.record(&self.session, &update);
        }
        turn.unfinished.track(&self.session, update);
    }

    /// Shows a tool call. One that is shown already, say since its arguments began to arrive, is
    /// brought up to date instead.
    pub fn announce(&self, call: ToolCall, name: Option<String>) {
        if self.is_unfinished(&call.id) {
            self.update(Update::ToolCallUpdate(call));
        } else {
            self.update(Update::call(call, name));
        }
    }

    /// Says whether the running turn has announced this tool call, and not closed it.
    pub fn is_unfinished(&self, call_id: &str) -> bool {
        self.with_unfinished(|unfinished| unfinished.has_call(&self.session, call_id))
    }

    /// Runs `work` under the turn's lock, so it must not use the link.
    pub(crate) fn with_unfinished<T>(&self, work: impl FnOnce(&mut Unfinished) -> T) -> T {
        work(&mut self.shared.turn.lock().unfinished)
    }

    /// Waits while the client is more than 1 MiB behind. Call it between streamed updates, racing
    /// the turn's token.
    pub async fn room(&self) {
        // This is asked between all chunks of a stream, and the answer is nearly always yes.
        if self.shared.driver.borrow().outbox().is_drained_to(SOFT_LIMIT) {
            return;
        }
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
        let session = self.session.clone();
        self.keep_journal_for(move |_| {
            earlier().into_iter().map(|update| (session.clone(), update)).collect()
        });
    }

    /// Does what [`keep_journal`](Self::keep_journal) does, for a conversation that is shown to each
    /// client in its own way. `earlier` gives each update with its session, which may be a child.
    pub fn keep_journal_for(
        &self,
        earlier: impl Fn(&Peer) -> Vec<(SessionId, Update)> + Send + Sync + 'static,
    ) {
        self.shared.turn.lock().journal = Some(Journal::new(Arc::new(earlier)));
    }

    /// Adds to the journal what the driver shows already, such as more words of the user's.
    pub fn record(&self, update: &Update) {
        if let Some(journal) = &mut self.shared.turn.lock().journal {
            journal.record(&self.session, update);
        }
    }

    /// Sends `peer` the conversation and the running turn so far, and makes it the driver, with
    /// neither a gap nor a repeat. It does nothing, and gives false, if no turn keeps a journal.
    #[must_use]
    pub fn join(&self, peer: &Peer) -> bool {
        let earlier = self.shared.turn.lock().journal.as_ref().map(|kept| kept.earlier.clone());
        let Some(earlier) = earlier else { return false };
        // This may take long and take locks of its own, so the turn is not locked meanwhile.
        let history = earlier(peer);
        let client = peer.capabilities();
        let mut turn = self.shared.turn.lock();
        let Some(journal) = &mut turn.journal else { return false };
        let is_same_turn = Arc::ptr_eq(&journal.earlier, &earlier);
        if !is_same_turn {
            return false;
        }
        peer.outbox().push(|frames| {
            for (session, update) in &history {
                frames.update(session, update);
            }
            journal.copy_to(frames, &self.shared.root, &client);
        });
        self.replace_driver(&turn, peer);
        true
    }

    /// Makes `peer` the driver and replays nothing, as `session/resume` does. It is only told of the
    /// tool calls and subagents in progress, since it will hear of their end.
    pub fn take_over(&self, peer: &Peer) {
        let turn = self.shared.turn.lock();
        if self.peer() == *peer {
            return;
        }
        // A waiting dialog moves as soon as the driver changes, so its call must be known by then.
        turn.unfinished.announce_to(peer, &self.shared.root);
        self.replace_driver(&turn, peer);
    }

    /// Makes `peer` the driver, and closes the calls that the old one shows.
    fn replace_driver(&self, turn: &TurnRecord, peer: &Peer) {
        let old = self.peer();
        if old == *peer {
            return;
        }
        turn.unfinished.withdraw_from(&old, &self.shared.root);
        self.shared.driver.send_replace(peer.clone());
    }

    /// Runs `work` on the driver, starting over whenever another takes its place.
    async fn with_driver<F: Future>(&self, work: impl Fn(Peer) -> F) -> F::Output {
        let mut driver = self.shared.driver.subscribe();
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
        formatter.debug_struct("Link").field("session", &self.session).finish_non_exhaustive()
    }
}

/// Clears what the link remembers of a turn when it is dropped.
pub(crate) struct TurnGuard(Link);

impl Drop for TurnGuard {
    fn drop(&mut self) {
        *self.0.shared.turn.lock() = TurnRecord::default();
    }
}
