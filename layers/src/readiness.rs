//! Asks a service whether it can take a request, without ever waiting for it.

use std::task::{Context, Poll, Waker};

use tokio::task::coop::unconstrained;
use tower::Service;

/// Polls `service` for readiness once.
///
/// A connection cannot wait for its stack to become ready, because the next frame may be the cancel
/// or the answer that would make room. So nobody has to be woken when the answer is `Pending`.
pub(crate) fn poll_once<S: Service<Request>, Request>(
    service: &mut S,
) -> Poll<Result<(), S::Error>> {
    // A semaphore also says `Pending` when the task has used up tokio's budget, and that would pass
    // for a full stack.
    let ready = unconstrained(std::future::poll_fn(|context| service.poll_ready(context)));
    std::pin::pin!(ready).poll(&mut Context::from_waker(Waker::noop()))
}
