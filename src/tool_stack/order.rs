//! Orders the calls of one reply: neighbouring reads run together, and everything else runs alone.
//! A call is skipped if it builds on an earlier one that did not take effect.

use std::convert::Infallible;

use tower::ServiceExt;

use super::from_fn::Next;
use super::request::{Prepared, Requested};
use crate::session::CallKind;
use crate::turn::Finished;

/// An update of the plan is skipped too, since it was written as if the refused step would run.
const AFTER_REFUSAL: &str = "an earlier action of this reply was not permitted. This one was not \
    refused: make it again if it is right without that action";
const AFTER_FAILED_EDIT: &str =
    "an earlier edit of this reply failed. Mend that edit, then run the command";

/// Lets the later calls know that one has ended, in whichever layer that was.
pub async fn note_end(
    request: Requested,
    next: Next<Requested, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let place = request.place.clone();
    let finished = next.oneshot(request).await?;
    place.progress.send_modify(|progress| {
        progress.clear(place.index);
        progress.finished += 1;
        progress.refused |= finished.refused;
    });
    Ok(finished)
}

/// Holds a call back until every earlier one has finished, or has gone ahead as a read.
pub async fn wait_for_earlier_changes(
    request: Prepared,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let progress = request.place.wait_until_cleared().await;
    if request.turn.cancel.is_cancelled() {
        Ok(Finished::stopped())
    } else if progress.halted {
        Ok(Finished::skipped(AFTER_REFUSAL))
    } else {
        next.oneshot(request).await
    }
}

/// Lets a read go ahead at once, and holds any other call back until it can run alone.
pub async fn wait_for_earlier_reads(
    request: Prepared,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let place = request.place.clone();
    if request.call.parallel {
        place.progress.send_modify(|progress| progress.clear(place.index));
        return next.oneshot(request).await;
    }
    let before = place.wait_until(|progress| progress.finished >= place.index).await;
    let is_edit = matches!(request.call.kind, CallKind::Edit | CallKind::Delete | CallKind::Move);
    let is_command = request.call.action.shell.is_some();
    let finished = if request.turn.cancel.is_cancelled() {
        Finished::stopped()
    } else if before.refused {
        Finished::skipped(AFTER_REFUSAL)
    } else if before.edit_failed && is_command {
        Finished::skipped(AFTER_FAILED_EDIT)
    } else {
        next.oneshot(request).await?
    };
    place.progress.send_modify(|progress| {
        progress.halted = before.refused || finished.refused;
        progress.edit_failed |= is_edit && finished.output.failed;
    });
    Ok(finished)
}
