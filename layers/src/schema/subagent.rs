//! What a session says of its child sessions.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ContentBlock, StopReason};
use crate::{Error, SessionId};

/// The first of these announces a child on its parent's session, and later ones change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentUpdate {
    /// This is the child's id.
    pub session_id: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Value>,
    pub state: WorkState,
}

impl SubagentUpdate {
    /// Makes an update that changes only the child's state.
    pub fn new(child: impl Into<SessionId>, state: WorkState) -> Self {
        Self { session_id: child.into(), title: None, capabilities: None, state }
    }

    #[must_use]
    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Lets the client stop the child with `session/cancel`.
    #[must_use]
    pub fn cancellable(self) -> Self {
        Self { capabilities: Some(json!({ "cancel": {} })), ..self }
    }
}

/// What a child session is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum WorkState {
    Running,
    /// It waits for the user.
    RequiresAction,
    /// The client can no longer be told what it does.
    Unknown,
    Idle {
        stop_reason: IdleReason,
        #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
    },
}

/// Why a child session's work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IdleReason {
    Error,
    #[serde(untagged)]
    Stopped(StopReason),
}

/// A message from one session to another, such as the task that a parent gives its child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionMessage {
    pub message_id: String,
    pub sender_session_id: SessionId,
    pub recipient_session_id: SessionId,
    pub content: Vec<ContentBlock>,
}

impl SessionMessage {
    /// Makes the message with which a child's session begins.
    pub fn task(parent: &SessionId, child: &SessionId, text: impl Into<String>) -> Self {
        Self {
            message_id: format!("task-{child}"),
            sender_session_id: parent.clone(),
            recipient_session_id: child.clone(),
            content: vec![ContentBlock::text(text)],
        }
    }
}
