//! Works out the steps of a take-back, wherever the files are still as the turns left them.
//!
//! Between two moves, all changes to one path become one step. This reads the disk, and blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::planned_tree::{Found, Node, PlannedTree};
use super::step::DiskStep;
use crate::checkpoint::documents::Buffer;
use crate::checkpoint::files::Entry;
use crate::checkpoint::record::{Change, Departure, Move, Operation};
use crate::checkpoint::version::{Blob, FileKind, FileMode, Version, alike};

/// A folder has these permissions at least while its entries are being changed.
const OWNER_ALL: u32 = 0o700;

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<DiskStep>,
    /// Someone has changed these paths since, so no step touches them.
    pub conflicts: BTreeSet<PathBuf>,
    /// The versions that would have been put back, had their paths not been left alone.
    pub not_restored: Vec<(PathBuf, Version)>,
    /// The files that are on disk now, and that a step removes or overwrites.
    pub displaced: Vec<Displaced>,
    /// The unsaved texts that the steps replace, each under the path that the editor knows.
    pub replaced_buffers: Vec<(PathBuf, Vec<u8>)>,
    /// Both ends of each move that is made to or from a place that is not covered.
    pub moved_across: Vec<PathBuf>,
    /// The folders on disk whose entries the steps change.
    pub changed_folders: BTreeSet<PathBuf>,
}

pub struct Displaced {
    /// The index of the step that displaces it.
    pub step: usize,
    pub on_disk: PathBuf,
    pub version: Version,
}

pub struct Planner {
    plan: Plan,
    tree: PlannedTree,
    buffers: HashMap<PathBuf, Buffer>,
    /// The changes since the last move.
    pending: BTreeMap<PathBuf, Vec<Change>>,
    /// Both ends of each move that cannot be made. Nothing at or below them is touched.
    stuck: BTreeSet<PathBuf>,
}

/// A path that is to go from one version to another.
struct Transition {
    path: PathBuf,
    now: Option<Version>,
    goal: Option<Version>,
    /// What is there must go, and cannot be turned into the goal.
    replaces: bool,
}

impl Planner {
    /// `buffers` are those of the editor that differ from the disk.
    pub fn new(buffers: HashMap<PathBuf, Buffer>) -> Self {
        Self {
            buffers,
            plan: Plan::default(),
            tree: PlannedTree::default(),
            pending: BTreeMap::new(),
            stuck: BTreeSet::new(),
        }
    }

    /// Plans what it takes to carry out these operations, in this order.
    pub fn carry_out(&mut self, operations: Vec<Operation>) {
        for operation in operations {
            match operation {
                Operation::Change(change) => self.add_change(change),
                Operation::Move(moved) => self.plan_move(&moved),
                Operation::Departure(departure) => self.try_departure(departure),
            }
        }
        self.plan_pending();
    }

    /// Has this version handed out, unless the path will hold its content anyway.
    pub fn hand_out(&mut self, path: &Path, version: Version) {
        let is_there = match self.tree.find(path) {
            Found::Version(found) => found.blob == version.blob,
            Found::Nothing | Found::Unkeepable => false,
        };
        if version.blob.is_some() && !is_there {
            self.plan.not_restored.push((path.to_owned(), version));
        }
    }

    pub fn finish(self) -> Plan {
        self.plan
    }

    fn add_change(&mut self, change: Change) {
        self.pending.entry(change.path.clone()).or_default().push(change);
    }

