//! The Agent Client Protocol: the request stack, its handlers, and a turn's ports as messages.

mod agent;
mod audience;
mod auth;
mod children;
mod closing;
mod command_list;
mod content;
mod driver;
mod editor;
mod errors;
mod initialize;
mod listing;
mod mentions;
mod meta;
mod opening;
mod options;
mod pickers;
mod prompt;
mod released;
mod relocation;
mod replay;
mod request_counts;
mod resolve;
mod roots;
mod routing;
mod stack;
mod steering;
mod terminal;
mod titles;
mod updates;

pub use agent::Agent;
pub use pickers::{APPROVAL_PICKER, MODE_PICKER, MODEL_PICKER};
