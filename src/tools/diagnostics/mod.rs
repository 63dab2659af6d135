//! Tells the model of the errors that an edit has newly caused.
//!
//! This is the last step of every edit. It is no layer of the tool stack, since it needs each file's
//! text from before and after, and only the edit has those.

mod problem;
mod python;
mod report;
mod syntax;
mod watch;

pub use problem::EditedFile;
pub use report::{can_check, new_errors};
