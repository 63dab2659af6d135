//! Turns frames into calls and outcomes into responses.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, Either, FutureExt, Ready, ready};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Frame, MAX_FRAME, Outcome, Peer, Reply,
    envelope::{self, Envelope},
    error,
    json::{MAX_VALUES, count_values},
    open_calls::{CancelTarget, OpenCalls},
    readiness,
};

/// A connection may have this many calls in progress.
const MAX_PENDING: usize = 4096;
/// A call counts once more for each this many bytes, which bounds the memory that they hold.
const BYTES_PER_SLOT: usize = 64 << 10;

/// Applies [`Codec`].
#[derive(Clone, Debug)]
pub struct CodecLayer {
    peer: Peer,
}

impl CodecLayer {
    /// Makes the codec of the connection to `peer`.
    pub fn new(peer: Peer) -> Self {
        Self { peer }
    }
}

impl<S> Layer<S> for CodecLayer {
    type Service = Codec<S>;

    fn layer(&self, inner: S) -> Codec<S> {
        let slots = Arc::new(Semaphore::new(MAX_PENDING));
        Codec { inner, peer: self.peer.clone(), slots, failure: None }
    }
}

/// The top of a stack, which decodes each [`Frame`], calls the service below and queues the response.
///
/// A bad frame is answered with its error here, and the client's own responses stop here.
///
/// The codec is always ready, because the next frame may be the one that makes room below it. It
/// asks the service below before each call, and refuses the call with [`error::overloaded`] if that
/// is not ready or 4,096 calls are in progress. A cancel that is refused, here or by any layer, still
/// ends the client's own work.
#[derive(Debug)]
pub struct Codec<S> {
    inner: S,
    peer: Peer,
    /// Each call in progress holds some of these, according to its size.
    slots: Arc<Semaphore>,
    /// A service whose `poll_ready` has failed must not be used again, so its error is kept here
    /// and answers every later call.
    failure: Option<Error>,
}

type Handled = Result<(), Infallible>;

impl<S: CallService> Service<Frame> for Codec<S> {
    type Response = ();
    type Error = Infallible;
    type Future = Either<Ready<Handled>, BoxFuture<'static, Handled>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Handled> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, frame: Frame) -> Self::Future {
        let started = match frame {
            Frame::Message(bytes)
                if bytes.len() > MAX_VALUES && count_values(&bytes) > MAX_VALUES =>
            {
                let why = format!("the message holds more than {MAX_VALUES} JSON values");
                self.refuse_unread(&bytes, error::invalid_request(why))
            }
            Frame::Message(bytes) => {
                self.decode(&bytes).and_then(|call| self.start(call, bytes.len()))
            }
            Frame::Oversized(head) => self.refuse_unread(&head, oversized_error()),
        };
        started.map_or(Either::Left(ready(Ok(()))), Either::Right)
    }
}

