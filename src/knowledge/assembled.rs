//! The texts that instructions, skills, contexts and memory each add their sections to.

use std::path::Path;

use crate::llm::Choice;
use crate::session::Section;

/// What a turn tells the model besides the conversation, by where each text goes in a request.
#[derive(Default)]
pub struct Assembled {
    /// What holds for every prompt. It follows the mode's own system prompt.
    pub stable: Vec<Section>,
    /// What this prompt called up. It goes before the prompt, and stays there in later requests.
    pub relevant: Vec<Section>,
    /// The skill that the prompt runs as `/name`. It follows the prompt, and is stored with it.
    pub invoked: Vec<Section>,
    /// The model or effort that a skill in use asks for, in this turn only.
    pub choice: Choice,
    /// Whether an attached context has been deleted since the last prompt.
    pub lost_a_context: bool,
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
pub fn add_section(to: &mut Vec<Section>, title: &str, body: &str) {
    if !body.trim().is_empty() {
        to.push(Section { title: title.to_owned(), body: body.trim_end().to_owned() });
    }
}
