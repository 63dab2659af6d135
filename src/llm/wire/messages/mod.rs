//! Anthropic's Messages.

mod reply;
mod request;

pub use reply::{decode, stop};
pub use request::{ThinkingMembers, encode, plain_id};
