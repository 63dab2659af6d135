//! Tells the user of the dialogs that could not be shown, or that nobody answered.

use parking_lot::Mutex;

use crate::config::ApprovalLevel;
use crate::policy::{Action, Question, approval};
use crate::sys::{Part, Slot};
use crate::text;
use crate::turn::Turn;

/// What a turn could not ask its user.
#[derive(Default)]
struct Unasked {
    /// The titles of the calls whose dialogs got no answer.
    skipped: Mutex<Vec<String>>,
    /// Whether the user has been told that the client has no dialogs.
    told_of_fallback: Slot<bool>,
}

impl Part for Unasked {
    type Scope = Turn;
}

pub fn tell_of_missing_dialogs(turn: &Turn) {
    let already_told = turn.parts.get::<Unasked>().told_of_fallback.replace(true);
    if !already_told {
        turn.warn(
            "This client cannot show permission dialogs, so ordinary actions run without asking. \
             Dangerous ones are refused, and `deny` rules still apply.",
        );
    }
}

/// In an editor, adds to the list with which the turn ends. In a script, says at once which `level`
/// would let the call run.
pub fn note_unanswered(turn: &Turn, title: &str, level: Option<ApprovalLevel>) {
    let title = text::one_line(title, 120);
    if !turn.session.process.is_one_shot.get() {
        return turn.parts.get::<Unasked>().skipped.lock().push(title);
    }
    let advice = match level {
        Some(level) => format!("`--approval {level}` would allow it."),
        None => "No `--approval` level allows it: only a person can.".to_owned(),
    };
    turn.warn(&format!("Skipped, with nobody to ask: {title}. {advice}"));
}

/// The lowest level at which an action would run without this question, if there is one.
pub fn least_level(turn: &Turn, action: &Action, question: &Question) -> Option<ApprovalLevel> {
    let has_sandbox = || approval::offered_levels(&turn.session).contains(&ApprovalLevel::Sandbox);
    if question.immune && !question.leaves_sandbox {
        None
    } else if question.is_routine && action.only_edits() {
        Some(ApprovalLevel::Edits)
    } else if question.is_routine && action.shell.is_some() && has_sandbox() {
        Some(ApprovalLevel::Sandbox)
    } else {
        Some(ApprovalLevel::Auto)
    }
}

/// Tells the user, at the end of a turn, what was skipped for want of an answer.
pub fn report_unanswered_dialogs(turn: &Turn) {
    let Some(unasked) = turn.parts.existing::<Unasked>() else { return };
    let skipped = std::mem::take(&mut *unasked.skipped.lock());
    if !skipped.is_empty() {
        turn.say(&format!(
            "⚠️ Skipped, because a permission request went unanswered:\n\n{}\n\n\
             Ask again to run them. `/policy mode` sets what runs without asking.",
            text::fenced("", &skipped.join("\n")),
        ));
    }
}
