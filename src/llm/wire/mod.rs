//! The wire formats. Each writes a request, and reads one event at a time into a `Draft`.

mod chat;
mod converse;
mod dispatch;
mod draft;
mod framing;
mod gemini;
mod history;
mod layout;
mod lenient;
mod messages;
mod ollama;
mod responses;
mod shapes;
mod think_tags;

pub(super) use dispatch::encode;
pub(super) use draft::Draft;
pub(super) use framing::Reader;
pub(super) use history::retire_reasoning;
pub use think_tags::outside_think_tags;
