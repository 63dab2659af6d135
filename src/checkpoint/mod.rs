//! A way back from each turn.
//!
//! The files are looked at just before and just after each call that may change them, so what the
//! user changes between calls is never taken for the turn's doing. Two rules shape the rest: a
//! take-back destroys no bytes that the user cannot get back, and it claims nothing that it does
//! not know.
//!
//! - [`files`] lists a project and says what a call did to it.
//! - [`store`] holds the contents, and a journal for each turn.
//! - [`recording`] is the tool layer's work, which joins those two.
//! - [`take_back`] plans and carries out `/undo`, `/redo` and `/rewind`.

mod coverage;
mod deletion;
mod diff;
mod documents;
mod error;
mod files;
mod open_call;
mod platform;
mod progress;
mod record;
mod recording;
mod state;
mod store;
mod take_back;
mod turns;
mod version;

pub use coverage::beyond_undo;
pub use deletion::forget_session;
pub use diff::{changed_paths, diff};
pub use documents::{Buffer, Documents};
pub use open_call::Moment;
pub use record::Gap;
pub use recording::{around, note_unsaved};
pub use take_back::{OnObstacle, Outcome, Report, redo, undo};
pub use turns::{FileCounts, changed_files, drop_refused_turn, earlier_version, last_turns};
