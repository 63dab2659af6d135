//! Joins an open session's history with what another process wrote to its file.
//!
//! Turns are compared by their words, because the original drops our ids when it writes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::digest::Digest;
use super::entry::{Entry, Origin, tick};
use super::history::History;

/// A prompt, and all that follows it up to the next prompt.
type TurnEntries<'a> = &'a [Arc<Entry>];

/// What a merge keeps of the turns that only we have, or have more of.
#[derive(Default)]
struct Rescued {
    /// The entries that are added after theirs.
    entries: Vec<Arc<Entry>>,
    /// The ids of their entries that those replace.
    superseded: HashSet<u64>,
}

impl History {
    /// Becomes `theirs`, followed by those of our turns that would otherwise be lost: the ones
    /// newer than the tick `written`, and the ones that a writer with an older copy overwrote.
    /// Returns whether that is more than `theirs` holds.
    pub(super) fn merge(&mut self, mut theirs: Self, written: u64) -> bool {
        self.restore_steering(&mut theirs);
        let our_turns = split_into_turns(self);
        let their_turns = split_into_turns(&theirs);
        let pairs = our_turns.iter().zip(&their_turns);
        let common = pairs.take_while(|(ours, theirs)| words(ours) == words(theirs)).count();
        let is_same_conversation = common > 0 || (self.past.is_some() && self.past == theirs.past);
        // If they have no turns of their own, they took ours back on purpose.
        let has_branched = is_same_conversation && common < their_turns.len();
        let rescued = rescue(&our_turns[common..], &their_turns[common..], written, has_branched);

        // Our copies of the common turns still have what the original does not keep.
        let our_copies: Vec<_> = our_turns[..common].iter().flat_map(|turn| said(turn)).collect();
        let mut our_copies = our_copies.into_iter();
        let mut entries = Vec::new();
        let mut start = 0;
        for (index, entry) in theirs.entries.iter().enumerate() {
            let our_copy = if is_said(entry) { our_copies.next() } else { None };
            if rescued.superseded.contains(&entry.id) {
                continue;
            }
            entries.push(match our_copy {
                Some(our_copy) if entry.foreign => our_copy.clone(),
                _ => entry.clone(),
            });
            if index < theirs.start {
                start += 1;
            }
        }
        let is_ahead = !rescued.entries.is_empty();
        entries.extend(rescued.entries);
        // The original drops a title that the user has given.
        let our_title = if is_same_conversation { self.title.take() } else { None };
        let title = theirs.title.or(our_title);
        *self = Self { past: theirs.past, entries, start, title, changed: tick(), undercount: 0 };
        is_ahead
    }

    /// The original drops the mark of a steering message, which would then start a turn of its own.
    fn restore_steering(&self, theirs: &mut Self) {
        let their_entries = theirs.entries.iter_mut().filter(|entry| is_said(entry));
        for (ours, theirs) in said(&self.entries).zip(their_entries) {
            if word(ours) != word(theirs) {
                break;
            }
            if ours.origin == Origin::Steering && theirs.foreign {
                *theirs = ours.clone();
            }
        }
    }

    /// Whether this has every message of `earlier`, in order. Both must have the same past.
    pub(super) fn holds_all_of(&self, earlier: &Self) -> bool {
        let mut ours = words(&self.entries).into_iter();
        let has_each =
            words(&earlier.entries).into_iter().all(|wanted| ours.any(|word| word == wanted));
        has_each && self.has_opening_of(earlier)
    }

    /// Whether this is `earlier` with turns added, or with its last turns taken back.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        let is_shortened = words(&earlier.entries).starts_with(&words(&self.entries));
        (is_shortened && self.has_opening_of(earlier)) || self.holds_all_of(earlier)
    }

    fn has_opening_of(&self, earlier: &Self) -> bool {
        let Some(opening) = earlier.opening() else { return true };
        self.opening().as_ref() == Some(&opening)
            || self.turns().any(|(_, words)| Digest::of([words]) == opening)
    }

    /// The original drops all that a compaction left only for the replay. If `theirs` begins
    /// where the model's view of this history does, it gets that part back.
    pub(super) fn lend_earlier(&self, theirs: &mut Self) {
        let has_nothing_earlier = theirs.start == 0 && theirs.past.is_none();
        let our_first = self.first_visible_text();
        if has_nothing_earlier && our_first.is_some() && our_first == theirs.first_visible_text() {
            theirs.entries.splice(..0, self.entries[..self.start].iter().cloned());
            theirs.start = self.start;
            theirs.past.clone_from(&self.past);
        }
    }

    fn first_visible_text(&self) -> Option<&str> {
        self.visible().next().map(|(_, entry)| entry.message.text.as_str())
    }
}

