//! Asks each source of knowledge for its part of a turn's request.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;

use super::assembled::{Assembled, Recipient, add_section};
use super::prompt::Prompt;
use super::{budget, contexts, instructions, memory, skills};
use crate::llm::Model;
use crate::session::{Mode, Session};
use crate::sys;

/// Puts together all that a turn tells the model besides the conversation. `readable` loads the
/// permission rules, and is called only if a link has to be checked against them.
pub async fn assemble<Readable: Fn(&Path) -> bool + 'static>(
    session: &Arc<Session>,
    mode: Mode,
    model: &Model,
    prompt: &str,
    readable: fn(&Session) -> Readable,
) -> Assembled {
    let session = session.clone();
    let free_bytes = budget::free_bytes(model);
    let prompt = Prompt::part_to_examine(prompt);
    sys::blocking(move || {
        let readable = LazyCell::new(|| readable(&session));
        let may_read = &|path: &Path| (*readable)(path);
        gather(
            &session,
            &Recipient { has_tools: mode.offers_tools(), free_bytes, may_read },
            &prompt,
        )
    })
    .await
}

/// The instruction, skill, memory and context files that cannot be used, and why. This takes the
/// session's notices, so it is for a session that runs no turns. This blocks.
pub fn problems(session: &Session) -> Vec<String> {
    gather(
        session,
        &Recipient { has_tools: false, free_bytes: usize::MAX, may_read: &|_| true },
        "",
    );
    contexts::list(session);
    session.take_notices()
}

/// The sources that change least often come first, so that a change spoils the least of a cache.
fn gather(session: &Session, recipient: &Recipient, prompt: &str) -> Assembled {
    let prompt = Prompt::new(prompt, &session.workspace());
    let mut assembled = Assembled::default();
    for add in [instructions::add, skills::add, contexts::add, memory::add] {
        add(session, recipient, &prompt, &mut assembled);
    }
    let today = jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d").to_string();
    add_section(&mut assembled.stable, "Today's date", &today);
    let Assembled { stable, relevant, invoked, .. } = &mut assembled;
    for section in stable.iter_mut().chain(relevant).chain(invoked) {
        section.title = session.redact(&section.title);
        section.body = session.redact(&section.body);
    }
    assembled
}
