//! What the model is told besides the conversation: instructions, memory, contexts and skills.

mod assemble;
mod assembled;
mod budget;
mod choice;
pub mod contexts;
mod files;
mod folder;
pub mod instructions;
pub mod memory;
mod names;
mod prompt;
pub mod skills;

pub use assemble::{assemble, problems};
pub use assembled::Assembled;
pub use choice::choice_in;
pub use files::FileStamp;
pub use names::name_key;
