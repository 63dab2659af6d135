//! The environment that child processes start in.

pub use crate::config::child::command;
