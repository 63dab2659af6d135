//! What the model is told besides the conversation: instructions, memory, contexts and skills.

pub mod bundles;
mod files;
mod go;
mod instructions;
pub mod memory;
mod prompt;
pub mod skills;

use std::sync::Arc;

use prompt::Prompt;
use unicode_normalization::UnicodeNormalization;

use crate::llm::Choice;
use crate::session::{Mode, Session};
use crate::sys::{self, text};

#[derive(Default)]
pub struct Assembled {
    /// Follows the mode's own system prompt. The same from turn to turn, so that caches hit.
    pub stable: String,
    /// What this prompt called up. It goes with this turn's requests and is never stored.
    pub relevant: String,
    /// A skill's wish for this turn's model or effort.
    pub choice: Choice,
}

/// The one place where a turn's context is put together. `prompt` may start with a skill's `/name`.
pub async fn assemble(session: &Arc<Session>, mode: Mode, prompt: &str) -> Assembled {
    let (session, prompt) = (session.clone(), Prompt::examined(prompt));
    sys::blocking(move || gather(&session, mode, &prompt)).await
}

/// The instruction, skill, memory and context files that cannot be used, and why. This takes the
/// session's notices, so it is for a session that runs no turns. Blocks.
pub fn problems(session: &Session) -> Vec<String> {
    gather(session, Mode::Chat, "");
    bundles::list(session);
    session.take_notices()
}

/// What changes least often comes first.
fn gather(session: &Session, mode: Mode, prompt: &str) -> Assembled {
    let prompt = Prompt::new(prompt, &session.workspace(), mode != Mode::Chat);
    let mut assembled = Assembled::default();
    instructions::add(session, &prompt, &mut assembled);
    skills::add(session, &prompt, &mut assembled);
    bundles::add(session, &prompt, &mut assembled);
    memory::add(session, &prompt, &mut assembled);
    let config = session.config();
    for text in [&mut assembled.stable, &mut assembled.relevant] {
        *text = config.redact(text.trim_end()).into_owned();
    }
    assembled
}

/// Appends a titled section, unless it has no body.
fn section(to: &mut String, title: &str, body: &str) {
    if !body.trim().is_empty() {
        to.extend(["# ", title, "\n\n", body.trim_end(), "\n\n"]);
    }
}

/// The bytes that one kind of text may still take of the prompt.
struct Budget(usize);

impl Budget {
    /// A limit of 0 is no limit.
    fn new(limit: usize) -> Self {
        Self(if limit == 0 { usize::MAX } else { limit })
    }

    /// Takes room for all of `bytes`, or none.
    fn take(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }

    /// Takes as much of `text` as there is room for.
    fn cut<'a>(&mut self, text: &'a str) -> &'a str {
        let head = text::head(text, self.0);
        self.0 -= head.len();
        head
    }

    /// A markdown list of the items that there is room for.
    fn list(&mut self, items: impl IntoIterator<Item = String>) -> String {
        let lines = items.into_iter().map(|item| format!("- {item}\n"));
        lines.filter(|line| self.take(line.len())).collect()
    }
}

/// What names are compared by: neither case nor the way an accent is encoded tells two apart.
fn name_key(name: &str) -> String {
    name.nfc().flat_map(char::to_lowercase).collect()
}
