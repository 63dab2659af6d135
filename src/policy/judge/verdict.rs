//! Weighs the objections to an action against the session's approval level.

use std::sync::Arc;

use super::objections::{Judge, Objection, Weight};
use crate::policy::action::{Action, EXEC};
use crate::policy::approval::{self, ApprovalLevel};
use crate::policy::decision::{Decision, Explanation, Question, Verdict};
use crate::session::Session;
use crate::sys::blocking;
use crate::text;

/// `is_unlisted` turns an allow into an ask, for a tool outside a template's `allowed-tools`.
pub async fn judge(session: &Arc<Session>, action: &Action, is_unlisted: bool) -> Verdict {
    let session = session.clone();
    let action = action.clone();
    blocking(move || {
        let mut judge = Judge::new(&session);
        judge.examine(&action);
        if is_unlisted {
            judge.object(Weight::Doubtful, "the command's `allowed-tools` does not list it".into());
        }
        judge.verdict(&action)
    })
    .await
}

/// Says how `line` would be judged in the session's directory. It is not run.
pub async fn explain(session: &Arc<Session>, line: &str) -> Explanation {
    let session = session.clone();
    let line = line.to_owned();
    blocking(move || {
        let action = Action::new(EXEC).runs(line, session.workspace().resolve("."));
        let mut judge = Judge::new(&session);
        judge.examine(&action);
        let (verdict, reason) = match judge.verdict(&action) {
            Verdict::Allow { sandboxed: true } => {
                (Decision::Allow, "it runs in the sandbox".into())
            }
            Verdict::Allow { .. } if judge.objection.is_some() => {
                (Decision::Allow, "the approval level is auto".into())
            }
            Verdict::Allow { .. } => (Decision::Allow, judge.grounds),
            Verdict::Ask(question) => (Decision::Ask, question.reason),
            Verdict::Deny { reason } => (Decision::Deny, reason),
        };
        Explanation { class: judge.class, verdict, reason }
    })
    .await
}

impl Judge<'_> {
    fn verdict(&self, action: &Action) -> Verdict {
        if self.level == ApprovalLevel::Sandbox
            && let Some(shell) = &action.shell
            && self.weight().map_or(self.loosely_allowed, |weight| weight == Weight::Unproven)
        {
            if approval::was_stopped(self.session, &shell.line) {
                let reason = "the sandbox stopped it; this would run it outside".into();
                return Verdict::Ask(Question { reason, immune: true, always: None });
            }
            return Verdict::Allow { sandboxed: true };
        }
        let Some(Objection { weight, reason }) = self.objection.clone() else {
            return Verdict::Allow { sandboxed: false };
        };
        match weight {
            Weight::Denied => Verdict::Deny { reason },
            Weight::Unproven | Weight::Doubtful if self.level == ApprovalLevel::Auto => {
                Verdict::Allow { sandboxed: false }
            }
            _ => Verdict::Ask(Question {
                reason: text::one_line(&reason, 300),
                immune: weight == Weight::Immune,
                always: self.pattern_to_save(action),
            }),
        }
    }

    /// One path makes an action safety-immune, so an answer to that is no answer for its tool.
    fn pattern_to_save(&self, action: &Action) -> Option<String> {
        if action.shell.is_some() || self.rules.fault.is_some() {
            return None;
        }
        if self.weight() == Some(Weight::Immune) {
            return self.path_pattern.clone();
        }
        let subject = &action.parts.first().unwrap_or(action).subject;
        action.parts.iter().all(|part| part.subject == *subject).then(|| subject.clone())
    }
}
