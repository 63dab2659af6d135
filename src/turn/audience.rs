//! What a turn shows to whoever watches it.

use futures::future::BoxFuture;

use crate::session::{Content, History, ShownCall};

/// Whoever watches the turn.
pub trait Audience: Send + Sync {
    fn send(&self, event: Event<'_>);
    /// Completes once the audience has caught up. Whatever streams awaits it between pieces.
    fn room(&self) -> BoxFuture<'_, ()>;
}

pub enum Event<'a> {
    /// The text and thoughts that follow are those of the reply that will have this id.
    Reply(u64),
    /// This is the next piece of the model's answer.
    Text(&'a str),
    /// This is the next piece of the work towards an answer.
    Thought(&'a str),
    /// This is a whole paragraph of our own, which is set apart from the model's text.
    Say(&'a str),
    /// This is such a paragraph too, which a replay will show under the same id.
    Afterword { id: u64, paragraph: &'a str },
    /// This is something of ours that the user should know.
    Notice(Severity, &'a str),
    /// The model's next text starts a new paragraph.
    Pause,
    /// This replaces the plan that the user sees.
    Plan(&'a [PlanItem]),
    /// This is the text of a plan that the user is asked to approve.
    Proposal(&'a str),
    /// This is a guess at a call whose arguments are still arriving. It replaces an earlier guess.
    CallArriving(ShownCall),
    /// The call that was guessed at under this id is over. If it has not run by now, it never will.
    CallOver(&'a str),
    /// This replaces the title of a running call.
    Retitle { call_id: &'a str, title: &'a str },
    /// This running call has opened the child session with this id.
    Delegated { call_id: &'a str, child: &'a str },
    /// The making of the summary with this id has reached this stage.
    Compaction(u64, CompactionStage<'a>),
    /// These are messages from before this turn, which the user has not seen in this thread.
    Replay(&'a History),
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
    /// Something is being taken out of the model's context.
    Housekeeping,
    Warning,
    /// This is a warning that the user has to act on, so it stays in the thread.
    NeedsAction,
}

pub enum CompactionStage<'a> {
    /// An audience that cannot show compactions is told `news` instead.
    Begun {
        news: &'a str,
    },
    Done {
        summary: &'a str,
    },
    Failed {
        cause: &'a str,
    },
    Cancelled,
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

impl PlanItemStatus {
    const ALL: [Self; 3] = [Self::Pending, Self::InProgress, Self::Completed];

    /// How the line of an item with this status begins.
    fn bullet(self) -> &'static str {
        match self {
            Self::Pending => "- [pending] ",
            Self::InProgress => "- [in_progress] ",
            Self::Completed => "- [completed] ",
        }
    }
}

impl PlanItem {
    /// Reads items that were written one after the other, as a history keeps them.
    pub fn read_all(plan: &str) -> Vec<Self> {
        let mut items: Vec<Self> = Vec::new();
        for line in plan.lines() {
            let begun = PlanItemStatus::ALL.into_iter().find_map(|status| {
                Some(Self { text: line.strip_prefix(status.bullet())?.to_owned(), status })
            });
            if let Some(item) = begun {
                items.push(item);
            } else if let Some(item) = items.last_mut() {
                item.text.extend(["\n", line]);
            }
        }
        items
    }
}

impl std::fmt::Display for PlanItem {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(to, "{}{}", self.status.bullet(), self.text)
    }
}
