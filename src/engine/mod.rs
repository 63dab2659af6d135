//! The loops that answer a prompt. Knows no wire protocol, lock or dialog.

pub mod compaction;
mod consult;
pub mod extraction;
pub mod quality;

pub use consult::{Voice, consult};
