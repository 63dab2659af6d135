//! The part of an undo or a redo that concerns the files.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::perform::{Failure, Performer};
use super::plan::{Plan, Planner};
use super::prepare::{Contents, check_permissions, check_space, hand_out, keep_displaced};
use super::report::{Outcome, Report};
use super::staying::select;
use super::step::DiskStep;
use crate::checkpoint::documents::{Buffer, Documents};
use crate::checkpoint::files::{moved_path, read_content};
use crate::checkpoint::record::{Departure, Operation, Record, Source};
use crate::checkpoint::store::{Shelf, Store};
use crate::checkpoint::version::FileKind;
use crate::turn::Turn;
use crate::{policy, sys, text};

/// The editor is asked for the unsaved text of no more files than this.
const MAX_BUFFERS: usize = 200;

pub enum Direction {
    Undo,
    /// The undo had left these paths alone, so the redo does too.
    Redo {
        left_alone: BTreeSet<PathBuf>,
    },
}

/// What to do about files that have changed since, or cannot be restored.
#[derive(Clone, Copy, PartialEq)]
pub enum OnObstacle {
    DoNothing,
    LeaveThoseFiles,
}

pub struct Restoration {
    pub turn: Turn,
    pub documents: &'static dyn Documents,
    pub direction: Direction,
    pub on_obstacle: OnObstacle,
    pub record: Record,
}

impl Restoration {
    /// The error is a whole message, which says whether any file was touched.
    pub async fn run(self) -> Result<Outcome, String> {
        let turn = self.turn.clone();
        let documents = self.documents;
        let buffers = self.changed_buffers().await;
        let (outcome, resets) = sys::blocking(move || self.restore(buffers)).await?;
        for (path, bytes) in resets {
            documents.reset_buffer(&turn, &path, &bytes).await;
        }
        Ok(outcome)
    }

    async fn changed_buffers(&self) -> HashMap<PathBuf, Buffer> {
        let mut buffers = HashMap::new();
        if !self.turn.editor.has_buffers() {
            return buffers;
        }
        let files = self.record.changes().filter(|change| change.is_of_a_file());
        let paths: BTreeSet<_> = files.map(|change| change.path).collect();
        for path in paths.into_iter().take(MAX_BUFFERS) {
            match self.documents.buffer(&self.turn, &path).await {
                Buffer::AsOnDisk => {}
                changed => buffers.extend([(path, changed)]),
            }
        }
        buffers
    }

    /// Gives the outcome, and the new text for each buffer that had unsaved text. This blocks.
    fn restore(self, buffers: HashMap<PathBuf, Buffer>) -> Result<(Outcome, BufferTexts), String> {
        let record = &self.record;
        let is_secret = policy::secret_test(&self.turn.session);
        let (secrets, uncovered) = record.uncovered().into_iter().partition(|path| is_secret(path));
        let mut report = Report {
            changed_nothing: record.is_empty() && !record.is_doubtful,
            uncovered,
            secrets,
            gaps: record.gaps.clone(),
            ..Report::default()
        };
        if record.operations().next().is_none() && record.interrupted.is_empty() {
            return Ok((Outcome::Done(report.into()), Vec::new()));
        }
        let store = Store::of(&self.turn.session);
        let (mut plan, staying) = self.plan(&store, buffers);
        let mut contents = Contents::new(&store, &plan).map_err(untouched)?;
        let impossibility = self.impossibility(&plan, &mut contents)?;
        match (impossibility, self.on_obstacle) {
            (Some(cause), OnObstacle::DoNothing) => {
                return Ok((Outcome::Impossible(cause), Vec::new()));
            }
            (Some(cause), OnObstacle::LeaveThoseFiles) => {
                plan = without_steps(plan);
                report.files_left_because = Some(cause);
            }
            (None, OnObstacle::DoNothing) if !plan.conflicts.is_empty() => {
                return Ok((Outcome::Conflicts(plan.conflicts), Vec::new()));
            }
            (None, _) => report.staying = staying,
        }
        self.apply(&store, &mut plan, &mut contents, &mut report)?;
        list_steps(&plan.steps, &mut report);
        let is_left = |path: &PathBuf| !plan.moved_across.iter().any(|end| path.starts_with(end));
        report.uncovered.retain(is_left);
        report.secrets.retain(is_left);
        report.conflicts = plan.conflicts;
        let with_new_text = |(path, _): (PathBuf, _)| {
            let bytes = read_content(&path, FileKind::File).ok()?;
            Some((path, bytes))
        };
        let resets = plan.replaced_buffers.into_iter().filter_map(with_new_text).collect();
        Ok((Outcome::Done(report.into()), resets))
    }

    /// Gives the plan, and the paths that stay since they came from elsewhere.
    fn plan(&self, store: &Store, buffers: HashMap<PathBuf, Buffer>) -> (Plan, BTreeSet<PathBuf>) {
        let selection = select(&self.record.calls, Source::is_gone);
        let staying = selection.topmost_staying();
        let mut planner = Planner::new(buffers);
        match &self.direction {
            Direction::Undo => {
                let backwards = selection.operations.into_iter().rev().map(Operation::reversed);
                planner.carry_out(backwards.collect());
                let staying_paths = selection.staying.into_iter();
                let earlier = staying_paths.flat_map(|(path, stays)| {
                    stays.earlier.into_iter().map(move |version| (path.clone(), version))
                });
                let listed =
                    self.record.interrupted.iter().flat_map(|call| store.read_listing(*call));
                for (path, version) in earlier.chain(listed) {
                    planner.hand_out(&path, version);
                }
                (planner.finish(), staying)
            }
            Direction::Redo { left_alone } => {
                planner.carry_out(without_paths(selection.operations, left_alone));
                (planner.finish(), BTreeSet::new())
            }
        }
    }

