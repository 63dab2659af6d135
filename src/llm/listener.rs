//! How a reply reaches whoever watches it being made.

use std::time::Duration;

use futures::future::BoxFuture;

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

    /// Hears of the reply's call at this position, and again as the start of its arguments grows.
    fn hear_call(&self, _position: usize, _name: &str, _arguments: &str) {}

    /// Hears that something was left out of the request, which the user should be told once.
    fn warn(&self, warning: &str) {
        tracing::warn!(warning, "a model request was changed");
    }

    /// Is awaited before each read from the network, so that a slow client slows the stream.
    fn room(&self) -> BoxFuture<'_, ()>;
}

/// Listens to a reply that nobody watches.
pub struct SilentListener;

impl Listener for SilentListener {
    fn hear(&self, _: Delta<'_>) {}

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
