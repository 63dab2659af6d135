//! Lets the user's hooks see each call: before the policy judges it, and around its run.

use std::convert::Infallible;

use layers::tool::{ErrorOf, Permitted, ToolError, ToolResult};
use tower::ServiceExt;

use super::from_fn::Next;
use super::invocation::{Grant, output_of_error};
use super::prepare;
use super::refusal::Refusal;
use super::request::Prepared;
use crate::hooks::{self, Around};
use crate::setup;
use crate::tools::files::Written;
use crate::turn::{Finished, Output};

/// What the hooks rule is left for the gate, so that a blocked call is shown like any refused one.
pub async fn ask_before_policy(
    mut request: Prepared,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let turn = request.turn.clone();
    setup::reload_once(&turn).await;
    // A call that could not be prepared has no subject, and will not run.
    if request.call.action.subject.is_empty() || !hooks::watches_calls(&turn.session).await {
        return next.oneshot(request).await;
    }
    let said = hooks::before_policy(&turn, &request.call).await;
    let mut notes: Vec<_> =
        said.for_model.iter().map(|words| format!("A hook adds: {words}")).collect();
    request.hooks_ruling = said.ruling;
    if let Some(arguments) = said.new_arguments {
        let shown = crate::text::ends(&arguments.to_string(), 2000).into_owned();
        notes.insert(0, turn.session.redact(&format!("A hook changed the arguments to {shown}")));
        request.call = prepare::again(&turn, &request.call, arguments).await;
    }
    if turn.cancel.is_cancelled() {
        return Ok(Finished::stopped());
    }
    let Ok(mut finished) = next.oneshot(request).await;
    for note in notes {
        finished.output.text += &format!("\n\n{note}");
    }
    finished.output.ends_turn |= hooks::have_ended_turn(&turn);
    Ok(finished)
}

/// This is below the checkpoint, so that `/undo` takes back a formatter's work with the edit.
pub async fn tell_around_run(
    permitted: Permitted<Prepared, Grant>,
    next: Next<Permitted<Prepared, Grant>, Output, ErrorOf<Prepared>>,
) -> ToolResult<Prepared> {
    if !hooks::watches_calls(&permitted.tool.turn.session).await {
        return next.oneshot(permitted).await;
    }
    let turn = permitted.tool.turn.clone();
    let call = permitted.tool.call.clone();
    let around = Around::begin(&turn, &call).await;
    let around = around.map_err(|reason| ToolError::Refused(Refusal::by_hook(&reason)))?;
    let mut output = match next.oneshot(permitted).await {
        Ok(output) => output,
        Err(error) => output_of_error(&error, &*call.work),
    };
    let written = Written::read(&turn, &call.action).await;
    around.end(&mut output).await;
    written.tell_of_changes(&turn, &mut output).await;
    if output.failed { Err(ToolError::Failed(output)) } else { Ok(output) }
}
