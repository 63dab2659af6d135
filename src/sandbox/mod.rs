//! Confines commands with bubblewrap, Landlock or Seatbelt, and lets them out through a proxy.
//!
//! It knows nothing of sessions or rules: the policy says what a command may touch, as a [`Layout`],
//! and which hosts it may reach.

mod backend;
mod bubblewrap;
mod caches;
mod instance;
pub mod landlock;
mod layout;
pub mod namespaces;
mod probe;
pub mod proxy;
mod seatbelt;
mod symptoms;

pub use backend::Backend;
pub use instance::Sandbox;
pub use layout::{Access, Layout};
pub use probe::{first_that_confines, may_work};
pub use symptoms::what_was_stopped;
