//! Keeps the conversation inside the model's window, and cheap to send.

mod budget;
mod progress;
mod shrink;
mod summary;

pub use shrink::compact;
pub(super) use shrink::{Trigger, clear_old_results, learn_from_usage, make_room};
