//! Puts the policy's verdict on a call together with what the user's hooks and the running agent's
//! file say of it.

use super::refusal::Refusal;
use super::request::Prepared;
use crate::engine::{self, Restriction};
use crate::hooks::{self, Ruling};
use crate::knowledge::skills;
use crate::policy::{self, Circumstances, Question, Verdict};
use crate::session::CallKind;
use crate::tools::names;
use crate::turn::{PreparedCall, Turn};
use crate::{checkpoint, text};

pub enum Clearance {
    Free { sandboxed: bool },
    AfterDialog(Question),
}

/// A hook or an agent's file can tighten any verdict. A hook can spare the user a dialog, unless only they may answer it.
pub async fn judge(request: &Prepared) -> Result<Clearance, Refusal> {
    let Prepared { turn, call, hooks_ruling, .. } = request;
    if let Some(Ruling::Block(reason)) = hooks_ruling {
        return Err(Refusal::by_hook(reason));
    }
    let demand =
        match (engine::restriction(turn, call).filter(|_| !call.action.template), hooks_ruling) {
            (Some(Restriction::Deny(reason)), _) => return Err(Refusal::by_policy(&reason)),
            (Some(Restriction::Ask(reason)), _) => Some(reason),
            (None, Some(Ruling::Ask(reason))) => {
                Some(format!("a hook asks: {}", text::one_line(reason, 300)))
            }
            (None, _) => None,
        };
    if call.silent {
        return Ok(Clearance::Free { sandboxed: false });
    }
    let verdict = policy::judge(&turn.session, &call.action, circumstances(turn, call)).await;
    turn.show_notices();
    let question = match (verdict, demand) {
        (Verdict::Deny { reason }, _) => return Err(Refusal::by_policy(&reason)),
        (Verdict::Ask(question), _) if question.immune => question,
        (Verdict::Allow { sandboxed } | Verdict::Ask(Question { sandboxed, .. }), Some(reason)) => {
            Question { reason, immune: true, sandboxed, ..Question::default() }
        }
        (Verdict::Allow { sandboxed }, None) => return Ok(Clearance::Free { sandboxed }),
        (Verdict::Ask(question), None) if *hooks_ruling == Some(Ruling::Allow) => {
            return Ok(Clearance::Free { sandboxed: question.sandboxed });
        }
        (Verdict::Ask(question), None) => question,
    };
    match hooks::before_dialog(turn, call).await {
        Some(Ruling::Block(reason)) => Err(Refusal::by_hook(&reason)),
        Some(Ruling::Allow) if !question.immune => {
            Ok(Clearance::Free { sandboxed: question.sandboxed })
        }
        _ => Ok(Clearance::AfterDialog(question)),
    }
}

fn circumstances(turn: &Turn, call: &PreparedCall) -> Circumstances {
    let names_it = |entry: &String| names::lists(entry, call);
    let listed = turn.overrides.allowed_tools.as_ref();
    Circumstances {
        is_unlisted: !call.action.template
            && listed.is_some_and(|listed| !listed.iter().any(names_it)),
        only_reads: turn.overrides.only_reads,
        is_shown_as_reading: matches!(
            call.kind,
            CallKind::Read | CallKind::Search | CallKind::Fetch
        ),
        skill_folders: skills::directories_in_use,
        beyond_undo: checkpoint::beyond_undo,
    }
}
