//! What has happened, and the JSON in which each format's hooks are told of it.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::hook::{Event, Format};
use super::tool_use::ToolUse;
use crate::compat::Time;
use crate::config::ApprovalLevel;
use crate::knowledge::agents;
use crate::policy::approval;
use crate::policy::claude::UNNAMED_AGENT;
use crate::session::{Conversation, Session, store};
use crate::sys::Part;
use crate::text;
use crate::turn::Turn;

/// The original cuts a tool's output here.
const ORIGINALS_OUTPUT_BYTES: usize = 2000;

/// The members are named as Claude Code's hooks get them.
#[derive(Clone, Serialize)]
#[serde(tag = "hook_event_name")]
pub enum Occasion {
    SessionStart {
        source: &'static str,
    },
    SessionEnd {
        reason: &'static str,
    },
    UserPromptSubmit {
        prompt: String,
    },
    PreToolUse(ToolUse),
    PermissionRequest(ToolUse),
    PostToolUse {
        #[serde(flatten)]
        tool: ToolUse,
        tool_response: Value,
        #[serde(skip)]
        output: String,
    },
    PostToolUseFailure {
        #[serde(flatten)]
        tool: ToolUse,
        error: String,
        is_interrupt: bool,
    },
    Stop {
        stop_hook_active: bool,
        last_assistant_message: String,
    },
    SubagentStop {
        stop_hook_active: bool,
        last_assistant_message: String,
    },
    PreCompact {
        trigger: &'static str,
        custom_instructions: String,
    },
    PostCompact {
        trigger: &'static str,
        compact_summary: String,
    },
    Notification {
        message: String,
        notification_type: &'static str,
    },
}

/// Why a history is compacted.
#[derive(Clone, Copy)]
pub enum Trigger {
    Manual,
    Auto,
    /// The provider has refused a request as too long.
    Recovery,
}

impl Trigger {
    /// Claude Code has no word for a recovery.
    pub(super) fn word(self, format: Format) -> &'static str {
        match (self, format) {
            (Self::Manual, _) => "manual",
            (Self::Recovery, Format::Original) => "recovery",
            _ => "auto",
        }
    }
}

/// Where an occasion arises. Unlike a turn, it may be kept by a hook that runs in the background.
#[derive(Clone)]
pub struct Site {
    pub session: Arc<Session>,
    /// This ends the hooks when the user stops the turn.
    pub cancel: CancellationToken,
    subagent: Option<Subagent>,
}

#[derive(Clone, Serialize)]
struct Subagent {
    agent_id: String,
    agent_type: String,
}

struct SubagentId(String);

impl Default for SubagentId {
    fn default() -> Self {
        Self(format!("agent-{:016x}", fastrand::u64(..)))
    }
}

impl Part for SubagentId {
    type Scope = Conversation;
}

impl Site {
    pub fn of_turn(turn: &Turn) -> Self {
        let is_subagent = !Arc::ptr_eq(&turn.conversation, &turn.session.conversation);
        let subagent = is_subagent.then(|| Subagent {
            agent_id: turn.conversation.parts.get::<SubagentId>().0.clone(),
            agent_type: agents::name_in(&turn.conversation).unwrap_or_else(|| UNNAMED_AGENT.into()),
        });
        Self { session: turn.session.clone(), cancel: turn.cancel.clone(), subagent }
    }

    pub fn outside_turns(session: &Arc<Session>) -> Self {
        Self { session: session.clone(), cancel: CancellationToken::new(), subagent: None }
    }

    pub fn is_subagent(&self) -> bool {
        self.subagent.is_some()
    }
}

#[derive(Serialize)]
struct ClaudesInput<'a> {
    session_id: &'a str,
    transcript_path: String,
    cwd: String,
    permission_mode: &'static str,
    #[serde(flatten)]
    subagent: Option<&'a Subagent>,
    #[serde(flatten)]
    occasion: &'a Occasion,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct OriginalsInput<'a> {
    #[serde(rename = "type")]
    event: String,
    timestamp: Time,
    session_id: &'a str,
    working_dir: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    tool_name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    tool_args: &'a str,
    #[serde(skip_serializing_if = "String::is_empty")]
    tool_output: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    error: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    user_prompt: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    trigger: &'a str,
}

