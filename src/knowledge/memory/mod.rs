//! Long-term memory, in the files that the original keeps in `~/.chatcli/memory`.

mod changes;
mod directory;
mod fact;
pub mod journal;
mod known;
pub mod profile;
mod recall;
mod store;

pub use changes::{forget, list, remember};
pub use fact::{CATEGORIES, Fact, Provenance};
pub use known::known;
pub(super) use recall::add;
pub use store::{Facts, edit, markdown};
