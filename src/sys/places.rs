//! A queue for work of which only so much should be under way at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Places that stay taken for this long may be held by work that is stuck, as on a slow mount.
const PATIENCE: Duration = Duration::from_secs(1);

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

    /// Like `take`, for work that must not depend on that of others. It goes on without a place if
    /// none comes free soon.
    pub async fn take_unless_stuck(&self) -> Option<OwnedSemaphorePermit> {
        tokio::time::timeout(PATIENCE, self.take()).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_goes_on_without_a_place_only_while_all_are_stuck() {
        let places = Places::<1>::default();
        let stuck = places.take().await;
        assert!(places.take_unless_stuck().await.is_none());
        drop(stuck);
        assert!(places.take_unless_stuck().await.is_some());
    }
}
