//! Agent mode's actions: the shell blocks that a reply marks for running.

mod execute;
mod parse;

pub use execute::run;
pub use parse::parse;
