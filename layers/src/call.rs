//! What travels down the request stack: one request or notification from the client.

use std::{borrow::Cow, fmt, sync::Arc};

use futures::future::{BoxFuture, Either};
use jsonrpsee::types::{Extensions, Params};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use tower::Service;

use crate::{
    Error, Link, Outcome, Peer, Reply, SessionId, error,
    schema::{PromptRequest, method},
};

/// The future of a layer that passes most calls on to the service `S` untouched, and wraps the rest.
pub(crate) type PassedOrWrapped<S> =
    Either<<S as Service<Call>>::Future, BoxFuture<'static, Outcome>>;

/// Any [`Service`] from [`Call`] to [`Reply`]. This is the bound to write on a layer of your own.
///
/// Its `call` runs in wire order and must not block. While it is not ready, the
/// [`Codec`](crate::Codec) refuses requests rather than let them wait.
pub trait CallService:
    Service<Call, Response = Reply, Error = Error, Future: Send + 'static>
{
}

impl<S> CallService for S where
    S: Service<Call, Response = Reply, Error = Error, Future: Send + 'static>
{
}

/// What a handler needs from a call: its params, or what a layer above has left in its extensions.
pub trait FromCall: Sized {
    /// Takes the value from `call`. An error is the call's response, and the handler is not run.
    fn from_call(call: &mut Call) -> Result<Self, Error>;
}

impl FromCall for PromptRequest {
    fn from_call(call: &mut Call) -> Result<Self, Error> {
        call.parse()
    }
}

/// One request or notification from the client.
pub struct Call {
    /// This is the name of the method that the client calls.
    pub method: Arc<str>,
    /// The id is kept exactly as the client wrote it. A notification has none.
    pub id: Option<Box<RawValue>>,
    /// This fires when the call is cancelled. It exists from the start, so that a cancel also reaches
    /// a call that is still queued.
    pub token: CancellationToken,
    /// This is the connection that the call came from.
    pub peer: Peer,
    /// Layers leave typed values here for the layers and handlers below them.
    pub extensions: Extensions,
    params: Params<'static>,
    session: Option<SessionId>,
}

impl Call {
    /// Makes a call with the given JSON text as params. Absent params read as `{}`.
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
            let addressed = serde_json::from_str::<Addressed>(params).ok();
            call.session = addressed.map(|addressed| addressed.session.into());
        }
        call
    }

    /// Reads the params as `T`, or gives a -32602 error that says what is wrong with them.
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

    /// Gives the `sessionId` of the params, if they have one.
    pub fn session_id(&self) -> Option<&SessionId> {
        self.session.as_ref()
    }

    /// Says whether this is `session/prompt`, the call that runs a turn.
    pub fn is_prompt(&self) -> bool {
        *self.method == *method::PROMPT
    }

    /// Clones what a layer above left in the extensions. It is an internal error if none did.
    pub fn get<T: Clone + Send + Sync + 'static>(&self) -> Result<T, Error> {
        self.extensions.get().cloned().ok_or_else(not_provided::<T>)
    }

    /// Removes what a layer above left in the extensions. It is an internal error if none did.
    pub fn take<T: Send + Sync + 'static>(&mut self) -> Result<T, Error> {
        self.extensions.remove().ok_or_else(not_provided::<T>)
    }

    /// Gives a prompt's link. If no layer has left one in the extensions, a link to the prompt's
    /// sender is made and left there.
    pub(crate) fn turn_link(&mut self) -> Option<Link> {
        let session = self.session.as_ref().filter(|_| self.is_prompt())?;
        let link = self.extensions.get_or_insert_with(|| Link::new(session.clone(), &self.peer));
        Some(link.clone())
    }
}

/// The params are left out, because they may hold secrets.
impl fmt::Debug for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Call")
            .field("method", &self.method)
            .field("id", &self.id)
            .field("session", &self.session)
            .finish_non_exhaustive()
    }
}

fn not_provided<T>() -> Error {
    error::internal(format_args!("no layer provided {}", std::any::type_name::<T>()))
}
