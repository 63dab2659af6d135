//! Has the policy judge each call, describes the dialogs, and acts on the user's answers.

use layers::tool::{Policy, Question, Verdict};
use layers::{Answer, Choices};
use parking_lot::Mutex;

use super::display;
use super::invocation::Grant;
use super::refusal::Refusal;
use super::request::Prepared;
use crate::policy::{self, Decision};
use crate::sys::{Part, Slot};
use crate::text;
use crate::tools::names;
use crate::turn::{Content, PreparedCall, Turn};

/// The product's policy, in the form that the gate layer asks.
pub struct Rules;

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

impl Policy<Prepared> for Rules {
    type Grant = Grant;
    type Pending = policy::Question;

    async fn judge(
        &self,
        Prepared { turn, call, .. }: &Prepared,
    ) -> Verdict<Grant, Refusal, Self::Pending> {
        if call.silent {
            return Verdict::Allow(Grant { sandboxed: false });
        }
        let verdict = policy::judge(&turn.session, &call.action, is_unlisted(turn, call)).await;
        turn.show_notices();
        match verdict {
            policy::Verdict::Allow { sandboxed } => Verdict::Allow(Grant { sandboxed }),
            policy::Verdict::Deny { reason } => Verdict::Deny(Refusal::by_policy(&reason)),
            policy::Verdict::Ask(question) => match dialog(turn, call, &question).await {
                Ok(dialog) => Verdict::Ask(dialog, question),
                Err(reason) => Verdict::Deny(Refusal::impossible(reason)),
            },
        }
    }

    async fn resolve(
        &self,
        Prepared { turn, call, .. }: &Prepared,
        question: policy::Question,
        answer: Answer,
    ) -> Result<Grant, Refusal> {
        let lasting = match answer {
            Answer::Allowed { always: true } => Some(Decision::Allow),
            Answer::Rejected { always: true } => Some(Decision::Deny),
            _ => None,
        };
        let mut saved = false;
        if let Some((pattern, decision)) = question.always.zip(lasting) {
            saved = policy::remember(&turn.session, pattern, decision).await;
            turn.show_notices();
        }
        let unasked = turn.parts.get::<Unasked>();
        match answer {
            Answer::Allowed { .. } => Ok(Grant { sandboxed: false }),
            Answer::Unsupported if question.immune => Err(Refusal::no_dialogs(&question.reason)),
            Answer::Unsupported => {
                let already_told = unasked.told_of_fallback.replace(true);
                if !already_told {
                    turn.say(
                        "⚠️ This client cannot show permission dialogs, so ordinary actions run \
                         without asking. Dangerous ones are refused, and `deny` rules still apply.",
                    );
                }
                Ok(Grant { sandboxed: false })
            }
            Answer::Rejected { .. } if saved => Err(Refusal::by_user_for_good()),
            Answer::Rejected { .. } => Err(Refusal::by_user()),
            Answer::Dismissed | Answer::Cancelled => Err(Refusal::dialog_dismissed()),
            Answer::Unanswered => {
                unasked.skipped.lock().push(text::one_line(&call.title, 120));
                Err(Refusal::dialog_unanswered())
            }
            Answer::Failed(cause) => Err(Refusal::dialog_failed(&cause)),
        }
    }
}

/// Describes the dialog. An error says why the call could not run even if it were allowed.
async fn dialog(
    turn: &Turn,
    call: &PreparedCall,
    question: &policy::Question,
) -> Result<Question, String> {
    let mut preview = call.work.preview(turn).await?;
    // A title may be cut short, and the user must see all that would run.
    if let Some(shell) = &call.action.shell
        && !preview
            .iter()
            .any(|part| matches!(part, Content::Text(text) if text.contains(&shell.line)))
    {
        preview.push(Content::Text(text::fenced("sh", &shell.line)));
    }
    Ok(Question {
        reason: Some(question.reason.clone()),
        choices: if question.always.is_some() { Choices::OnceOrAlways } else { Choices::Once },
        preview: display::content(&turn.session, &preview),
    })
}

/// Whether the running template has `allowed-tools` that leave this call out.
fn is_unlisted(turn: &Turn, call: &PreparedCall) -> bool {
    let names_it = |entry: &String| names::lists(entry, call);
    let listed = turn.overrides.allowed_tools.as_ref();
    !call.action.template && listed.is_some_and(|listed| !listed.iter().any(names_it))
}

/// Tells the user, at the end of a turn, what was skipped for want of an answer.
pub fn report_unanswered_dialogs(turn: &Turn) {
    let Some(unasked) = turn.parts.existing::<Unasked>() else { return };
    let skipped = std::mem::take(&mut *unasked.skipped.lock());
    if !skipped.is_empty() {
        turn.say(&format!(
            "⚠️ Skipped, because a permission request went unanswered:\n\n{}\n\n\
             Ask again to run them. `/policy mode auto` runs ordinary actions without asking.",
            text::fenced("", &skipped.join("\n")),
        ));
    }
}
