//! A prepared call as the layers of `acp-layers` take it, and the service at the bottom of them.

use std::time::Duration;

use layers::schema::ToolCall;
use layers::tool::{Closing, ErrorOf, Permitted, Tool, ToolError, ToolResult};
use serde_json::json;

use super::display;
use super::refusal::Refusal;
use super::request::Prepared;
use crate::session::{CallKind, Content, Session};
use crate::text;
use crate::turn::{ChildTurn, Output, Permit, Work};

/// The terms on which a call runs.
pub struct Grant {
    pub sandboxed: bool,
}

impl Tool for Prepared {
    type Output = Output;
    type Error = Output;
    type Refusal = Refusal;

    fn describe(&self) -> ToolCall {
        match self.call.shown() {
            Some(shown) => display::call(&self.turn.session, shown),
            None => ToolCall::new(&self.call.id),
        }
    }

    fn name(&self) -> Option<String> {
        Some(self.call.name.clone()).filter(|name| !name.is_empty())
    }

    fn closing(&self) -> Closing<Self> {
        let turn = self.turn.clone();
        let id = self.call.id.clone();
        let kind = self.call.kind;
        let work = self.call.work.clone();
        Box::new(move |result| {
            let session = &turn.session;
            let mut update = match result {
                Ok(output) | Err(ToolError::Failed(output)) => {
                    closing_update(session, kind, output)
                }
                Err(error) => closing_update(session, kind, &output_of_error(error, &*work)),
            };
            if matches!(result, Err(ToolError::Cancelled)) {
                update.raw_output = Some(json!({ "error": "cancelled" }));
            }
            if let Some(child) = ChildTurn::opened_by(&turn, &id) {
                update.content = display::with_child(&child.id, update.content.take());
            }
            update
        })
    }

    fn is_silent(&self) -> bool {
        self.call.silent
    }

    fn time_limit(&self) -> Option<Duration> {
        self.call.timeout
    }
}

fn closing_update(session: &Session, kind: CallKind, output: &Output) -> ToolCall {
    let content = match output.shown.as_deref() {
        // The editor goes on showing a released terminal, but may refuse to be told of it.
        Some([Content::Terminal(_)]) => None,
        Some(content) => Some(display::content(session, content)),
        None => display::result(kind, output.failed, &session.redact(&output.text)),
    };
    let locations = display::locations(session, &output.locations);
    ToolCall { content, locations, ..ToolCall::default() }
}

/// Runs a call that the gate has permitted.
pub async fn dispatch(permitted: Permitted<Prepared, Grant>) -> ToolResult<Prepared> {
    let Prepared { turn, call, .. } = permitted.tool;
    let permit = Permit { turn, call_id: call.id.clone(), sandboxed: permitted.grant.sandboxed };
    let output = call.work.run(permit).await.unwrap_or_else(Output::failure);
    if output.failed { Err(ToolError::Failed(output)) } else { Ok(output) }
}

/// Says why a call did not succeed, and adds what it had printed if it was interrupted.
pub fn output_of_error(error: &ErrorOf<Prepared>, work: &dyn Work) -> Output {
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
