//! Decides which messages of a history may leave memory, and takes them back in.
//!
//! A chapter is a `History` of its own, whose `past` is the chapter before it. Nothing here
//! touches the disk; `store::archive` does that.

use std::sync::Arc;

use super::digest::Digest;
use super::entry::{Entry, Origin, estimate_tokens};
use super::history::History;
use super::past::Past;

/// A past of fewer tokens than this is cheaper to write again than to give a file of its own.
const LEAST_ARCHIVED_TOKENS: u64 = 4_000;
/// A chapter is read whole, so it ends with the first turn that takes it past this many tokens.
const CHAPTER_TOKENS: u64 = 250_000;

impl History {
    /// The number of messages in the archive, which is also the position of the first in memory.
    pub(super) fn archived_messages(&self) -> usize {
        self.past.as_ref().map_or(0, |past| past.messages)
    }

    /// The number of turns in the whole conversation, those in the archive included.
    pub fn turn_count(&self) -> usize {
        self.past.as_ref().map_or(0, |past| past.turns) + self.turns().count()
    }

    /// The digest of the words of the conversation's first prompt.
    pub(super) fn opening(&self) -> Option<Digest> {
        let archived = self.past.as_ref().and_then(|past| past.opening.clone());
        archived.or_else(|| self.turns().next().map(|(_, words)| Digest::of([words])))
    }

    /// The oldest entries in memory, split into chapters, if it is time for them to leave.
    pub(super) fn ready_for_archive(&self) -> Vec<&[Arc<Entry>]> {
        let mut rest = &self.entries[..self.first_needed()];
        if tokens(rest) < LEAST_ARCHIVED_TOKENS {
            return Vec::new();
        }
        let mut chapters = Vec::new();
        while !rest.is_empty() {
            let (chapter, later) = rest.split_at(chapter_length(rest));
            chapters.push(chapter);
            rest = later;
        }
        chapters
    }

    /// The first entry that must stay in memory. Besides what the model sees, that is the last
    /// prompt and the context in which it was sent, so that the last turn can always be taken back.
    fn first_needed(&self) -> usize {
        match self.last(Origin::Prompt) {
            Some(prompt) if prompt < self.start => {
                last_summary(&self.entries[..prompt]).unwrap_or(0)
            }
            _ => self.start,
        }
    }

    /// What stands for this chapter and all before it, once it is in the archive under `name`.
    pub(super) fn as_past(&self, name: Digest) -> Past {
        Past {
            chapter: name,
            messages: self.archived_messages() + self.entries.len(),
            turns: self.turn_count(),
            title: self.title_from_prompt(),
            opening: self.opening(),
        }
    }

    /// Lets go of the entries of a chapter that is now in the archive as `past`. It does nothing
    /// if the history has changed meanwhile, so that it no longer starts with that chapter.
    pub(super) fn release(&mut self, chapter: &Self, past: Past) {
        let length = chapter.entries.len();
        let is_unchanged = self.past == chapter.past && self.shared_entries(chapter) == length;
        if is_unchanged && length <= self.start {
            self.entries.drain(..length);
            self.start -= length;
            self.past = Some(past);
        }
    }

    /// Takes the newest chapter of the archive back into memory. The model does not see it.
    pub(super) fn recall(&mut self, chapter: Self) {
        self.start += chapter.entries.len();
        self.entries.splice(..0, chapter.entries);
        self.past = chapter.past;
    }

    /// Whether memory holds all that it takes to cut off the last `count` turns: those turns, the
    /// prompt before them, and what the model would see afterwards.
    pub(super) fn reaches_back(&self, count: usize) -> bool {
        if self.past.is_none() || count == 0 {
            return true;
        }
        let entries = self.entries.iter().enumerate().rev();
        let mut prompts = entries.filter(|(_, entry)| entry.origin == Origin::Prompt);
        let Some((first_cut, _)) = prompts.nth(count - 1) else { return false };
        let (staying, leaving) = self.entries.split_at(first_cut);
        let context_stays = self.start <= first_cut && last_summary(leaving).is_none();
        prompts.next().is_some() && (context_stays || last_summary(staying).is_some())
    }

    /// How many of the first entries in memory are the very same in both, with no edit since.
    pub(super) fn shared_entries(&self, other: &Self) -> usize {
        let pairs = self.entries.iter().zip(&other.entries);
        pairs.take_while(|(ours, theirs)| Arc::ptr_eq(ours, theirs)).count()
    }
}

fn last_summary(entries: &[Arc<Entry>]) -> Option<usize> {
    entries.iter().rposition(|entry| entry.origin == Origin::Summary)
}

fn tokens(entries: &[Arc<Entry>]) -> u64 {
    entries.iter().map(|entry| estimate_tokens(&entry.message)).sum()
}

/// How many of these entries make the next chapter.
fn chapter_length(entries: &[Arc<Entry>]) -> usize {
    let mut size = 0;
    for (index, entry) in entries.iter().enumerate() {
        if size >= CHAPTER_TOKENS && matches!(entry.origin, Origin::Prompt | Origin::Summary) {
            return index;
        }
        size += estimate_tokens(&entry.message);
    }
    entries.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::samples::{compact, conversation, prompts};

    /// Moves all that is ready out of the history, and returns the chapters.
    fn archive(history: &mut History) -> Vec<History> {
        let mut chapters = Vec::new();
        for entries in history.clone().ready_for_archive() {
            let past = history.past.clone();
            let chapter = History { past, entries: entries.to_vec(), ..History::default() };
            history.release(&chapter, chapter.as_past(Digest::of(prompts(&chapter))));
            chapters.push(chapter);
        }
        chapters
    }

    #[test]
    fn a_small_past_stays_in_memory() {
        let mut history = conversation(&["a", "b", "c"], 10);
        compact(&mut history, 2);
        assert!(history.ready_for_archive().is_empty());
    }

    #[test]
    fn the_title_and_the_count_of_turns_outlive_the_messages() {
        let mut history = conversation(&["a", "b", "c"], 20_000);
        let opening = history.opening();
        compact(&mut history, 2);
        archive(&mut history);
        assert_eq!(prompts(&history), ["c"]);
        assert_eq!(history.turn_count(), 3);
        assert_eq!(history.title().as_deref(), Some("a"));
        assert_eq!(history.opening(), opening);
    }

    #[test]
    fn a_last_turn_that_was_summarised_stays_in_memory() {
        let mut history = conversation(&["a", "b"], 20_000);
        compact(&mut history, 0);
        assert!(history.ready_for_archive().is_empty());
    }

    #[test]
    fn a_long_past_is_split_between_turns() {
        let mut history = conversation(&["a", "b", "c", "d"], 600_000);
        compact(&mut history, 2);
        let chapters = archive(&mut history);
        assert_eq!(chapters.iter().map(prompts).collect::<Vec<_>>(), [vec!["a", "b"], vec!["c"]]);
    }

    #[test]
    fn a_cut_after_a_recall_shows_the_model_what_it_saw_then() {
        let mut history = conversation(&["a", "b", "c"], 20_000);
        compact(&mut history, 2);
        let mut chapters = archive(&mut history);
        assert!(!history.reaches_back(2));
        history.recall(chapters.remove(0));
        assert!(history.reaches_back(2));
        let second = history.turns().nth(1).unwrap().0;
        history.cut_from(second);
        assert_eq!(prompts(&history), ["a"]);
        assert_eq!(history.len(), 2);
    }
}
