//! Runs a session's commands in the sandbox: says what they may touch, and what came of it.

mod confined_command;
mod guarded;
mod layout;
mod state;

pub use confined_command::Confinement;
pub(super) use state::{activity, may_work, was_stopped};
pub use state::{backend, forget_stopped, note_activity};
