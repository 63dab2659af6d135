//! Keeps sessions on disk, in files that the original can load too.
//!
//! A session's `file` holds what the model sees now, and is replaced at the end of each turn. The
//! steps of a running turn go to a `journal` beside it. The compacted past, and bulk such as
//! images, go to the `archive` once. `docs/sessions.md` describes all three.

mod archive;
mod catalog;
mod details;
mod directory;
mod error;
mod file;
mod format;
mod journal;
mod lifecycle;
pub mod named;
mod output;
mod recall;
mod retention;
mod saving;
mod search;
mod stamp;
mod state;
mod sweep;
mod top_level;
mod tracking;

pub use catalog::{Listing, list};
pub use error::Error;
pub use lifecycle::{Continued, autosave_path, delete, fork, restore, saved_cwd, set_title};
pub use output::{
    PREVIEW_BYTES, cut_output, fit_result, is_sealed_output, masked_lines, open_sealed_output,
    output_dir, output_path, where_to_read_on,
};
pub use recall::{Chapters, recall_turns};
pub use retention::tidy_later;
pub use saving::{
    adopt, is_saved, last_save_failed, save, save_progress, save_progress_now, save_soon,
};
pub use search::{Found, search};
pub(super) use state::SaveState;
