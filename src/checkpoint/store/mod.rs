//! A project's private git directory, under `~/.chatcli/undo`. Everything here blocks.
//!
//! Git only stores contents. Its index would lose modes, empty folders and nested repositories, and
//! would run the project's filters, so there are no trees or commits here.
//!
//! | Name | What it holds |
//! |---|---|
//! | `objects` | The contents that were copied |
//! | `borrowed` | Hard links to the objects of the project's own repositories |
//! | `incoming` | What is being written, which joins `objects` only if all of it succeeds |
//! | `turns` | A journal for each turn |
//! | `listings` | The files from before each call that has not ended |
//! | `stamps` | The blob of each file that has been read before |
//! | `pruned` | Nothing; its time is that of the last pruning |

mod directory;
mod git;
mod journal;
mod kept;
mod objects;
mod prune;
mod stamps;

pub use directory::{Hold, Store};
pub use journal::Line;
pub use kept::{KeptFolder, Shelf};
pub use objects::Reader;
pub use prune::{forget_turns, has_unsigned_journals};
pub use stamps::{Known, Stamp, Stamps};
