//! The texts that agents, instructions, skills, contexts and memory each add their sections to.

use std::path::Path;

use super::agents::Agent;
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
    /// The model or effort that a skill or persona in use asks for, in this turn only.
    pub choice: Choice,
    /// Whether an attached context has been deleted since the last prompt.
    pub lost_a_context: bool,
}

/// What the sources need to know of the model that will read the texts.
pub struct Recipient<'a> {
    /// Whether it can load more by itself, so that a pointer to a file or skill is of use.
    pub has_tools: bool,
    /// The names of all its tools, if they are settled before its request is, as a subagent's are.
    pub only_tools: Option<&'a [String]>,
    /// Whether it works for another model, and so has no persona and cannot delegate.
    pub is_subagent: bool,
    /// The agent that it acts as.
    pub agent: Option<&'a Agent>,
    /// The bytes of its window that all the sources share.
    pub free_bytes: usize,
    /// Says whether the permission rules let it read a resolved file.
    pub may_read: &'a dyn Fn(&Path) -> bool,
}

impl Recipient<'_> {
    /// Whether it has the tool that goes by these names.
    pub fn has_tool(&self, names: &[&str], only_reads: bool) -> bool {
        let is_named = |tool: &String| names.contains(&tool.as_str());
        self.has_tools
            && self.only_tools.is_none_or(|tools| tools.iter().any(is_named))
            && self.agent.is_none_or(|agent| agent.limits.allow(names, only_reads))
    }
}

/// Appends a titled section, unless it has no body.
pub fn add_section(to: &mut Vec<Section>, title: &str, body: &str) {
    if !body.trim().is_empty() {
        to.push(Section { title: title.to_owned(), body: body.trim_end().to_owned() });
    }
}
