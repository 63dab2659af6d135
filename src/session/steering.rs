//! Corrections that the user sends into a running turn.

use tokio::sync::watch;

use crate::llm::Message;

/// The corrections that the turn has yet to hear. It holds `None` while no turn would hear one.
#[derive(Default)]
pub struct Steering(watch::Sender<Option<Vec<Message>>>);

impl Steering {
    /// Starts accepting corrections.
    pub(super) fn open(&self) {
        self.0.send_replace(Some(Vec::new()));
    }

    /// Stops accepting corrections, and returns those that the turn never heard.
    pub(super) fn close(&self) -> Vec<Message> {
        self.0.send_replace(None).unwrap_or_default()
    }

    /// Hands a correction to the running turn. Returns false if no turn will hear it.
    pub fn inject(&self, message: Message) -> bool {
        self.0.send_if_modified(|pending| {
            let Some(pending) = pending else { return false };
            pending.push(message);
            true
        })
    }

    /// Accepts corrections again, for a turn that goes on after all.
    pub fn reopen(&self) {
        self.0.send_modify(|pending| _ = pending.get_or_insert_default());
    }

    /// Takes the corrections that are waiting.
    pub fn take(&self) -> Vec<Message> {
        let mut taken = Vec::new();
        self.0.send_modify(|pending| {
            if let Some(pending) = pending {
                taken = std::mem::take(pending);
            }
        });
        taken
    }

    /// Stops accepting corrections, unless one is waiting. Returns whether it stopped.
    pub fn close_if_empty(&self) -> bool {
        self.0.send_if_modified(|pending| {
            pending.take_if(|pending| pending.is_empty());
            pending.is_none()
        })
    }

    /// Completes when a correction is waiting.
    pub async fn arrived(&self) {
        let mut changes = self.0.subscribe();
        let has_one =
            |pending: &Option<Vec<_>>| pending.as_ref().is_some_and(|all| !all.is_empty());
        // This fails only when the sender is gone, and `self` holds it.
        let _ = changes.wait_for(has_one).await;
    }
}
