//! Turns the files before and after a call into a record of what it did.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::difference::{Difference, Entries, is_unlisted};
use super::entry::Entry;
use super::moves::{Moves, extract_moves};
use super::origins::{Surroundings, lossy};
use super::snapshot::Snapshot;
use super::walk::{Listing, Project, Scope};
use crate::checkpoint::progress::Progress;
use crate::checkpoint::record::{CallRecord, Change, Departure, Operation, Source};
use crate::checkpoint::store::Stamps;
use crate::checkpoint::version::{HardLinks, Identity, Version, alike};
use crate::sys;

pub struct Comparison<'a> {
    pub project: &'a Project,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    /// A file tool has none, since all that it touches is covered.
    pub surroundings: Option<&'a Surroundings>,
    /// When the call began, by the file system's clock.
    pub started: SystemTime,
}

pub fn compare(comparison: &Comparison) -> CallRecord {
    let before = &comparison.before.listing;
    let after = &comparison.after.listing;
    let mut difference = Difference::between(before, after);
    let linked = LinkedFiles::among(&difference);
    let moves = extract_moves(&mut difference);
    let mut findings = Findings::starting_with(moves);
    if let Some(surroundings) = comparison.surroundings {
        findings.arrivals = surroundings.arrivals(&difference, before, comparison.started);
        findings.departures = surroundings.departures(&difference, after);
    }

    findings.add_departures();
    for path in difference.old.keys().chain(difference.new.keys()).collect::<BTreeSet<_>>() {
        let pair = Pair { path, old: difference.old.get(path), new: difference.new.get(path) };
        if pair.is_unknown(&difference) {
            continue;
        }
        if pair.old.iter().chain(&pair.new).all(|entry| entry.covered) {
            findings.add_covered(&pair);
        } else {
            findings.add_uncovered(&pair);
        }
    }
    findings.add_departures();

    linked.name_other_links(&mut findings.operations, comparison);
    let sources = match comparison.surroundings {
        Some(surroundings) if !findings.operations.is_empty() => {
            findings.sources(surroundings, &difference)
        }
        _ => Vec::new(),
    };
    CallRecord { operations: findings.operations, uncovered: findings.uncovered, sources }
}

/// One path, before and after the call.
struct Pair<'a> {
    path: &'a Path,
    old: Option<&'a Entry>,
    new: Option<&'a Entry>,
}

impl Pair<'_> {
    /// A folder that is ignored on one side only is listed on one side only. What it holds must not
    /// count as new, or it would be deleted, and it counts as removed only if it is really gone.
    fn is_unknown(&self, difference: &Difference) -> bool {
        let is_gone = || matches!(sys::fs::optional(self.path.symlink_metadata()), Ok(None));
        (self.old.is_none() && is_unlisted(&difference.old, self.path))
            || (self.new.is_none() && is_unlisted(&difference.new, self.path) && !is_gone())
    }

    fn is_same_file(&self) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| old.identity == new.identity)
    }

    fn change(&self, from_elsewhere: bool) -> Change {
        Change {
            path: self.path.to_owned(),
            before: self.old.map(Entry::version),
            after: self.new.map(Entry::version),
            in_place: self.is_same_file(),
            from_elsewhere: from_elsewhere && self.new.is_some(),
        }
    }
}

/// What has been found out about the call so far.
#[derive(Default)]
struct Findings {
    operations: Vec<Operation>,
    uncovered: Vec<PathBuf>,
    /// What was not covered, and has been removed or emptied.
    vanished: Entries,
    /// The old path of each move within the covered places.
    moved_from: HashSet<PathBuf>,
    moved_to: HashSet<PathBuf>,
    /// The paths that hold something from a place that is not covered.
    arrivals: BTreeSet<PathBuf>,
    departures: Vec<Departure>,
}

impl Findings {
    fn starting_with(moves: Moves) -> Self {
        let mut findings = Self::default();
        for operation in &moves.operations {
            if let Operation::Move(moved) = operation {
                findings.moved_from.insert(moved.from.clone());
                findings.moved_to.insert(moved.to.clone());
            }
        }
        findings.uncovered = moves.overwritten.keys().map(|path| lossy(path)).collect();
        Self { operations: moves.operations, vanished: moves.overwritten, ..findings }
    }

    /// They go both before and after the changes, so that undo and redo alike try them first.
    fn add_departures(&mut self) {
        self.operations.extend(self.departures.iter().cloned().map(Operation::Departure));
    }

