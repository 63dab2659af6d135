//! The one path by which `write_file`, `patch_file` and `apply_patch` change files.
//!
//! Every step is worked out and checked before anything is written, and what was written is taken
//! back if a later step fails.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, iter};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::change::{Change, Revision};
use super::document::{Document, Saved};
use super::matching::{line_at, shared_start};
use super::seen::{self, SeenFiles};
use super::target::Target;
use super::{entries, excerpt};
use crate::session::Location;
use crate::sys;
use crate::tools::diagnostics::{self, EditedFile};
use crate::turn::{Content, Output, Permit, Turn, Work};

/// What an edit does to one file.
pub(super) enum Step {
    Change {
        target: Target,
        change: Arc<Change>,
    },
    /// The file may also be changed on its way.
    Move {
        from: Target,
        to: Target,
        change: Option<Arc<Change>>,
    },
    Delete(Target),
}

impl Step {
    pub fn targets(&self) -> Vec<&Target> {
        match self {
            Self::Change { target, .. } | Self::Delete(target) => vec![target],
            Self::Move { from, to, .. } => vec![from, to],
        }
    }
}

/// The work of one call. No two of its steps have a path in common.
pub(super) struct Edit {
    steps: Vec<Step>,
    /// What has been done so far. `run` fills it, and a failure takes it back or Stop reports it.
    done: Mutex<Vec<Done>>,
}

/// An edit that has been checked against the files as they are now.
#[derive(Default)]
struct Plan {
    moves: Vec<(Target, Target)>,
    writes: Vec<Write>,
    deletions: Vec<Target>,
    /// What the user is shown.
    diffs: Vec<Content>,
}

struct Write {
    /// The file as it was before the edit, and before any move.
    document: Document,
    moved_to: Option<Target>,
    revision: Revision,
    /// Whether the model wrote all of the new text.
    is_whole: bool,
}

impl Write {
    fn target(&self) -> &Target {
        self.moved_to.as_ref().unwrap_or(&self.document.target)
    }
}

enum Done {
    Moved { from: Target, to: Target, new_dirs: Vec<PathBuf> },
    Changed { target: Target, old: String },
    Created { target: Target, new_dirs: Vec<PathBuf> },
}

impl Edit {
    pub fn new(steps: Vec<Step>) -> Self {
        Self { steps, done: Mutex::default() }
    }

    /// The plan is made again after a dialog, since the files may have changed meanwhile.
    async fn plan(&self, turn: &Turn) -> Result<Plan, String> {
        let mut plan = Plan::default();
        for step in &self.steps {
            if let Err(cause) = plan.add(turn, step).await {
                let others = if self.steps.len() > 1 { "\nNo file was changed." } else { "" };
                return Err(cause + others);
            }
        }
        Ok(plan)
    }

    /// Deletions come last, since only they cannot be taken back. It gives a line for each file.
    async fn carry_out(&self, turn: &Turn, plan: &Plan) -> Result<Vec<String>, String> {
        let mut report = Vec::new();
        for (from, to) in &plan.moves {
            let new_dirs = missing_parents(to).await;
            entries::rename(turn, from, to).await?;
            self.done.lock().push(Done::Moved { from: from.clone(), to: to.clone(), new_dirs });
            report.push(format!("Moved {} to {}.", from.name, to.name));
        }
        for write in &plan.writes {
            let summary = write.revision.summary.clone();
            report.push(match self.write(turn, write).await? {
                Saved::OnDisk => summary,
                Saved::InEditor => {
                    summary + "\nThe change is in the editor, which has not saved it to disk yet."
                }
            });
        }
        entries::delete_all(turn, &plan.deletions).await?;
        report.extend(plan.deletions.iter().map(|target| format!("Deleted {}.", target.name)));
        Ok(report)
    }

    async fn write(&self, turn: &Turn, write: &Write) -> Result<Saved, String> {
        let target = write.target().clone();
        let text = &write.revision.text;
        let done = match &write.document.text {
            Some(old) => Done::Changed { target, old: old.clone() },
            None => Done::Created { new_dirs: missing_parents(&target).await, target },
        };
        let saved = match &write.moved_to {
            Some(to) => Document::open(turn, to).await?.save(turn, text).await?,
            None => write.document.save(turn, text).await?,
        };
        self.done.lock().push(done);
        Ok(saved)
    }

    /// Takes back what has been done, and says how the files now stand.
    async fn take_back(&self, turn: &Turn) -> String {
        let mut faults = Vec::new();
        for done in iter::from_fn(|| self.done.lock().pop()) {
            faults.extend(done.take_back(turn).await.err());
        }
        if faults.is_empty() {
            return "No file was changed.".into();
        }
        format!("Part of the patch could not be taken back. {}", faults.join(" "))
    }
}

