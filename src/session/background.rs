//! What a model is told besides the messages. It is stored with them, so that each request can
//! begin with the whole of the one before, also after a restart.

use serde::{Deserialize, Serialize};

use super::mode::Mode;

/// What one entry of a history carries for the model, and a replay never shows.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Background {
    /// Text that is sent ahead of the entry's own, such as the rules that a prompt called up.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub preface: String,
    /// What the system prompt is made of from this entry on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub briefing: Option<Box<Briefing>>,
    /// The sections of the briefing that the preface replaces. An empty body withdraws one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<Section>,
    /// The plan that the user sees from this entry on. Compaction repeats it for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

/// The changing parts of a system prompt, as they were when it was fixed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Briefing {
    pub mode: Mode,
    /// The size of the model's window, which the sections were cut to fit.
    pub window: u64,
    /// The working directory that `surroundings` describes.
    pub directory: String,
    /// Another working directory, in which earlier messages were written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// The shell, the git state and the top of the tree. It is empty until a mode needs it.
    pub surroundings: String,
    /// The instructions, skills, contexts and facts that hold for every prompt.
    pub sections: Vec<Section>,
}

/// One titled piece of knowledge, such as an instruction file or a skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub title: String,
    pub body: String,
}

impl Briefing {
    /// Replaces, adds or removes the section that has the revision's title.
    pub fn revise(&mut self, revision: &Section) {
        match self.sections.iter_mut().find(|section| section.title == revision.title) {
            Some(section) => section.body.clone_from(&revision.body),
            None => self.sections.push(revision.clone()),
        }
        self.sections.retain(|section| !section.body.is_empty());
    }
}

impl std::fmt::Display for Section {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(to, "# {}\n\n{}\n\n", self.title, self.body)
    }
}
