//! Keeps the mask that stands for a secret from being written into a file.

use super::seen::SeenFiles;
use crate::auth::MASK;
use crate::llm::{Message, Role};
use crate::session::{Conversation, Session};
use crate::turn::Turn;

/// Whether going from `old` to `new` would write a mask. The same word may also be ordinary text,
/// as in a project that masks secrets itself, and then it may be written.
pub(super) fn would_write_mask(turn: &Turn, old: &str, new: &str) -> bool {
    let count = |text: &str| text.matches(MASK).count();
    if count(new) == 0 {
        return false;
    }
    let secrets = |text: &str| count(&turn.session.redact(text)).saturating_sub(count(text));
    let loses_secret = secrets(new) < secrets(old);
    loses_secret
        || count(new) > count(old)
            && model_may_have_seen_mask(&turn.session, &turn.conversation, old)
}

fn model_may_have_seen_mask(session: &Session, conversation: &Conversation, old: &str) -> bool {
    if session.config().redactor.has_masked() {
        return true;
    }
    // Nothing was masked since the start, but a thread that was loaded may hold older masks. So the
    // word counts as a mask unless it is known to come from a file or from this turn's prompt.
    let history = conversation.history();
    let is_in_prompt = history.turns().next_back().is_some_and(|(_, prompt)| prompt.contains(MASK));
    let is_in_file = old.contains(MASK) || conversation.parts.get::<SeenFiles>().saw_mask_word();
    let shows_mask =
        |message: &Message| message.role != Role::Assistant && message.text.contains(MASK);
    !is_in_prompt && !is_in_file && history.messages().any(shows_mask)
}

/// Nobody can tell where a command's text ends up, so one that holds a mask is not run.
pub fn check_command_for_mask(session: &Session, line: &str) -> Result<(), String> {
    if line.contains(MASK) && model_may_have_seen_mask(session, &session.conversation, "") {
        return Err(format!(
            "Nothing was run. {MASK} is how you see a secret, and is not its value. To search for \
             that very word, leave out its brackets."
        ));
    }
    Ok(())
}

pub(super) fn refusal(name: &str) -> String {
    format!(
        "{name} was not changed. {MASK} is how you see a secret, and is not its value. Patch only \
         the text around it, refer to its variable, or ask the user to fill it in."
    )
}