    fn is_stuck(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.stuck.contains(above))
    }

    fn plan_move(&mut self, moved: &Move) {
        self.plan_pending();
        let Move { from, to, .. } = moved;
        if !self.is_as_left(moved) {
            for change in moved.as_changes().into_iter().flatten() {
                self.add_change(change);
            }
            return;
        }
        let is_there = self.tree.exists(from);
        let is_taken = self.tree.exists(to) && !is_respelling(from, to);
        if is_taken && !is_there {
            // Someone has already moved it.
            return;
        }
        let is_free = !is_taken && !self.is_stuck(from) && !self.is_stuck(to);
        if is_there && is_free && self.make_folders_above(to) {
            self.rename(from, to);
        } else {
            self.plan.conflicts.insert(if is_there { to.clone() } else { from.clone() });
            self.stuck.extend([from.clone(), to.clone()]);
        }
    }

    /// Makes the move if nothing speaks against it. The changes beside it do the work otherwise.
    fn try_departure(&mut self, Departure { moved, identity }: Departure) {
        self.plan_pending();
        let Move { from, to, .. } = &moved;
        let on_disk = self.tree.node(from).disk_path().and_then(|path| Entry::at(path).ok());
        if on_disk.is_some_and(|entry| entry.identity == identity)
            && self.is_as_left(&moved)
            && !self.tree.exists(to)
            && to.parent().is_some_and(|folder| self.tree.is_folder(folder))
            && !self.is_stuck(from)
            && !self.is_stuck(to)
        {
            self.rename(from, to);
            self.plan.moved_across.extend([moved.from, moved.to]);
        }
    }

    /// Whether the file to be moved still has the content that was recorded, if any was.
    fn is_as_left(&mut self, moved: &Move) -> bool {
        if moved.file.is_none() {
            return true;
        }
        let Found::Version(found) = self.tree.find(&moved.from) else { return false };
        alike(Some(&found), moved.file.as_ref()) && !self.buffers.contains_key(&moved.from)
    }

    fn rename(&mut self, from: &Path, to: &Path) {
        self.note_changed_folder(from);
        self.note_changed_folder(to);
        self.tree.rename(from, to);
        self.plan.steps.push(DiskStep::Move { from: from.to_owned(), to: to.to_owned() });
    }

    fn plan_pending(&mut self) {
        let pending = std::mem::take(&mut self.pending).into_iter();
        let mut transitions: Vec<_> =
            pending.filter_map(|(path, changes)| self.transition(path, &changes)).collect();
        for Transition { path, now, .. } in &mut transitions {
            if let Some(folder) = now.as_mut().filter(|now| now.is_folder()) {
                let open = opened(folder);
                self.rewrite(path, folder.clone(), open.clone());
                *folder = open;
            }
        }
        for transition in transitions.iter_mut().rev() {
            self.plan_removal(transition);
        }
        for transition in &mut transitions {
            self.plan_writing(transition);
        }
        // A folder gets its own mode last, as that may close it to writing.
        for Transition { path, now, goal, .. } in transitions.into_iter().rev() {
            if let Some((now, goal)) = now.zip(goal).filter(|(now, _)| now.is_folder()) {
                self.rewrite(&path, now, goal);
            }
        }
    }

    /// What these changes come to, or `None` if the path needs no step or must not get one.
    fn transition(&mut self, path: PathBuf, changes: &[Change]) -> Option<Transition> {
        let mut goal = changes.last()?.after.clone();
        let now = match self.tree.find(&path) {
            Found::Nothing => None,
            Found::Version(version) => Some(version),
            Found::Unkeepable => {
                self.conflict(path, goals(changes));
                return None;
            }
        };
        let on_disk = match self.tree.node(&path) {
            Node::OnDisk(on_disk) => on_disk,
            Node::Absent | Node::Written { .. } => path.clone(),
        };
        let seen = match self.buffers.get(&on_disk) {
            Some(Buffer::Conflicting) => {
                self.conflict(path, goals(changes));
                return None;
            }
            Some(Buffer::Unsaved(bytes)) => Some(with_content(now.as_ref(), bytes)),
            Some(Buffer::AsOnDisk) | None => now.clone(),
        };
        if let Some((now, goal)) = now.as_ref().zip(goal.as_mut()) {
            keep_untouched_attributes(now, changes[0].before.as_ref(), goal);
        }
        let is_reached = alike(seen.as_ref(), goal.as_ref());
        let mut both = now.iter().zip(&goal);
        if is_reached && !both.any(|(now, goal)| now.differs_in_attributes(goal)) {
            let passed_over =
                goals(changes).into_iter().filter(|other| !alike(Some(other), goal.as_ref()));
            self.plan.not_restored.extend(passed_over.map(|other| (path.clone(), other)));
            return None;
        }
        if self.is_stuck(&path) || !(is_reached || leads_on(seen.as_ref(), changes)) {
            self.conflict(path, goals(changes));
            return None;
        }
        if let Some(Buffer::Unsaved(bytes)) = self.buffers.remove(&on_disk) {
            self.plan.replaced_buffers.push((on_disk, bytes));
        }
        let was_in_place = changes.iter().all(|change| change.in_place);
        let replaces =
            now.as_ref().is_some_and(|now| !can_become(now, goal.as_ref(), was_in_place));
        Some(Transition { path, now, goal, replaces })
    }

    fn conflict(&mut self, path: PathBuf, goals: impl IntoIterator<Item = Version>) {
        self.plan.not_restored.extend(goals.into_iter().map(|goal| (path.clone(), goal)));
        self.plan.conflicts.insert(path);
    }

    fn plan_removal(&mut self, transition: &mut Transition) {
        let Transition { path, now, goal, replaces: true } = transition else { return };
        let Some(old) = now.take() else { return };
        if old.is_folder() && !self.tree.is_empty_folder(path) {
            // It holds files that the turns did not make, which matters only if its place is
            // needed.
            if goal.is_some() {
                self.conflict(path.clone(), goal.take());
            }
            return;
        }
        self.note_displaced(path, &old);
        self.note_changed_folder(path);
        self.tree.remove(path);
        self.plan.steps.push(DiskStep::Remove { path: path.clone(), old });
    }

    fn plan_writing(&mut self, Transition { path, now, goal, .. }: &mut Transition) {
        let Some(new) = goal.clone() else { return };
        match now.clone() {
            Some(old) if old.is_folder() => {}
            Some(old) => self.rewrite(path, old, new),
            None if !self.make_folders_above(path) => self.conflict(path.clone(), goal.take()),
            None if new.is_folder() => {
                *now = Some(opened(&new));
                self.create(path, opened(&new));
            }
            None => self.create(path, new),
        }
    }

    /// Plans the folders that are missing above a path. This is false if a file is in their way.
    fn make_folders_above(&mut self, path: &Path) -> bool {
        let Some(folder) = path.parent() else { return true };
        if self.tree.exists(folder) {
            return self.tree.is_folder(folder);
        }
        let can_be_made = self.make_folders_above(folder);
        if can_be_made {
            self.create(folder, Version { mode: FileMode::NEW_FOLDER, ..Version::default() });
        }
        can_be_made
    }

    fn create(&mut self, path: &Path, new: Version) {
        self.note_changed_folder(path);
        self.tree.write(path, new.clone());
        self.plan.steps.push(DiskStep::Create { path: path.to_owned(), new });
    }

    fn rewrite(&mut self, path: &Path, old: Version, new: Version) {
        if alike(Some(&old), Some(&new)) && !old.differs_in_attributes(&new) {
            return;
        }
        self.note_displaced(path, &old);
        self.tree.write(path, new.clone());
        self.plan.steps.push(DiskStep::Rewrite { path: path.to_owned(), old, new });
    }

    /// This is called just before the step that displaces the file is added.
    fn note_displaced(&mut self, path: &Path, version: &Version) {
        if let Node::OnDisk(on_disk) = self.tree.node(path)
            && !version.is_folder()
        {
            let step = self.plan.steps.len();
            self.plan.displaced.push(Displaced { step, on_disk, version: version.clone() });
        }
    }

    fn note_changed_folder(&mut self, child: &Path) {
        if let Some(Node::OnDisk(folder)) = child.parent().map(|folder| self.tree.node(folder)) {
            self.plan.changed_folders.insert(folder);
        }
    }
}