/// Picks which of our turns to add after theirs. Both lists begin where the histories part.
fn rescue(ours: &[TurnEntries], theirs: &[TurnEntries], written: u64, branched: bool) -> Rescued {
    let by_id: HashMap<_, _> = theirs.iter().map(|turn| (turn[0].id, turn)).collect();
    let by_words: HashMap<_, _> = theirs.iter().map(|turn| (words(turn), turn)).collect();
    let mut rescued = Rescued::default();
    for turn in ours {
        let is_unwritten = said(turn).any(|entry| entry.born > written);
        match by_id.get(&turn[0].id).or_else(|| by_words.get(&words(turn))) {
            // They have only the steps that we had saved while the turn ran.
            Some(twin) if is_unwritten && said(twin).count() < said(turn).count() => {
                rescued.superseded.extend(said(twin).map(|entry| entry.id));
            }
            None if is_unwritten || branched => {}
            _ => continue,
        }
        // A summary of ours is left out, since it would hide their turns without covering them.
        rescued.entries.extend(said(turn).cloned());
    }
    rescued
}

fn split_into_turns(history: &History) -> Vec<TurnEntries<'_>> {
    let turns = history.entries.chunk_by(|_, next| next.origin != Origin::Prompt);
    turns.filter(|turn| said(turn).next().is_some()).collect()
}

/// Whether the entry is part of what happened in a turn, as a summary or a system prompt is not.
fn is_said(entry: &Entry) -> bool {
    !matches!(entry.origin, Origin::System | Origin::Summary)
}

fn said(turn: TurnEntries<'_>) -> impl Iterator<Item = &Arc<Entry>> {
    turn.iter().filter(|entry| is_said(entry))
}

/// What a turn is recognised by.
fn words(turn: TurnEntries<'_>) -> Vec<&str> {
    said(turn).map(|entry| word(entry)).collect()
}

fn word(entry: &Entry) -> &str {
    match entry.origin {
        // Compaction shortens old tool output, so a result is recognised by its call.
        Origin::Result => &entry.message.call_id,
        _ => &entry.message.text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::Message;
    use crate::session::samples::{compact, conversation, prompts};

    /// Merges into a history whose turns are all in its file.
    fn merged(ours: &[&str], theirs: &[&str]) -> (History, bool) {
        let mut history = conversation(ours, 1);
        let is_ahead = history.merge(conversation(theirs, 1), tick());
        (history, is_ahead)
    }

    #[test]
    fn their_new_turns_are_taken() {
        let (history, is_ahead) = merged(&["a"], &["a", "b"]);
        assert_eq!((prompts(&history), is_ahead), (vec!["a", "b"], false));
    }

    #[test]
    fn turns_that_they_overwrote_are_added_again() {
        let (history, is_ahead) = merged(&["a", "ours"], &["a", "theirs"]);
        assert_eq!((prompts(&history), is_ahead), (vec!["a", "theirs", "ours"], true));
    }

    #[test]
    fn turns_that_they_took_back_stay_gone_unless_they_never_saw_them() {
        let mut history = conversation(&["a", "b"], 1);
        let written = tick();
        history.push_prompt(Message::user("new"), None);
        history.merge(conversation(&["a"], 1), written);
        assert_eq!(prompts(&history), ["a", "new"]);
    }

    #[test]
    fn another_conversation_does_not_continue_ours() {
        let (history, _) = merged(&["a"], &["other"]);
        assert_eq!(prompts(&history), ["other"]);
        assert!(!history.continues(&conversation(&["a"], 1)));
        assert!(history.continues(&conversation(&["other", "more"], 1)));
    }

    #[test]
    fn the_same_first_prompt_does_not_make_the_same_conversation() {
        let ours = conversation(&["hi", "precious"], 1);
        assert!(!conversation(&["hi", "other"], 1).continues(&ours));
        assert!(!conversation(&["hi"], 2).continues(&ours));
        assert!(conversation(&["hi"], 1).continues(&ours));
        assert!(!conversation(&["hi"], 1).holds_all_of(&ours));
    }

    #[test]
    fn steering_that_the_original_saved_as_a_prompt_is_not_repeated() {
        let mut ours = conversation(&["a"], 1);
        ours.push_steering(Message::user("steer"));
        ours.push_reply(Message::assistant("x"));
        let mut theirs = conversation(&["a", "steer", "theirs"], 1);
        for entry in &mut theirs.entries {
            Arc::make_mut(entry).foreign = true;
        }
        assert!(!ours.merge(theirs, tick()));
        assert_eq!((prompts(&ours), ours.len()), (vec!["a", "theirs"], 6));
    }

    #[test]
    fn a_copy_without_the_compacted_part_gets_it_back() {
        let mut ours = conversation(&["a", "b"], 1);
        compact(&mut ours, 2);
        let entries = ours.entries[ours.start..].to_vec();
        let mut theirs = History { entries, ..History::default() };
        ours.lend_earlier(&mut theirs);
        assert_eq!((prompts(&theirs), theirs.len()), (vec!["a", "b"], 3));
    }
}
