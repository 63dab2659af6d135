//! Models: providers, wire formats, retry and cost.

mod aws;
mod call;
mod catalog;
mod credentials;
mod endpoint;
mod fault;
#[cfg(fuzzing)]
pub mod fuzz;
mod listing;
pub mod login;
mod message;
mod model;
pub mod providers;
mod rate_limits;
mod retry;
mod spend;
mod wire;

use std::time::Duration;

pub use credentials::{Logins, Origin};
use futures::future::BoxFuture;
pub use message::*;
pub use model::{Model, Models, Selection};
pub use providers::{Provider, variables};
use serde::{Deserialize, Serialize};
pub use spend::Spend;

/// What a session or turn asks for. `None` leaves it to the configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub max_tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
    Max,
}

impl Effort {
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];

    pub fn id(self) -> &'static str {
        ["off", "low", "medium", "high", "max"][self as usize]
    }

    pub fn parse(word: &str) -> Option<Self> {
        match word.trim().to_lowercase().as_str() {
            "on" => Some(Self::High),
            "med" => Some(Self::Medium),
            "maximum" => Some(Self::Max),
            word => Self::ALL.into_iter().find(|effort| effort.id() == word),
        }
    }
}

/// Each message is one line with the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No provider is configured, or its key was refused.
    #[error("{0}")]
    Credentials(String),
    #[error("{0}")]
    Overflow(String),
    /// The provider will not take this request; sending it again cannot help.
    #[error("{cause}. {fix}.")]
    Rejected { cause: String, fix: String },
    #[error("{0}")]
    Other(String),
}

pub enum Delta<'a> {
    Text(&'a str),
    Thought(&'a str),
    /// The attempt failed: what it streamed is void, and another starts after `wait`.
    Retry {
        cause: &'a str,
        wait: Duration,
    },
}

/// Hears a reply as it is made.
pub trait Listener: Send + Sync {
    fn hear(&self, delta: Delta<'_>);
    /// Awaited before each read from the network, so that a slow client slows the stream.
    fn room(&self) -> BoxFuture<'_, ()>;
}

/// For a reply that nobody watches.
pub struct SilentListener;

impl Listener for SilentListener {
    fn hear(&self, _: Delta<'_>) {}

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
