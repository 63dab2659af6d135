//! The tools that change a file's text.

pub mod diagnostics;
mod guards;
mod keeping;
mod patches;
