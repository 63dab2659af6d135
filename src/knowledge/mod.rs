//! What the model is told besides the conversation: instructions, memory, contexts and skills.

mod budget;
pub mod contexts;
mod files;
mod instructions;
pub mod memory;
mod prompt;
pub mod skills;

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;

use budget::Budget;
pub use files::Stamp;
use prompt::Prompt;
use unicode_normalization::UnicodeNormalization;

use crate::llm::{Choice, Effort, Model};
use crate::session::{Mode, Session};
use crate::sys;
use crate::text::front_matter::FrontMatter;

#[derive(Default)]
pub struct Assembled {
    /// Follows the mode's own system prompt. The same from turn to turn, so that caches hit.
    pub stable: String,
    /// What this prompt called up. It goes before the prompt in this turn, and is never stored.
    pub relevant: String,
    /// The skill that the prompt runs as `/name`. It follows the prompt, and is stored with it.
    pub invoked: String,
    /// A skill's wish for this turn's model or effort.
    pub choice: Choice,
}

/// The model that a prompt is put together for.
struct Reader<'a> {
    has_tools: bool,
    /// The bytes of its window that the budgets share.
    room: usize,
    /// Whether the permission rules let it read a resolved file.
    may_read: &'a dyn Fn(&Path) -> bool,
}

/// The one place where a turn's context is put together. `readable` loads the permission rules.
pub async fn assemble<Readable: Fn(&Path) -> bool + 'static>(
    session: &Arc<Session>,
    mode: Mode,
    model: &Model,
    prompt: &str,
    readable: fn(&Session) -> Readable,
) -> Assembled {
    let (session, room, prompt) = (session.clone(), budget::room(model), Prompt::examined(prompt));
    sys::blocking(move || {
        let readable = LazyCell::new(|| readable(&session));
        let may_read = &|path: &Path| (*readable)(path);
        gather(&session, &Reader { has_tools: mode.offers_tools(), room, may_read }, &prompt)
    })
    .await
}

/// The instruction, skill, memory and context files that cannot be used, and why. This takes the
/// session's notices, so it is for a session that runs no turns. Blocks.
pub fn problems(session: &Session) -> Vec<String> {
    gather(session, &Reader { has_tools: false, room: usize::MAX, may_read: &|_| true }, "");
    contexts::list(session);
    session.take_notices()
}

/// What changes least often comes first.
fn gather(session: &Session, reader: &Reader, prompt: &str) -> Assembled {
    let prompt = Prompt::new(prompt, &session.workspace());
    let mut assembled = Assembled::default();
    for add in [instructions::add, skills::add, contexts::add, memory::add] {
        add(session, reader, &prompt, &mut assembled);
    }
    if !assembled.relevant.is_empty() {
        // Or the prompt would read as the end of the last skill or passage.
        assembled.relevant += "# The user's message";
    }
    for text in [&mut assembled.stable, &mut assembled.relevant, &mut assembled.invoked] {
        *text = session.redact(text.trim_end());
    }
    assembled
}

/// The model and effort that a skill or template asks for.
pub fn choice_in(matter: &FrontMatter) -> Choice {
    /// Words that Claude Code's files have for `model`, and that no provider knows.
    const NO_MODEL: [&str; 5] = ["inherit", "default", "haiku", "sonnet", "opus"];
    // Copilot's files have a label with spaces, such as `Claude Sonnet 4 (copilot)`.
    let is_label = |model: &str| model.replace(": ", ":").contains(' ');
    let is_id = |model: &String| !NO_MODEL.contains(&&*model.to_lowercase()) && !is_label(model);
    Choice {
        model: matter.text("model").filter(is_id),
        effort: matter.text("effort").as_deref().and_then(Effort::parse),
        ..Choice::default()
    }
}

/// Appends a titled section, unless it has no body.
fn section(to: &mut String, title: &str, body: &str) {
    if !body.trim().is_empty() {
        to.extend(["# ", title, "\n\n", body.trim_end(), "\n\n"]);
    }
}

/// What names are compared by: neither case nor the way an accent is encoded tells two apart.
fn name_key(name: &str) -> String {
    name.nfc().flat_map(char::to_lowercase).collect()
}