    fn root(&self) -> PathBuf {
        let workspace = self.turn.session.workspace();
        workspace.roots.first().unwrap_or(&workspace.cwd).clone()
    }

    /// Why the files cannot be restored, if that is so, and no second attempt would do better.
    fn impossibility(
        &self,
        plan: &Plan,
        contents: &mut Contents,
    ) -> Result<Option<String>, String> {
        let root = self.root();
        let is_there = root.symlink_metadata().is_ok_and(|found| found.is_dir());
        if !is_there && !self.record.changes().any(|change| change.path == root) {
            return Ok(Some(format!("the project is no longer at {}", root.display())));
        }
        let damaged = contents.unrestorable(&plan.steps).map_err(untouched)?;
        if damaged.is_empty() {
            return Ok(None);
        }
        let workspace = self.turn.session.workspace();
        let names: Vec<_> = damaged.iter().map(|path| workspace.short(path)).collect();
        Ok(Some(format!("the checkpoint of {} is damaged", text::one_line(&names.join(", "), 500))))
    }

    fn apply(
        &self,
        store: &Store,
        plan: &mut Plan,
        contents: &mut Contents,
        report: &mut Report,
    ) -> Result<(), String> {
        let root = self.root();
        store.remove_expired_kept_folders();
        let folder = store.new_kept_folder(&root);
        let handed_out = check_permissions(plan)
            .and_then(|()| keep_displaced(plan, &folder, contents))
            .and_then(|()| hand_out(plan, &folder, contents))
            .and_then(|count| check_space(plan, &root).map(|()| count))
            .inspect_err(|_| folder.discard())
            .map_err(untouched)?;

        let mut performer = Performer { turn: &self.turn, documents: self.documents, contents };
        report.incomplete = match performer.perform_all(&plan.steps) {
            Ok(incomplete) => incomplete,
            Err(Failure { cause, is_rolled_back: true }) => {
                folder.discard();
                return Err(format!(
                    "cannot restore {cause}. The files are as they were. Mend that and repeat the \
                     command."
                ));
            }
            Err(Failure { cause, is_rolled_back: false }) => {
                return Err(format!(
                    "cannot restore {cause}. Some files have been restored, and what they replaced \
                     is in {}. Mend that and repeat the command, which goes on from here.",
                    folder.path().display()
                ));
            }
        };
        if let Err(error) = contents.store_displaced(store) {
            report.redo_failure = Some(error.to_string());
        }
        if !plan.displaced.is_empty() || !plan.replaced_buffers.is_empty() {
            report.replaced_in = Some(folder.path().to_owned());
        }
        if handed_out > 0 {
            report.not_restored_in = Some(folder.path().join(Shelf::NotRestored.name()));
        }
        Ok(())
    }
}

type BufferTexts = Vec<(PathBuf, Vec<u8>)>;

fn untouched(cause: impl std::fmt::Display) -> String {
    format!("{cause}. Nothing was touched. Mend that and repeat the command.")
}

/// A plan that leaves every file as it is, and hands out the versions that it would have written.
fn without_steps(plan: Plan) -> Plan {
    let mut not_restored = plan.not_restored;
    let written = plan.steps.into_iter().filter_map(|step| match step {
        DiskStep::Create { path, new } | DiskStep::Rewrite { path, new, .. } => Some((path, new)),
        DiskStep::Remove { .. } | DiskStep::Move { .. } => None,
    });
    not_restored.extend(written);
    Plan { not_restored, ..Plan::default() }
}

fn without_paths(operations: Vec<Operation>, paths: &BTreeSet<PathBuf>) -> Vec<Operation> {
    let is_free = |path: &Path| !paths.contains(path);
    let holds_one = |folder: &Path| paths.iter().any(|path| path.starts_with(folder));
    let mut remaining = Vec::new();
    for operation in operations {
        match &operation {
            Operation::Move(moved) if is_free(&moved.from) && is_free(&moved.to) => {
                remaining.push(operation);
            }
            Operation::Departure(Departure { moved, .. }) if !holds_one(&moved.from) => {
                remaining.push(operation);
            }
            // The undo could not move it, since its old path was taken.
            Operation::Move(moved) if !is_free(&moved.from) => {}
            _ => {
                let changes =
                    operation.changes().into_iter().filter(|change| is_free(&change.path));
                remaining.extend(changes.map(Operation::Change));
            }
        }
    }
    remaining
}

/// Fills in the files that the steps have restored, removed and moved.
fn list_steps(steps: &[DiskStep], report: &mut Report) {
    for step in steps {
        match step {
            DiskStep::Remove { path, old } if !old.is_folder() => {
                report.restored.remove(path);
                report.removed.insert(path.clone());
            }
            DiskStep::Create { path, new } | DiskStep::Rewrite { path, new, .. }
                if !new.is_folder() =>
            {
                report.removed.remove(path);
                report.restored.insert(path.clone());
            }
            DiskStep::Move { from, to } => {
                let inside =
                    report.restored.range(from.clone()..).take_while(|path| path.starts_with(from));
                for path in inside.cloned().collect::<Vec<_>>() {
                    report.restored.remove(&path);
                    report.restored.insert(moved_path(&path, from, to));
                }
                report.removed.remove(to);
                report.moved.push((from.clone(), to.clone()));
            }
            DiskStep::Remove { .. } | DiskStep::Create { .. } | DiskStep::Rewrite { .. } => {}
        }
    }
}
