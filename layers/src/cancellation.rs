//! Takes the two cancel methods, and sees to it that a cancelled call ends.

use std::{
    collections::HashMap,
    pin::pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::{BoxFuture, FutureExt, ready};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Outcome, Reply, SessionId, Turns, envelope, error,
    schema::{StopReason, method},
};

/// Applies [`Cancellation`].
#[derive(Clone)]
pub struct CancellationLayer {
    turns: Turns,
    grace: Duration,
}

impl CancellationLayer {
    /// A layer that also finds, in `turns`, the turns of other connections.
    pub fn new(turns: Turns) -> Self {
        Self { turns, grace: Duration::from_secs(1) }
    }

    /// How long a cancelled call may wind up before its future is dropped. The default is 1 s.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }
}

impl<S> Layer<S> for CancellationLayer {
    type Service = Cancellation<S>;

    fn layer(&self, inner: S) -> Cancellation<S> {
        Cancellation { inner, settings: self.clone(), open: Arc::default(), serial: 0 }
    }
}

/// Fires a call's token on `session/cancel` or `$/cancel_request`, allows it a grace, then drops it.
///
/// A cancelled prompt answers `stopReason: cancelled` whatever its handler returned. Any other
/// request answers -32800, unless it still succeeded.
pub struct Cancellation<S> {
    inner: S,
    settings: CancellationLayer,
    open: Arc<Mutex<HashMap<u64, Open>>>,
    serial: u64,
}

/// A call of this connection that has not ended.
struct Open {
    id: Option<Box<RawValue>>,
    turn_of: Option<SessionId>,
    token: CancellationToken,
}

impl<S: CallService> Service<Call> for Cancellation<S> {
    type Response = Reply;
    type Error = Error;
    type Future = BoxFuture<'static, Outcome>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        match &*call.method {
            method::CANCEL => return ready(self.cancel_turn(&call)).boxed(),
            method::CANCEL_REQUEST => return ready(self.cancel_request(&call)).boxed(),
            _ => {}
        }
        let (token, turn, grace) = (call.token.clone(), call.is_prompt(), self.settings.grace);
        let registration = self.register(&call);
        let future = self.inner.call(call);
        Box::pin(async move {
            let _registration = registration;
            let mut future = pin!(future);
            let outcome = tokio::select! {
                biased;
                outcome = &mut future => Some(outcome),
                () = token.cancelled() => tokio::time::timeout(grace, future).await.ok(),
            };
            match outcome {
                Some(Ok(reply)) if !turn => Ok(reply),
                Some(outcome) if !token.is_cancelled() => outcome,
                _ if turn => Reply::stop(StopReason::Cancelled),
                _ => Err(error::request_cancelled()),
            }
        })
    }
}

impl<S> Cancellation<S> {
    fn register(&mut self, call: &Call) -> Registration {
        let turn_of = call.session_id().filter(|_| call.is_prompt()).cloned();
        let open = Open { id: call.id.clone(), turn_of, token: call.token.clone() };
        self.serial += 1;
        self.open.lock().insert(self.serial, open);
        Registration { open: self.open.clone(), serial: self.serial }
    }

    fn cancel_turn(&self, call: &Call) -> Outcome {
        let session =
            call.session_id().ok_or_else(|| error::invalid_params("missing sessionId"))?;
        drop(self.settings.turns.cancel(session));
        self.cancel_where(|open| open.turn_of.as_ref() == Some(session))
    }

    fn cancel_request(&self, call: &Call) -> Outcome {
        #[derive(Deserialize)]
        struct Params {
            #[serde(rename = "requestId")]
            id: Box<RawValue>,
        }
        let Params { id } = call.parse()?;
        let text = envelope::text(&id);
        self.cancel_where(|open| {
            open.id.as_deref().is_some_and(|open| {
                open.get() == id.get() || (text.is_some() && envelope::text(open) == text)
            })
        })
    }

    fn cancel_where(&self, named: impl Fn(&Open) -> bool) -> Outcome {
        self.open.lock().values().filter(|open| named(open)).for_each(|open| open.token.cancel());
        Reply::empty()
    }
}

struct Registration {
    open: Arc<Mutex<HashMap<u64, Open>>>,
    serial: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.open.lock().remove(&self.serial);
    }
}
