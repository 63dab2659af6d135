//! Notes the project's files around each call that may change them, for `/undo`.

use layers::tool::{ErrorOf, Permitted, ToolResult};
use tower::ServiceExt;

use super::from_fn::Next;
use super::invocation::Grant;
use super::request::Prepared;
use crate::checkpoint;
use crate::turn::Output;

pub async fn record_changes(
    permitted: Permitted<Prepared, Grant>,
    next: Next<Permitted<Prepared, Grant>, Output, ErrorOf<Prepared>>,
) -> ToolResult<Prepared> {
    let turn = permitted.tool.turn.clone();
    let call = permitted.tool.call.clone();
    checkpoint::around(&turn, &call, next.oneshot(permitted)).await
}