impl<S: CallService> Codec<S> {
    /// Passes the call down, and gives the future that answers it. A call that is refused has been
    /// answered already, and has no future.
    fn start(&mut self, call: Call, frame_bytes: usize) -> Option<BoxFuture<'static, Handled>> {
        let responder = Responder {
            peer: self.peer.clone(),
            id: call.id.clone(),
            cancel: CancelTarget::of(&call).and_then(Result::ok),
        };
        let weight = if responder.cancel.is_some() { 0 } else { 1 + frame_bytes / BYTES_PER_SLOT };
        match self.admit(weight) {
            Ok(slots) => {
                let answered = self.inner.call(call).map(move |outcome| {
                    drop(slots);
                    responder.finish(outcome);
                    Ok(())
                });
                Some(answered.boxed())
            }
            Err(error) => {
                tracing::debug!(code = error.code(), "the stack cannot take a call");
                responder.finish(Err(error));
                None
            }
        }
    }

    /// Takes `weight` slots and readies the service below for one call.
    fn admit(&mut self, weight: usize) -> Result<OwnedSemaphorePermit, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let weight = u32::try_from(weight).unwrap_or(u32::MAX);
        let slots = self.slots.clone().try_acquire_many_owned(weight);
        let slots = slots.map_err(|_| error::overloaded())?;
        match readiness::poll_once(&mut self.inner) {
            Poll::Ready(Ok(())) => Ok(slots),
            Poll::Ready(Err(failure)) => {
                self.failure = Some(failure.clone());
                Err(failure)
            }
            Poll::Pending => Err(error::overloaded()),
        }
    }

    /// Gives the frame's call. Any other kind of frame is dealt with here.
    fn decode(&self, frame: &[u8]) -> Option<Call> {
        let frame = envelope::clean(frame)?;
        let message = match Envelope::parse(&frame) {
            Ok(message) => message,
            Err(_) => return self.refuse(None, unreadable_error(&frame)),
        };
        let id = message.valid_id();
        if message.method.is_none() && (message.result.is_some() || message.error.is_some()) {
            self.peer.deliver_response(&envelope::text(id?)?, read_response(&message));
            return None;
        }
        let problem = match message.method() {
            None => "`method` must be a string",
            Some(_) if message.id.is_some() && id.is_none() => "`id` must be a string or a number",
            Some(_) if message.jsonrpc.and_then(envelope::text).as_deref() != Some("2.0") => {
                "`jsonrpc` must be \"2.0\""
            }
            Some(method) => {
                let id = id.map(RawValue::to_owned);
                let params = message.params.map(RawValue::get);
                return Some(Call::new(self.peer.clone(), &method, id, params));
            }
        };
        self.refuse(id, error::invalid_request(format_args!("invalid request: {problem}")))
    }

    /// Fails the request or response that starts with `head`.
    fn refuse_unread<T>(&self, head: &[u8], error: Error) -> Option<T> {
        let message = Envelope::parse_head(head);
        if message.method.is_none()
            && let Some(id) = message.id.and_then(envelope::text)
        {
            self.peer.deliver_response(&id, Err(error.clone()));
        }
        self.refuse(message.method.and(message.valid_id()), error)
    }

    fn refuse<T>(&self, id: Option<&RawValue>, error: Error) -> Option<T> {
        tracing::warn!(code = error.code(), "refused a frame");
        respond(&self.peer, id.unwrap_or(RawValue::NULL), Err(error));
        None
    }
}

/// What the codec keeps of a call in order to finish it.
struct Responder {
    peer: Peer,
    id: Option<Box<RawValue>>,
    /// If the call is a cancel, this is what it asks to end.
    cancel: Option<CancelTarget>,
}

impl Responder {
    fn finish(self, mut outcome: Outcome) {
        // A cancel that failed never reached the cancellation layer: a full limit stood in its way.
        if let Some(target) = &self.cancel
            && outcome.is_err()
            && let Some(open_calls) = self.peer.get::<OpenCalls>()
        {
            open_calls.cancel_own(target, &self.peer);
            outcome = Reply::empty();
        }
        if let Some(id) = &self.id {
            respond(&self.peer, id, outcome);
        }
    }
}

/// Queues the response to the request `id`, and the updates that follow it.
pub(crate) fn respond(peer: &Peer, id: &RawValue, outcome: Outcome) {
    peer.outbox().push(|frames| {
        frames.respond(id, outcome.as_ref().map(|reply| &*reply.result));
        for (session, update) in outcome.iter().flat_map(|reply| &reply.then) {
            frames.update(session, update);
        }
    });
}

pub(crate) fn oversized_error() -> Error {
    error::invalid_request(format_args!("the message is longer than {} MiB", MAX_FRAME >> 20))
}

/// Makes the error for a frame that is no JSON object.
pub(crate) fn unreadable_error(frame: &[u8]) -> Error {
    match serde_json::from_slice::<&RawValue>(frame) {
        Err(why) => error::parse_error(format_args!("parse error: {why}")),
        Ok(_) if frame.starts_with(b"[") => {
            error::invalid_request("batches are not supported; send one message at a time")
        }
        Ok(_) => error::invalid_request("invalid request: a message must be a JSON object"),
    }
}

/// Reads a response's result or error leniently, since refusing it would leave its request waiting.
fn read_response(message: &Envelope) -> Result<Box<RawValue>, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct LenientError {
        code: Value,
        message: Value,
        data: Option<Value>,
    }
    let Some(error) = message.error.filter(|error| error.get() != "null") else {
        return Ok(message.result.unwrap_or(RawValue::NULL).to_owned());
    };
    let error: LenientError = serde_json::from_str(error.get()).unwrap_or_default();
    let text = error.message.as_str().unwrap_or("the client gave no reason");
    Err(match i32::deserialize(&error.code) {
        Ok(code) => Error::owned(code, text, error.data),
        Err(_) => error::internal(text),
    })
}
