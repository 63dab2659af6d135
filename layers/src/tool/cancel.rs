//! Ends a tool call with its turn.

use std::task::{Context, Poll};

use futures::future::BoxFuture;
use tower::{Layer, Service};

use super::{ErrorOf, Invocation, Tool, ToolError, ToolResult, ToolService};

/// Applies [`Cancel`].
#[derive(Clone, Copy, Debug, Default)]
pub struct CancelLayer;

impl<S> Layer<S> for CancelLayer {
    type Service = Cancel<S>;

    fn layer(&self, inner: S) -> Cancel<S> {
        Cancel { inner }
    }
}

/// Drops the call below, dialog and all, when the turn's token fires, and gives
/// [`ToolError::Cancelled`].
#[derive(Clone, Debug)]
pub struct Cancel<S> {
    inner: S,
}

impl<T: Tool, S: ToolService<T, Invocation<T>>> Service<Invocation<T>> for Cancel<S> {
    type Response = T::Output;
    type Error = ErrorOf<T>;
    type Future = BoxFuture<'static, ToolResult<T>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, invocation: Invocation<T>) -> Self::Future {
        let token = invocation.permissions.token().clone();
        let future = self.inner.call(invocation);
        Box::pin(async move {
            tokio::select! {
                biased;
                () = token.cancelled() => Err(ToolError::Cancelled),
                result = future => result,
            }
        })
    }
}
