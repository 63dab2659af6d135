//! The loops that answer a prompt. Knows no wire protocol, lock or dialog.

mod blocks;
mod calls;
pub mod compaction;
mod consult;
pub mod extraction;
mod instructions;
pub mod moa;
pub mod quality;
mod repetition;
mod run;
mod subagent;
mod turn;

pub use consult::{Voice, consult};
pub use run::Ending;
pub use turn::answer;
