//! The command line, with one file for each subcommand.

mod acp;
mod auth;
mod context;
mod doctor;
mod log;
mod mcp;
mod policy;
mod prompt;
mod remote;
mod start;
mod support;

pub use start::main;
