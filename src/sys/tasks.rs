//! Starts tasks, and keeps slow work away from the threads that serve the protocol.
//!
//! tokio compiles several kilobytes of code for each type of task that it is given. These functions
//! box the work first, so that some two hundred callers share a few copies.

use std::any::Any;

use futures::FutureExt;
use tokio::task::{JoinError, JoinHandle};

type AnyValue = Box<dyn Any + Send>;

/// Runs a future in the background, as `tokio::spawn` does.
pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(task.boxed())
}

/// Runs disk or keychain work off the threads that serve the protocol.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let value = run_boxed(Box::new(move || Box::new(work()))).await;
    *value.downcast().expect("it is the value that `work` gave")
}

async fn run_boxed(work: Box<dyn FnOnce() -> AnyValue + Send>) -> AnyValue {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
