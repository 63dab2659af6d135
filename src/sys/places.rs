//! A queue for work of which only so much should be under way at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// `COUNT` places, which are given out in the order in which they are asked for.
pub struct Places<const COUNT: usize>(Arc<Semaphore>);

impl<const COUNT: usize> Default for Places<COUNT> {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(COUNT)))
    }
}

impl<const COUNT: usize> Places<COUNT> {
    /// Waits for a place, which is held until the result is dropped.
    pub async fn take(&self) -> OwnedSemaphorePermit {
        self.0.clone().acquire_owned().await.expect("nothing closes the semaphore")
    }
}
