//! Decides whether an action runs, is asked about or is refused.

mod action;
pub mod approval;
pub mod claude;
pub mod confinement;
mod decision;
pub mod file;
#[cfg(fuzzing)]
pub mod fuzz;
mod git;
pub mod hosts;
mod judge;
mod paths;
mod places;
mod rule;
mod rules;
mod setup_file;
pub mod shell;
mod subject;

pub use action::{Action, EXEC, ShellLine};
pub use confinement::Confinement;
pub use decision::{Decision, Explanation, Question, Verdict};
pub use judge::{Circumstances, explain, judge};
pub use paths::secret_test;
pub use rule::why_idle;
pub use rules::{Rules, readable, remember};
pub use setup_file::{SetupFile, users_claude_file, users_cursor_file};
