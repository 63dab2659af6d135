//! Who a request to a server is made for.

use crate::turn::{Permit, Turn};

/// The server's progress and forms are shown to this turn's user.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub turn: &'a Turn,
    /// The tool call that they are shown with. A prompt that the user runs has none.
    pub call_id: Option<&'a str>,
}

impl<'a> Requester<'a> {
    pub fn of_call(permit: &'a Permit) -> Self {
        Self { turn: &permit.turn, call_id: Some(&permit.call_id) }
    }
}
