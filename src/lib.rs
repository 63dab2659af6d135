//! The inside of the `chatcli` program. This library exists for the binary alone and is no
//! public API; to build an agent of your own, use the `acp-layers` crate.

mod acp;
mod auth;
mod briefing;
mod checkpoint;
mod cli;
mod commands;
mod compat;
mod config;
mod engine;
mod hooks;
mod knowledge;
mod llm;
mod mcp;
mod net;
mod passes;
mod policy;
mod providers;
mod sandbox;
mod session;
mod setup;
mod sys;
mod text;
mod tool_stack;
mod tools;
mod trust;
mod turn;

#[doc(hidden)]
pub use cli::main;

/// The entry points of the fuzzers in `tests/fuzz`.
#[cfg(fuzzing)]
pub mod fuzz {
    pub use crate::commands::templates::fuzz::template;
    pub use crate::hooks::fuzz as hooks;
    pub use crate::llm::fuzz::stream;
    pub use crate::policy::fuzz::rule;
    pub use crate::policy::shell::fuzz::command;
    pub use crate::sandbox::proxy::fuzz as proxy;
    pub use crate::tools::fuzz::patch;
}
