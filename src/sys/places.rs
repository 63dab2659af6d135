//! A queue for work of which only so much should be under way at once.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// If the queue stands still for this long, its places are held by work that is stuck, as on a slow
/// mount or behind another process's lock.
const PATIENCE: Duration = Duration::from_secs(1);

/// `COUNT` places, which are given out in the order in which they are asked for.
pub struct Places<const COUNT: usize> {
    free: Arc<Semaphore>,
    /// How often a place was given out, which tells a long queue from one that stands still.
    given: AtomicUsize,
}

impl<const COUNT: usize> Default for Places<COUNT> {
    fn default() -> Self {
        Self { free: Arc::new(Semaphore::new(COUNT)), given: AtomicUsize::new(0) }
    }
}

impl<const COUNT: usize> Places<COUNT> {
    /// Waits for a place, which is held until the result is dropped. If the queue stands still, the
    /// caller goes on without one, so that no session is held up by the stuck work of others.
    pub async fn take(&self) -> Option<OwnedSemaphorePermit> {
        let mut waiting = pin!(self.free.clone().acquire_owned());
        loop {
            let given_before = self.given.load(Relaxed);
            if let Ok(place) = timeout(PATIENCE, &mut waiting).await {
                self.given.fetch_add(1, Relaxed);
                return place.ok();
            }
            if self.given.load(Relaxed) == given_before {
                return None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_goes_on_without_a_place_while_all_are_stuck() {
        let places = Places::<1>::default();
        let stuck = places.take().await;
        assert!(places.take().await.is_none());
        drop(stuck);
        assert!(places.take().await.is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn nobody_leaves_a_long_queue_that_moves() {
        let places = Places::<1>::default();
        let work = async |_| {
            let place = places.take().await;
            tokio::time::sleep(PATIENCE / 3).await;
            place.is_some()
        };
        assert_eq!(join_all((0..10).map(work)).await, [true; 10]);
    }
}
