//! The loop that answers a prompt in every mode. It knows no wire protocol, lock or dialog.

mod agent_limits;
mod answer;
mod ask;
mod blocks;
mod calls;
pub mod compaction;
mod gathering;
mod misspoken;
mod offered;
mod outcome;
mod plan;
mod repetition;
mod run;
mod subagent;

pub use agent_limits::{Restriction, restriction};
pub use answer::answer;
pub use offered::offered_tools;
pub use outcome::Ending;
