//! Joins a live history with what another process wrote to its file. Turns are compared by their
//! words, because the original drops our ids when it writes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::History;
use super::entry::{Entry, Origin, tick};

type Turn<'a> = &'a [Arc<Entry>];

impl History {
    /// Becomes `theirs`, followed by those of our turns that would otherwise be lost: the ones
    /// newer than the tick `written`, and the ones that a writer with an older copy overwrote.
    /// True if that is more than `theirs` holds.
    pub(super) fn merge(&mut self, mut theirs: Self, written: u64) -> bool {
        self.lend_earlier(&mut theirs);
        let (our_turns, their_turns) = (turns(self), turns(&theirs));
        let common =
            our_turns.iter().zip(&their_turns).take_while(|(a, b)| words(a) == words(b)).count();
        let their_tail = &their_turns[common..];
        // Otherwise they took turns back, or saved another conversation under this name.
        let branched = common > 0 && !their_tail.is_empty();
        let by_id: HashMap<_, _> = their_tail.iter().map(|turn| (turn[0].id, turn)).collect();
        let by_words: HashMap<_, _> = their_tail.iter().map(|turn| (words(turn), turn)).collect();
        let (mut added, mut superseded) = (Vec::new(), HashSet::new());
        for turn in &our_turns[common..] {
            let unwritten = said(turn).any(|entry| entry.born > written);
            match by_id.get(&turn[0].id).or_else(|| by_words.get(&words(turn))) {
                // They have only the steps that we had saved while the turn ran.
                Some(twin) if unwritten && said(twin).count() < said(turn).count() => {
                    superseded.extend(said(twin).map(|entry| entry.id));
                }
                None if unwritten || branched => {}
                _ => continue,
            }
            // A summary of ours would hide their turns, which it does not cover.
            added.extend(said(turn).cloned());
        }

        // Our copies of the common turns still have what the original does not keep.
        let mut richer = our_turns[..common].iter().flat_map(|turn| said(turn));
        let (mut entries, mut start) = (Vec::new(), 0);
        for (index, entry) in theirs.entries.iter().enumerate() {
            let ours = is_said(entry).then(|| richer.next()).flatten();
            if !superseded.contains(&entry.id) {
                entries.push(ours.filter(|_| entry.foreign).unwrap_or(entry).clone());
                start += usize::from(index < theirs.start);
            }
        }
        drop(richer);
        let ahead = !added.is_empty();
        entries.append(&mut added);
        *self = Self { entries, start, title: theirs.title, changed: tick(), undercount: 0 };
        ahead
    }

    /// Whether this still has the opening of `earlier`.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        earlier.turns().next().is_none_or(|(_, opening)| self.turns().any(|turn| turn.1 == opening))
    }

    /// The original also drops what a compaction left only for replay.
    fn lend_earlier(&self, theirs: &mut Self) {
        let opening = |history: &Self| {
            let mut visible = history.entries.iter().skip(history.start);
            visible.find(|entry| entry.origin != Origin::System).map(|entry| entry.message.clone())
        };
        if theirs.start == 0 && opening(self).is_some() && opening(self) == opening(theirs) {
            theirs.entries.splice(..0, self.entries[..self.start].iter().cloned());
            theirs.start = self.start;
        }
    }
}

fn turns(history: &History) -> Vec<Turn<'_>> {
    let turns = history.entries.chunk_by(|_, next| next.origin != Origin::Prompt);
    turns.filter(|turn| said(turn).next().is_some()).collect()
}

fn is_said(entry: &Entry) -> bool {
    !matches!(entry.origin, Origin::System | Origin::Summary)
}

fn said(turn: Turn<'_>) -> impl Iterator<Item = &Arc<Entry>> {
    turn.iter().filter(|entry| is_said(entry))
}

fn words(turn: Turn<'_>) -> Vec<&str> {
    let words = said(turn).map(|entry| match entry.origin {
        // Compaction shortens old tool output, so that is told by its call.
        Origin::Result => entry.message.call_id.as_str(),
        _ => &entry.message.text,
    });
    words.collect()
}
