//! What comes back up the request stack: a [`Reply`] or an error.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::sync::DropGuard;

use crate::{
    Error, SessionId, error,
    schema::{PromptResponse, StopReason, Update},
};

/// How a call ended.
pub type Outcome = Result<Reply, Error>;

/// A call's result, and the updates that follow it on the wire with nothing in between.
#[derive(Debug)]
pub struct Reply {
    /// This becomes the `result` member of the response.
    pub result: Box<RawValue>,
    /// These updates are sent right after the response.
    pub then: Vec<(SessionId, Update)>,
    /// The codec drops this guard once the response is queued, which wakes those who wait for that.
    pub(crate) queued: Option<DropGuard>,
}

impl Reply {
    /// Makes a reply with this result. It fails only if `result` cannot be written as JSON.
    pub fn json(result: impl Serialize) -> Outcome {
        let result = to_raw_value(&result).map_err(error::internal)?;
        Ok(Self { result, then: Vec::new(), queued: None })
    }

    /// Makes the reply `{}`.
    pub fn empty() -> Outcome {
        Self::json(serde_json::Map::new())
    }

    /// Makes the ACP v1 reply to a prompt. Prefer to return a [`TurnEnd`](crate::TurnEnd), which
    /// does not depend on the protocol's version.
    pub fn stop(reason: StopReason) -> Outcome {
        Self::json(PromptResponse { stop_reason: reason })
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
