//! One turn at a time in each session.

use std::{
    pin::pin,
    task::{Context, Poll},
};

use futures::future::{Either, FutureExt, ready};
use serde_json::{Value, json};
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Link, Outcome, Reply, Turns, call::Governed, error, schema::method,
};

/// Applies [`SessionLimit`].
#[derive(Clone, Default)]
pub struct SessionLimitLayer {
    turns: Turns,
}

impl SessionLimitLayer {
    /// A layer that registers turns in `turns`.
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
#[derive(Clone)]
pub struct SessionLimit<S> {
    inner: S,
    turns: Turns,
}

impl<S: CallService> Service<Call> for SessionLimit<S> {
    type Response = Reply;
    type Error = Error;
    type Future = Governed<S>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut call: Call) -> Self::Future {
        let Some(link) = call.turn_link() else {
            return Either::Left(self.inner.call(call));
        };
        let (session, token) = (link.session_id(), call.token.clone());
        let Some((busy, answered)) = self.turns.admit(session, &token) else {
            let error = error::invalid_request(format_args!(
                "session {session} already has a prompt in flight; wait for it or cancel it"
            ));
            return Either::Right(ready(Err(error)).boxed());
        };
        // Dropped in this order, and before the response is queued, so the next prompt is admitted.
        let guards = (link.begin_turn(&call.peer), busy);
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
            if link.peer() != sender {
                link.peer().notify(method::TURN_ENDED, ending(&link, &outcome));
            }
            outcome.map(|reply| Reply { queued: Some(answered), ..reply })
        }))
    }
}

fn ending(link: &Link, outcome: &Outcome) -> Value {
    match outcome {
        Ok(reply) => json!({ "sessionId": link.session_id(), "result": reply.result }),
        Err(error) => json!({ "sessionId": link.session_id(), "error": error }),
    }
}
