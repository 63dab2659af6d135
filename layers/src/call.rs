//! What travels through the request stack: a [`Call`] in, a [`Reply`] out.

use std::{borrow::Cow, sync::Arc};

use futures::future::{BoxFuture, Either};
use jsonrpsee::types::{Extensions, Params};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::sync::{CancellationToken, DropGuard};
use tower::Service;

use crate::{
    Error, Link, Peer, error,
    schema::{StopReason, Update, method},
};

/// The id of a session.
pub type SessionId = Arc<str>;

/// How a call ended.
pub type Outcome = Result<Reply, Error>;

/// The future of a layer that leaves most calls to the service `S` below it, untouched.
pub(crate) type Governed<S> = Either<<S as Service<Call>>::Future, BoxFuture<'static, Outcome>>;

/// Any [`Service`] from [`Call`] to [`Reply`]: the bound to write on a layer of your own.
///
/// Such a service must always be ready, since `poll_ready` cannot tell a cancel from a prompt.
/// Its `call` runs in wire order and must not block.
pub trait CallService:
    Service<Call, Response = Reply, Error = Error, Future: Send + 'static>
{
}

impl<S> CallService for S where
    S: Service<Call, Response = Reply, Error = Error, Future: Send + 'static>
{
}

/// One request or notification from the client.
pub struct Call {
    /// The method's name.
    pub method: Arc<str>,
    /// The id exactly as the client wrote it; `None` for a notification.
    pub id: Option<Box<RawValue>>,
    /// Fires when the call is cancelled. It exists from the start, so that a cancel also reaches
    /// a call that is still queued.
    pub token: CancellationToken,
    /// The connection that the call came from.
    pub peer: Peer,
    /// Typed context that layers leave for those below them.
    pub extensions: Extensions,
    params: Params<'static>,
    session: Option<SessionId>,
}

impl Call {
    /// A call with the given JSON text as params. Absent params read as `{}`.
    pub(crate) fn new(
        peer: Peer,
        method: &str,
        id: Option<Box<RawValue>>,
        params: Option<&str>,
    ) -> Self {
        #[derive(Deserialize)]
        struct Addressed<'a> {
            #[serde(borrow, rename = "sessionId")]
            session: Cow<'a, str>,
        }
        let params = params.filter(|params| *params != "null").unwrap_or("{}");
        let mut call = Self {
            method: method.into(),
            id,
            token: CancellationToken::new(),
            peer,
            extensions: Extensions::new(),
            params: Params::new(Some(params)).into_owned(),
            session: None,
        };
        if call.params.is_object() {
            call.session = serde_json::from_str(params).ok().map(|to: Addressed| to.session.into());
        }
        call
    }

    /// The params as `T`, or a -32602 error that says what is wrong with them.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        let invalid = |why: &str| {
            error::invalid_params(format_args!("invalid params for {}: {why}", self.method))
        };
        if !self.params.is_object() {
            return Err(invalid("expected an object"));
        }
        self.params.parse().map_err(|error| {
            let why = error.data().and_then(|why| serde_json::from_str::<String>(why.get()).ok());
            invalid(why.as_deref().unwrap_or(error.message()))
        })
    }

    /// The `sessionId` of the params, if they have one.
    pub fn session_id(&self) -> Option<&SessionId> {
        self.session.as_ref()
    }

    /// Whether this is `session/prompt`, the call that runs a turn.
    pub fn is_prompt(&self) -> bool {
        *self.method == *method::PROMPT
    }

    /// A clone of what a layer above left in the extensions, or an internal error if none did.
    pub fn get<T: Clone + Send + Sync + 'static>(&self) -> Result<T, Error> {
        self.extensions.get().cloned().ok_or_else(|| {
            error::internal(format_args!("no layer provided {}", std::any::type_name::<T>()))
        })
    }

    /// A prompt's link: the one in the extensions, else a new one to the caller, left there.
    pub(crate) fn turn_link(&mut self) -> Option<Link> {
        let session = self.session.as_ref().filter(|_| self.is_prompt())?;
        let link = self.extensions.get_or_insert_with(|| Link::new(session.clone(), &self.peer));
        Some(link.clone())
    }
}

/// A call's result, and the updates that follow it on the wire with nothing in between.
#[derive(Debug)]
pub struct Reply {
    /// The response's `result`.
    pub result: Box<RawValue>,
    /// Sent right after the response.
    pub then: Vec<(SessionId, Update)>,
    /// Dropped once the response is queued.
    pub(crate) queued: Option<DropGuard>,
}

impl Reply {
    /// A reply with this result. Fails only if `result` cannot be written as JSON.
    pub fn json(result: impl Serialize) -> Outcome {
        let result = to_raw_value(&result).map_err(error::internal)?;
        Ok(Self { result, then: Vec::new(), queued: None })
    }

    /// The reply `{}`.
    pub fn empty() -> Outcome {
        Self::json(serde_json::Map::new())
    }

    /// A prompt's reply.
    pub fn stop(reason: StopReason) -> Outcome {
        Self::json(serde_json::json!({ "stopReason": reason }))
    }

    /// Completes once this reply is on its way to the client, for work that must not overtake it.
    pub fn sent(&mut self) -> impl Future<Output = ()> + Send + use<> {
        let token = self.queued.take().map(DropGuard::disarm).unwrap_or_default();
        self.queued = Some(token.clone().drop_guard());
        token.cancelled_owned()
    }

    /// Adds an update to send after the response.
    #[must_use]
    pub fn then(mut self, session: impl Into<SessionId>, update: Update) -> Self {
        self.then.push((session.into(), update));
        self
    }
}
