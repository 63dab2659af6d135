//! Puts each call in a span and counts it.

use std::{
    collections::BTreeMap,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::{BoxFuture, FutureExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use tower::{Layer, Service};
use tracing::{Instrument, debug_span, info_span};

use crate::{Call, CallService, Error, Outcome, Reply};

/// Clients choose method names, so those past this many, or longer than this, share a row.
const MAX_METHODS: usize = 64;
const OTHER: &str = "(other)";

/// Counters that [`Logging`] keeps. Clones share them, so one set can serve every connection.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<Arc<str>, MethodStats>>>);

/// The finished calls of one method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MethodStats {
    /// How many there were.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
    /// The time that they took together.
    pub total: Duration,
    /// The time of the slowest.
    pub max: Duration,
}

impl Metrics {
    /// The finished calls so far, by method.
    pub fn methods(&self) -> BTreeMap<Arc<str>, MethodStats> {
        self.0.lock().clone()
    }

    fn count(&self, method: &Arc<str>, elapsed: Duration, failed: bool) {
        let mut methods = self.0.lock();
        let has_row = methods.len() < MAX_METHODS || methods.contains_key(method);
        let stats = methods.entry(if has_row { method.clone() } else { OTHER.into() }).or_default();
        stats.calls += 1;
        stats.errors += u64::from(failed);
        stats.total += elapsed;
        stats.max = stats.max.max(elapsed);
    }
}

/// Applies [`Logging`].
#[derive(Clone, Default)]
pub struct LoggingLayer {
    metrics: Metrics,
}

impl LoggingLayer {
    /// A layer that counts into `metrics`.
    pub fn new(metrics: Metrics) -> Self {
        Self { metrics }
    }
}

impl<S> Layer<S> for LoggingLayer {
    type Service = Logging<S>;

    fn layer(&self, inner: S) -> Logging<S> {
        Logging { inner, metrics: self.metrics.clone() }
    }
}

/// Records each call's method, session, time and error code: turns at `INFO`, the rest at `DEBUG`,
/// failures at `WARN`. Params and error messages may hold secrets and are never logged.
#[derive(Clone)]
pub struct Logging<S> {
    inner: S,
    metrics: Metrics,
}

impl<S: CallService> Service<Call> for Logging<S> {
    type Response = Reply;
    type Error = Error;
    type Future = BoxFuture<'static, Outcome>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        let method =
            if call.method.len() > MAX_METHODS { OTHER.into() } else { call.method.clone() };
        let session = call.session_id().map(|id| &id[..id.floor_char_boundary(64)]);
        let turn = call.is_prompt();
        let span = if turn { info_span!("turn", session) } else { debug_span!("call", session) };
        let (metrics, since) = (self.metrics.clone(), Instant::now());
        let future = span.in_scope(|| self.inner.call(call));
        let logged = future.inspect(move |outcome| {
            let elapsed = since.elapsed();
            metrics.count(&method, elapsed, outcome.is_err());
            match outcome {
                Err(error) => tracing::warn!(?method, ?elapsed, code = error.code(), "failed"),
                Ok(_) if turn => tracing::info!(?method, ?elapsed, "answered"),
                Ok(_) => tracing::debug!(?method, ?elapsed, "answered"),
            }
        });
        logged.instrument(span).boxed()
    }
}
