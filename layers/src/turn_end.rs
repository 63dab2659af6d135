//! The end of a turn, and the one place that says how a client learns of it.
//!
//! In ACP v1 the response to the prompt ends the turn, and in v2 it does not. Handlers and layers
//! therefore speak of a [`TurnEnd`], and only this file turns one into a message.

use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

use crate::{
    Error, Outcome, Peer, Reply,
    schema::{IdleReason, PromptResponse, StopReason, WorkState, method},
};

/// How a turn ended. The handler given to [`Router::prompt`](crate::Router::prompt) returns it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TurnEnd {
    /// The turn stopped in good order, for this reason.
    Stopped(StopReason),
    /// The turn stopped in good order, and the client is told more, as the response's `_meta`.
    StoppedWithMeta(StopReason, Map<String, Value>),
    /// The turn could not go on.
    Failed(Error),
}

impl TurnEnd {
    /// The end of a turn that the client cancelled.
    pub const CANCELLED: Self = Self::Stopped(StopReason::Cancelled);

    /// Makes the response to the prompt that started the turn.
    pub fn into_outcome(self) -> Outcome {
        #[derive(Serialize)]
        struct WithMeta {
            #[serde(flatten)]
            response: PromptResponse,
            #[serde(rename = "_meta")]
            meta: Map<String, Value>,
        }
        match self {
            Self::Stopped(reason) => Reply::stop(reason),
            Self::StoppedWithMeta(stop_reason, meta) => {
                Reply::json(WithMeta { response: PromptResponse { stop_reason }, meta })
            }
            Self::Failed(error) => Err(error),
        }
    }
}

impl From<StopReason> for TurnEnd {
    fn from(reason: StopReason) -> Self {
        Self::Stopped(reason)
    }
}

impl From<Result<StopReason, Error>> for TurnEnd {
    fn from(result: Result<StopReason, Error>) -> Self {
        result.map_or_else(Self::Failed, Self::Stopped)
    }
}

impl From<TurnEnd> for WorkState {
    fn from(end: TurnEnd) -> Self {
        match end {
            TurnEnd::Stopped(reason) | TurnEnd::StoppedWithMeta(reason, _) => {
                Self::Idle { stop_reason: IdleReason::Stopped(reason), error: None }
            }
            TurnEnd::Failed(error) => {
                Self::Idle { stop_reason: IdleReason::Error, error: Some(error) }
            }
        }
    }
}

/// A response can only go to the connection that sent the prompt, so a client that has taken the
/// session over since then is told of the turn's end by a notification.
pub(crate) fn notify_new_driver(driver: &Peer, session_id: &str, outcome: &Outcome) {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Params<'a> {
        session_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<&'a RawValue>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a Error>,
    }
    let result = outcome.as_ref().ok().map(|reply| &*reply.result);
    let error = outcome.as_ref().err();
    driver.notify(method::TURN_ENDED, Params { session_id, result, error });
}
