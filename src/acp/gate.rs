//! The policy's verdicts as dialogs, and the dialogs' outcomes as words for the model.

use layers::Answer;
use layers::tool::{Policy, Question, Verdict};

use super::convert;
use super::invocation::{Grant, Prepared, Refusal};
use crate::policy;
use crate::tools::Turn;

pub struct Rules;

impl Policy<Prepared> for Rules {
    type Grant = Grant;
    type Pending = ();

    async fn judge(&self, Prepared { turn, call }: &Prepared) -> Verdict<Grant, Refusal, ()> {
        if call.silent {
            return Verdict::Allow(Grant { sandboxed: false });
        }
        match policy::judge(&turn.session, &call.action, false).await {
            policy::Verdict::Allow { sandboxed } => Verdict::Allow(Grant { sandboxed }),
            policy::Verdict::Deny { reason } => Verdict::Deny(Refusal { reason, forbidden: true }),
            policy::Verdict::Ask { reason } => match call.work.preview(turn).await {
                Ok(preview) => Verdict::Ask(
                    Question {
                        reason: Some(reason),
                        preview: convert::content(&turn.session, &preview),
                        ..Question::default()
                    },
                    (),
                ),
                Err(reason) => Verdict::Deny(Refusal { reason, forbidden: false }),
            },
        }
    }

    async fn resolve(&self, _: &Prepared, (): (), answer: Answer) -> Result<Grant, Refusal> {
        match answer {
            Answer::Allowed { .. } => Ok(Grant { sandboxed: false }),
            _ => Err(Refusal {
                reason: "The user refused this action; do not retry it.".to_owned(),
                forbidden: true,
            }),
        }
    }
}

/// At the end of a turn: tells the user what was skipped for want of an answer.
pub fn conclude(_turn: &Turn) {}
