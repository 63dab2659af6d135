//! Waits that stay in the turn, and shell jobs for later.

mod condition;
mod jobs;
mod park;
mod scheduler;
mod time;

pub use park::Park;
pub use scheduler::Scheduler;

use crate::turn::Turn;

/// Awaits `wait` with the run lock lent out. `None` if the user's steering woke the run first.
async fn idle<T: Send>(turn: &Turn, wait: impl Future<Output = T> + Send) -> Option<T> {
    let steering = &turn.session.steering;
    let mut outcome = None;
    let waiting = async {
        tokio::select! {
            done = wait => outcome = Some(done),
            () = steering.arrived() => {}
        }
    };
    turn.run_lock.lend(Box::pin(waiting)).await;
    outcome
}

const WOKEN: &str = "interrupted: the user sent a message.";
