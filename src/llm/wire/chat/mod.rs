//! OpenAI's Chat Completions, which most other providers and local servers speak too.

mod kept;
mod reply;
mod request;

pub use reply::decode;
pub use request::{FunctionTool, encode};
