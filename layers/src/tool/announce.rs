//! Shows a tool call to the client, and closes it whatever happens.

use std::task::{Context, Poll};

use futures::future::{BoxFuture, FutureExt};
use serde_json::json;
use tower::{Layer, Service};

use super::{ErrorOf, Invocation, Tool, ToolResult, ToolService};
use crate::{
    Link,
    schema::{ToolCall, ToolStatus, Update},
};

/// Applies [`Announce`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AnnounceLayer;

impl<S> Layer<S> for AnnounceLayer {
    type Service = Announce<S>;

    fn layer(&self, inner: S) -> Announce<S> {
        Announce { inner }
    }
}

/// Announces a call as `pending` and sends its closing update. A call that panics or is dropped is
/// closed as `failed`.
#[derive(Clone, Debug)]
pub struct Announce<S> {
    inner: S,
}

impl<T: Tool, S: ToolService<T, Invocation<T>>> Service<Invocation<T>> for Announce<S> {
    type Response = T::Output;
    type Error = ErrorOf<T>;
    type Future = BoxFuture<'static, ToolResult<T>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, invocation: Invocation<T>) -> Self::Future {
        let Invocation { tool, permissions } = &invocation;
        if tool.is_silent() {
            return self.inner.call(invocation).boxed();
        }
        let call = tool.describe();
        let closing = tool.closing();
        let shown = ShownCall { link: permissions.link().clone(), id: call.id.clone(), end: None };
        shown.link.announce(ToolCall { status: Some(ToolStatus::Pending), ..call }, tool.name());
        let future = self.inner.call(invocation);
        Box::pin(async move {
            let mut shown = shown;
            let result = future.await;
            let status = if result.is_ok() { ToolStatus::Completed } else { ToolStatus::Failed };
            let mut end = closing(&result);
            end.status.get_or_insert(status);
            shown.end = Some(end);
            result
        })
    }
}

/// A call that the client shows as unfinished until this is dropped.
struct ShownCall {
    link: Link,
    id: String,
    /// The closing update is left here when the call ends in good order, and `drop` sends it.
    end: Option<ToolCall>,
}

impl Drop for ShownCall {
    fn drop(&mut self) {
        let end = self.end.take().unwrap_or_else(|| ToolCall {
            status: Some(ToolStatus::Failed),
            raw_output: Some(json!({ "error": "not completed" })),
            ..ToolCall::default()
        });
        let id = std::mem::take(&mut self.id);
        self.link.update(Update::ToolCallUpdate(ToolCall { id, ..end }));
    }
}
