//! Instruction files: `AGENTS.md` and its kin, what they import, and rules.

mod file;
mod imports;
mod named;
mod rules;
mod selection;
mod touched;

pub(super) use file::Instructions;
pub(super) use named::standing;
pub(super) use rules::all as rules;
pub(super) use selection::add;
pub use touched::{may_apply_to, tell_of_touched_files};
