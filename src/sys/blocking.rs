//! Keeps slow work away from the threads that serve the protocol.

/// Runs disk or keychain work off the threads that serve the protocol.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
