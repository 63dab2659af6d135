//! The engine's tool calls as the tool stack takes them, and their results on the way back.

use std::time::Duration;

use layers::schema::ToolCall;
use layers::tool::{Closing, ErrorOf, Permitted, Tool, ToolError, ToolResult, ToolService};
use serde_json::json;
use tower::ServiceExt;

use super::convert;
use crate::checkpoint;
use crate::text;
use crate::turn::{Content, Finished, Output, Permit, PreparedCall, ToolStack, Turn, Work};

pub struct Prepared {
    pub turn: Turn,
    pub call: PreparedCall,
}

/// The terms on which a call runs.
pub struct Grant {
    pub sandboxed: bool,
}

/// Why the gate did not let a call through, in words for the model.
pub struct Refusal {
    pub reason: String,
    /// False if the call could not have run anyway, as a patch that does not apply.
    pub forbidden: bool,
}

impl Tool for Prepared {
    type Output = Output;
    type Error = Output;
    type Refusal = Refusal;

    fn describe(&self) -> ToolCall {
        let shown = self.call.shown(false);
        shown.map_or_else(
            || ToolCall::new(&self.call.id),
            |shown| convert::call(&self.turn.session, shown),
        )
    }

    fn closing(&self) -> Closing<Self> {
        let (session, kind, work) =
            (self.turn.session.clone(), self.call.kind, self.call.work.clone());
        Box::new(move |result| {
            let stopped;
            let output = match result {
                Ok(output) | Err(ToolError::Failed(output)) => output,
                Err(error) => {
                    stopped = interrupted(error, &*work);
                    &stopped
                }
            };
            let content = match &output.shown {
                // The editor goes on showing a released terminal, but may refuse to be told of it.
                Some(content) if matches!(content[..], [Content::Terminal(_)]) => None,
                Some(content) => Some(convert::content(&session, content)),
                None => convert::result(kind, output.failed, &session.redact(&output.text)),
            };
            let raw_output = matches!(result, Err(ToolError::Cancelled))
                .then(|| json!({ "error": "cancelled" }));
            ToolCall {
                content,
                raw_output,
                locations: convert::locations(&session, &output.locations),
                ..ToolCall::default()
            }
        })
    }

    fn is_silent(&self) -> bool {
        self.call.silent
    }

    fn time_limit(&self) -> Option<Duration> {
        self.call.timeout
    }
}

/// A layer that notes the project's files around each call that may change them.
pub fn checkpointed<S>(inner: S) -> impl ToolService<Prepared, Permitted<Prepared, Grant>> + Clone
where
    S: ToolService<Prepared, Permitted<Prepared, Grant>> + Clone + Send + 'static,
{
    tower::service_fn(move |permitted: Permitted<Prepared, Grant>| {
        let (turn, call) = (permitted.tool.turn.clone(), permitted.tool.call.clone());
        let run = inner.clone().oneshot(permitted);
        async move { checkpoint::around(&turn, &call, run).await }
    })
}

/// The bottom of the tool stack.
pub async fn dispatch(permitted: Permitted<Prepared, Grant>) -> ToolResult<Prepared> {
    let Prepared { turn, call } = permitted.tool;
    let permit = Permit { turn, call_id: call.id, sandboxed: permitted.grant.sandboxed };
    let output = call.work.run(permit).await.unwrap_or_else(Output::failure);
    if output.failed { Err(ToolError::Failed(output)) } else { Ok(output) }
}

/// For the engine every outcome is a result, with its secrets masked.
pub fn infallible<S>(stack: S) -> ToolStack
where
    S: ToolService<Prepared, (Turn, PreparedCall)> + Clone + Send + Sync + 'static,
{
    ToolStack::new(tower::service_fn(move |(turn, call): (Turn, PreparedCall)| {
        let work = call.work.clone();
        let session = turn.session.clone();
        let result = stack.clone().oneshot((turn, call));
        async move {
            let result = result.await;
            let refused = matches!(&result, Err(ToolError::Refused(refusal)) if refusal.forbidden);
            let output = match result {
                Ok(output) | Err(ToolError::Failed(output)) => output,
                Err(error) => interrupted(&error, &*work),
            };
            Ok(Finished {
                output: Output { text: session.redact(&output.text), ..output },
                refused,
            })
        }
    }))
}

/// The result of a call that did not run to its end.
fn interrupted(error: &ErrorOf<Prepared>, work: &dyn Work) -> Output {
    let cause = match error {
        ToolError::Failed(output) => return output.clone(),
        ToolError::Refused(refusal) => return Output::failure(&refusal.reason),
        ToolError::TimedOut(limit) => {
            format!("Timed out after {}, and was stopped.", text::spoken(*limit))
        }
        ToolError::Cancelled => "Cancelled: the user stopped the turn.".to_owned(),
    };
    Output::failure(format!("{cause}\n{}", work.partial()).trim_end())
}
