//! Lists the files that a call may change, and works out what it did to them. All of it blocks.

mod compare;
mod departures;
mod difference;
mod entry;
mod ignoring;
mod moves;
mod origins;
mod snapshot;
mod walk;

pub use compare::{Comparison, compare};
pub use difference::{moved_path, subtree};
pub use entry::{Entry, read_content};
pub use ignoring::ExcludeFiles;
pub use origins::Surroundings;
pub use snapshot::Snapshot;
pub use walk::{Project, Scope};
