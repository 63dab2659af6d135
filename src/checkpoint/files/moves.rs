//! Finds what a call has moved, by the identity that a file keeps when it is renamed.
//!
//! Each move that is found is also carried out on the old side of the difference. What differs
//! after that is recorded path by path, so a move that is missed or mistaken loses nothing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::difference::{Difference, Entries, is_unlisted, moved_path, subtree};
use super::entry::Entry;
use crate::checkpoint::record::{Change, Move, Operation};
use crate::checkpoint::version::Identity;

/// A move can have to wait for another to free its target. Longer chains are recorded path by path.
const MAX_PASSES: usize = 16;

#[derive(Default)]
pub struct Moves {
    /// The moves, each after the changes that made way for it.
    pub operations: Vec<Operation>,
    /// What was not covered, and was where something has been moved to.
    pub overwritten: Entries,
}

pub fn extract_moves(difference: &mut Difference) -> Moves {
    let Difference { old, new } = difference;
    let places = old.iter().map(|(path, entry)| (entry.identity, path.clone())).collect();
    let arrivals = new.values().map(|entry| (entry.identity, entry)).collect();
    let mut finder = MoveFinder { old, new, places, arrivals, found: Moves::default() };
    for _ in 0..MAX_PASSES {
        if !finder.pass(Waiting::HoldsBackContents) {
            break;
        }
    }
    finder.pass(Waiting::IsOver);
    finder.found
}

/// What becomes of the contents of a folder that cannot be moved yet.
#[derive(Clone, Copy, PartialEq)]
enum Waiting {
    /// They wait too, so that the folder may still be moved in one piece.
    HoldsBackContents,
    /// They are moved one by one, as when two folders have changed places.
    IsOver,
}

struct MoveFinder<'a> {
    old: &'a mut Entries,
    new: &'a Entries,
    /// Where each file is in `old`, after the moves so far.
    places: HashMap<Identity, PathBuf>,
    arrivals: HashMap<Identity, &'a Entry>,
    found: Moves,
}

impl MoveFinder<'_> {
    /// Carries out every move that it can, and says whether there was any.
    fn pass(&mut self, waiting: Waiting) -> bool {
        let operations_before = self.found.operations.len();
        let mut blocked: Option<&Path> = None;
        for (to, entry) in self.new {
            if blocked.is_some_and(|folder| to.starts_with(folder)) {
                continue;
            }
            let Some(from) = self.origin(to, entry) else { continue };
            if self.can_move(&from, to) {
                self.make_way(to);
                self.carry_out(from, to);
            } else if waiting == Waiting::HoldsBackContents {
                blocked = Some(to);
            }
        }
        self.found.operations.len() > operations_before
    }

    /// The path that the entry at `to` has yet to be moved from.
    fn origin(&self, to: &Path, entry: &Entry) -> Option<PathBuf> {
        let is_at = |side: &Entries, path: &Path| {
            side.get(path).is_some_and(|found| found.identity == entry.identity)
        };
        let from = self.places.get(&entry.identity)?;
        // A file that is at its old path too has only been given another hard link.
        let has_left = is_at(self.old, from) && !is_at(self.new, from) && !is_at(self.old, to);
        (has_left && is_move(self.old.get(from)?, entry)).then(|| from.clone())
    }

    fn can_move(&self, from: &Path, to: &Path) -> bool {
        let mut above = to.ancestors().skip(1).filter_map(|folder| self.old.get(folder));
        let will_leave = |entry: &Entry| {
            self.arrivals.get(&entry.identity).is_some_and(|arrival| is_move(entry, arrival))
        };
        !to.starts_with(from)
            && !is_unlisted(self.new, from)
            && above.all(|entry| entry.is_folder() && entry.covered)
            && !subtree(self.old, to).any(|(_, entry)| will_leave(entry))
    }

    /// Records the removal of what was at `to`, and the making of the folders above it.
    fn make_way(&mut self, to: &Path) {
        for (path, entry) in self.take_subtree(to) {
            if entry.covered {
                self.record(Change { path, before: Some(entry.version()), ..Change::default() });
            } else {
                self.found.overwritten.insert(path, entry);
            }
        }
        for folder in to.ancestors().skip(1) {
            if let Some(made) = self.new.get(folder).filter(|_| !self.old.contains_key(folder)) {
                let path = folder.to_owned();
                self.old.insert(path.clone(), made.clone());
                self.record(Change { path, after: Some(made.version()), ..Change::default() });
            }
        }
    }

    fn carry_out(&mut self, from: PathBuf, to: &Path) {
        let file = self.old.get(&from).filter(|entry| entry.blob.is_some()).map(Entry::version);
        for (path, entry) in self.take_subtree(&from) {
            let path = moved_path(&path, &from, to);
            self.places.insert(entry.identity, path.clone());
            self.old.insert(path, entry);
        }
        self.found.operations.push(Operation::Move(Move { from, to: to.to_owned(), file }));
    }

    fn take_subtree(&mut self, top: &Path) -> Vec<(PathBuf, Entry)> {
        let paths: Vec<_> = subtree(self.old, top).map(|(path, _)| path.clone()).collect();
        paths.iter().filter_map(|path| self.old.remove_entry(path)).collect()
    }

    fn record(&mut self, change: Change) {
        self.found.operations.push(Operation::Change(change));
    }
}