impl Plan {
    async fn add(&mut self, turn: &Turn, step: &Step) -> Result<(), String> {
        match step {
            Step::Change { target, change } => self.add_write(turn, target, None, change).await,
            Step::Move { from, to, change } => {
                entries::check_move(turn, from, to).await?;
                self.moves.push((from.clone(), to.clone()));
                self.diffs.push(Content::Text(format!("Moving: {} → {}", from.name, to.name)));
                match change {
                    Some(change) => self.add_write(turn, from, Some(to), change).await,
                    None => Ok(()),
                }
            }
            Step::Delete(target) => {
                let diff = entries::check_file_deletion(turn, target).await?;
                self.deletions.push(target.clone());
                self.diffs.push(Content::Text(format!("Deleting: {}", target.name)));
                self.diffs.extend(diff);
                Ok(())
            }
        }
    }

    async fn add_write(
        &mut self,
        turn: &Turn,
        target: &Target,
        moved_to: Option<&Target>,
        change: &Arc<Change>,
    ) -> Result<(), String> {
        let document = Document::open(turn, target).await?;
        let moved_to = moved_to.cloned();
        let change = change.clone();
        let turn = turn.clone();
        let (write, diff) = sys::blocking(move || {
            let revision = change.revise(&turn, &document)?;
            let write = Write { document, moved_to, revision, is_whole: change.is_whole() };
            let old = write.document.text.as_deref();
            let diff =
                excerpt::diff(&turn.session, &write.target().path, old, &write.revision.text);
            Ok::<_, String>((write, diff))
        })
        .await?;
        self.writes.push(write);
        self.diffs.extend(diff);
        Ok(())
    }
}

impl Done {
    async fn take_back(self, turn: &Turn) -> Result<(), String> {
        let new_dirs = match self {
            Self::Changed { target, old } => {
                return Document::open(turn, &target).await?.save(turn, &old).await.map(drop);
            }
            Self::Moved { from, to, new_dirs } => {
                entries::rename(turn, &to, &from).await?;
                new_dirs
            }
            Self::Created { target, new_dirs } => {
                entries::delete_all(turn, std::slice::from_ref(&target)).await?;
                seen::forget(turn, &target.path);
                new_dirs
            }
        };
        // A directory that someone else has put a file in stays.
        sys::blocking(move || _ = new_dirs.iter().try_for_each(fs::remove_dir)).await;
        Ok(())
    }

    fn name(&self) -> &str {
        match self {
            Self::Moved { to: target, .. }
            | Self::Changed { target, .. }
            | Self::Created { target, .. } => &target.name,
        }
    }
}

/// Gives the directories that a new file would need made, the innermost first.
async fn missing_parents(target: &Target) -> Vec<PathBuf> {
    let path = target.path.clone();
    sys::blocking(move || {
        path.ancestors().skip(1).take_while(|dir| !dir.exists()).map(Into::into).collect()
    })
    .await
}

#[async_trait]
impl Work for Edit {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        let cause = match self.plan(turn).await {
            Ok(plan) => return Ok(plan.diffs),
            Err(cause) => cause,
        };
        for target in self.steps.iter().flat_map(Step::targets) {
            // Even a failure tells the model something of the file, so the user is asked first.
            if !target.is_open_to(&turn.session).await {
                return Ok(Vec::new());
            }
        }
        Err(cause)
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        let plan = self.plan(&turn).await?;
        let report = match self.carry_out(&turn, &plan).await {
            Ok(report) => report,
            Err(cause) if self.steps.len() == 1 && self.done.lock().is_empty() => {
                return Err(cause);
            }
            Err(cause) => return Err(format!("{cause}\n{}", self.take_back(&turn).await)),
        };
        let seen = turn.conversation.parts.get::<SeenFiles>();
        let mut locations = Vec::new();
        let mut edited = Vec::new();
        for write in &plan.writes {
            let Target { path, name } = write.target();
            let new = &write.revision.text;
            match &write.document.text {
                Some(old) if !write.is_whole => seen.patched(path, old, new),
                _ => seen.saw(path, new),
            }
            let old = write.document.text.as_deref().unwrap_or_default();
            let line = line_at(new, shared_start(old, new));
            locations.push(Location { path: path.clone(), line: line.try_into().ok() });
            if diagnostics::can_check(path) {
                let new = new.as_str().into();
                edited.push(EditedFile {
                    path: path.clone(),
                    name: name.clone(),
                    old: old.into(),
                    new,
                });
            }
        }
        let text = report.join("\n") + &diagnostics::new_errors(&turn, edited).await;
        Ok(Output { shown: Some(plan.diffs), locations, ..text.into() })
    }

    fn partial(&self) -> String {
        let done = self.done.lock();
        let names: Vec<&str> = done.iter().map(Done::name).collect();
        if names.is_empty() {
            return String::new();
        }
        format!("These files had been changed by then: {}.", names.join(", "))
    }
}
