//! Bounds a tool call by its own time limit.

use std::task::{Context, Poll};

use futures::future::{BoxFuture, FutureExt};
use tower::{Layer, Service};

use super::{ErrorOf, Permitted, Tool, ToolError, ToolResult, ToolService};

/// Applies [`Timeout`].
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeoutLayer;

impl<S> Layer<S> for TimeoutLayer {
    type Service = Timeout<S>;

    fn layer(&self, inner: S) -> Timeout<S> {
        Timeout { inner }
    }
}

/// Drops the call below at its [`Tool::time_limit`], and gives [`ToolError::TimedOut`].
#[derive(Clone, Debug)]
pub struct Timeout<S> {
    inner: S,
}

impl<T: Tool, G, S: ToolService<T, Permitted<T, G>>> Service<Permitted<T, G>> for Timeout<S> {
    type Response = T::Output;
    type Error = ErrorOf<T>;
    type Future = BoxFuture<'static, ToolResult<T>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, permitted: Permitted<T, G>) -> Self::Future {
        let limit = permitted.tool.time_limit();
        let future = self.inner.call(permitted);
        let Some(limit) = limit else { return future.boxed() };
        Box::pin(async move {
            tokio::time::timeout(limit, future).await.unwrap_or(Err(ToolError::TimedOut(limit)))
        })
    }
}
