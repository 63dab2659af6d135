//! Slash commands and templates.

mod built_in;
mod config;
mod context;
mod disk;
mod export;
mod help;
mod listing;
mod mcp;
mod memory;
mod model;
mod plugin;
mod policy;
mod quality;
mod registry;
mod reserved;
mod route;
mod session;
mod skill;
pub mod templates;
mod undo;
mod usage;
mod websearch;

pub use built_in::{REGISTRY, listed};
pub(crate) use registry::form;
pub use registry::{Answer, Args, Command, Failure, Form, Listed};
pub use route::{Route, route, slash_word};
