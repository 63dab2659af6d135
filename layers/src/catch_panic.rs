//! Confines a panic to the call that caused it.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    task::{Context, Poll},
};

use futures::future::{CatchUnwind, Either, FutureExt, Map, Ready, ready};
use tower::{Layer, Service};

use crate::{Call, CallService, Error, Outcome, Reply, error};

/// Applies [`CatchPanic`].
#[derive(Clone, Copy, Default)]
pub struct CatchPanicLayer;

impl<S> Layer<S> for CatchPanicLayer {
    type Service = CatchPanic<S>;

    fn layer(&self, inner: S) -> CatchPanic<S> {
        CatchPanic { inner }
    }
}

/// Answers -32603 when the service below panics, in `call` or in its future.
#[derive(Clone)]
pub struct CatchPanic<S> {
    inner: S,
}

type Caught = Result<Outcome, Box<dyn Any + Send>>;

impl<S: CallService> Service<Call> for CatchPanic<S> {
    type Response = Reply;
    type Error = Error;
    type Future = Either<
        Map<CatchUnwind<AssertUnwindSafe<S::Future>>, fn(Caught) -> Outcome>,
        Ready<Outcome>,
    >;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        match catch_unwind(AssertUnwindSafe(|| self.inner.call(call))) {
            Ok(future) => Either::Left(AssertUnwindSafe(future).catch_unwind().map(outcome as _)),
            Err(panic) => Either::Right(ready(outcome(Err(panic)))),
        }
    }
}

/// The panic's text is left to the panic hook: it may quote anything.
fn outcome(caught: Caught) -> Outcome {
    caught.unwrap_or_else(|_| {
        Err(error::internal("internal error: the agent hit a bug; only this request failed"))
    })
}
