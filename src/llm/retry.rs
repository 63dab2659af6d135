//! The policy of the retry layer: bounded, obeying the provider's waits, and told to the user.

use std::time::Duration;

use tower::retry::Policy;

use super::fault::{Fault, Kind};
use super::{Delta, Listener, Model};
use crate::config::settings;

const MOST_RETRIES: usize = 20;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for more than this gets no retry: the user is told when to come back.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Backoff<'a> {
    model: &'a Model,
    listener: &'a dyn Listener,
    left: usize,
    next: Duration,
}

impl<'a> Backoff<'a> {
    pub fn new(model: &'a Model, listener: &'a dyn Listener) -> Self {
        let left = model.config.get(&settings::MAX_RETRIES).min(MOST_RETRIES);
        let next = model.config.get(&settings::INITIAL_BACKOFF).min(LONGEST_BACKOFF);
        Self { model, listener, left, next }
    }
}

impl<Reply> Policy<(), Reply, Fault> for Backoff<'_> {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, (): &mut (), result: &mut Result<Reply, Fault>) -> Option<Self::Future> {
        let fault = result.as_ref().err().filter(|fault| fault.kind == Kind::Passing)?;
        let wait = fault.wait.unwrap_or(self.next.mul_f64(1.0 + fastrand::f64() / 4.0));
        self.left = self.left.checked_sub(1).filter(|_| wait <= LONGEST_WAIT)?;
        self.next = LONGEST_BACKOFF.min(self.next * 2);
        let cause = fault.cause(self.model);
        tracing::warn!(cause, ?wait, "retrying a model call");
        self.listener.hear(Delta::Retry { cause: &cause, wait });
        Some(tokio::time::sleep(wait))
    }

    fn clone_request(&mut self, (): &()) -> Option<()> {
        Some(())
    }
}
