//! Has the policy judge each call, describes the dialogs, and acts on the user's answers.

use layers::Answer;
use layers::schema::{OptionKind, PermissionOption};
use layers::tool::{Policy, Question, Verdict};
use parking_lot::Mutex;

use super::display;
use super::invocation::Grant;
use super::refusal::Refusal;
use super::request::Prepared;
use crate::config::ApprovalLevel;
use crate::policy::{self, Circumstances, Decision, approval, confinement};
use crate::session::{CallKind, Session};
use crate::sys::{Part, Slot};
use crate::tools::names;
use crate::turn::{Content, PreparedCall, Turn};
use crate::{checkpoint, text};

/// The user is told how to have fewer dialogs after this many that a level would have spared them.
const DIALOGS_BEFORE_HINT: usize = 5;

/// The product's policy, in the form that the gate layer asks.
pub struct GatePolicy;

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

#[derive(Default)]
struct AvoidableDialogs(Slot<usize>);

impl Part for AvoidableDialogs {
    type Scope = Session;
}

impl Policy<Prepared> for GatePolicy {
    type Grant = Grant;
    type Pending = policy::Question;

    async fn judge(
        &self,
        Prepared { turn, call, .. }: &Prepared,
    ) -> Verdict<Grant, Refusal, Self::Pending> {
        if call.silent {
            return Verdict::Allow(Grant { sandboxed: false });
        }
        let circumstances = Circumstances {
            is_unlisted: is_unlisted(turn, call),
            is_shown_as_reading: matches!(
                call.kind,
                CallKind::Read | CallKind::Search | CallKind::Fetch
            ),
            beyond_undo: checkpoint::beyond_undo,
        };
        let verdict = policy::judge(&turn.session, &call.action, circumstances).await;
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

    fn options(&self, question: &policy::Question) -> Option<Vec<PermissionOption>> {
        if !question.leaves_sandbox && !question.sandboxed && question.always_reject.is_none() {
            return None;
        }
        let allow = if question.leaves_sandbox {
            "Run it outside the sandbox"
        } else if question.sandboxed {
            "Allow in the sandbox"
        } else {
            "Allow"
        };
        let always = |verb: &str, pattern: &Option<String>| {
            pattern.as_ref().map(|pattern| {
                format!("Always {verb} `{}` in every project", text::one_line(pattern, 200))
            })
        };
        let buttons = [
            ("allow-once", Some(allow.to_owned()), OptionKind::AllowOnce),
            ("allow-always", always("allow", &question.always_allow), OptionKind::AllowAlways),
            ("reject-once", Some("Reject".to_owned()), OptionKind::RejectOnce),
            ("reject-always", always("reject", &question.always_reject), OptionKind::RejectAlways),
        ];
        let offered = buttons.into_iter().filter_map(|(id, name, kind)| {
            Some(PermissionOption { id: id.into(), name: name?, kind })
        });
        Some(offered.collect())
    }

    async fn resolve(
        &self,
        Prepared { turn, call, .. }: &Prepared,
        question: policy::Question,
        answer: Answer,
    ) -> Result<Grant, Refusal> {
        if question.leaves_sandbox {
            confinement::forget_stopped(&turn.session);
        }
        if !question.immune && matches!(answer, Answer::Allowed { .. } | Answer::Rejected { .. }) {
            count_avoidable_dialog(&turn.session);
        }
        let grant = Grant { sandboxed: question.sandboxed };
        let lasting = match answer {
            Answer::Allowed { always: true } => question.always_allow.zip(Some(Decision::Allow)),
            Answer::Rejected { always: true } => question.always_reject.zip(Some(Decision::Deny)),
            _ => None,
        };
        let mut saved = false;
        if let Some((pattern, decision)) = lasting {
            saved = policy::remember(&turn.session, pattern, decision).await;
            turn.show_notices();
        }
        let unasked = turn.parts.get::<Unasked>();
        match answer {
            Answer::Allowed { .. } => Ok(grant),
            Answer::Unsupported if question.immune => Err(Refusal::no_dialogs(&question.reason)),
            Answer::Unsupported => {
                let already_told = unasked.told_of_fallback.replace(true);
                if !already_told {
                    turn.warn(
                        "This client cannot show permission dialogs, so ordinary actions run \
                         without asking. Dangerous ones are refused, and `deny` rules still apply.",
                    );
                }
                Ok(grant)
            }
            Answer::Rejected { .. } if saved => Err(Refusal::by_user_for_good()),
            Answer::Rejected { .. } => Err(Refusal::by_user()),
            Answer::Dismissed | Answer::Cancelled => Err(Refusal::dialog_dismissed()),
            Answer::Unanswered => {
                note_unanswered(turn, &call.title);
                Err(Refusal::dialog_unanswered())
            }
            Answer::Failed(cause) => Err(Refusal::dialog_failed(&cause)),
        }
    }
}

fn count_avoidable_dialog(session: &Session) {
    let AvoidableDialogs(count) = &*session.parts.get();
    count.set(count.get() + 1);
    if count.get() == DIALOGS_BEFORE_HINT && approval::level(session) == ApprovalLevel::Interactive
    {
        let has_sandbox = approval::offered_levels(session).contains(&ApprovalLevel::Sandbox);
        let level = if has_sandbox { ApprovalLevel::Sandbox } else { ApprovalLevel::Edits };
        session.notify(format!(
            "For fewer dialogs, choose another approval level in the picker or with `/policy mode {level}`. {}",
            level.description()
        ));
    }
}

/// Adds to the list with which the turn ends.
pub fn note_unanswered(turn: &Turn, title: &str) {
    turn.parts.get::<Unasked>().skipped.lock().push(text::one_line(title, 120));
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

        preview: display::content(&turn.session, &preview),
        ..Question::default()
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
             Ask again to run them. `/policy mode` sets what runs without asking.",
            text::fenced("", &skipped.join("\n")),
        ));
    }
}
