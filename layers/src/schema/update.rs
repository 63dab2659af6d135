//! What an agent tells the client about a session.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ClientCapabilities, Compaction, ContentBlock, NamedCall, Notice, SessionMessage,
    SubagentUpdate, ToolCall,
};

/// The `update` of a `session/update` notification.
///
/// When one is read, a chunk loses its message's id and a call its name, so that each kind of
/// update comes as one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Update {
    UserMessageChunk {
        content: ContentBlock,
    },
    AgentMessageChunk {
        content: ContentBlock,
    },
    AgentThoughtChunk {
        content: ContentBlock,
    },
    /// This announces a call, which must have a title.
    ToolCall(ToolCall),
    /// This replaces those fields of a call that are set.
    ToolCallUpdate(ToolCall),
    Plan {
        entries: Vec<PlanEntry>,
    },
    AvailableCommandsUpdate {
        available_commands: Vec<Command>,
    },
    CurrentModeUpdate {
        current_mode_id: String,
    },
    ConfigOptionUpdate {
        config_options: Value,
    },
    SessionInfoUpdate {
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        updated_at: Option<String>,
    },
    UsageUpdate {
        used: u64,
        size: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        cost: Option<Cost>,
    },
    Notice(Notice),
    CompactionUpdate(Compaction),
    /// This replaces the plan that has the same id.
    PlanUpdate {
        plan: Plan,
    },
    SubagentUpdate(SubagentUpdate),
    SessionMessage(SessionMessage),
    /// This is any other update, as an object with its own `sessionUpdate` member.
    #[serde(untagged)]
    Other(Value),
    /// This is a chunk that names its message; see [`Update::in_message`].
    #[serde(untagged, skip_deserializing)]
    MessageChunk(MessageChunk),
    /// This announces a call with its tool's name; see [`Update::call`].
    #[serde(untagged, skip_deserializing)]
    NamedCall(NamedCall),
}

impl Update {
    /// Makes a piece of the agent's answer.
    pub fn message(text: impl Into<String>) -> Self {
        Self::AgentMessageChunk { content: ContentBlock::text(text) }
    }

    /// Makes a piece of the agent's reasoning.
    pub fn thought(text: impl Into<String>) -> Self {
        Self::AgentThoughtChunk { content: ContentBlock::text(text) }
    }

    /// Makes a piece of what the user wrote, for a replay.
    pub fn user(text: impl Into<String>) -> Self {
        Self::UserMessageChunk { content: ContentBlock::text(text) }
    }

    /// Announces a call, with the name by which the model knows its tool.
    pub fn call(call: ToolCall, name: Option<String>) -> Self {
        match name {
            Some(name) => Self::NamedCall(NamedCall { call, name }),
            None => Self::ToolCall(call),
        }
    }

    /// Says whether a client with these capabilities may be sent this update.
    pub fn is_for(&self, client: &ClientCapabilities) -> bool {
        match self {
            Self::Notice(_) => client.notices,
            Self::CompactionUpdate(_) => client.compaction,
            Self::PlanUpdate { .. } => client.plan_updates,
            Self::SubagentUpdate(_) | Self::SessionMessage(_) => client.subagents,
            _ => true,
        }
    }

    /// Marks a chunk as part of the message with this id. Any other update is left as it is.
    #[must_use]
    pub fn in_message(self, message_id: impl Into<Arc<str>>) -> Self {
        let (kind, content) = match self {
            Self::UserMessageChunk { content } => (ChunkKind::UserMessageChunk, content),
            Self::AgentMessageChunk { content } => (ChunkKind::AgentMessageChunk, content),
            Self::AgentThoughtChunk { content } => (ChunkKind::AgentThoughtChunk, content),
            Self::MessageChunk(chunk) => (chunk.kind, chunk.content),
            other => return other,
        };
        Self::MessageChunk(MessageChunk { kind, content, message_id: message_id.into() })
    }

    /// Gives the text of a chunk of the agent's answer or reasoning.
    pub(crate) fn streamed_text(&self) -> Option<&str> {
        let content = match self {
            Self::AgentMessageChunk { content } | Self::AgentThoughtChunk { content } => content,
            Self::MessageChunk(chunk) if chunk.kind != ChunkKind::UserMessageChunk => {
                &chunk.content
            }
            _ => return None,
        };
        match content {
            ContentBlock::Text { text } => Some(text),
            _ => None,
        }
    }

    /// Gives this chunk's text if `next` is a chunk of the same message, so that its text may be
    /// appended. The patterns name every field, so a new one cannot be forgotten here.
    pub(crate) fn text_continued_by(&mut self, next: &Self) -> Option<&mut String> {
        let content = match (self, next) {
            (Self::AgentMessageChunk { content }, Self::AgentMessageChunk { content: _ })
            | (Self::AgentThoughtChunk { content }, Self::AgentThoughtChunk { content: _ }) => {
                content
            }
            (
                Self::MessageChunk(MessageChunk { kind, content, message_id }),
                Self::MessageChunk(next),
            ) if *kind == next.kind && *message_id == next.message_id => content,
            _ => return None,
        };
        match content {
            ContentBlock::Text { text } => Some(text),
            _ => None,
        }
    }
}

/// A piece of a message that has an id.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MessageChunk {
    #[serde(rename = "sessionUpdate")]
    pub kind: ChunkKind,
    pub content: ContentBlock,
    pub message_id: Arc<str>,
}

/// Whose words a [`MessageChunk`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChunkKind {
    UserMessageChunk,
    AgentMessageChunk,
    AgentThoughtChunk,
}

/// One of a session's plans, whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Plan {
    Items { plan_id: String, entries: Vec<PlanEntry> },
    Markdown { plan_id: String, content: String },
}

/// One step of the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanEntry {
    pub content: String,
    pub priority: Priority,
    pub status: PlanStatus,
}

/// How much a step matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    Medium,
    Low,
}

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    Pending,
    InProgress,
    Completed,
}

/// A slash command; its name has no slash.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    pub name: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<CommandInput>,
}

/// What a slash command takes after its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommandInput {
    pub hint: String,
}

/// What a session has cost so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub amount: f64,
    pub currency: String,
}
