//! Makes runs take turns, in the order in which they came.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Weak},
    task::{Context, Poll},
};

use futures::future::Either;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tower::{Layer, Service};

use crate::{Call, CallService, Error, Outcome, Reply, TurnEnd, call::PassedOrWrapped};

/// Marks a prompt as a run, in its extensions. Runs with the same key exclude each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run(Option<String>);

impl Run {
    /// Marks a run under the one lock of the process.
    pub fn global() -> Self {
        Self(None)
    }

    /// Marks a run under the lock named `key`, such as its workspace.
    pub fn keyed(key: impl Into<String>) -> Self {
        Self(Some(key.into()))
    }
}

/// [`RunLock`] leaves this in the extensions of a run that finds its lock taken, so that the handler
/// can tell the user why nothing happens.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct QueuedRun;

/// Applies [`RunLock`]. Clones share their locks, so make one for the whole process.
#[derive(Clone, Debug)]
pub struct RunLockLayer {
    /// A lock lives only as long as some run holds it or waits for it.
    locks: Arc<Mutex<HashMap<Run, Weak<Semaphore>>>>,
    permits: usize,
}

impl RunLockLayer {
    /// Makes locks that each let in `permits` runs at a time. The default is one.
    pub fn new(permits: usize) -> Self {
        Self { locks: Arc::default(), permits: permits.clamp(1, Semaphore::MAX_PERMITS) }
    }

    fn lock_for(&self, run: &Run) -> Arc<Semaphore> {
        let mut locks = self.locks.lock();
        locks.get(run).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lock = Arc::new(Semaphore::new(self.permits));
            locks.retain(|_, lock| lock.strong_count() > 0);
            locks.insert(run.clone(), Arc::downgrade(&lock));
            lock
        })
    }
}

impl Default for RunLockLayer {
    fn default() -> Self {
        Self::new(1)
    }
}

impl<S> Layer<S> for RunLockLayer {
    type Service = RunLock<S>;

    fn layer(&self, inner: S) -> RunLock<S> {
        RunLock { inner, locks: self.clone() }
    }
}

/// Polls the future of a call marked as a [`Run`] only while it holds the lock, and leaves a
/// [`RunPermit`] in its extensions.
///
/// A run that is cancelled while it waits gives up its place and answers `cancelled` at once.
#[derive(Clone, Debug)]
pub struct RunLock<S> {
    inner: S,
    locks: RunLockLayer,
}

impl<S: CallService> Service<Call> for RunLock<S> {
    type Response = Reply;
    type Error = Error;
    type Future = PassedOrWrapped<S>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut call: Call) -> Self::Future {
        let Some(lock) = call.extensions.get().map(|run| self.locks.lock_for(run)) else {
            return Either::Left(self.inner.call(call));
        };
        let permit = RunPermit(watch::Sender::new(LockState::Wanted));
        call.extensions.insert(permit.clone());
        if lock.available_permits() == 0 {
            call.extensions.insert(QueuedRun);
        }
        let token = call.token.clone();
        Either::Right(Box::pin(permit.poll_under_lock(lock, token, self.inner.call(call))))
    }
}

/// A run's hold on its lock.
#[derive(Clone, Debug)]
pub struct RunPermit(watch::Sender<LockState>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum LockState {
    /// The run is not polled until it has the lock.
    Wanted,
    /// The run may go on. It has the lock, unless it was cancelled while it waited.
    Held,
    /// The run is idle, and other runs may have the lock meanwhile.
    Lent,
}

impl RunPermit {
    /// Lets other runs have the lock while `idle` runs, then queues for it again.
    ///
    /// If this future is dropped early, the run stops at its next pause until it has the lock.
    pub async fn lend<T>(&self, idle: impl Future<Output = T>) -> T {
        struct Reclaim<'a>(&'a watch::Sender<LockState>);
        impl Drop for Reclaim<'_> {
            fn drop(&mut self) {
                self.0.send_replace(LockState::Wanted);
            }
        }
        self.0.send_replace(LockState::Lent);
        let reclaim = Reclaim(&self.0);
        let output = idle.await;
        drop(reclaim);
        _ = self.0.subscribe().wait_for(|state| *state != LockState::Wanted).await;
        output
    }

    /// Polls `run`, and takes or releases `lock` whenever the state asks for it.
    async fn poll_under_lock(
        self,
        lock: Arc<Semaphore>,
        token: CancellationToken,
        run: impl Future<Output = Outcome>,
    ) -> Outcome {
        let mut state = self.0.subscribe();
        let mut held = None;
        let mut started = false;
        let mut run = pin!(run);
        loop {
            let now = *state.borrow_and_update();
            match now {
                LockState::Wanted => {
                    if held.is_none() {
                        held = token.run_until_cancelled(lock.acquire()).await;
                    }
                    // A cancelled run that has started must still wind up, and does so without
                    // the lock. One that has not started has nothing to wind up.
                    if !started && token.is_cancelled() {
                        return TurnEnd::CANCELLED.into_outcome();
                    }
                    started = true;
                    self.0.send_replace(LockState::Held);
                }
                LockState::Lent => held = None,
                LockState::Held => {}
            }
            tokio::select! {
                biased;
                _ = state.changed() => {}
                outcome = &mut run => return outcome,
            }
        }
    }
}
