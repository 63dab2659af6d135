//! Lets small pieces of blocking work share one trip to another thread.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::tasks::{AnyValue, blocking, spawn};

type Job<Shared> = Box<dyn FnOnce(&mut Shared) -> AnyValue + Send>;
type Waiting<Shared> = Vec<(Job<Shared>, oneshot::Sender<std::thread::Result<AnyValue>>)>;

/// Waking a thread costs more than looking at a few paths does. So the jobs that a task hands in
/// before it next waits run one after the other on one thread. No job waits for later ones to come,
/// but a slow one holds back the results of its whole trip.
///
/// The jobs of one trip can leave things for each other in a `Shared`. It is made after all of them
/// were handed in, so nothing in it is older than any job that sees it.
#[derive(Default)]
pub struct Batch<Shared = ()>(Arc<Mutex<Waiting<Shared>>>);

impl<Shared: Default + 'static> Batch<Shared> {
    /// Runs `work` off the threads that serve the protocol, as `blocking` does.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Shared) -> T + Send + 'static,
    ) -> T {
        let outcome = self.hand_in(Box::new(move |shared| AnyValue::new(work(shared))));
        match outcome.await {
            Ok(Ok(value)) => value.into_value(),
            Ok(Err(panic)) => resume_unwind(panic),
            // The runtime is shutting down and is about to drop this task.
            Err(_) => std::future::pending().await,
        }
    }

    fn hand_in(&self, job: Job<Shared>) -> oneshot::Receiver<std::thread::Result<AnyValue>> {
        let (sender, outcome) = oneshot::channel();
        let mut waiting = self.0.lock();
        waiting.push((job, sender));
        let is_first = waiting.len() == 1;
        drop(waiting);
        if is_first {
            spawn(run_waiting(self.0.clone()));
        }
        outcome
    }
}

/// The callers all go on at the same moment, so that their next jobs can share a trip again.
async fn run_waiting<Shared: Default + 'static>(waiting: Arc<Mutex<Waiting<Shared>>>) {
    let taken = std::mem::take(&mut *waiting.lock());
    let (jobs, senders): (Vec<_>, Vec<_>) = taken.into_iter().unzip();
    let outcomes: Vec<_> = blocking(move || {
        let mut shared = Shared::default();
        let run = |job: Job<Shared>| catch_unwind(AssertUnwindSafe(|| job(&mut shared)));
        jobs.into_iter().map(run).collect()
    })
    .await;
    for (sender, outcome) in senders.into_iter().zip(outcomes) {
        _ = sender.send(outcome);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn count(jobs_so_far: &mut usize) -> usize {
        *jobs_so_far += 1;
        *jobs_so_far
    }

    #[tokio::test]
    async fn jobs_share_a_trip_only_if_they_are_handed_in_together() {
        let batch = Batch::default();
        assert_eq!(tokio::join!(batch.run(count), batch.run(count)), (1, 2));
        assert_eq!(batch.run(count).await, 1);
    }

    #[tokio::test]
    async fn a_job_is_not_lost_with_one_that_is_dropped_or_panics() {
        let batch = Batch::default();
        assert_eq!(batch.run(count).now_or_never(), None);
        let panicking = AssertUnwindSafe(batch.run::<()>(|_| panic!("a bug"))).catch_unwind();
        let (panicked, counted) = tokio::join!(panicking, batch.run(count));
        assert_eq!((panicked.is_err(), counted), (true, 2));
    }
}
