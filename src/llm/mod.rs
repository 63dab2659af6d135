//! Calls models: from a session's choice to a provider's wire format, with retry and cost.

mod adapt;
mod advice;
pub mod amounts;
mod aws;
mod call;
mod catalog;
mod choice;
mod credential;
mod credential_program;
mod endpoint;
mod error;
mod fault;
#[cfg(fuzzing)]
pub mod fuzz;
mod learned;
mod listener;
mod listing;
pub mod login;
mod logins;
mod message;
mod model;
mod rate_limits;
mod resolve;
mod retry;
mod selection;
mod spend;
mod transport;
mod wire;

pub use choice::{Choice, Effort};
pub use error::Error;
pub use learned::Models;
pub use listener::{Delta, Listener, SilentListener};
pub use listing::Overview;
pub use logins::{Logins, Origin};
pub use message::*;
pub use model::Model;
pub use selection::Selection;
pub use spend::Spend;
pub use wire::outside_think_tags;