    /// What the call may have made its files from. What it has merely moved is not among that.
    fn sources(&self, surroundings: &Surroundings, difference: &Difference) -> Vec<Source> {
        let arrived = || self.arrivals.iter().filter_map(|path| difference.new.get(path));
        let identities: HashSet<_> = arrived().map(|entry| entry.identity).collect();
        let copies: HashSet<_> = arrived().map(|entry| (entry.size, entry.modified)).collect();
        surroundings.sources(&self.vanished, |path, entry| {
            let is_in_moved_folder = path.ancestors().any(|above| self.moved_from.contains(above));
            (is_in_moved_folder && !self.vanished.contains_key(path))
                || self.departures.iter().any(|departure| path.starts_with(&departure.moved.from))
                || identities.contains(&entry.identity)
                || copies.contains(&(entry.size, entry.modified))
        })
    }

    fn add_covered(&mut self, pair: &Pair) {
        let from_elsewhere = pair.path.ancestors().any(|above| self.arrivals.contains(above));
        let change = pair.change(from_elsewhere);
        let mut both = change.before.iter().zip(&change.after);
        let has_new_attributes = both.any(|(old, new)| old.differs_in_attributes(new));
        if has_new_attributes || !alike(change.before.as_ref(), change.after.as_ref()) {
            self.operations.push(Operation::Change(change));
        }
    }

    fn add_uncovered(&mut self, pair: &Pair) {
        let was_moved = pair.path.ancestors().any(|above| self.moved_to.contains(above));
        let both = pair.old.zip(pair.new);
        let is_untouched = pair.is_same_file()
            && both.is_some_and(|(old, new)| {
                old.size == new.size && old.modified == new.modified && old.mode == new.mode
            });
        let keeps_coverage = both.is_some_and(|(old, new)| old.covered == new.covered);
        if is_untouched && (was_moved || keeps_coverage) {
            return;
        }
        self.uncovered.push(lossy(pair.path));
        let Some(old) = pair.old.filter(|_| !is_untouched) else { return };
        let is_still_a_folder = both.is_some_and(|(old, new)| old.is_folder() && new.is_folder());
        if old.covered && !is_still_a_folder {
            // The new file stays, and the record lets a take-back hand out the old one.
            self.operations.push(Operation::Change(pair.change(true)));
        }
        let remains =
            |new: &Entry| new.mode.kind() == old.mode.kind() && (new.is_folder() || new.size > 0);
        if !old.covered && !pair.new.is_some_and(remains) {
            self.vanished.insert(pair.path.to_owned(), old.clone());
        }
    }
}

/// The changed paths whose files have several names, with the identities of those files.
struct LinkedFiles {
    before: HashMap<PathBuf, Identity>,
    after: HashMap<PathBuf, Identity>,
}

impl LinkedFiles {
    fn among(difference: &Difference) -> Self {
        let linked = |side: &Entries| {
            let entries = side.iter().filter(|(_, entry)| entry.has_hard_links);
            entries.map(|(path, entry)| (path.clone(), entry.identity)).collect()
        };
        Self { before: linked(&difference.old), after: linked(&difference.new) }
    }

    /// Notes another name of each such file, so that a take-back can link to it again.
    fn name_other_links(&self, operations: &mut [Operation], comparison: &Comparison) {
        let mut changes = Vec::new();
        for operation in operations {
            if let Operation::Change(change) = operation
                && !change.in_place
                && (self.before.contains_key(&change.path) || self.after.contains_key(&change.path))
            {
                changes.push(change);
            }
        }
        if changes.is_empty() {
            return;
        }
        // A file tool's snapshots hold only its own paths.
        let whole_project = match comparison.surroundings {
            Some(_) => None,
            None => {
                comparison.project.list(&Scope::Project, &Stamps::new(), &Progress::default()).ok()
            }
        };
        let after = whole_project.as_ref().unwrap_or(&comparison.after.listing);
        let mut names: HashMap<Identity, Vec<PathBuf>> = HashMap::new();
        let wanted: HashSet<_> = self.before.values().chain(self.after.values()).collect();
        // A name that the file still has comes before one that it has lost.
        for listing in [after, &comparison.before.listing] {
            for (identity, path) in paths_of(listing, &wanted) {
                names.entry(identity).or_default().push(path);
            }
        }
        for Change { path, before, after, .. } in changes {
            let name_other = |version: &mut Option<Version>, identity: Option<&Identity>| {
                let all = identity.and_then(|identity| names.get(identity)).into_iter().flatten();
                let other = all.into_iter().find(|other| *other != path);
                if let (Some(version), Some(other)) = (version, other) {
                    version.hard_links = HardLinks::To(other.clone());
                }
            };
            name_other(before, self.before.get(path));
            name_other(after, self.after.get(path));
        }
    }
}

/// The paths in the listing of the wanted files, in order.
fn paths_of(listing: &Listing, wanted: &HashSet<&Identity>) -> Vec<(Identity, PathBuf)> {
    let entries = listing.entries().filter(|(_, entry)| wanted.contains(&entry.identity));
    let mut paths: Vec<_> =
        entries.map(|(folder, entry)| (entry.identity, lossy(&folder.join(&entry.name)))).collect();
    paths.sort_by(|(_, one), (_, other)| one.cmp(other));
    paths
}
