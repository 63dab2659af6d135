//! The policy of the retry layer. It is bounded, obeys the provider's waits, and tells the user.

use std::time::Duration;

use tower::retry::Policy;

use super::advice;
use super::fault::{Fault, FaultKind};
use super::listener::{Delta, Listener};
use super::model::Model;
use crate::config::settings;

const MOST_RETRIES: usize = 20;
/// A bad reply is paid for in full, so it is asked for again less often than a failed one.
const RETRIES_OF_A_BAD_REPLY: usize = 2;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for more than this gets no retry: the user is told when to come back.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Backoff<'a> {
    model: &'a Model,
    listener: &'a dyn Listener,
    retries_left: usize,
    bad_replies_left: usize,
    /// The wait before the next retry, unless the provider names one.
    next_wait: Duration,
}

impl<'a> Backoff<'a> {
    pub fn new(model: &'a Model, listener: &'a dyn Listener) -> Self {
        Self {
            model,
            listener,
            retries_left: model.config.get(&settings::MAX_RETRIES).min(MOST_RETRIES),
            bad_replies_left: RETRIES_OF_A_BAD_REPLY,
            next_wait: model.config.get(&settings::INITIAL_BACKOFF).min(LONGEST_BACKOFF),
        }
    }
}

impl<Reply> Policy<(), Reply, Fault> for Backoff<'_> {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, (): &mut (), result: &mut Result<Reply, Fault>) -> Option<Self::Future> {
        let fault = result.as_ref().err()?;
        match fault.kind {
            FaultKind::Passing | FaultKind::Damaged => {}
            FaultKind::BadReply => self.bad_replies_left = self.bad_replies_left.checked_sub(1)?,
            _ => return None,
        }
        let wait = fault.wait.unwrap_or(self.next_wait.mul_f64(1.0 + fastrand::f64() / 4.0));
        if wait > LONGEST_WAIT {
            return None;
        }
        self.retries_left = self.retries_left.checked_sub(1)?;
        self.next_wait = LONGEST_BACKOFF.min(self.next_wait * 2);
        let cause = advice::cause(fault, self.model);
        tracing::warn!(cause, ?wait, "retrying a model call");
        self.listener.hear(Delta::Retry { cause: &cause, wait });
        Some(tokio::time::sleep(wait))
    }

    fn clone_request(&mut self, (): &()) -> Option<()> {
        Some(())
    }
}
