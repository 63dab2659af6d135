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

/// Clients choose method names, so only this many get a row of their own.
const MAX_METHODS: usize = 64;
/// Clients choose session ids too, so neither a name nor an id is logged past this length.
const MAX_NAME_BYTES: usize = 64;
/// The methods that are too many or too long share the row with this name.
const OTHER: &str = "(other)";

/// Counters that [`Logging`] keeps. Clones share them, so one set can serve every connection.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<Arc<str>, MethodStats>>>);

/// The finished calls of one method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MethodStats {
    /// There were this many.
    pub calls: u64,
    /// This many of them failed.
    pub errors: u64,
    /// They took this long together.
    pub total: Duration,
    /// The slowest took this long.
    pub max: Duration,
}

impl Metrics {
    /// Gives the finished calls so far, by method.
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
#[derive(Clone, Debug, Default)]
pub struct LoggingLayer {
    metrics: Metrics,
}

impl LoggingLayer {
    /// Makes a layer that counts into `metrics`.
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
#[derive(Clone, Debug)]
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
            if call.method.len() > MAX_NAME_BYTES { OTHER.into() } else { call.method.clone() };
        let session = call.session_id().map(|id| &id[..id.floor_char_boundary(MAX_NAME_BYTES)]);
        let is_turn = call.is_prompt();
        let span = if is_turn { info_span!("turn", session) } else { debug_span!("call", session) };
        let metrics = self.metrics.clone();
        let started = Instant::now();
        let future = span.in_scope(|| self.inner.call(call));
        let logged = future.inspect(move |outcome| {
            let elapsed = started.elapsed();
            metrics.count(&method, elapsed, outcome.is_err());
            match outcome {
                Err(error) => tracing::warn!(?method, ?elapsed, code = error.code(), "failed"),
                Ok(_) if is_turn => tracing::info!(?method, ?elapsed, "answered"),
                Ok(_) => tracing::debug!(?method, ?elapsed, "answered"),
            }
        });
        logged.instrument(span).boxed()
    }
}
