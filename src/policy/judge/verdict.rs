//! Weighs the objections to an action against the session's approval level.

use std::sync::Arc;

use super::objections::{Basis, Circumstances, Judge, Objection, Weight};
use crate::config::ApprovalLevel;
use crate::policy::action::{Action, EXEC, ShellLine};
use crate::policy::confinement;
use crate::policy::decision::{Decision, Explanation, Question, Verdict};
use crate::policy::shell::Class;
use crate::session::Session;
use crate::sys::{Batch, Part, blocking};
use crate::text;

/// These calls only read, although they are asked about and their tool can also change things.
const RECALLING: [&str; 2] = ["@memory recall", "@memory timeline"];
const ONLY_PLANNING: &str = "the approval level is `plan`, at which only what reads may run. \
                             Put this step in your plan instead";
const ONLY_REVIEWING: &str = "this is a review, in which only what reads may run, and so no edit, test or \
    build. Judge by reading, and say what you could not check";

/// The calls that ask for a verdict at the same moment, such as the reads of one reply, are judged by
/// one reading of the rules. That reading comes after they have all asked.
#[derive(Default)]
struct Judging(Batch<Option<Basis>>);

impl Part for Judging {
    type Scope = Session;
}

pub async fn judge(
    session: &Arc<Session>,
    action: &Action,
    circumstances: Circumstances,
) -> Verdict {
    let judging = session.parts.get::<Judging>();
    let session = session.clone();
    let action = action.clone();
    let verdict = move |basis: &mut Option<Basis>| {
        let basis = basis.get_or_insert_with(|| Basis::read(&session));
        let mut judge = Judge::new(&session, basis, circumstances);
        judge.examine(&action);
        if circumstances.is_unlisted {
            judge.object(Weight::Doubtful, "the command's `allowed-tools` does not list it".into());
        }
        judge.verdict(&action)
    };
    judging.0.run(verdict).await
}

/// Says how `line` would be judged in the session's directory. It is not run.
pub async fn explain(
    session: &Arc<Session>,
    line: &str,
    circumstances: Circumstances,
) -> Explanation {
    let session = session.clone();
    let line = line.to_owned();
    blocking(move || {
        let action = Action::new(EXEC).runs(line, session.workspace().resolve("."));
        let basis = Basis::read(&session);
        let mut judge = Judge::new(&session, &basis, circumstances);
        judge.examine(&action);
        let (verdict, reason) = match judge.verdict(&action) {
            Verdict::Allow { sandboxed: true } => {
                (Decision::Allow, "it runs in the sandbox".into())
            }
            Verdict::Allow { .. } if judge.objection.is_some() => {
                (Decision::Allow, format!("the approval level is {}", judge.level))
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
        if let Some(Objection { weight: Weight::Denied, reason }) = self.objection.clone() {
            return Verdict::Deny { reason };
        }
        if self.may_only_read() && !self.only_reads(action) {
            let reason = if self.circumstances.only_reads { ONLY_REVIEWING } else { ONLY_PLANNING };
            return Verdict::Deny { reason: reason.to_owned() };
        }
        if let Some(shell) = action.shell.as_ref().filter(|_| self.is_confined) {
            return self.verdict_when_confined(shell);
        }
        let Some(objection) = &self.objection else { return Verdict::Allow { sandboxed: false } };
        let is_excused = match self.level {
            ApprovalLevel::Plan | ApprovalLevel::Interactive => false,
            ApprovalLevel::Edits | ApprovalLevel::Sandbox => {
                objection.weight == Weight::Unproven && action.only_edits()
            }
            ApprovalLevel::Auto => objection.weight < Weight::Immune,
        };
        if is_excused {
            return Verdict::Allow { sandboxed: false };
        }
        let mut question = question_for(objection);
        // The user wanted commands confined, so where they cannot be, none runs in their absence.
        question.immune |= self.level == ApprovalLevel::Sandbox && action.shell.is_some();
        self.offer_lasting_answers(action, &mut question);
        Verdict::Ask(question)
    }

    fn verdict_when_confined(&self, shell: &ShellLine) -> Verdict {
        let objection =
            self.objection.as_ref().filter(|objection| objection.weight > Weight::Unproven);
        if confinement::was_stopped(self.session, &shell.line) {
            let mut reason =
                "the sandbox stopped it; this would run it outside the sandbox".to_owned();
            reason.extend(
                objection.map(|objection| format!(", and {}", question_for(objection).reason)),
            );
            return Verdict::Ask(Question {
                reason,
                immune: true,
                leaves_sandbox: true,
                ..Question::default()
            });
        }
        match objection {
            None => Verdict::Allow { sandboxed: true },
            Some(objection) => {
                Verdict::Ask(Question { sandboxed: true, ..question_for(objection) })
            }
        }
    }

    fn only_reads(&self, action: &Action) -> bool {
        if self.may_run_project_code {
            return false;
        }
        if action.shell.is_some() {
            return self.class == Class::ReadOnly;
        }
        let looks = action.automatic
            || self.circumstances.is_shown_as_reading
            || RECALLING.contains(&&*action.subject);
        let sends = action.arguments.get("method").is_some_and(|method| method != "HEAD");
        !action.only_edits() && action.writes.is_empty() && !sends && looks
    }

    fn offer_lasting_answers(&self, action: &Action, question: &mut Question) {
        if action.shell.is_some() || self.rules.fault.is_some() {
            return;
        }
        if question.immune {
            // One path is why the user must be asked, so an answer to that is none for its tool.
            if let Some(path) = &self.immune_path {
                question.always_reject = Some(path.pattern.clone());
                question.always_allow = path.can_be_allowed.then(|| path.pattern.clone());
            }
            return;
        }
        let subject = &action.parts.first().unwrap_or(action).subject;
        if action.parts.iter().all(|part| part.subject == *subject) {
            question.always_allow = Some(subject.clone());
            question.always_reject = Some(subject.clone());
        }
    }
}

fn question_for(objection: &Objection) -> Question {
    Question {
        reason: text::one_line(&objection.reason, 300),
        immune: objection.weight == Weight::Immune,
        is_routine: objection.weight == Weight::Unproven,
        ..Question::default()
    }
}
