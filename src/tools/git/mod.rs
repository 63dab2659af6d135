//! Looks at a repository without a dialog, so nothing in that repository may make git run a program.

mod runner;
pub mod summary;
mod tool;

pub use tool::Git;
