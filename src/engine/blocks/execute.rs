//! Runs the shell blocks of a reply.

use futures::StreamExt;

use super::parse::Proposed;
use crate::engine::outcome::StepOutcome;
use crate::session::{Content, store};
use crate::text;
use crate::turn::{Caller, Finished, RequestedCall, Turn};

/// Runs the scripts in order, and reports them to the model in one note.
pub async fn run(turn: &Turn, Proposed { scripts, slip }: Proposed) -> StepOutcome {
    let requested = scripts.iter().map(|script| RequestedCall::shell_line(script, Caller::Block));
    let mut results = turn.run_calls(requested.collect());
    let mut outcome = StepOutcome::default();
    let mut reports = Vec::new();
    let mut shown_calls = Vec::new();
    for script in &scripts {
        let finished = results.next().await.unwrap_or_else(Finished::stopped);
        outcome.add(script, &finished);
        let mut result = store::fit_result(&turn.session, finished.output.text).await;
        if let Some(mut shown) = finished.shown {
            // The note holds the results of all blocks, so a replay cannot take this one's from it.
            shown.content.get_or_insert_with(|| vec![Content::Text(result.clone())]);
            shown_calls.push(shown);
        }
        if !finished.output.failed {
            result += "\n[exit code 0]";
        }
        let title = text::one_line(script, 120);
        reports.push(format!("Result of `{title}`:\n{}", text::fenced("", &result)));
    }
    reports.extend(slip.map(|slip| slip.reminder().to_owned()));
    turn.conversation.push_note(reports.join("\n\n"), shown_calls);
    outcome
}
