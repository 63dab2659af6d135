//! Finds the text that a model quotes, and puts its replacement there.
//!
//! Models misquote blank lines, indentation and typographic marks, and they copy line numbers. Such
//! a quote is matched loosely, but only if it has one place and one reading. Nothing in this module
//! touches a file.

mod hunks;
mod indentation;
mod line_numbers;
mod locate;
mod nearest;
mod replace;
mod rewrite;
mod spelling;
mod splice;

pub use hunks::{Hunk, apply_rounds};
pub use replace::replace;
pub use spelling::Spelling;
pub use splice::{Patched, line_at, shared_end, shared_start};
