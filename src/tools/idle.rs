//! How a tool lets time pass without holding up other sessions or the user.

use crate::turn::Turn;

/// What the model is told when `idle` gives `None`.
pub const INTERRUPTED: &str = "interrupted: the user sent a message.";

/// Awaits `wait` with the run lock lent out. Gives `None` if a message from the user comes first.
pub async fn idle<T: Send>(turn: &Turn, wait: impl Future<Output = T> + Send) -> Option<T> {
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
