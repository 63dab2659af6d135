//! Remembering and forgetting, with the answer that the user or the model gets.

use std::io;

use super::fact::Fact;
use super::store::edit;
use crate::config::settings;
use crate::session::Session;
use crate::text;

/// Stores one fact, and says what became of it. This blocks.
pub fn remember(session: &Session, fact: Fact) -> io::Result<String> {
    let line = fact.line();
    let (is_new, dropped) = edit(&session.config(), |facts| facts.remember(fact))?;
    let mut said =
        format!("{}: {line}", if is_new { "Remembered" } else { "Already known, and reinforced" });
    if !dropped.is_empty() {
        let limit = settings::MEMORY_MAX_FACTS.name;
        said +=
            &format!("\n\nMemory is full (`{limit}`), so the weakest went:\n{}", list(&dropped));
    }
    Ok(said)
}

/// Deletes the facts that contain the text, and says which. This blocks.
pub fn forget(session: &Session, text: &str) -> io::Result<String> {
    let (forgotten, _) = edit(&session.config(), |facts| facts.forget(text))?;
    Ok(match forgotten.len() {
        0 => "No fact contains that text.".into(),
        count => format!("Forgot {}:\n{}", text::counted(count, "fact", "facts"), list(&forgotten)),
    })
}

pub fn list<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> String {
    facts.into_iter().map(|fact| format!("- {}\n", fact.line())).collect()
}
