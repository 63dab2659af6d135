//! The tool stack as one expression.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use layers::Permissions;
use layers::tool::{AnnounceLayer, CancelLayer, GateLayer, Invocation, TimeoutLayer};
use tower::util::BoxCloneSyncService;
use tower::{ServiceBuilder, ServiceExt};

use super::from_fn::from_fn;
use super::request::{PlaceInReply, Prepared, Requested};
use super::{
    checkpoint, dialog, gate, hooks, instructions, invocation, order, prepare, record, sandbox,
    wrong_path,
};
use crate::turn::{Dialog, Finished, Pressed, RequestedCall, ToolStack, Turn};

const MOST_CALLS_AT_ONCE: usize = 8;

type Layered = BoxCloneSyncService<Requested, Finished, Infallible>;

/// Gives the stack for one turn's tool calls.
pub fn new(permissions: Permissions) -> Arc<dyn ToolStack> {
    Arc::new(Stack { service: OnceLock::new(), permissions })
}

fn layered(permissions: Permissions) -> Layered {
    let stack = ServiceBuilder::new()
        .layer(from_fn(order::note_end))
        // Down to here, a call is a name and arguments that a layer can change.
        .layer(from_fn(prepare::prepare))
        // Hooks and the user meet the calls in the order of the reply.
        .layer(from_fn(order::wait_for_earlier_changes))
        // A call that a hook rewrites is prepared again, and so judged afresh.
        .layer(from_fn(hooks::ask_before_policy))
        .layer(from_fn(order::wait_for_earlier_reads))
        .layer(from_fn(instructions::note_touched_files))
        .layer(from_fn(wrong_path::suggest_others))
        .layer(from_fn(record::record_outcome))
        .map_request(move |tool: Prepared| Invocation { tool, permissions: permissions.clone() })
        .layer(AnnounceLayer)
        // This is above the gate, so that Stop ends an open dialog.
        .layer(CancelLayer)
        // Every service below takes only a `Permitted` call, which only the gate can make.
        .layer(GateLayer::new(gate::GatePolicy))
        .layer(from_fn(checkpoint::record_changes))
        .layer(from_fn(sandbox::ask_about_hosts))
        .layer(from_fn(hooks::tell_around_run))
        // This is last, so that no dialog, checkpoint or hook counts against a tool's time.
        .layer(TimeoutLayer)
        .service_fn(invocation::dispatch);
    BoxCloneSyncService::new(stack)
}

struct Stack {
    /// The first call builds it, since many turns have none.
    service: OnceLock<Layered>,
    permissions: Permissions,
}

impl ToolStack for Stack {
    fn run(&self, turn: &Turn, calls: Vec<RequestedCall>) -> BoxStream<'static, Finished> {
        let service = self.service.get_or_init(|| layered(self.permissions.clone()));
        let first = PlaceInReply::first();
        let count = calls.len();
        let mut running = Vec::new();
        for (index, call) in calls.into_iter().enumerate() {
            let place = PlaceInReply { index, ..first.clone() };
            let request = Requested { turn: turn.clone(), place, call, hooks_ruling: None };
            running.push(service.clone().oneshot(request));
        }
        let results = futures::stream::iter(running).buffered(MOST_CALLS_AT_ONCE);
        let turn = turn.clone();
        let pass_on = move |(index, Ok(finished)): (usize, Result<Finished, Infallible>)| {
            // Results come in order, so with the last one every call has ended.
            let at_end = (index + 1 == count).then(|| (turn.clone(), first.touched.clone()));
            async move {
                if let Some((turn, touched)) = at_end {
                    instructions::add_for_touched_files(&turn, &touched).await;
                }
                finished
            }
        };
        results.enumerate().then(pass_on).boxed()
    }

    fn ask(&self, dialog: Dialog) -> BoxFuture<'static, Pressed> {
        dialog::ask(self.permissions.clone(), dialog).boxed()
    }
}
