//! What the model is told besides the conversation: instructions, memory, contexts, skills and
//! agents.

pub mod agents;
mod assemble;
mod assembled;
mod budget;
mod choice;
pub mod contexts;
mod files;
mod findings;
mod folder;
pub mod instructions;
mod listings;
pub mod memory;
mod names;
mod prompt;
mod scan;
pub mod skills;

pub use assemble::{Assembly, assemble, assemble_for_subagent, problems};
pub use assembled::Assembled;
pub use choice::choice_in;
pub use files::{FileStamp, report_skipped};
pub use findings::findings;
pub use names::name_key;
