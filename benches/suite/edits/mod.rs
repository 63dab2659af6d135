//! Replays the hunks of a repository's real commits through both patch tools, with a model's slips.

mod hunks;
mod replay;
mod slips;

pub use replay::replay;
