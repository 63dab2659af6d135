//! The ACP v1 messages that the layers and most agents need, as small serde types.
//!
//! The types that a client sends are lenient, because real clients leave out members that the
//! protocol requires. Anything else can be sent as any type that serde can write, such as those of
//! the `agent-client-protocol-schema` crate: see [`Update::Other`] and
//! [`Reply::json`](crate::Reply::json).
#![allow(missing_docs, reason = "fields and variants mirror the protocol's schema by name")]

mod compaction;
mod content;
mod initialize;
pub mod method;
mod notice;
mod session;
mod subagent;
mod tool_call;
mod update;

pub use compaction::{Compaction, CompactionStatus};
pub use content::{ContentBlock, Resource};
pub use initialize::{ClientCapabilities, Implementation, InitializeRequest, InitializeResponse};
pub use notice::{Notice, NoticeSeverity};
pub(crate) use session::CancelRequest;
pub use session::{
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, StopReason, SystemPrompt,
};
pub use subagent::{IdleReason, SessionMessage, SubagentUpdate, WorkState};
pub use tool_call::{
    Location, NamedCall, OptionKind, PermissionOption, ToolCall, ToolContent, ToolKind, ToolStatus,
};
pub use update::{
    ChunkKind, Command, CommandInput, Cost, MessageChunk, Plan, PlanEntry, PlanStatus, Priority,
    Update,
};
