//! Makes a layer of an async function that takes a request and the rest of the stack.

use std::marker::PhantomData;
use std::sync::Arc;

use tower::util::BoxCloneSyncService;
use tower::{Layer, Service};

/// The part of the stack that is below a layer. The layer calls it with `oneshot`.
pub type Next<Request, Response, Error> = BoxCloneSyncService<Request, Response, Error>;

pub fn from_fn<Function, Outer, Inner>(function: Function) -> FromFn<Function, Outer, Inner> {
    FromFn { function, requests: PhantomData }
}

/// A layer that takes `Outer` requests and passes `Inner` ones down.
pub struct FromFn<Function, Outer, Inner> {
    function: Function,
    requests: PhantomData<fn(Outer) -> Inner>,
}

impl<Function, Outer, Inner, Below, Running, Response, Error> Layer<Below>
    for FromFn<Function, Outer, Inner>
where
    Inner: 'static,
    Below: Service<Inner, Future: Send + 'static> + Clone + Send + Sync + 'static,
    Below::Response: 'static,
    Below::Error: 'static,
    Function: Fn(Outer, Next<Inner, Below::Response, Below::Error>) -> Running,
    Function: Copy + Send + Sync + 'static,
    Running: Future<Output = Result<Response, Error>> + Send + 'static,
{
    type Service = BoxCloneSyncService<Outer, Response, Error>;

    fn layer(&self, below: Below) -> Self::Service {
        let function = self.function;
        // Without the `Arc`, each clone of a layer would clone every layer below it too.
        let next = Arc::new(Next::new(below));
        let call = move |request| function(request, Next::clone(&next));
        BoxCloneSyncService::new(tower::service_fn(call))
    }
}
