//! The tools that change a file's text.

mod current_findings;
pub mod diagnostics;
mod guards;
mod keeping;
mod patches;
