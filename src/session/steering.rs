//! Corrections that the user sends into a running turn.

use std::sync::Arc;

use tokio::sync::watch;

use super::{Session, store};
use crate::llm::Message;

/// The corrections that the turn has yet to hear; `None` while no turn would hear one.
#[derive(Default)]
pub struct Steering(watch::Sender<Option<Vec<Message>>>);

/// Accepts corrections until it is dropped.
pub struct Listening(Arc<Session>);

impl Steering {
    pub fn listen(session: &Arc<Session>) -> Listening {
        session.steering.0.send_replace(Some(Vec::new()));
        Listening(session.clone())
    }

    /// False if no turn will hear it.
    pub fn inject(&self, message: Message) -> bool {
        self.0.send_if_modified(|pending| {
            pending.as_mut().map(|pending| pending.push(message)).is_some()
        })
    }

    pub fn take(&self) -> Vec<Message> {
        let mut taken = Vec::new();
        self.0.send_modify(|pending| {
            taken = pending.as_mut().map(std::mem::take).unwrap_or_default()
        });
        taken
    }

    /// Stops accepting, unless a correction is waiting. True if it stopped.
    pub fn close_if_empty(&self) -> bool {
        self.0.send_if_modified(|pending| {
            pending.take_if(|pending| pending.is_empty());
            pending.is_none()
        })
    }

    /// Completes when a correction is waiting.
    pub async fn arrived(&self) {
        _ = self
            .0
            .subscribe()
            .wait_for(|pending| pending.as_ref().is_some_and(|pending| !pending.is_empty()))
            .await;
    }
}

impl Drop for Listening {
    /// What a stopped turn accepted but never heard is kept for the next.
    fn drop(&mut self) {
        for message in self.0.steering.0.send_replace(None).into_iter().flatten() {
            self.0.conversation.push_steering(message);
            store::save_soon(&self.0);
        }
    }
}
