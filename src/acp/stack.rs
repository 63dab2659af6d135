//! The two stacks: one for each request, and one for each tool call.

use std::time::Duration;

use layers::tool::{AnnounceLayer, CancelLayer, GateLayer, Invocation, TimeoutLayer};
use layers::{
    CancellationLayer, CatchPanicLayer, CodecLayer, FrameService, LoggingLayer, Peer,
    PermissionGateLayer, Permissions, Router, SessionLimitLayer,
};
use tower::ServiceBuilder;

use super::invocation::{self, Prepared};
use super::resolve::{Resolve, Resolved};
use super::{Agent, auth, gate, initialize, options, prompt, sessions};
use crate::config::settings;
use crate::turn::ToolStack;

impl Agent {
    /// The stack of one connection, whatever its transport.
    pub fn stack(&self, peer: Peer) -> impl FrameService + use<> {
        let agent = self.clone();
        ServiceBuilder::new()
            // Frames become calls; bad frames and the client's own responses stop here.
            .layer(CodecLayer::new(peer))
            // Above CatchPanic, so that a panic is logged and counted as a failure.
            .layer(LoggingLayer::new(self.metrics.clone()))
            .layer(CatchPanicLayer)
            // Reads a prompt once, and says whether it is a run; its method cannot tell.
            .layer_fn(move |inner| Resolve { inner, agent: agent.clone() })
            // Above the lock, so that an overlap is refused at once and a waiter can be cancelled.
            .layer(SessionLimitLayer::new(self.turns.clone()))
            .layer(self.run_lock.clone())
            .layer(PermissionGateLayer::new(dialog_timeout))
            .layer(CancellationLayer::new(self.turns.clone()))
            .service(self.router())
    }

    fn router(&self) -> Router<Self> {
        let router = Router::new(self.clone())
            .sync("initialize", initialize::initialize)
            .route("session/prompt", prompt::prompt)
            .sync("_session/steering", prompt::steer);
        [sessions::routes, options::routes, auth::routes]
            .iter()
            .fold(router, |router, routes| routes(router))
    }
}

/// The stack of one turn's tool calls.
pub fn tool_stack(permissions: Permissions) -> ToolStack {
    let stack = ServiceBuilder::new()
        .map_request(move |(turn, call)| Invocation {
            tool: Prepared { turn, call },
            permissions: permissions.clone(),
        })
        .layer(AnnounceLayer)
        // Above the gate, so that Stop ends an open dialog.
        .layer(CancelLayer)
        .layer(GateLayer::new(gate::Rules))
        .layer_fn(invocation::checkpointed)
        // Last, so that neither the user's thinking nor a checkpoint counts against the tool.
        .layer(TimeoutLayer)
        .service_fn(invocation::dispatch);
    invocation::infallible(stack)
}

fn dialog_timeout(call: &layers::Call) -> Duration {
    let resolved = call.extensions.get::<Resolved>();
    resolved.map_or(Duration::ZERO, |resolved| {
        resolved.session.config().get(&settings::PERMISSION_TIMEOUT)
    })
}
