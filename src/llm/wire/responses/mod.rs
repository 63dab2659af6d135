//! OpenAI's Responses. Nothing is stored on the server: each request replays the conversation.

mod reply;
mod request;

pub use reply::decode;
pub use request::encode;
