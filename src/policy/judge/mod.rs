//! The order of decision: `deny` rules, then what always asks, then other rules, then the level.

mod action;
mod command;
mod objections;
mod subjects;
mod verdict;

pub use verdict::{explain, judge};
