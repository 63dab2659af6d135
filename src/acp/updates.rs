//! The updates that a running turn and a replay both send, in the form that a client takes.

use layers::schema::{
    ClientCapabilities, Compaction, Cost, Plan, PlanEntry, PlanStatus, Priority, StopReason, Update,
};
use layers::{TurnEnd, error};

use crate::session::Session;
use crate::turn::{ChildEnd, PlanItem, PlanItemStatus};

/// Whose words a message holds. With the id of a history's entry, this makes the message's id.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    User,
    Model,
    ModelThinking,
    /// This is the program itself, as in a command's output.
    Program,
}

impl Author {
    pub fn message_id(self, entry: u64) -> String {
        let prefix = match self {
            Self::User => "user",
            Self::Model => "reply",
            Self::ModelThinking => "thought",
            Self::Program => "own",
        };
        format!("{prefix}-{entry:016x}")
    }
}

pub fn plan(session: &Session, client: &ClientCapabilities, steps: &[PlanItem]) -> Update {
    let entry = |step: &PlanItem| {
        let status = match step.status {
            PlanItemStatus::Pending => PlanStatus::Pending,
            PlanItemStatus::InProgress => PlanStatus::InProgress,
            PlanItemStatus::Completed => PlanStatus::Completed,
        };
        PlanEntry { content: session.redact(&step.text), priority: Priority::Medium, status }
    };
    let entries = steps.iter().map(entry).collect();
    if client.plan_updates {
        Update::PlanUpdate { plan: Plan::Items { plan_id: "todo".to_owned(), entries } }
    } else {
        Update::Plan { entries }
    }
}

/// The text of a plan that the user is asked to approve. A revised one replaces it.
pub fn proposal(session: &Session, text: &str) -> Update {
    let plan = Plan::Markdown { plan_id: "proposal".to_owned(), content: session.redact(text) };
    Update::PlanUpdate { plan }
}

pub fn usage(used: u64, window: u64, dollars: Option<f64>) -> Update {
    let cost = dollars.map(|amount| Cost { amount, currency: "USD".to_owned() });
    Update::UsageUpdate { used, size: window, cost }
}

pub fn compaction_id(summary: u64) -> String {
    format!("compaction-{summary:016x}")
}

/// `summary` is the text that the model gets, whose heading in brackets is not for the user.
pub fn completed_compaction(session: &Session, id: String, summary: &str) -> Update {
    let after_heading = summary.split_once("]\n").filter(|_| summary.starts_with('['));
    let summary = after_heading.map_or(summary, |(_, rest)| rest);
    Update::CompactionUpdate(Compaction::completed(id, session.redact(summary.trim())))
}

pub fn end_of_child(end: &ChildEnd) -> TurnEnd {
    match end {
        ChildEnd::Answered => StopReason::EndTurn.into(),
        ChildEnd::OutputLimit => StopReason::MaxTokens.into(),
        ChildEnd::StepLimit => StopReason::MaxTurnRequests.into(),
        ChildEnd::Refusal => StopReason::Refusal.into(),
        ChildEnd::Cancelled => TurnEnd::CANCELLED,
        ChildEnd::Failed(cause) => TurnEnd::Failed(error::internal(cause)),
    }
}
