//! Sets aside the changes that a take-back must leave, since they may hold the only copy of a
//! content.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::checkpoint::files::{moved_path, subtree};
use crate::checkpoint::record::{
    CallRecord, Change, Departure, Move, Operation, Source, SourceKind,
};
use crate::checkpoint::version::{FileKind, Version, alike};

#[derive(Default)]
pub struct Selection {
    /// What can be taken back, the oldest first.
    pub operations: Vec<Operation>,
    /// Each path that stays. Earlier changes to it are left too.
    pub staying: BTreeMap<PathBuf, Staying>,
}

pub struct Staying {
    /// If a folder stays, the changes inside it can still be taken back. If a file stays, those
    /// below its path cannot.
    is_folder: bool,
    /// It stays only because something else is in its way.
    is_blocked: bool,
    /// What the path held before the turns, and whatever the user wrote to it between two of them.
    pub earlier: Vec<Version>,
}

pub fn select(calls: &[CallRecord], is_gone: impl Fn(&Source) -> bool) -> Selection {
    let replaced = ReplacedVersions::of(calls);
    let mut selection = Selection::default();
    for (index, call) in calls.iter().enumerate().rev() {
        let lost = call.sources.iter().filter(|source| is_gone(source));
        let lost: Vec<_> = lost.map(|source| source.kind).collect();
        for operation in &call.operations {
            if let Operation::Change(change) = operation
                && (change.from_elsewhere || lost.iter().any(|source| may_hold(change, *source)))
                && !replaced.returns_to_earlier_version(change, index)
            {
                let is_folder = change.after.as_ref().is_some_and(Version::is_folder);
                let staying = Staying { is_folder, is_blocked: false, earlier: Vec::new() };
                selection.staying.entry(change.path.clone()).or_insert(staying);
            }
        }
        for operation in call.operations.iter().rev() {
            match operation {
                Operation::Change(change) => selection.take_change(change.clone()),
                Operation::Move(moved) => selection.take_move(moved),
                Operation::Departure(Departure { moved, .. }) => {
                    if !selection.holds(&moved.from) && !selection.holds(&moved.to) {
                        selection.operations.push(operation.clone());
                    }
                }
            }
        }
    }
    selection.operations.reverse();
    selection
}

impl Selection {
    fn holds(&self, path: &Path) -> bool {
        let mut above = path.ancestors().skip(1).filter_map(|folder| self.staying.get(folder));
        self.staying.contains_key(path) || above.any(|staying| !staying.is_folder)
    }

    fn block(&mut self, path: &Path) -> &mut Staying {
        let blocked = Staying { is_folder: false, is_blocked: true, earlier: Vec::new() };
        self.staying.entry(path.to_owned()).or_insert(blocked)
    }

    fn take_change(&mut self, change: Change) {
        if self.holds(&change.path) {
            let earlier = &mut self.block(&change.path).earlier;
            earlier.pop_if(|later| {
                !change.from_elsewhere && alike(Some(later), change.after.as_ref())
            });
            earlier.extend(change.before);
        } else {
            self.operations.push(Operation::Change(change));
        }
    }

    fn take_move(&mut self, moved: &Move) {
        if self.holds(&moved.from) {
            // Its way back is blocked, so it remains where it was moved to.
            self.block(&moved.to).is_blocked = false;
        } else if !self.holds(&moved.to) {
            self.follow_back(moved);
            self.operations.push(Operation::Move(moved.clone()));
        } else if let Some(changes) = moved.as_changes() {
            changes.into_iter().for_each(|change| self.take_change(change));
        }
    }

    /// What stays inside a folder goes along when the folder is moved back.
    fn follow_back(&mut self, moved: &Move) {
        let inside = subtree(&self.staying, &moved.to).map(|(path, _)| path.clone());
        for path in inside.collect::<Vec<_>>() {
            if let Some(staying) = self.staying.remove(&path) {
                self.staying.insert(moved_path(&path, &moved.to, &moved.from), staying);
            }
        }
    }

