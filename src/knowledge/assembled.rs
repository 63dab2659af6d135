//! The texts that instructions, skills, contexts and memory each add their sections to.

use std::path::Path;

use crate::llm::Choice;

/// What a turn tells the model besides the conversation, by where each text goes in a request.
#[derive(Default)]
pub struct Assembled {
    /// Follows the mode's own system prompt. It is the same from turn to turn, so that caches hit.
    pub stable: String,
    /// What this prompt called up. It goes before the prompt in this turn, and is never stored.
    pub relevant: String,
    /// The skill that the prompt runs as `/name`. It follows the prompt, and is stored with it.
    pub invoked: String,
    /// The model or effort that a skill in use asks for, in this turn only.
    pub choice: Choice,
}

/// What the sources need to know of the model that will read the texts.
pub struct Recipient<'a> {
    /// Whether it can load more by itself, so that a pointer to a file or skill is of use.
    pub has_tools: bool,
    /// The bytes of its window that all the sources share.
    pub free_bytes: usize,
    /// Says whether the permission rules let it read a resolved file.
    pub may_read: &'a dyn Fn(&Path) -> bool,
}

/// Appends a titled section, unless it has no body.
pub fn add_section(to: &mut String, title: &str, body: &str) {
    if !body.trim().is_empty() {
        to.extend(["# ", title, "\n\n", body.trim_end(), "\n\n"]);
    }
}
