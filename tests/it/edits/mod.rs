//! The tools that change a file's text.

mod guards;
mod keeping;
mod patches;
