//! Takes the two cancel methods, and sees to it that a cancelled call ends.

use std::{
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::{BoxFuture, FutureExt, ready};
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Outcome, Reply, TurnEnd, Turns, error,
    open_calls::{CancelTarget, OpenCalls},
};

/// Applies [`Cancellation`].
#[derive(Clone, Debug)]
pub struct CancellationLayer {
    turns: Turns,
    grace: Duration,
}

impl CancellationLayer {
    /// Makes a layer that also finds, in `turns`, the turns of other connections.
    pub fn new(turns: Turns) -> Self {
        Self { turns, grace: Duration::from_secs(1) }
    }

    /// Sets how long a cancelled call may wind up before its future is dropped. The default is 1 s.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }
}

impl<S> Layer<S> for CancellationLayer {
    type Service = Cancellation<S>;

    fn layer(&self, inner: S) -> Cancellation<S> {
        let open_calls = OpenCalls::new(self.turns.clone());
        Cancellation { inner, grace: self.grace, open_calls, is_known_to_peer: false }
    }
}

/// Fires a call's token on `session/cancel` or `$/cancel_request`, allows it a grace, then drops it.
///
/// A cancelled turn ends as `cancelled` whatever its handler returned. Any other request answers
/// -32800, unless it still succeeded. The token also fires when a layer above drops the call, as a
/// timeout does.
#[derive(Debug)]
pub struct Cancellation<S> {
    inner: S,
    grace: Duration,
    open_calls: OpenCalls,
    /// The first call sets this, when it leaves `open_calls` on its peer for the codec to find.
    is_known_to_peer: bool,
}

impl<S: CallService> Service<Call> for Cancellation<S> {
    type Response = Reply;
    type Error = Error;
    type Future = BoxFuture<'static, Outcome>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        if !self.is_known_to_peer {
            call.peer.set(self.open_calls.clone());
            self.is_known_to_peer = true;
        }
        if let Some(target) = CancelTarget::of(&call) {
            let outcome = target.and_then(|target| {
                self.open_calls.cancel(&target);
                Reply::empty()
            });
            return ready(outcome).boxed();
        }
        let is_turn = call.is_prompt();
        let grace = self.grace;
        let registration = self.open_calls.register(&call);
        let cancel_if_dropped = call.token.clone().drop_guard();
        let future = self.inner.call(call);
        Box::pin(async move {
            let _registration = registration;
            let mut future = pin!(future);
            let outcome = tokio::select! {
                biased;
                outcome = &mut future => Some(outcome),
                () = cancel_if_dropped.token().cancelled() => {
                    tokio::time::timeout(grace, future).await.ok()
                }
            };
            let token = cancel_if_dropped.disarm();
            match outcome {
                Some(Ok(reply)) if !is_turn => Ok(reply),
                Some(outcome) if !token.is_cancelled() => outcome,
                _ if is_turn => TurnEnd::CANCELLED.into_outcome(),
                _ => Err(error::request_cancelled()),
            }
        })
    }
}
