//! What a turn shows to whoever watches it.

use futures::future::BoxFuture;

use crate::session::Content;

/// Whoever watches the turn.
pub trait Audience: Send + Sync {
    fn send(&self, event: Event<'_>);
    /// Completes once the audience has caught up. Whatever streams awaits it between pieces.
    fn room(&self) -> BoxFuture<'_, ()>;
}

pub enum Event<'a> {
    /// This is the next piece of the model's answer.
    Text(&'a str),
    /// This is the next piece of the work towards an answer.
    Thought(&'a str),
    /// This is a whole paragraph of our own, which is set apart from the model's text.
    Say(&'a str),
    /// This is something of ours that the user should know, and need not act on.
    Notice(Severity, &'a str),
    /// The model's next text starts a new paragraph.
    Pause,
    /// This replaces the plan that the user sees.
    Plan(&'a [PlanItem]),
    /// This replaces what a running call shows.
    Progress { call_id: &'a str, content: Vec<Content> },
    /// The conversation now fills `used` tokens of the window, and has cost `dollars` so far.
    Usage { used: u64, window: u64, dollars: Option<f64> },
    /// The mode, model, effort or title may have changed.
    SessionChanged,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Info,
    Warning,
}

/// One line of the plan.
pub struct PlanItem {
    pub text: String,
    pub status: PlanItemStatus,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PlanItemStatus {
    Pending,
    InProgress,
    Completed,
}

impl std::fmt::Display for PlanItem {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let status = match self.status {
            PlanItemStatus::Pending => "pending",
            PlanItemStatus::InProgress => "in_progress",
            PlanItemStatus::Completed => "completed",
        };
        write!(to, "- [{status}] {}", self.text)
    }
}
