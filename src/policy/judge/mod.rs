//! The order of decision: `deny` rules, then what always asks, then other rules, then the level.

mod action;
mod command;
mod deletes;
mod objections;
mod verdict;

pub use objections::Circumstances;
pub(super) use objections::denied_by;
pub use verdict::{explain, judge};
