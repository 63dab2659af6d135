//! The requests that open a session and run its turns, and their responses.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ContentBlock;
use crate::{Error, SessionId, error};

/// The params of `session/new`. A load, a resume and a fork have the same members.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewSessionRequest {
    /// The protocol requires it, but some clients leave it out.
    pub cwd: Option<PathBuf>,
    pub additional_directories: Option<Vec<PathBuf>>,
    /// These stay JSON, so that one server of an unknown kind does not fail the session.
    pub mcp_servers: Option<Vec<Value>>,
    pub system_prompt: Option<SystemPrompt>,
}

/// The client's own instructions for a session.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct SystemPrompt {
    pub mode: String,
    pub content: Vec<ContentBlock>,
}

impl SystemPrompt {
    /// Gives the text to add to the agent's own instructions. The protocol wants an agent that can
    /// only do that to refuse anything else, so that is an error.
    pub fn text_to_append(&self) -> Result<String, Error> {
        if self.mode != "append" {
            let mode = &self.mode;
            let fault = format_args!("the systemPrompt mode {mode} is not supported; use append");
            return Err(error::invalid_params(fault));
        }
        let texts = self.content.iter().map(|block| match block {
            ContentBlock::Text { text } => Some(text.as_str()),
            _ => None,
        });
        match texts.collect::<Option<Vec<_>>>() {
            Some(texts) if !texts.is_empty() => Ok(texts.join("\n\n")),
            _ => Err(error::invalid_params("a systemPrompt must hold text blocks, and no others")),
        }
    }
}

/// The result of `session/new`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewSessionResponse {
    pub session_id: SessionId,
}

impl NewSessionResponse {
    pub fn new(session_id: impl Into<SessionId>) -> Self {
        Self { session_id: session_id.into() }
    }
}

/// The params of `session/prompt`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PromptRequest {
    pub session_id: SessionId,
    pub prompt: Vec<ContentBlock>,
}

/// The result of `session/prompt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PromptResponse {
    pub stop_reason: StopReason,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    EndTurn,
    MaxTokens,
    MaxTurnRequests,
    Refusal,
    Cancelled,
}

/// The params of `$/cancel_request`, which either side may send.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CancelRequest<Id> {
    pub request_id: Id,
}