/// Whether two entries of one identity are best recorded as a move.
fn is_move(old: &Entry, new: &Entry) -> bool {
    // Where it is not covered, it can be changed unseen. The store's copy is then the safer way
    // back.
    let leaves_coverage = old.covered && !new.covered;
    let is_untouched = old.size == new.size && old.modified == new.modified;
    // A removed file's inode is soon used again, and only a time of birth tells the two apart.
    let is_same = if old.is_folder() { old.born.is_some() || is_untouched } else { is_untouched };
    let has_same_content = !old.covered || old.blob == new.blob;
    old.mode.kind() == new.mode.kind()
        && new.name.to_str().is_some()
        && old.name.to_str().is_some()
        && is_same
        && has_same_content
        && !leaves_coverage
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operations(old: &[(&str, Entry)], new: &[(&str, Entry)]) -> Vec<String> {
        let describe = |operation: &Operation| match operation {
            Operation::Move(Move { from, to, .. }) => {
                format!("{} > {}", from.display(), to.display())
            }
            Operation::Departure(_) => "a departure".to_owned(),
            Operation::Change(Change { path, after: None, .. }) => format!("- {}", path.display()),
            Operation::Change(Change { path, .. }) => format!("+ {}", path.display()),
        };
        extract_moves(&mut Difference::of(old, new)).operations.iter().map(describe).collect()
    }

    #[test]
    fn a_folder_moves_in_one_piece_into_folders_that_are_made_for_it() {
        let big = Entry::file(2, "big").uncovered();
        let old = [("lib", Entry::folder(1)), ("lib/big", big.clone())];
        let new = [("a", Entry::folder(9)), ("a/lib", Entry::folder(1)), ("a/lib/big", big)];
        assert_eq!(operations(&old, &new), ["+ a", "lib > a/lib"]);
    }

    #[test]
    fn a_move_waits_for_its_target_to_leave() {
        let file = Entry::file(3, "x");
        let old = [("cur", Entry::folder(1)), ("new", Entry::folder(2)), ("new/x", file.clone())];
        let new = [("cur", Entry::folder(2)), ("cur/x", file), ("old", Entry::folder(1))];
        assert_eq!(operations(&old, &new), ["cur > old", "new > cur"]);
    }

    #[test]
    fn what_a_move_overwrites_is_removed_first() {
        let old = [("a", Entry::file(1, "a")), ("b", Entry::file(2, "b"))];
        assert_eq!(operations(&old, &[("b", Entry::file(1, "a"))]), ["- b", "a > b"]);
    }

    #[test]
    fn folders_that_change_places_give_up_their_contents_one_by_one() {
        let big = Entry::file(3, "big").uncovered();
        let old = [("a", Entry::folder(1)), ("a/big", big.clone()), ("b", Entry::folder(2))];
        let new = [("a", Entry::folder(2)), ("b", Entry::folder(1)), ("b/big", big)];
        assert_eq!(operations(&old, &new), ["a/big > b/big"]);
    }

    #[test]
    fn a_hard_link_and_a_move_out_of_coverage_are_no_moves() {
        let file = Entry::file(1, "a");
        let old = [("a", file.clone())];
        assert!(operations(&old, &[("a", file.clone()), ("b", file.clone())]).is_empty());
        assert!(operations(&old, &[("a.log", file.uncovered())]).is_empty());
    }
}
