//! Takes turns back and brings them again: their files and their part of the conversation.
//!
//! The files go through four stages, and only the last one touches them. `staying` sets aside what
//! must not be taken away, `plan` works out the steps, `prepare` checks them and keeps what they
//! will displace, and `perform` carries them out, or rolls them back after a failure.

mod perform;
mod plan;
mod planned_tree;
mod prepare;
mod redo_stack;
mod report;
mod restore;
mod staying;
mod step;
mod undo;

pub use redo_stack::undone_turns;
pub use report::{Outcome, Report};
pub use restore::OnObstacle;
pub use undo::{redo, undo};
