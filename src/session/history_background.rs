//! Reads and sets the backgrounds of a history's entries.

use super::background::{Background, Briefing};
use super::entry::{Entry, Origin};
use super::history::History;
use crate::llm::Message;

impl History {
    /// Starts a turn as `push_prompt` does, with what the model is told along with the prompt.
    pub fn push_prompt_with(
        &mut self,
        message: Message,
        typed: Option<String>,
        background: Background,
    ) {
        if background.briefing.is_some() {
            self.drop_prefaces();
        }
        self.push_prompt(message, typed);
        self.edit(self.entries.len() - 1).background = background;
    }

    /// A new system prompt voids the cache anyway, and earlier prefaces may repeat or contradict it.
    fn drop_prefaces(&mut self) {
        let prefaced = self.visible().filter(|(_, entry)| !entry.background.preface.is_empty());
        let prefaced: Vec<_> = prefaced.map(|(index, _)| index).collect();
        for index in prefaced {
            let background = &mut self.edit(index).background;
            background.preface.clear();
            background.revisions.clear();
        }
    }

    /// Notes the plan that the user sees from now on.
    pub fn set_plan(&mut self, plan: String) {
        if let Some(last) = self.entries.len().checked_sub(1) {
            self.edit(last).background.plan = Some(plan);
        }
    }

    /// The plan that the user sees now.
    pub fn plan(&self) -> Option<String> {
        self.plan_before(self.entries.len())
    }

    /// What the system prompt is made of. An empty history has none, nor has another program's.
    pub fn briefing(&self) -> Option<&Briefing> {
        self.visible().rev().find_map(|(_, entry)| entry.background.briefing.as_deref())
    }

    /// The briefing with every revision that the model has heard since.
    pub fn revised_briefing(&self) -> Option<Briefing> {
        revised(self.visible().map(|(_, entry)| entry))
    }

    /// Whether the model can still read this text in the preface of an earlier message.
    pub fn has_in_a_preface(&self, text: &str) -> bool {
        let mut sent = self.visible().filter(|(_, entry)| !entry.withheld);
        sent.any(|(_, entry)| entry.background.preface.contains(text))
    }

    /// The latest plan, if no entry from the index `end` on has it.
    pub(super) fn plan_before(&self, end: usize) -> Option<String> {
        let (index, entry) = self.visible().rfind(|(_, entry)| entry.background.plan.is_some())?;
        if index < end { entry.background.plan.clone() } else { None }
    }

    /// What a summary takes over from the entries before the index `end`, which it replaces.
    pub(super) fn background_before(&self, end: usize) -> Background {
        let replaced = self.visible().take_while(|(index, _)| *index < end);
        let briefing = revised(replaced.map(|(_, entry)| entry));
        // A turn that is summarised in part still needs the rules that its prompt called up.
        let split_prompt = self.last(Origin::Prompt).filter(|index| *index < end);
        let preface = split_prompt.map(|index| self.entries[index].background.preface.clone());
        Background {
            preface: preface.unwrap_or_default(),
            briefing: briefing.map(Box::new),
            revisions: Vec::new(),
            plan: self.plan_before(end),
        }
    }
}

fn revised<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<Briefing> {
    let mut latest = None;
    let mut revisions = Vec::new();
    for entry in entries {
        if let Some(briefing) = &entry.background.briefing {
            latest = Some(briefing);
            revisions.clear();
        }
        revisions.extend(&entry.background.revisions);
    }
    let mut briefing = Briefing::clone(latest?);
    for revision in revisions {
        briefing.revise(revision);
    }
    Some(briefing)
}
