//! The bottom of a stack, which has one typed handler for each method.

use std::{
    collections::HashMap,
    fmt,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, Either, FutureExt, Ready, ready};
use serde::de::DeserializeOwned;
use tower::Service;

use crate::{Call, Error, FromCall, Outcome, Reply, TurnEnd, error, schema::method};

type HandlerFuture = Either<Ready<Outcome>, BoxFuture<'static, Outcome>>;
type Handler<S> = Box<dyn Fn(&S, Call) -> HandlerFuture + Send + Sync>;

/// Parses each call's params and hands it to its method's handler, with the shared state `S`.
///
/// An unknown method is -32601 and ill-typed params are -32602. Take `serde::de::IgnoredAny` to
/// accept any params.
pub struct Router<S> {
    state: S,
    routes: HashMap<&'static str, Handler<S>>,
}

impl<S> Router<S> {
    /// Makes a router with no routes.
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
        self.add_parsing(method, move |state, call, params| {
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
        self.add_parsing(method, move |state, call, params| {
            Either::Right(handler(state.clone(), call, params).boxed())
        })
    }

    /// Adds the handler of `session/prompt`, which runs one turn and says how it ended.
    ///
    /// Its last argument states what it needs: a [`PromptRequest`](crate::schema::PromptRequest),
    /// or a type that a layer of your own provides. Its future is held back as that of a
    /// [`route`](Self::route) is.
    #[must_use]
    pub fn prompt<N: FromCall, F: Future<Output: Into<TurnEnd>> + Send + 'static>(
        mut self,
        handler: impl Fn(S, Call, N) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone,
    {
        let run_turn = move |state: &S, mut call: Call| match N::from_call(&mut call) {
            Ok(needed) => {
                let turn = handler(state.clone(), call, needed);
                Either::Right(turn.map(|end| end.into().into_outcome()).boxed())
            }
            Err(error) => Either::Left(ready(Err(error))),
        };
        self.routes.insert(method::PROMPT, Box::new(run_turn));
        self
    }

    fn add_parsing<P: DeserializeOwned>(
        mut self,
        method: &'static str,
        handler: impl Fn(&S, Call, P) -> HandlerFuture + Send + Sync + 'static,
    ) -> Self {
        let parsing = move |state: &S, call: Call| match call.parse() {
            Ok(params) => handler(state, call, params),
            Err(error) => Either::Left(ready(Err(error))),
        };
        self.routes.insert(method, Box::new(parsing));
        self
    }
}

impl<S> fmt::Debug for Router<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Router")
            .field("methods", &self.routes.keys())
            .finish_non_exhaustive()
    }
}

impl<S> Service<Call> for Router<S> {
    type Response = Reply;
    type Error = Error;
    type Future = HandlerFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> HandlerFuture {
        match self.routes.get(&*call.method) {
            Some(handler) => handler(&self.state, call),
            None => Either::Left(ready(Err(error::method_not_found(&call.method)))),
        }
    }
}
