//! The files that come with a prompt, as the model gets them.

mod deferred;
mod file;

pub use deferred::{Body, Deferred, enclosed};
pub use file::needs_reading;
