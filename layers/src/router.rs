//! The bottom of a stack: one typed handler for each method.

use std::{
    collections::HashMap,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, Either, FutureExt, Ready, ready};
use serde::de::DeserializeOwned;
use tower::Service;

use crate::{Call, Error, Outcome, Reply, error};

type Routed = Either<Ready<Outcome>, BoxFuture<'static, Outcome>>;
type Handler<S> = Box<dyn Fn(&S, Call) -> Routed + Send + Sync>;

/// Parses each call's params and hands it to its method's handler, with the shared state `S`.
///
/// An unknown method is -32601 and ill-typed params are -32602. Take `serde::de::IgnoredAny` to
/// accept any params.
pub struct Router<S> {
    state: S,
    routes: HashMap<&'static str, Handler<S>>,
}

impl<S> Router<S> {
    /// A router with no routes.
    pub fn new(state: S) -> Self {
        Self { state, routes: HashMap::new() }
    }

    /// Adds a handler that answers at once, in wire order. It must not block.
    #[must_use]
    pub fn sync<P: DeserializeOwned>(
        self,
        method: &'static str,
        handler: impl Fn(&S, Call, P) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        self.add(method, move |state, call, params| {
            Either::Left(ready(handler(state, call, params)))
        })
    }

    /// Adds a handler that returns a future, such as an `async fn`.
    ///
    /// What the handler does before it returns the future happens in wire order, even for a run
    /// that has to queue; [`RunLock`](crate::RunLock) holds back only the future.
    #[must_use]
    pub fn route<P: DeserializeOwned, F: Future<Output = Outcome> + Send + 'static>(
        self,
        method: &'static str,
        handler: impl Fn(S, Call, P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone,
    {
        self.add(method, move |state, call, params| {
            Either::Right(handler(state.clone(), call, params).boxed())
        })
    }

    fn add<P: DeserializeOwned>(
        mut self,
        method: &'static str,
        handler: impl Fn(&S, Call, P) -> Routed + Send + Sync + 'static,
    ) -> Self {
        let parsing = move |state: &S, call: Call| match call.parse() {
            Ok(params) => handler(state, call, params),
            Err(error) => Either::Left(ready(Err(error))),
        };
        self.routes.insert(method, Box::new(parsing));
        self
    }
}

impl<S> Service<Call> for Router<S> {
    type Response = Reply;
    type Error = Error;
    type Future = Routed;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Routed {
        match self.routes.get(&*call.method) {
            Some(handler) => handler(&self.state, call),
            None => Either::Left(ready(Err(error::method_not_found(&call.method)))),
        }
    }
}
