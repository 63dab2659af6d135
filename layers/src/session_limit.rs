//! Allows each session one turn at a time.

use std::{
    pin::pin,
    task::{Context, Poll},
};

use futures::future::{Either, FutureExt, ready};
use tower::{Layer, Service};

use crate::{Call, CallService, Error, Reply, Turns, call::PassedOrWrapped, error, turn_end};

/// Applies [`SessionLimit`].
#[derive(Clone, Debug, Default)]
pub struct SessionLimitLayer {
    turns: Turns,
}

impl SessionLimitLayer {
    /// Makes a layer that registers turns in `turns`.
    pub fn new(turns: Turns) -> Self {
        Self { turns }
    }
}

impl<S> Layer<S> for SessionLimitLayer {
    type Service = SessionLimit<S>;

    fn layer(&self, inner: S) -> SessionLimit<S> {
        SessionLimit { inner, turns: self.turns.clone() }
    }
}

/// Admits a prompt as its session's turn, or rejects it at once with -32600 if there is one.
///
/// Admission happens in `call`, so a cancel right behind the prompt finds it. The turn's
/// [`Link`](crate::Link) is left in the extensions, and the turn is cancelled when its client is
/// gone for good.
///
/// A response can only go to the connection that sent the prompt. If another drives the session by
/// then, that one gets the notification `_session/turn_ended {sessionId, result | error}`.
#[derive(Clone, Debug)]
pub struct SessionLimit<S> {
    inner: S,
    turns: Turns,
}

impl<S: CallService> Service<Call> for SessionLimit<S> {
    type Response = Reply;
    type Error = Error;
    type Future = PassedOrWrapped<S>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut call: Call) -> Self::Future {
        let Some(link) = call.turn_link() else {
            return Either::Left(self.inner.call(call));
        };
        let token = call.token.clone();
        let Some(admitted) = self.turns.admit(&link, &token) else {
            let error = error::invalid_request(format_args!(
                "session {} already has a prompt in flight; wait for it or cancel it",
                link.session_id()
            ));
            return Either::Right(ready(Err(error)).boxed());
        };
        let answered = admitted.answered;
        // A client may send its next prompt as soon as it has the response. So the link and then
        // the session are freed before the response is queued.
        let guards = (link.begin_turn(&call.peer), admitted.busy);
        let sender = call.peer.clone();
        let future = self.inner.call(call);
        Either::Right(Box::pin(async move {
            let outcome = {
                let _guards = guards;
                let mut future = pin!(future);
                tokio::select! {
                    biased;
                    outcome = &mut future => outcome,
                    () = link.abandoned() => {
                        token.cancel();
                        future.await
                    }
                }
            };
            let driver = link.peer();
            if driver != sender {
                turn_end::notify_new_driver(&driver, link.session_id(), &outcome);
            }
            outcome.map(|reply| Reply { queued: Some(answered), ..reply })
        }))
    }
}
