//! Reads the files that people type, and writes files so that a crash loses nothing.

mod attributes;
mod project;
mod read;
mod scratch;
mod write;

pub use attributes::{Attributes, extended_attributes};
pub use project::{is_in_repository, project_walk};
pub use read::{optional, read, read_text};
pub use scratch::Scratch;
pub use write::{create_private_dir, lock, write_in_place, write_private};
