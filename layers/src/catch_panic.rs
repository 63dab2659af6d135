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
#[derive(Clone, Copy, Debug, Default)]
pub struct CatchPanicLayer;

impl<S> Layer<S> for CatchPanicLayer {
    type Service = CatchPanic<S>;

    fn layer(&self, inner: S) -> CatchPanic<S> {
        CatchPanic { inner }
    }
}

/// Answers -32603 when the service below panics, in `poll_ready`, in `call` or in its future.
#[derive(Clone, Debug)]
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
        let readiness = catch_unwind(AssertUnwindSafe(|| self.inner.poll_ready(context)));
        readiness.unwrap_or_else(|_| Poll::Ready(Err(panic_error())))
    }

    fn call(&mut self, call: Call) -> Self::Future {
        match catch_unwind(AssertUnwindSafe(|| self.inner.call(call))) {
            Ok(future) => {
                Either::Left(AssertUnwindSafe(future).catch_unwind().map(outcome_of as _))
            }
            Err(_) => Either::Right(ready(Err(panic_error()))),
        }
    }
}

fn outcome_of(caught: Caught) -> Outcome {
    caught.unwrap_or_else(|_| Err(panic_error()))
}

/// A panic's own text may quote anything, so it is left to the panic hook.
fn panic_error() -> Error {
    error::internal("internal error: the agent hit a bug; only this request failed")
}
