//! The gate's policy: describes the dialogs, and acts on the user's answers.

use layers::Answer;
use layers::schema::{OptionKind, PermissionOption};
use layers::tool::{Policy, Question, Verdict};

use super::invocation::Grant;
use super::refusal::Refusal;
use super::request::Prepared;
use super::verdict::{self, Clearance};
use super::{display, unasked};
use crate::config::ApprovalLevel;
use crate::policy::{self, Decision, approval, confinement};
use crate::session::Session;
use crate::sys::{Part, Slot};
use crate::text;
use crate::turn::{Content, PreparedCall, Turn};

/// The user is told how to have fewer dialogs after this many that a level would have spared them.
const DIALOGS_BEFORE_HINT: usize = 5;
const SHOWN_ARGUMENT_BYTES: usize = 20_000;
/// An editor may cut a title that is longer than this.
const SURE_TITLE_BYTES: usize = 200;

/// The product's policy, in the form that the gate layer asks.
pub struct GatePolicy;

#[derive(Default)]
struct AvoidableDialogs(Slot<usize>);

impl Part for AvoidableDialogs {
    type Scope = Session;
}

impl Policy<Prepared> for GatePolicy {
    type Grant = Grant;
    type Pending = policy::Question;

    async fn judge(&self, request: &Prepared) -> Verdict<Grant, Refusal, Self::Pending> {
        let Prepared { turn, call, .. } = request;
        let verdict = match verdict::judge(request).await {
            Ok(Clearance::Free { sandboxed }) => Verdict::Allow(Grant { sandboxed }),
            Ok(Clearance::AfterDialog(question)) => match dialog(turn, call, &question).await {
                Ok(dialog) => Verdict::Ask(dialog, question),
                Err(reason) => Verdict::Deny(Refusal::impossible(reason)),
            },
            Err(refusal) => Verdict::Deny(refusal),
        };
        let (word, reason) = match &verdict {
            Verdict::Allow(Grant { sandboxed }) => {
                ("allow", if *sandboxed { "in the sandbox" } else { "" })
            }
            Verdict::Ask(_, question) => ("ask", &*question.reason),
            Verdict::Deny(refusal) => ("deny", &*refusal.reason),
        };
        tracing::debug!(
            session = turn.session.id,
            tool = call.name,
            title = for_log(&turn.session, &call.title),
            verdict = word,
            reason = for_log(&turn.session, reason),
            "tool call"
        );
        verdict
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
            // Editors draw a label as plain text.
            pattern.as_ref().map(|pattern| {
                format!("Always {verb} “{}” in every project", text::one_line(pattern, 200))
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
        tracing::debug!(session = turn.session.id, tool = call.name, ?answer, "dialog");
        let least_level = unasked::least_level(turn, &call.action, &question);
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
        match answer {
            Answer::Allowed { .. } => Ok(grant),
            Answer::Unsupported if question.immune => Err(Refusal::no_dialogs(&question.reason)),
            Answer::Unsupported => {
                unasked::tell_of_missing_dialogs(turn);
                Ok(grant)
            }
            Answer::Rejected { .. } if saved => Err(Refusal::by_user_for_good()),
            Answer::Rejected { .. } => Err(Refusal::by_user()),
            Answer::Dismissed | Answer::Cancelled => Err(Refusal::dialog_dismissed()),
            Answer::Unanswered => {
                unasked::note_unanswered(turn, &call.title, least_level);
                Err(Refusal::dialog_unanswered())
            }
            Answer::Failed(_) if turn.session.process.is_one_shot.get() => {
                unasked::note_unanswered(turn, &call.title, least_level);
                Err(Refusal::nobody_to_ask())
            }
            Answer::Failed(cause) => Err(Refusal::dialog_failed(&cause)),
        }
    }
}

/// The log is not sealed, so it gets nothing of a conversation that is.
fn for_log(session: &Session, words: &str) -> Option<String> {
    (!session.config().seal.is_on()).then(|| text::one_line(&session.redact(words), 200))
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

/// Describes the dialog. An error says why the call could not run even if it were allowed.
async fn dialog(
    turn: &Turn,
    call: &PreparedCall,
    question: &policy::Question,
) -> Result<Question, String> {
    let mut preview = call.work.preview(turn).await?;
    // A title may be cut short, and the user must see all that would run.
    if let Some(shell) = &call.action.shell
        && !is_plain_from_title(&shell.line, &call.title)
        && !preview
            .iter()
            .any(|part| matches!(part, Content::Text(text) if text.contains(&shell.line)))
    {
        preview.insert(0, Content::Text(text::fenced("sh", &shell.line)));
    }
    // An MCP tool or a plugin has no preview, and its title says nothing of what it is given.
    if preview.is_empty()
        && call.locations.is_empty()
        && call.action.shell.is_none()
        && !title_says_all_arguments(call)
    {
        let arguments = format!("{:#}", call.input);
        preview.push(Content::Text(text::fenced(
            "json",
            &text::ends(&arguments, SHOWN_ARGUMENT_BYTES),
        )));
    }
    Ok(Question {
        reason: Some(question.reason.clone()),
        preview: display::content(&turn.session, &preview),
        ..Question::default()
    })
}

fn is_plain_from_title(line: &str, title: &str) -> bool {
    title == line.trim() && title.len() <= SURE_TITLE_BYTES && !title.contains(char::is_control)
}

/// Whether each argument is the action or the subject of a title such as `Remember: a fact`.
fn title_says_all_arguments(call: &PreparedCall) -> bool {
    let halves = call.title.split_once(": ").filter(|_| call.title.len() <= SURE_TITLE_BYTES);
    let is_said = |argument: &str| {
        halves.is_some_and(|(action, subject)| {
            argument.eq_ignore_ascii_case(action) || argument == subject
        })
    };
    let mut arguments = call.input.as_object().into_iter().flat_map(|given| given.values());
    arguments.all(|argument| argument.as_str().is_some_and(is_said))
}
