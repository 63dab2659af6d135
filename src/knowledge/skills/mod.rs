//! Skills: instructions for one kind of task, which enter the prompt when they apply.

mod catalog;
pub mod install;
mod pins;
mod selection;
mod skill;

pub(super) use catalog::scan_for;
pub use catalog::{all, directories, find, search};
pub use pins::{is_pinned, set_pinned};
#[cfg(test)]
pub use selection::SKILL_TOOL;
pub(super) use selection::add;
pub use selection::{directories_in_use, offered};
pub use skill::Skill;
