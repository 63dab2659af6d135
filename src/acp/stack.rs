//! The stack that each request goes through. Tool calls have their own, in `tool_stack`.

use std::time::Duration;

use layers::{
    CancellationLayer, CatchPanicLayer, CodecLayer, FrameService, LoggingLayer, Peer,
    PermissionGateLayer, Router, SessionLimitLayer,
};
use tower::ServiceBuilder;

use super::resolve::{Resolve, Resolved};
use super::{Agent, auth, initialize, options, prompt, sessions};
use crate::config::settings;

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

fn dialog_timeout(call: &layers::Call) -> Duration {
    let resolved = call.extensions.get::<Resolved>();
    resolved.map_or(Duration::ZERO, |resolved| {
        resolved.session.config().get(&settings::PERMISSION_TIMEOUT)
    })
}
