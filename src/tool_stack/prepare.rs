//! Finds a call's tool, which parses the arguments and resolves the paths.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use async_trait::async_trait;
use serde_json::Value;
use tower::ServiceExt;

use super::from_fn::Next;
use super::request::{PlaceInReply, Prepared, Requested};
use crate::policy::Action;
use crate::session::{CallKind, Content};
use crate::tools::{self, Access, Tool};
use crate::turn::{Caller, Finished, Output, Permit, PreparedCall, RequestedCall, Turn, Work};
use crate::{engine, hooks, sys, text};

/// Resolving a path can take long on a slow mount. So it is done off the runtime's thread, and
/// Stop does not wait for it.
pub async fn prepare(
    Requested { turn, place, call, hooks_ruling }: Requested,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let preparing = prepare_when_safe(&turn, &place, call);
    match turn.cancel.run_until_cancelled(preparing).await {
        Some(call) => next.oneshot(Prepared { turn, place, call, hooks_ruling }).await,
        None => Ok(Finished::stopped()),
    }
}

/// An earlier change may alter where a path leads, and a hook may rewrite a read. So a call waits
/// until each before it has ended or has gone ahead as a read. It need not wait for that if they are
/// all reads that no hook sees.
async fn prepare_when_safe(
    turn: &Turn,
    place: &PlaceInReply,
    mut call: RequestedCall,
) -> Arc<PreparedCall> {
    if !hooks::watches_calls(&turn.session).await {
        match prepare_if_after_reads(turn, place, call).await {
            Break(prepared) => return prepared,
            Continue(unprepared) => call = unprepared,
        }
    }
    place.wait_until_cleared().await;
    let turn = turn.clone();
    sys::blocking(move || Arc::new(prepared(&turn, call))).await
}

/// Gives the call back unless all before it are known to be reads.
async fn prepare_if_after_reads(
    turn: &Turn,
    place: &PlaceInReply,
    call: RequestedCall,
) -> ControlFlow<Arc<PreparedCall>, RequestedCall> {
    let turn = turn.clone();
    let reads = place.opening_reads.clone();
    let index = place.index;
    let attempt = move |(): &mut ()| {
        if reads.count.load(SeqCst) != index {
            return Continue(call);
        }
        let call = prepared(&turn, call);
        reads.count.fetch_add(usize::from(call.parallel), SeqCst);
        Break(Arc::new(call))
    };
    place.opening_reads.batch.run(attempt).await
}

/// Prepares the same call with other arguments.
pub async fn again(turn: &Turn, call: &PreparedCall, arguments: Value) -> Arc<PreparedCall> {
    let is_offered = tools::find(&engine::offered_tools(&turn.conversation), &call.name).is_some();
    let caller = match is_offered {
        _ if call.action.template => Caller::Template,
        true => Caller::Function,
        false => Caller::Block,
    };
    let request = RequestedCall {
        id: Some(call.id.clone()),
        name: call.name.clone(),
        arguments,
        fault: None,
        caller,
    };
    let turn = turn.clone();
    sys::blocking(move || Arc::new(prepared(&turn, request))).await
}

fn prepared(turn: &Turn, request: RequestedCall) -> PreparedCall {
    let offered = engine::offered_tools(&turn.conversation);
    let tools = match request.caller {
        Caller::Function => &offered,
        Caller::Block | Caller::Template => tools::standard(),
    };
    let tool = tools::find(tools, &request.name);
    let info = tool.as_ref().and_then(|tool| tool.info);
    let prepared = match (tool, &request.fault) {
        (_, Some(fault)) => Err(fault.clone()),
        (Some(tool), None) => tool.prepare(&request.arguments, &turn.session),
        (None, None) => Err(no_such_tool(&request.name, tools)),
    };
    let id = request.id.clone();
    let call = match prepared {
        Ok(mut call) => {
            call.action.template = request.caller == Caller::Template;
            call.waits |= info.is_some_and(|info| info.waits);
            call
        }
        Err(cause) => {
            let is_edit = info.is_some_and(|info| info.access == Access::EditsFiles);
            invalid(request, if is_edit { CallKind::Edit } else { CallKind::Other }, cause)
        }
    };
    // The editor may know the call already, from while its arguments were arriving.
    PreparedCall { id: id.unwrap_or(call.id), ..call }
}

fn no_such_tool(name: &str, tools: &[Tool]) -> String {
    let listed = tools.iter().filter(|tool| tool.listed);
    let names: Vec<_> = listed.map(|tool| tool.spec.name.as_str()).collect();
    let name = text::one_line(name, 80);
    format!("There is no tool named `{name}`. Use one of: {}.", names.join(", "))
}

/// A call that cannot run goes down the stack all the same, so that the user sees it fail.
fn invalid(request: RequestedCall, kind: CallKind, cause: String) -> PreparedCall {
    let title = format!("Invalid call: {}", text::one_line(&request.name, 80));
    let action = Action::default().automatic();
    let call = PreparedCall::new(title, kind, action, FailingWork { cause });
    PreparedCall { name: request.name, input: request.arguments, checkpointed: false, ..call }
}

struct FailingWork {
    cause: String,
}

#[async_trait]
impl Work for FailingWork {
    async fn preview(&self, _: &Turn) -> Result<Vec<Content>, String> {
        Err(self.cause.clone())
    }

    async fn run(&self, _: Permit) -> Result<Output, String> {
        Err(self.cause.clone())
    }
}
