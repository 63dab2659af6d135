//! What the model can do. A tool turns arguments into a `PreparedCall`, which the tool stack runs.

mod arguments;
mod ask;
pub mod attachment;
pub mod delegation;
pub mod diagnostics;
pub mod files;
pub mod git;
mod idle;
pub mod image;
mod info;
mod knowledge;
pub mod language_servers;
mod lenient;
pub mod names;
mod notebook;
mod occasional;
mod offered;
mod pdf;
pub mod plugins;
mod printed;
mod reader;
mod schema;
pub mod shell;
mod standard;
mod todo;
mod tool;
pub mod waits;
pub mod web;

#[cfg(fuzzing)]
pub use files::fuzz;
pub use info::{Access, ToolInfo};
pub use occasional::occasional;
pub use offered::offered;
pub use standard::standard;
pub use tool::{BuiltIn, Tool, find};
