//! Amazon Bedrock's Converse stream.

mod reply;
mod request;

pub use reply::{decode, exception};
pub use request::encode;
