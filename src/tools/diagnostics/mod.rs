//! Tells the model of the errors that an edit has newly caused.
//!
//! This is the last step of every edit. It is no layer of the tool stack, since it needs each file's
//! text from before and after, and only the edit has those.

mod check;
mod problem;
mod python;
mod report;
mod syntax;
mod tokens;
mod watch;

pub use problem::EditedFile;
pub use report::{can_check, new_errors};
pub use watch::{note_shown, tell_late_findings};
