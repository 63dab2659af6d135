//! What these tools share: their work reads the disk and gives a text.

use std::error::Error;

use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::turn::{Output, Permit, PreparedCall};
use crate::{sys, text};

pub type Answer = Result<String, Box<dyn Error>>;

/// Makes a call whose work runs off the runtime's thread.
pub fn blocking_call(
    title: &str,
    kind: CallKind,
    action: Action,
    work: impl Fn(&Session) -> Answer + Clone + Send + Sync + 'static,
) -> PreparedCall {
    PreparedCall::new(text::one_line(title, 200), kind, action, move |permit: Permit| {
        let work = work.clone();
        sys::blocking(move || {
            work(&permit.turn.session).map(Output::from).map_err(|error| error.to_string())
        })
    })
}

/// Gives what was found, or says that there was nothing.
pub fn or_say(found: String, nothing: &str) -> Answer {
    Ok(if found.is_empty() { nothing.to_owned() } else { found })
}
