//! The `plan` approval level: what the model is told, and the dialog that starts the work.
//!
//! Both go into the conversation as notes. The system prompt and the tools stay as they are, and
//! with them the provider's cached prefix.

use crate::briefing::PLANNING;
use crate::config::ApprovalLevel;
use crate::policy::approval;
use crate::turn::{Button, ButtonEffect, Dialog, Event, Pressed, Topic, Turn};

const APPROVED: &str = "[The user approved the plan, and planning is over. Carry it out now.]";

fn is_planning(turn: &Turn) -> bool {
    approval::level(&turn.session) == ApprovalLevel::Plan
}

/// Tells the model if it is only to plan, and says whether it is.
pub fn announce(turn: &Turn) -> bool {
    let is_planning = is_planning(turn);
    if is_planning {
        turn.conversation.push_note(PLANNING.to_owned(), Vec::new());
    }
    is_planning
}

/// Asks whether the work may start, and at which level. If it may, the model has been told.
pub async fn is_approved(turn: &Turn) -> bool {
    if !is_planning(turn) {
        return false;
    }
    if let Some(plan) = turn.conversation.propose_answer() {
        turn.audience.send(Event::Proposal(&plan));
    }
    let offered = approval::offered_levels(&turn.session);
    // Some clients show one key for all buttons of a kind, and press the first or the last of them.
    // So `auto` is neither.
    let starts = [
        (ApprovalLevel::Sandbox, "Start in the sandbox"),
        (ApprovalLevel::Edits, "Start, and allow edits"),
        (ApprovalLevel::Auto, "Start in auto, unconfined"),
        (ApprovalLevel::Interactive, "Start, and ask first"),
    ];
    let starts = starts.into_iter().filter(|(level, _)| offered.contains(level));
    let mut buttons: Vec<_> =
        starts.map(|(level, label)| Button::new(level.id(), label, ButtonEffect::Allow)).collect();
    buttons.push(Button::new(ApprovalLevel::Plan.id(), "Go on planning", ButtonEffect::Reject));
    let dialog = Dialog {
        topic: Topic::ApprovalLevel,
        title: "Start the work on this plan?".to_owned(),
        text: "Choose the approval level at which the plan above is carried out.".to_owned(),
        buttons,
    };
    let level = match turn.tools.ask(dialog).await {
        Pressed::Button(id) => id.parse().unwrap_or(ApprovalLevel::Plan),
        Pressed::Nothing => return false,
        Pressed::NobodyThere => {
            turn.say("To have this plan carried out, choose another level with `/policy mode`, and say so.");
            return false;
        }
    };
    if level == ApprovalLevel::Plan {
        return false;
    }
    if let Err(cause) = approval::set_level(&turn.session, level).await {
        turn.say(&format!("⚠️ {cause}"));
        return false;
    }
    turn.audience.send(Event::SessionChanged);
    turn.conversation.push_note(APPROVED.to_owned(), Vec::new());
    turn.session.steering.reopen();
    true
}
