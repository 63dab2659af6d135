//! The layers of the tool stack, ready-made and in the right order.

use tower::ServiceBuilder;

use super::{
    AnnounceLayer, CancelLayer, GateLayer, Permitted, Policy, TimeoutLayer, Tool, ToolService,
    ToolStack,
};

/// Builds the standard tool stack, in which `dispatch` runs the calls that `policy` lets through.
pub fn standard_stack<T, P, S>(policy: P, dispatch: S) -> ToolStack<T>
where
    T: Tool,
    P: Policy<T>,
    S: ToolService<T, Permitted<T, P::Grant>> + Clone + Send + Sync + 'static,
{
    let stack = ServiceBuilder::new()
        .layer(AnnounceLayer)
        // This stands above the gate, so that Stop ends an open dialog.
        .layer(CancelLayer)
        .layer(GateLayer::new(policy))
        // This stands below the gate, so that the user's thinking does not count against the tool.
        .layer(TimeoutLayer)
        .service(dispatch);
    ToolStack::new(stack)
}
