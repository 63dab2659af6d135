//! What the model can do. A tool turns arguments into a `PreparedCall`, which the tool stack runs.

mod arguments;
mod ask;
pub mod child;
pub mod files;
mod git;
pub mod image;
mod info;
mod knowledge;
mod lenient;
pub mod names;
mod offered;
pub mod plugins;
mod schema;
pub mod shell;
mod standard;
mod todo;
mod tool;
mod waits;
pub mod web;

#[cfg(fuzzing)]
pub use files::fuzz;
pub use info::{Access, ToolInfo};
pub use offered::offered;
pub use standard::standard;
pub use tool::{BuiltIn, Tool, find};