impl Occasion {
    pub fn event(&self) -> Event {
        match self {
            Self::SessionStart { .. } => Event::SessionStart,
            Self::SessionEnd { .. } => Event::SessionEnd,
            Self::UserPromptSubmit { .. } => Event::UserPromptSubmit,
            Self::PreToolUse(_) => Event::PreToolUse,
            Self::PermissionRequest(_) => Event::PermissionRequest,
            Self::PostToolUse { .. } => Event::PostToolUse,
            Self::PostToolUseFailure { .. } => Event::PostToolUseFailure,
            Self::Stop { .. } => Event::Stop,
            Self::SubagentStop { .. } => Event::SubagentStop,
            Self::PreCompact { .. } => Event::PreCompact,
            Self::PostCompact { .. } => Event::PostCompact,
            Self::Notification { .. } => Event::Notification,
        }
    }

    pub fn tool(&self) -> Option<&ToolUse> {
        match self {
            Self::PreToolUse(tool)
            | Self::PermissionRequest(tool)
            | Self::PostToolUse { tool, .. }
            | Self::PostToolUseFailure { tool, .. } => Some(tool),
            _ => None,
        }
    }

    /// The names that a matcher is tried on. With none, every hook of the event runs.
    pub fn names<'a>(&'a self, site: &'a Site) -> Vec<&'a str> {
        match self {
            Self::SessionStart { source: name }
            | Self::SessionEnd { reason: name }
            | Self::PreCompact { trigger: name, .. }
            | Self::PostCompact { trigger: name, .. }
            | Self::Notification { notification_type: name, .. } => vec![name],
            Self::SubagentStop { .. } => {
                site.subagent.iter().map(|agent| &*agent.agent_type).collect()
            }
            _ => self.tool().map(ToolUse::names).unwrap_or_default(),
        }
    }

    /// What a hook is sent, with the secrets masked.
    pub fn input(&self, format: Format, site: &Site) -> String {
        let session = &site.session;
        let cwd = session.workspace().cwd.display().to_string();
        let json = match format {
            Format::Original => serde_json::to_string(&self.for_original(&session.id, cwd)),
            Format::Claude => serde_json::to_string(&ClaudesInput {
                session_id: &session.id,
                transcript_path: transcript_path(session).display().to_string(),
                cwd,
                permission_mode: match approval::level(session) {
                    ApprovalLevel::Plan => "plan",
                    ApprovalLevel::Interactive => "default",
                    ApprovalLevel::Edits | ApprovalLevel::Sandbox => "acceptEdits",
                    ApprovalLevel::Auto => "bypassPermissions",
                },
                subagent: site.subagent.as_ref(),
                occasion: self,
            }),
        };
        session.redact(&json.unwrap_or_default())
    }

    fn for_original<'a>(&'a self, session_id: &'a str, working_dir: String) -> OriginalsInput<'a> {
        let event = self.event().name();
        let timestamp = Time::now();
        let mut input =
            OriginalsInput { event, timestamp, session_id, working_dir, ..Default::default() };
        if let Some(tool) = self.tool() {
            input.tool_name = &tool.tool_name;
            input.tool_args = tool.tool_input.as_str().unwrap_or_default();
        }
        match self {
            Self::PostToolUse { output, .. } if output.len() > ORIGINALS_OUTPUT_BYTES => {
                input.tool_output =
                    format!("{}...(truncated)", text::head(output, ORIGINALS_OUTPUT_BYTES));
            }
            Self::PostToolUse { output, .. } => input.tool_output.clone_from(output),
            Self::PostToolUseFailure { error, .. } => input.error = error,
            Self::UserPromptSubmit { prompt } => input.user_prompt = prompt,
            Self::PreCompact { trigger, .. } | Self::PostCompact { trigger, .. } => {
                input.trigger = trigger
            }
            _ => {}
        }
        input
    }
}

fn transcript_path(session: &Session) -> PathBuf {
    store::autosave_path(&session.config(), &session.id).unwrap_or_default()
}
