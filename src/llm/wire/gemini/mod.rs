//! Google's Gemini API, which Vertex serves too.

mod reply;
mod request;

pub use reply::decode;
pub use request::encode;
