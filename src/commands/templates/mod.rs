//! Templates: files whose expanded text becomes the user's turn.

mod arguments;
mod catalog;
mod current;
mod directories;
mod expand;
#[cfg(fuzzing)]
pub mod fuzz;
mod placeholders;
mod quoting;
mod report;
mod script;
mod template;
mod watch;

pub use current::listed;
pub use expand::expand;
pub use report::{findings, report};
pub use watch::watch;
