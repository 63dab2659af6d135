//! Models: providers, wire formats, retry and cost.

mod message;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
pub use message::*;
use serde::{Deserialize, Serialize};

use crate::config::Config;

/// What a session or turn asks for. `None` leaves it to the configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub max_tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
    Max,
}

impl Effort {
    pub fn parse(word: &str) -> Option<Self> {
        serde_json::from_value(word.trim().to_lowercase().into()).ok()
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
    #[error("{0}")]
    ImageRejected(String),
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

/// The process's HTTP client, logins and rate limits.
#[derive(Default)]
pub struct Models;

impl Models {
    pub async fn resolve(
        self: &Arc<Self>,
        _config: &Arc<Config>,
        _choice: &Choice,
    ) -> Result<Model, Error> {
        Err(Error::Credentials("no provider is configured".into()))
    }

    /// The names of the providers that can be used.
    pub async fn configured(&self, _config: &Arc<Config>) -> Vec<&'static str> {
        Vec::new()
    }
}

/// A provider's model, ready to be called.
#[derive(Clone)]
pub struct Model {
    /// `PROVIDER:model`.
    pub id: String,
    /// In tokens.
    pub window: u64,
    /// The tokens that a request reserves for the reply.
    pub max_output: u64,
    pub takes_images: bool,
    /// Something the user should be told once, such as a very small window.
    pub warnings: Vec<String>,
}

impl Model {
    /// One reply, retries included. Dropping the future ends the call.
    pub async fn call(&self, _request: &Request, _listener: &dyn Listener) -> Result<Reply, Error> {
        Err(Error::Other("no wire format".into()))
    }
}

/// What a session has used, by model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spend {}

impl Spend {
    pub fn record(&mut self, _model: &Model, _usage: Usage) {}

    /// US dollars, if every price is known.
    pub fn dollars(&self) -> Option<f64> {
        None
    }
}