/// Whether the changes follow on from `start`. One that the user has already made, as by rejecting
/// a hunk, is no obstacle.
fn leads_on<'a>(start: Option<&'a Version>, changes: &'a [Change]) -> bool {
    let mut state = start;
    for change in changes {
        if !alike(state, change.before.as_ref()) && !alike(state, change.after.as_ref()) {
            return false;
        }
        state = change.after.as_ref();
    }
    true
}

/// The versions that the changes end in, the last one first. There are several if the user has
/// changed the file between two turns, and then the later turn has replaced the user's work.
fn goals(changes: &[Change]) -> Vec<Version> {
    let is_break = |pair: &&[Change]| !alike(pair[0].after.as_ref(), pair[1].before.as_ref());
    let breaks = changes.windows(2).filter(is_break).map(|pair| &pair[0]);
    breaks.chain(changes.last()).rev().filter_map(|change| change.after.clone()).collect()
}

/// Whether what is there can be changed into the goal, and so keep all that belongs to it.
fn can_become(now: &Version, goal: Option<&Version>, was_in_place: bool) -> bool {
    let Some(goal) = goal.filter(|goal| goal.kind() == now.kind()) else { return false };
    match now.kind() {
        FileKind::Folder => true,
        // A write reaches every name of a file, which is right only if the turn's write did too.
        FileKind::File => was_in_place || (now.hard_links.is_none() && goal.hard_links.is_none()),
        FileKind::Link | FileKind::Special => false,
    }
}

/// An owner or attributes that the turns did not change stay as they are now.
fn keep_untouched_attributes(now: &Version, left: Option<&Version>, goal: &mut Version) {
    let were_changed = left.is_none_or(|left| left.differs_in_attributes(goal));
    if now.kind() == goal.kind() && (!were_changed || goal.attributes.is_none()) {
        goal.attributes.clone_from(&now.attributes);
    }
}

fn opened(folder: &Version) -> Version {
    Version { mode: FileMode(folder.mode.0 | OWNER_ALL), ..folder.clone() }
}

fn with_content(on_disk: Option<&Version>, bytes: &[u8]) -> Version {
    let mode = on_disk.map_or(FileMode::NEW_FILE, |version| version.mode);
    Version { mode, blob: Some(Blob::of(bytes)), ..Version::default() }
}

/// Where letter case does not count, a file seems to be at another spelling of its own name too.
pub fn is_respelling(from: &Path, to: &Path) -> bool {
    let lower = |path: &Path| path.to_string_lossy().to_lowercase();
    let identity = |path: &Path| Entry::at(path).ok().map(|entry| entry.identity);
    lower(from) == lower(to) && identity(from).is_some() && identity(from) == identity(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_the_user_has_already_made_is_no_obstacle() {
        let change = |(before, after)| Change {
            before: Some(Version::file(before)),
            after: Some(Version::file(after)),
            ..Change::default()
        };
        let changes = [("3", "2"), ("2", "1")].map(change);
        let follows = |text| leads_on(Some(&Version::file(text)), &changes);
        assert_eq!(["3", "2", "other"].map(follows), [true, true, false]);
    }
}
