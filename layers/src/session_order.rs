//! Settles the closing of a session in wire order.

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::{Either, FutureExt, ready};
use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock};
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Reply, SessionId, Turns, call::PassedOrWrapped, error, schema::method,
};

/// Applies [`SessionOrder`]. Clones share their queues, so make one for the whole process.
#[derive(Clone, Debug)]
pub struct SessionOrderLayer {
    turns: Turns,
    queues: Queues,
}

/// A session has an entry only while a call that opens or closes it is in progress.
type Queues = Arc<Mutex<HashMap<SessionId, Queue>>>;

#[derive(Debug, Default)]
struct Queue {
    /// Calls that open the session share this lock, and a call that closes it holds it alone.
    /// tokio's lock is fair, so they get it in the order in which they came.
    lock: Arc<RwLock<()>>,
    opening: usize,
    closing: usize,
}

impl SessionOrderLayer {
    /// Makes a layer that finds in `turns` the turn that a close has to end.
    pub fn new(turns: Turns) -> Self {
        Self { turns, queues: Queues::default() }
    }

    /// Begins to close `session`, as a client's `session/close` does.
    ///
    /// Before this returns, the session's turn is cancelled and further calls to it are refused.
    /// The future completes when that turn has been answered and earlier loads have ended. Save and
    /// release the session then, and drop the guard afterwards.
    pub fn close(&self, session: &SessionId) -> impl Future<Output = ClosingGuard> + Send + use<> {
        let ticket = self.enqueue(session, Purpose::Close);
        let turn_answered = self.turns.cancel(session);
        async move {
            let lock = ticket.lock.clone().write_owned().await;
            turn_answered.await;
            ClosingGuard { _lock: lock, _ticket: ticket }
        }
    }

    fn enqueue(&self, session: &SessionId, purpose: Purpose) -> Ticket {
        let mut queues = self.queues.lock();
        let queue = queues.entry(session.clone()).or_default();
        match purpose {
            Purpose::Open => queue.opening += 1,
            Purpose::Close => queue.closing += 1,
        }
        let lock = queue.lock.clone();
        Ticket { queues: self.queues.clone(), session: session.clone(), purpose, lock }
    }

    fn is_closing(&self, session: &str) -> bool {
        self.queues.lock().get(session).is_some_and(|queue| queue.closing > 0)
    }
}

impl<S> Layer<S> for SessionOrderLayer {
    type Service = SessionOrder<S>;

    fn layer(&self, inner: S) -> SessionOrder<S> {
        SessionOrder { inner, order: self.clone() }
    }
}

/// Makes `session/close` and `session/delete` take effect at their place on the wire, however long
/// their handlers need.
///
/// Either one cancels the session's turn in `call`, and its handler's future is polled once that
/// turn has been answered. Until the handler ends, a load, resume or fork of the session waits, and
/// any other call that names the session is refused as one to an unknown session is.
#[derive(Clone, Debug)]
pub struct SessionOrder<S> {
    inner: S,
    order: SessionOrderLayer,
}

impl<S: CallService> Service<Call> for SessionOrder<S> {
    type Response = Reply;
    type Error = Error;
    type Future = PassedOrWrapped<S>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        let Some(session) = call.session_id() else {
            return Either::Left(self.inner.call(call));
        };
        match &*call.method {
            method::CLOSE | method::DELETE => {
                let closing = self.order.close(session);
                self.call_after(closing, call)
            }
            method::LOAD | method::RESUME | method::FORK => {
                let ticket = self.order.enqueue(session, Purpose::Open);
                let opening = async move { (ticket.lock.clone().read_owned().await, ticket) };
                self.call_after(opening, call)
            }
            method::CANCEL => Either::Left(self.inner.call(call)),
            _ if self.order.is_closing(session) => {
                Either::Right(ready(Err(error::unknown_session(session))).boxed())
            }
            _ => Either::Left(self.inner.call(call)),
        }
    }
}

impl<S: CallService> SessionOrder<S> {
    /// Passes `call` on at once, but polls its future only while holding what `guard` yields.
    fn call_after(
        &mut self,
        guard: impl Future<Output: Send> + Send + 'static,
        call: Call,
    ) -> PassedOrWrapped<S> {
        let token = call.token.clone();
        let future = self.inner.call(call);
        Either::Right(Box::pin(async move {
            let guard = token.run_until_cancelled(guard).await;
            let _guard = guard.ok_or_else(error::request_cancelled)?;
            future.await
        }))
    }
}

/// Keeps every other call away from a session while it is closed; see [`SessionOrderLayer::close`].
#[derive(Debug)]
pub struct ClosingGuard {
    _ticket: Ticket,
    _lock: OwnedRwLockWriteGuard<()>,
}

#[derive(Clone, Copy, Debug)]
enum Purpose {
    Open,
    Close,
}

/// Counts one call in its session's queue until it is dropped.
#[derive(Debug)]
struct Ticket {
    queues: Queues,
    session: SessionId,
    purpose: Purpose,
    lock: Arc<RwLock<()>>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queues = self.queues.lock();
        let Some(queue) = queues.get_mut(&self.session) else { return };
        match self.purpose {
            Purpose::Open => queue.opening -= 1,
            Purpose::Close => queue.closing -= 1,
        }
        if queue.opening == 0 && queue.closing == 0 {
            queues.remove(&self.session);
        }
    }
}
