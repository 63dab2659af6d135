//! The calls of one connection that have not ended, and how a cancel finds them.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use crate::{
    Call, Error, Peer, SessionId, Turns, envelope, error,
    schema::{CancelRequest, method},
};

/// What a cancel asks to end.
pub(crate) enum CancelTarget {
    /// `session/cancel` names a session, and means its turn, or a child session's work.
    Turn(SessionId),
    /// `$/cancel_request` names a request by its id.
    Request(Box<RawValue>),
}

impl CancelTarget {
    /// Reads the target of `call`, or gives `None` if the call is no cancel.
    pub fn of(call: &Call) -> Option<Result<Self, Error>> {
        match &*call.method {
            method::CANCEL => {
                let turn = call.session_id().cloned().map(Self::Turn);
                Some(turn.ok_or_else(|| error::invalid_params("missing sessionId")))
            }
            method::CANCEL_REQUEST => {
                Some(call.parse().map(|CancelRequest { request_id }| Self::Request(request_id)))
            }
            _ => None,
        }
    }

    fn names(&self, call: &OpenCall) -> bool {
        match self {
            Self::Turn(session) => call.turn_of.as_ref() == Some(session),
            Self::Request(wanted) => call.id.as_deref().is_some_and(|id| is_same_id(id, wanted)),
        }
    }
}

/// One string can be written with different escapes, so string ids are compared by their text.
fn is_same_id(first: &RawValue, second: &RawValue) -> bool {
    match (envelope::text(first), envelope::text(second)) {
        (Some(first), Some(second)) => first == second,
        _ => first.get() == second.get(),
    }
}

/// The calls in progress on one connection. Clones share them.
///
/// [`Cancellation`](crate::Cancellation) fills it and leaves a clone on the [`Peer`]. The codec
/// takes that clone to deliver a cancel that a layer in between has turned away.
#[derive(Clone, Debug)]
pub(crate) struct OpenCalls {
    turns: Turns,
    table: Arc<Mutex<Table>>,
}

#[derive(Debug, Default)]
struct Table {
    /// Clients may use one id twice, so calls are filed under numbers of our own.
    calls: HashMap<u64, OpenCall>,
    last_number: u64,
}

#[derive(Debug)]
struct OpenCall {
    id: Option<Box<RawValue>>,
    /// If the call is a prompt, this is the session whose turn it runs.
    turn_of: Option<SessionId>,
    token: CancellationToken,
}

impl OpenCalls {
    pub fn new(turns: Turns) -> Self {
        Self { turns, table: Arc::default() }
    }

    /// Lists `call` until the result is dropped.
    pub fn register(&self, call: &Call) -> Registration {
        let turn_of = call.session_id().filter(|_| call.is_prompt()).cloned();
        let open = OpenCall { id: call.id.clone(), turn_of, token: call.token.clone() };
        let mut table = self.table.lock();
        table.last_number += 1;
        let number = table.last_number;
        table.calls.insert(number, open);
        Registration { table: self.table.clone(), number }
    }

    /// Cancels the target, even if it is a turn of another connection.
    pub fn cancel(&self, target: &CancelTarget) {
        if let CancelTarget::Turn(session) = target {
            drop(self.turns.cancel(session));
            self.turns.cancel_subagent(session);
        }
        self.cancel_on_this_connection(target);
    }

    /// Cancels the target only if `peer` started it or drives it. A layer may have had its reasons
    /// to turn a cancel away, but a client can always stop its own work.
    pub fn cancel_own(&self, target: &CancelTarget, peer: &Peer) {
        if let CancelTarget::Turn(session) = target {
            self.turns.cancel_if_driven_by(session, peer);
        }
        self.cancel_on_this_connection(target);
    }

    fn cancel_on_this_connection(&self, target: &CancelTarget) {
        for call in self.table.lock().calls.values() {
            if target.names(call) {
                call.token.cancel();
            }
        }
    }
}

/// Takes a call out of [`OpenCalls`] when it is dropped.
pub(crate) struct Registration {
    table: Arc<Mutex<Table>>,
    number: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.table.lock().calls.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_match_by_value_and_type() {
        for (first, second, same) in [
            ("1", "1", true),
            ("1", r#""1""#, false),
            (r#""a""#, r#""\u0061""#, true),
            (r#""a""#, r#""b""#, false),
        ] {
            let id = |text: &str| RawValue::from_string(text.into()).unwrap();
            assert_eq!(is_same_id(&id(first), &id(second)), same, "{first} and {second}");
        }
    }
}
