//! Decides whether an action runs, is asked about or is refused.

mod action;
pub mod approval;
mod decision;
pub mod file;
mod git;
mod judge;
mod paths;
mod places;
mod rule;
mod rules;
mod sandbox;
pub mod shell;

pub use action::{Action, EXEC};
pub use approval::ApprovalLevel;
pub use decision::{Decision, Explanation, Question, Verdict};
pub use judge::{explain, judge};
pub use paths::secret_test;
pub use rule::why_idle;
pub use rules::{Rules, readable, remember};
pub use sandbox::Confinement;
