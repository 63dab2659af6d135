//! The stack that each tool call goes through.
//!
//! ```text
//! Announce > Cancel > Gate > Timeout > your dispatch
//! ```
//!
//! Cancel is outside Gate so that Stop ends an open dialog. Timeout is inside Gate so that the
//! user's thinking does not count against the tool. Parse arguments and resolve paths before the
//! stack: Gate then judges the very value that runs, and dispatch takes only a [`Permitted`].
//!
//! The client sees one id go through `pending`, any dialog, `in_progress` and its end.

mod announce;
mod cancel;
mod gate;
mod timeout;

use std::time::Duration;

pub use announce::{Announce, AnnounceLayer};
pub use cancel::{Cancel, CancelLayer};
pub use gate::{Gate, GateLayer, Permitted, Policy, Question, Verdict};
pub use timeout::{Timeout, TimeoutLayer};
use tower::{Service, util::BoxCloneSyncService};

use crate::{Permissions, schema::ToolCall};

/// A tool call of your agent, parsed and ready to run.
pub trait Tool: Sized + Send + Sync + 'static {
    /// What a call that ran gives back.
    type Output: Send + 'static;
    /// Why a call that ran failed.
    type Error: Send + 'static;
    /// Why the policy did not let a call run.
    type Refusal: Send + 'static;

    /// What the client shows: an id that is unique in the session, a title, and whatever else is
    /// known. The stack sets the status.
    fn describe(&self) -> ToolCall;

    /// Makes the function that later turns the outcome into the closing update. The stack sets that
    /// update's id, and its status unless the function did.
    fn closing(&self) -> Closing<Self>;

    /// Whether the client hears nothing of this call. The policy should not ask about such a call.
    fn is_silent(&self) -> bool {
        false
    }

    /// How long the call may run once permitted.
    fn time_limit(&self) -> Option<Duration> {
        None
    }
}

/// See [`Tool::closing`].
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

/// The [`ToolError`] of the tool `T`.
pub type ErrorOf<T> = ToolError<<T as Tool>::Refusal, <T as Tool>::Error>;

/// How a call of the tool `T` ended.
pub type ToolResult<T> = Result<<T as Tool>::Output, ErrorOf<T>>;

/// A whole tool stack behind one type.
pub type ToolStack<T> = BoxCloneSyncService<Invocation<T>, <T as Tool>::Output, ErrorOf<T>>;

/// A tool call and the turn that makes it: the request of the tool stack.
pub struct Invocation<T> {
    /// The call.
    pub tool: T,
    /// The turn's permissions, which also hold its link and token.
    pub permissions: Permissions,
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
