//! Slash commands and templates.

mod built_in;
mod config;
mod context;
mod disk;
mod export;
mod found;
mod help;
mod hooks;
mod jobs;
mod listing;
mod mcp;
mod memory;
mod model;
mod plugin;
mod policy;
mod quality;
mod registry;
mod reserved;
mod review;
mod route;
mod session;
mod skill;
mod task;
pub mod templates;
mod undo;
mod usage;
mod websearch;

pub use built_in::{REGISTRY, listed};
pub use disk::in_background;
pub use jobs::active_jobs;
pub(crate) use registry::form;
pub use registry::{Answer, Args, Attachments, Command, Failure, Form, Listed, Reply};
pub use reserved::refusal;
pub use route::{Route, route, slash_word};
