//! The user's hooks, in the original's format and in Claude Code's: programs and addresses that
//! are told of events, and may block, rewrite or add to them.
//!
//! `catalog` knows which are in force. `calls` and `points` are where they are asked, `fire` runs
//! those that match, and `outcome` reads what they said.

mod calls;
mod catalog;
mod execute;
mod fire;
mod hook;
mod occasion;
mod outcome;
mod points;
mod reader;
mod tool_use;

pub use calls::{Around, before_dialog, before_later_run, before_policy, watches_calls};
pub use catalog::{KIND, findings, reload};
pub use occasion::Trigger;
pub use outcome::Ruling;
pub use points::{after_compaction, at_prompt, at_stop, before_compaction, have_ended_turn};

#[cfg(fuzzing)]
pub use outcome::fuzz;
