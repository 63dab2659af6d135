//! The time during which a turn accepts the user's corrections.

use std::sync::Arc;

use super::live::Session;
use super::steering::Steering;
use super::store;

/// The session accepts corrections until this is dropped.
pub struct Listening(Arc<Session>);

impl Steering {
    pub fn listen(session: &Arc<Session>) -> Listening {
        session.steering.open();
        Listening(session.clone())
    }
}

impl Drop for Listening {
    /// What a stopped turn accepted but never heard is kept for the next turn.
    fn drop(&mut self) {
        let session = &self.0;
        for message in session.steering.close() {
            session.conversation.push_steering(message);
            store::save_soon(session);
        }
    }
}
