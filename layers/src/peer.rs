//! The client at the other end of one connection.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use jsonrpsee::types::{ErrorCode, Extensions, Id, Request};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    Error,
    outbox::Outbox,
    schema::{CancelRequest, ClientCapabilities, Update, method},
};

/// Why a request to the client gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The client answered with an error.
    #[error("{}", .0.message())]
    Client(Error),
    /// The params could not be written, or the result has the wrong shape.
    #[error("malformed message: {0}")]
    Malformed(#[from] serde_json::Error),
    /// The connection ended first.
    #[error("the client disconnected")]
    Disconnected,
}

impl RequestError {
    /// Says whether the client said that it lacks the method.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Client(error) if error.code() == ErrorCode::MethodNotFound.code())
    }
}

type Response = Result<Box<RawValue>, Error>;

/// A cheap handle to one connection: sends to the client, and keeps typed state about it.
///
/// A turn should write to its session's [`Link`](crate::Link) instead, which outlives connections.
#[derive(Clone)]
pub struct Peer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    outbox: Outbox,
    requests: Mutex<SentRequests>,
    /// This holds what `set` has stored.
    state: Mutex<Extensions>,
    disconnected: CancellationToken,
    /// Turns go on for this long without the client. `disconnect` sets it, and `given_up` waits it out.
    linger: OnceLock<Duration>,
}

#[derive(Default)]
struct SentRequests {
    /// Every id starts with this. Over a network it is unique, so that the answer to a dialog of an
    /// earlier connection cannot be taken for the answer to one of this.
    prefix: String,
    last_number: u64,
    /// `request` leaves a sender under each id, and `deliver_response` takes it.
    waiting: HashMap<String, oneshot::Sender<Response>>,
}

impl Peer {
    /// Makes the peer of a process's only connection.
    pub(crate) fn local() -> Self {
        Self::with_id_prefix("srv".into())
    }

    /// Makes the peer of one of a server's connections.
    #[cfg(feature = "remote")]
    pub(crate) fn remote() -> Self {
        Self::with_id_prefix(uuid::Uuid::new_v4().simple().to_string())
    }

    fn with_id_prefix(prefix: String) -> Self {
        let requests = Mutex::new(SentRequests { prefix, ..SentRequests::default() });
        Self(Arc::new(Shared { requests, ..Shared::default() }))
    }

    /// Keeps one value of each type for the life of the connection, such as its capabilities.
    pub fn set<T: Clone + Send + Sync + 'static>(&self, value: T) {
        self.0.state.lock().insert(value);
    }

    /// Clones what [`set`](Self::set) stored.
    pub fn get<T: Clone + Send + Sync + 'static>(&self) -> Option<T> {
        self.0.state.lock().get().cloned()
    }

    /// Gives the capabilities that the handler of `initialize` has [`set`](Self::set), or else none.
    pub fn capabilities(&self) -> ClientCapabilities {
        self.get().unwrap_or_default()
    }

    /// Queues a notification.
    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.outbox().push(|frames| frames.notify(method, params));
    }

    /// Queues a `session/update`.
    pub fn update(&self, session: &str, update: &Update) {
        self.outbox().push(|frames| frames.update(session, update));
    }

    /// Sends a request and waits for its answer. Dropping the future sends `$/cancel_request`.
    pub async fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, RequestError> {
        if !self.is_connected() {
            return Err(RequestError::Disconnected);
        }
        let params = to_raw_value(&params)?;
        let (sender, response) = oneshot::channel();
        let waiting = {
            let mut requests = self.0.requests.lock();
            requests.last_number += 1;
            let id = format!("{}-{}", requests.prefix, requests.last_number);
            requests.waiting.insert(id.clone(), sender);
            WithdrawOnDrop { peer: self, id }
        };
        let request = Request::borrowed(method, Some(&params), Id::Str(waiting.id.as_str().into()));
        self.outbox().push(|frames| frames.push(&request));
        tokio::select! {
            biased;
            Ok(response) = response => {
                Ok(serde_json::from_str(response.map_err(RequestError::Client)?.get())?)
            }
            () = self.disconnected() => Err(RequestError::Disconnected),
        }
    }

    /// Says whether more may still come from the client.
    pub fn is_connected(&self) -> bool {
        !self.0.disconnected.is_cancelled()
    }

    /// Completes when nothing more will come from the client.
    pub(crate) async fn disconnected(&self) {
        self.0.disconnected.cancelled().await;
    }

    /// Completes when the client has been gone for as long as its turns may go on without it.
    pub(crate) async fn given_up(&self) {
        self.disconnected().await;
        if let Some(linger) = self.0.linger.get().filter(|linger| !linger.is_zero()) {
            tokio::time::sleep(*linger).await;
        }
    }

    /// Notes that the client is gone. Only the first call says how long its turns go on.
    pub(crate) fn disconnect(&self, linger: Duration) {
        self.0.linger.get_or_init(|| linger);
        self.0.disconnected.cancel();
    }

    /// Hands the client's response to whoever waits for it, if anyone still does.
    pub(crate) fn deliver_response(&self, id: &str, response: Response) {
        if let Some(sender) = self.0.requests.lock().waiting.remove(id) {
            _ = sender.send(response);
        }
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.0.outbox
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Peer")
            .field("connected", &self.is_connected())
            .finish_non_exhaustive()
    }
}

/// Two handles are equal if they name the same connection.
impl PartialEq for Peer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Withdraws a request that is still unanswered when its future goes.
struct WithdrawOnDrop<'a> {
    peer: &'a Peer,
    id: String,
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let unanswered = self.peer.0.requests.lock().waiting.remove(&self.id).is_some();
        if unanswered {
            self.peer.notify(method::CANCEL_REQUEST, CancelRequest { request_id: &self.id });
        }
    }
}
