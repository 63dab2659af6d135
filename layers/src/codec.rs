//! Turns frames into calls and outcomes into responses.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, Either, FutureExt, Ready, ready};
use serde_json::{Value, value::RawValue};
use tokio::sync::Semaphore;
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Frame, MAX_FRAME, Outcome, Peer,
    envelope::{self, Envelope},
    error,
    json::{MAX_VALUES, count_values},
    schema::method,
};

/// How many calls a connection may have in progress.
const MAX_PENDING: usize = 4096;
/// A call counts once more for each this many bytes, which bounds the memory that they hold.
const BYTES_PER_SLOT: usize = 64 << 10;

/// Applies [`Codec`].
#[derive(Clone)]
pub struct CodecLayer {
    peer: Peer,
}

impl CodecLayer {
    /// The codec of the connection to `peer`.
    pub fn new(peer: Peer) -> Self {
        Self { peer }
    }
}

impl<S> Layer<S> for CodecLayer {
    type Service = Codec<S>;

    fn layer(&self, inner: S) -> Codec<S> {
        Codec { inner, peer: self.peer.clone(), slots: Arc::new(Semaphore::new(MAX_PENDING)) }
    }
}

/// The top of a stack: decodes each [`Frame`], calls the service below and queues the response.
///
/// A bad frame is answered with its error here, and the client's own responses stop here. Calls
/// past 4,096 in progress are refused, though never a cancel.
pub struct Codec<S> {
    inner: S,
    peer: Peer,
    slots: Arc<Semaphore>,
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
            Frame::Message(bytes) => self.decode(&bytes).and_then(|c| self.start(c, bytes.len())),
            Frame::Oversized(head) => self.refuse_unread(&head, oversized()),
        };
        started.map_or(Either::Left(ready(Ok(()))), Either::Right)
    }
}

impl<S: CallService> Codec<S> {
    fn start(&mut self, call: Call, size: usize) -> Option<BoxFuture<'static, Handled>> {
        let (peer, id) = (self.peer.clone(), call.id.clone());
        let cancels = matches!(&*call.method, method::CANCEL | method::CANCEL_REQUEST);
        let weight = if cancels { 0 } else { 1 + size / BYTES_PER_SLOT };
        let weight = u32::try_from(weight).unwrap_or(u32::MAX);
        let Ok(slots) = self.slots.clone().try_acquire_many_owned(weight) else {
            let message = "too many requests in progress; wait for a response and try again";
            respond(&peer, &id?, Err(error::invalid_request(message)));
            return None;
        };
        let responded = self.inner.call(call).map(move |outcome| {
            drop(slots);
            if let Some(id) = id {
                respond(&peer, &id, outcome);
            }
            Ok(())
        });
        Some(responded.boxed())
    }

    /// The frame's call. Any other kind of frame is dealt with here.
    fn decode(&self, frame: &[u8]) -> Option<Call> {
        let frame = envelope::clean(frame)?;
        let message = match Envelope::parse(&frame) {
            Ok(message) => message,
            Err(_) => return self.refuse(None, unreadable(&frame)),
        };
        let id = message.valid_id();
        if message.method.is_none() && (message.result.is_some() || message.error.is_some()) {
            self.peer.settle(&envelope::text(id?)?, response(&message));
            return None;
        }
        let problem = match message.method() {
            None => "`method` must be a string",
            Some(_) if message.id.is_some() && id.is_none() => "`id` must be a string or a number",
            Some(_) if message.jsonrpc.and_then(envelope::text).as_deref() != Some("2.0") => {
                "`jsonrpc` must be \"2.0\""
            }
            Some(method) => {
                let (id, params) = (id.map(RawValue::to_owned), message.params.map(RawValue::get));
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
            self.peer.settle(&id, Err(error.clone()));
        }
        self.refuse(message.method.and(message.valid_id()), error)
    }

    fn refuse<T>(&self, id: Option<&RawValue>, error: Error) -> Option<T> {
        tracing::warn!(code = error.code(), "refused a frame");
        respond(&self.peer, id.unwrap_or(RawValue::NULL), Err(error));
        None
    }
}

pub(crate) fn respond(peer: &Peer, id: &RawValue, outcome: Outcome) {
    peer.outbox().push(|frames| {
        frames.respond(id, outcome.as_ref().map(|reply| &*reply.result));
        for (session, update) in outcome.iter().flat_map(|reply| &reply.then) {
            frames.update(session, update);
        }
    });
}

pub(crate) fn oversized() -> Error {
    error::invalid_request(format_args!("the message is longer than {} MiB", MAX_FRAME >> 20))
}

/// The error for a frame that is no JSON object.
pub(crate) fn unreadable(frame: &[u8]) -> Error {
    match serde_json::from_slice::<&RawValue>(frame) {
        Err(why) => error::parse_error(format_args!("parse error: {why}")),
        Ok(_) if frame.starts_with(b"[") => {
            error::invalid_request("batches are not supported; send one message at a time")
        }
        Ok(_) => error::invalid_request("invalid request: a message must be a JSON object"),
    }
}

/// A response's result or error, read leniently: refusing it would leave its request waiting.
fn response(message: &Envelope) -> Result<Box<RawValue>, Error> {
    let Some(error) = message.error.filter(|error| error.get() != "null") else {
        return Ok(message.result.unwrap_or(RawValue::NULL).to_owned());
    };
    let error: Value = serde_json::from_str(error.get()).unwrap_or_default();
    let text = error["message"].as_str().unwrap_or("the client gave no reason");
    Err(match error["code"].as_i64().and_then(|code| i32::try_from(code).ok()) {
        Some(code) => Error::owned(code, text, error.get("data")),
        None => error::internal(text),
    })
}
