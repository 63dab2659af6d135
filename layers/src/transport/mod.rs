//! The ways in which a client reaches a stack.

mod stdio;

pub use stdio::{Stdio, serve_stdio};
