//! The ways in which a client reaches a stack.

#[cfg(feature = "remote")]
pub mod remote;
mod stdio;

pub use stdio::{Stdio, serve_stdio};
