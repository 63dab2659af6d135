//! What travels through the tool stack: an [`Invocation`] of a [`Tool`] in, a [`ToolResult`] out.

use std::{fmt, time::Duration};

use tower::{BoxError, Service, ServiceExt, util::BoxCloneSyncService};

use crate::{Permissions, schema::ToolCall};

/// A tool call of your agent, parsed and ready to run.
pub trait Tool: Sized + Send + Sync + 'static {
    /// What a call that ran gives back.
    type Output: Send + 'static;
    /// Why a call that ran failed.
    type Error: Send + 'static;
    /// Why the policy did not let a call run.
    type Refusal: Send + 'static;

    /// Says what the client shows: an id that is unique in the session, a title, and whatever else is
    /// known. The stack sets the status.
    fn describe(&self) -> ToolCall;

    /// Gives the name by which the model knows the tool.
    fn name(&self) -> Option<String> {
        None
    }

    /// Makes the function that later turns the outcome into the closing update. The stack sets that
    /// update's id, and its status unless the function did.
    fn closing(&self) -> Closing<Self>;

    /// Says whether the client hears nothing of this call. The policy should not ask about such a call.
    fn is_silent(&self) -> bool {
        false
    }

    /// Says how long the call may run once permitted.
    fn time_limit(&self) -> Option<Duration> {
        None
    }
}

/// The function that turns a call's outcome into its closing update; see [`Tool::closing`].
pub type Closing<T> = Box<dyn FnOnce(&ToolResult<T>) -> ToolCall + Send>;

/// Why a tool call gave no output.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError<R, E> {
    /// The policy did not let it run.
    #[error("{0}")]
    Refused(R),
    /// It ran and failed.
    #[error("{0}")]
    Failed(E),
    /// It was dropped at its time limit.
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    /// It was dropped because the turn was cancelled.
    #[error("cancelled")]
    Cancelled,
}

impl<R, E> ToolError<R, E>
where
    R: fmt::Debug + fmt::Display + 'static,
    E: fmt::Debug + fmt::Display + 'static,
{
    /// Maps the boxed error of tower's `LoadShed`, `Timeout` and the like to the stack's own.
    ///
    /// An error from the layers below them comes out unchanged. One of their own is a failure of
    /// the call, which `into_failure` turns into the tool's error type.
    pub fn from_tower(error: BoxError, into_failure: impl FnOnce(BoxError) -> E) -> Self {
        match error.downcast::<Self>() {
            Ok(error) => *error,
            Err(error) => Self::Failed(into_failure(error)),
        }
    }
}

/// The [`ToolError`] of the tool `T`.
pub type ErrorOf<T> = ToolError<<T as Tool>::Refusal, <T as Tool>::Error>;

/// How a call of the tool `T` ended.
pub type ToolResult<T> = Result<<T as Tool>::Output, ErrorOf<T>>;

/// A whole tool stack behind one type.
pub type ToolStack<T> = BoxCloneSyncService<Invocation<T>, <T as Tool>::Output, ErrorOf<T>>;

/// A tool call and the turn that makes it: the request of the tool stack.
#[derive(Debug)]
pub struct Invocation<T> {
    /// This is the call to run.
    pub tool: T,
    /// These are the turn's permissions, which also hold its link and token.
    pub permissions: Permissions,
}

impl<T: Tool> Invocation<T> {
    /// Waits until `stack` is ready, and calls it.
    ///
    /// [`Cancel`](super::Cancel) can only end a call that has been made. Unlike tower's `oneshot`,
    /// this also gives [`ToolError::Cancelled`] if the turn is cancelled while the stack is full.
    pub async fn run(self, mut stack: impl ToolService<T, Self>) -> ToolResult<T> {
        tokio::select! {
            biased;
            readiness = stack.ready() => readiness.map(drop)?,
            () = self.permissions.token().cancelled() => return Err(ToolError::Cancelled),
        }
        stack.call(self).await
    }
}

/// Any [`Service`] that takes `Request` and gives the results of the tool `T`.
pub trait ToolService<T: Tool, Request>:
    Service<Request, Response = T::Output, Error = ErrorOf<T>, Future: Send + 'static>
{
}

impl<T: Tool, Request, S> ToolService<T, Request> for S where
    S: Service<Request, Response = T::Output, Error = ErrorOf<T>, Future: Send + 'static>
{
}
