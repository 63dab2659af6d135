//! A session's line to whichever connection drives it now.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use crate::{Peer, RequestError, SessionId, frames::Frames, outbox::SOFT_LIMIT, schema::Update};

/// Past this size a turn's journal loses its older half.
const JOURNAL_LIMIT: usize = 16 << 20;

/// Where a session's updates and requests go.
///
/// Make one for each session and keep it there. Put a clone into each prompt's extensions above
/// [`SessionLimit`](crate::SessionLimit), which then makes the prompt's sender the driver and
/// journals the turn for a client that [attaches](Self::attach) in the middle of it. An agent whose
/// sessions never change connection can skip this: the layers make a link for each turn.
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
    /// Counts the changes that make a replay stale.
    epoch: u64,
    mark: Option<usize>,
    journal: Option<Frames>,
    truncated: bool,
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
        if let Some(journal) = &mut turn.journal {
            journal.stream(session, &update);
            if journal.bytes().len() > JOURNAL_LIMIT {
                journal.discard(JOURNAL_LIMIT / 2);
                turn.truncated = true;
            }
        }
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

    /// Says how much of the session's history the running turn's updates do *not* cover: call it
    /// with the history's length once the user's prompt is in it. [`attach`](Self::attach) hands the
    /// number back.
    pub fn mark(&self, history_len: usize) {
        let mut turn = self.0.turn.lock();
        if turn.journal.is_some() {
            turn.mark = Some(history_len);
            turn.epoch += 1;
        }
    }

    /// Makes `peer` the driver, and sends it `replay` and then the running turn so far.
    ///
    /// `replay` gets the running turn's [`mark`](Self::mark) and gives the history up to it, or all
    /// of the history for `None`. It is called again if a turn begins or ends meanwhile, so the
    /// client sees neither a gap nor a repeat.
    pub fn attach(&self, peer: &Peer, mut replay: impl FnMut(Option<usize>) -> Vec<Update>) {
        let session = &self.0.session;
        loop {
            let (epoch, mark) = {
                let turn = self.0.turn.lock();
                (turn.epoch, turn.mark)
            };
            let history = replay(mark);
            let turn = self.0.turn.lock();
            if turn.epoch != epoch {
                continue;
            }
            peer.outbox().push(|frames| {
                history.iter().for_each(|update| frames.update(session, update));
                if turn.truncated {
                    let notice = "(The start of this turn is too long to show again.)\n\n";
                    frames.update(session, &Update::message(notice));
                }
                frames.extend(turn.journal.as_ref().map_or(&[], Frames::bytes));
            });
            return self.replace_driver(peer);
        }
    }

    /// Makes `peer` the driver and replays nothing, as `session/resume` does.
    pub fn take_over(&self, peer: &Peer) {
        let _turn = self.0.turn.lock();
        self.replace_driver(peer);
    }

    fn replace_driver(&self, peer: &Peer) {
        self.0.driver.send_if_modified(|driver| std::mem::replace(driver, peer.clone()) != *peer);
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

    /// Completes when the driver is gone for good and nobody has taken its place.
    pub(crate) async fn abandoned(&self) {
        self.with_driver(|peer| async move { peer.given_up().await }).await;
    }

    /// Starts a turn that `peer` drives. It lasts until the guard is dropped.
    pub(crate) fn begin_turn(&self, peer: &Peer) -> TurnGuard {
        self.take_over(peer);
        self.reset(peer.is_remote().then(Frames::default));
        TurnGuard(self.clone())
    }

    fn reset(&self, journal: Option<Frames>) {
        let mut turn = self.0.turn.lock();
        *turn = Turn { epoch: turn.epoch + 1, journal, ..Turn::default() };
    }
}

pub(crate) struct TurnGuard(Link);

impl Drop for TurnGuard {
    fn drop(&mut self) {
        self.0.reset(None);
    }
}
