//! The tools that look through a tree of files: `list_directory` and `search_files`.

mod globs;
mod hits;
mod list;
mod search;
mod skipped;
mod walk;

pub use list::ListDirectory;
pub use search::SearchFiles;
