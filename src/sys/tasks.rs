//! Starts tasks, and keeps slow work away from the threads that serve the protocol.
//!
//! tokio compiles several kilobytes of code for each type of task that it is given. These functions
//! box the work first, so that some two hundred callers share a few copies.

use std::any::Any;

use futures::FutureExt;
use tokio::task::{JoinError, JoinHandle};

/// What boxed work gives back. Only its caller still knows the type.
pub(super) struct AnyValue(Box<dyn Any + Send>);

impl AnyValue {
    pub fn new<T: Send + 'static>(value: T) -> Self {
        Self(Box::new(value))
    }

    pub fn into_value<T: 'static>(self) -> T {
        *self.0.downcast().expect("the caller asks for the type that its work gave")
    }
}

/// Runs a future in the background, as `tokio::spawn` does.
pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(task.boxed())
}

/// Runs disk or keychain work off the threads that serve the protocol.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    run_boxed(Box::new(move || AnyValue::new(work()))).await.into_value()
}

async fn run_boxed(work: Box<dyn FnOnce() -> AnyValue + Send>) -> AnyValue {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
