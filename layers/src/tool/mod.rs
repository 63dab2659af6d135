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
//! [`standard_stack`] builds the layers in this order. tower's own layers fit between any two: see
//! [`Invocation::run`] and [`ToolError::from_tower`].
//!
//! The client sees one id go through `pending`, any dialog, `in_progress` and its end.

mod announce;
mod cancel;
mod gate;
mod invocation;
mod standard;
mod timeout;

pub use announce::{Announce, AnnounceLayer};
pub use cancel::{Cancel, CancelLayer};
pub use gate::{Gate, GateLayer, Permitted, Policy, Question, Verdict};
pub use invocation::{
    Closing, ErrorOf, Invocation, Tool, ToolError, ToolResult, ToolService, ToolStack,
};
pub use standard::standard_stack;
pub use timeout::{Timeout, TimeoutLayer};
