//! The tools that read, find and change files.

mod apply_patch;
mod arrange;
mod bases;
mod browse;
mod change;
mod document;
mod edit;
mod elision;
mod encoding;
mod entries;
mod excerpt;
#[cfg(fuzzing)]
pub mod fuzz;
mod lsp;
mod masks;
mod matching;
mod merge;
mod outside_changes;
mod page_size;
mod patch_format;
mod read;
mod reformatting;
mod restoring;
mod seen;
mod similar_paths;
mod target;
mod write;

pub use apply_patch::{ApplyPatch, list_patch_tool_for, patch_from_command};
pub use arrange::{DeleteFile, MoveFile};
pub use browse::{ListDirectory, SearchFiles};
pub use encoding::Encoding;
pub use lsp::Lsp;
pub use masks::check_command_for_mask;
pub use outside_changes::changes_since_seen;
use page_size::page_size;
pub use read::ReadFile;
pub use reformatting::Written;
pub use restoring::ToolDocuments;
pub use similar_paths::similar_paths;
use target::{Target, still_resolved};
pub use write::{PatchFile, WriteFile};
