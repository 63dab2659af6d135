//! Shell commands: `run_command`, here or in the editor's terminal, and `proc` for background jobs.

mod command;
mod display;
mod execution;
mod jobs;
mod launch;
mod log;
mod proc;
mod withheld;

pub use command::RunCommand;
pub use execution::run_quietly;
pub use jobs::Jobs;
pub(super) use launch::check;
pub use proc::Proc;
