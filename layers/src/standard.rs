//! The layers of the request stack, ready-made and in the right order.

use tower::{Layer, ServiceBuilder, util::MapRequestLayer};

use crate::{
    Call, CallService, Cancellation, CancellationLayer, CatchPanic, CatchPanicLayer, Codec,
    CodecLayer, FrameService, Logging, LoggingLayer, Metrics, Peer, PermissionGate,
    PermissionGateLayer, Run, RunLock, RunLockLayer, SessionLimit, SessionLimitLayer, SessionOrder,
    SessionOrderLayer, Turns,
};

/// The standard layers that stand below a layer of your own, around the handlers `S`.
pub type TurnLayers<S> = SessionLimit<RunLock<PermissionGate<Cancellation<S>>>>;

/// The standard request stack, and the state that its layers share across connections.
///
/// Make one for the process, and [`build`](Self::build) a stack from it for each connection. Clones
/// share their state.
#[derive(Clone, Debug)]
pub struct StandardStack {
    metrics: Metrics,
    turns: Turns,
    session_order: SessionOrderLayer,
    run_lock: RunLockLayer,
}

impl Default for StandardStack {
    fn default() -> Self {
        let turns = Turns::default();
        Self {
            metrics: Metrics::default(),
            session_order: SessionOrderLayer::new(turns.clone()),
            turns,
            run_lock: RunLockLayer::default(),
        }
    }
}

impl StandardStack {
    /// Builds the stack of the connection to `peer`, in which every prompt is a run under one lock.
    pub fn build<S>(&self, peer: Peer, handlers: S) -> impl FrameService + use<S>
    where
        S: CallService + Send + 'static,
    {
        self.build_with(peer, MapRequestLayer::new(mark_prompt_as_run), handlers)
    }

    /// Builds the stack of the connection to `peer`, with a layer of your own in it.
    ///
    /// That layer sees each call before a turn is admitted. It may refuse the call, and it may leave
    /// a [`Run`], a [`Link`](crate::Link), a [`DialogTimeout`](crate::DialogTimeout) and whatever
    /// its handler needs in a prompt's extensions. Pass a [`ServiceBuilder`] for several layers.
    pub fn build_with<L, S>(
        &self,
        peer: Peer,
        own_layer: L,
        handlers: S,
    ) -> Codec<Logging<CatchPanic<SessionOrder<L::Service>>>>
    where
        L: Layer<TurnLayers<S>, Service: CallService>,
    {
        ServiceBuilder::new()
            // Frames become calls here. Bad frames and the client's own responses go no further.
            .layer(CodecLayer::new(peer))
            // Logging stands above CatchPanic, so that a panic is logged and counted as a failure.
            .layer(LoggingLayer::new(self.metrics.clone()))
            .layer(CatchPanicLayer)
            // This comes before your layer, so that yours never sees a session that is closing.
            .layer(self.session_order.clone())
            .layer(own_layer)
            // This stands above the lock, so that an overlap is refused at once and a run that
            // waits for the lock can be cancelled.
            .layer(SessionLimitLayer::new(self.turns.clone()))
            .layer(self.run_lock.clone())
            // This stands below the lock, so that a dialog without a client can lend the lock out.
            .layer(PermissionGateLayer::default())
            // This comes last, so that dropping a handler after its grace skips no layer's work.
            .layer(CancellationLayer::new(self.turns.clone()))
            .service(handlers)
    }

    /// Gives the counts and times of the calls that all connections have served.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Gives the running and queued turns of all connections.
    pub fn turns(&self) -> &Turns {
        &self.turns
    }

    /// Gives the layer through which the agent can close a session of its own accord.
    pub fn session_order(&self) -> &SessionOrderLayer {
        &self.session_order
    }
}

fn mark_prompt_as_run(mut call: Call) -> Call {
    if call.is_prompt() {
        call.extensions.insert(Run::global());
    }
    call
}
