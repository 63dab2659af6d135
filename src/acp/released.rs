//! What a server remembers of the empty sessions that it has released.
//!
//! An editor opens a session for every new thread, and many are never used. Such a session has no
//! file, since those would push real threads out of the quota. Its client may still come back.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::llm::Choice;
use crate::session::Mode;

/// Past this many sessions, the one that was released first is forgotten.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct ReleasedSessions(Mutex<VecDeque<EmptySession>>);

/// All that there is to a session in which nothing was said.
#[derive(Clone)]
pub struct EmptySession {
    pub id: String,
    pub mode: Mode,
    pub choice: Choice,
    pub persona: Option<String>,
}

impl ReleasedSessions {
    pub fn remember(&self, session: EmptySession) {
        let mut sessions = self.0.lock();
        if sessions.len() == MAX_REMEMBERED {
            sessions.pop_front();
        }
        sessions.push_back(session);
    }

    /// Forgets the session with this id, and gives it if it was remembered.
    pub fn take(&self, id: &str) -> Option<EmptySession> {
        let mut sessions = self.0.lock();
        let index = sessions.iter().position(|session| session.id == id)?;
        sessions.remove(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_sessions_are_remembered_until_they_are_taken() {
        let released = ReleasedSessions::default();
        for number in 0..=MAX_REMEMBERED {
            let id = number.to_string();
            let choice = Choice::default();
            released.remember(EmptySession { id, mode: Mode::Chat, choice, persona: None });
        }
        assert!(released.take("0").is_none());
        assert!(released.take("1").is_some_and(|session| session.mode == Mode::Chat));
        assert!(released.take("1").is_none());
    }
}