    /// The topmost of the paths that stay for their own sake.
    pub fn topmost_staying(&self) -> BTreeSet<PathBuf> {
        let is_inside_another =
            |path: &Path| path.ancestors().skip(1).any(|folder| self.staying.contains_key(folder));
        let own = self.staying.iter().filter(|(_, staying)| !staying.is_blocked);
        own.map(|(path, _)| path.clone()).filter(|path| !is_inside_another(path)).collect()
    }
}

/// Whether what the change wrote may be all that is left of a source that is gone.
fn may_hold(change: &Change, source: SourceKind) -> bool {
    let Some(new) = change.after.as_ref().filter(|new| new.kind() == FileKind::File) else {
        return false;
    };
    let Some(old) = change.before.as_ref().filter(|old| old.kind() == FileKind::File) else {
        return true;
    };
    match source {
        SourceKind::Stash => true,
        // It may have been copied over the file, or added to it.
        SourceKind::File { size } => new.size == size || new.size >= old.size.saturating_add(size),
        SourceKind::Unmeasured => false,
    }
}

/// The versions that each path had before a change, each with the index of that change's call.
struct ReplacedVersions<'a>(HashMap<&'a Path, Vec<(usize, &'a Version)>>);

impl<'a> ReplacedVersions<'a> {
    fn of(calls: &'a [CallRecord]) -> Self {
        let mut versions: HashMap<_, Vec<_>> = HashMap::new();
        for (index, call) in calls.iter().enumerate() {
            for operation in &call.operations {
                if let Operation::Change(Change { path, before: Some(before), .. }) = operation {
                    versions.entry(path.as_path()).or_default().push((index, before));
                }
            }
        }
        Self(versions)
    }

    /// A `git stash pop` after a `git stash`, or a backup that is moved back, brings nothing new.
    fn returns_to_earlier_version(&self, change: &Change, call: usize) -> bool {
        let mut versions = self.0.get(change.path.as_path()).into_iter().flatten();
        versions.any(|(index, old)| *index < call && alike(Some(old), change.after.as_ref()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &str, before: Option<&str>, after: Option<&str>) -> Change {
        let before = before.map(Version::file);
        Change { path: path.into(), before, after: after.map(Version::file), ..Change::default() }
    }

    fn call(changes: &[Change], lost: Option<SourceKind>) -> CallRecord {
        let source = |kind| Source { path: "gone".into(), kind, consumed: true };
        CallRecord {
            operations: changes.iter().cloned().map(Operation::Change).collect(),
            sources: lost.map(source).into_iter().collect(),
            ..CallRecord::default()
        }
    }

    fn staying(calls: &[CallRecord]) -> Vec<String> {
        let selection = select(calls, |source| source.consumed);
        selection.topmost_staying().iter().map(|path| path.display().to_string()).collect()
    }

    #[test]
    fn a_lost_source_holds_new_files_and_those_that_it_fits_into() {
        let changes = [
            change("appended", Some("a"), Some("a+source")),
            change("archive", None, Some("z")),
            change("edited", Some("a"), Some("b")),
            change("removed", Some("a"), None),
        ];
        let lost = Some(SourceKind::File { size: 6 });
        assert_eq!(staying(&[call(&changes, lost)]), ["appended", "archive"]);
        assert!(staying(&[call(&changes, None)]).is_empty());
    }

    #[test]
    fn a_popped_stash_stays_unless_these_turns_stashed_it() {
        let stash = call(&[change("a", Some("work"), Some("base"))], None);
        let pop = call(&[change("a", Some("base"), Some("work"))], Some(SourceKind::Stash));
        assert_eq!(staying(std::slice::from_ref(&pop)), ["a"]);
        assert!(staying(&[stash, pop]).is_empty());
    }

    #[test]
    fn changes_before_an_arrival_are_left_and_later_ones_are_taken_back() {
        let arrival = Change { from_elsewhere: true, ..change("a", Some("2"), Some("theirs")) };
        let later = change("a", Some("theirs"), Some("edited"));
        let changes = [change("a", Some("1"), Some("2")), arrival, later.clone()];
        let selection = select(&changes.map(|change| call(&[change], None)), |_| false);
        assert_eq!(selection.operations, [Operation::Change(later)]);
        assert_eq!(selection.staying[Path::new("a")].earlier, [Version::file("1")]);
    }
}
