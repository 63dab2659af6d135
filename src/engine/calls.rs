//! Coder mode's actions: the function calls of a reply.

use futures::StreamExt;

use super::outcome::StepOutcome;
use crate::llm::{Message, Role, ToolCall};
use crate::session::store;
use crate::turn::{Caller, Finished, RequestedCall, Turn, call_id};

/// Runs the calls of the last reply. Each has its result in the history when this returns.
pub async fn run(turn: &Turn, calls: Vec<ToolCall>) -> StepOutcome {
    let reply = turn.conversation.history().last_reply_id();
    let requested = calls.iter().enumerate().map(|(position, call)| RequestedCall {
        id: reply.map(|reply| call_id(reply, position)),
        name: call.name.clone(),
        arguments: call.arguments.clone(),
        fault: call.fault.clone(),
        caller: Caller::Function,
    });
    let mut results = turn.run_calls(requested.collect());
    let mut outcome = StepOutcome::default();
    for call in calls {
        let finished = results.next().await.unwrap_or_else(Finished::stopped);
        outcome.add((&call.name, call.arguments_text()), &finished);
        let Finished { output, shown, .. } = finished;
        let result = Message {
            role: Role::Tool,
            text: store::fit_result(&turn.session, output.text).await,
            images: output.images,
            call_id: call.id,
            is_error: output.failed,
            ..Message::default()
        };
        turn.conversation.push_result(result, shown);
    }
    outcome
}
