//! The one path by which `write_file`, `patch_file` and `apply_patch` change files.
//!
//! Every change is worked out and checked before anything is written, and what was written is taken
//! back if a later one fails.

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
pub(super) enum FileEdit {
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

impl FileEdit {
    pub fn targets(&self) -> Vec<&Target> {
        match self {
            Self::Change { target, .. } | Self::Delete(target) => vec![target],
            Self::Move { from, to, .. } => vec![from, to],
        }
    }
}

/// The work of one call. No two of its files have a path in common.
pub(super) struct Edit {
    files: Vec<FileEdit>,
    /// What has been done so far. `run` fills it, and a failure takes it back or Stop reports it.
    progress: Mutex<Vec<Progress>>,
}

/// An edit that has been checked against the files as they are now.
#[derive(Default)]
struct CheckedEdit {
    moves: Vec<(Target, Target)>,
    writes: Vec<PendingWrite>,
    deletions: Vec<Target>,
    /// What the user is shown.
    diffs: Vec<Content>,
}

struct PendingWrite {
    /// The file as it was before the edit, and before any move.
    document: Document,
    moved_to: Option<Target>,
    revision: Revision,
    /// Whether the model wrote all of the new text.
    is_whole: bool,
}

impl PendingWrite {
    fn target(&self) -> &Target {
        self.moved_to.as_ref().unwrap_or(&self.document.target)
    }
}

enum Progress {
    Moved { from: Target, to: Target, new_dirs: Vec<PathBuf> },
    Changed { target: Target },
    Created { target: Target, new_dirs: Vec<PathBuf> },
}

impl Edit {
    pub fn new(files: Vec<FileEdit>) -> Self {
        Self { files, progress: Mutex::default() }
    }

    /// The check is made again after a dialog, since the files may have changed meanwhile.
    async fn check(&self, turn: &Turn) -> Result<CheckedEdit, String> {
        let mut checked = CheckedEdit::default();
        for file in &self.files {
            if let Err(cause) = checked.add(turn, file).await {
                let others = if self.files.len() > 1 { "\nNo file was changed." } else { "" };
                return Err(cause + others);
            }
        }
        Ok(checked)
    }

    /// Deletions come last, since only they cannot be taken back. It gives a line for each file.
    async fn carry_out(&self, turn: &Turn, checked: &CheckedEdit) -> Result<Vec<String>, String> {
        let mut report = Vec::new();
        for (from, to) in &checked.moves {
            let new_dirs = missing_parents(to).await;
            entries::rename(turn, from, to).await?;
            self.progress.lock().push(Progress::Moved {
                from: from.clone(),
                to: to.clone(),
                new_dirs,
            });
            report.push(format!("Moved {} to {}.", from.name, to.name));
        }
        for write in &checked.writes {
            let summary = write.revision.summary.clone();
            report.push(match self.write(turn, write).await? {
                Saved::OnDisk => summary,
                Saved::InEditor => {
                    summary + "\nThe change is in the editor, which has not saved it to disk yet."
                }
            });
        }
        entries::delete_all(turn, &checked.deletions).await?;
        report.extend(checked.deletions.iter().map(|target| format!("Deleted {}.", target.name)));
        Ok(report)
    }

    async fn write(&self, turn: &Turn, write: &PendingWrite) -> Result<Saved, String> {
        let target = write.target().clone();
        let text = &write.revision.text;
        let progress = match &write.document.text {
            Some(_) => Progress::Changed { target },
            None => Progress::Created { new_dirs: missing_parents(&target).await, target },
        };
        let saved = match &write.moved_to {
            Some(to) => Document::open(turn, to).await?.save(turn, text).await?,
            None => write.document.save(turn, text).await?,
        };
        self.progress.lock().push(progress);
        Ok(saved)
    }

    /// Takes back what has been done, and says how the files now stand.
    async fn take_back(&self, turn: &Turn, checked: &CheckedEdit) -> String {
        let mut faults = Vec::new();
        for progress in iter::from_fn(|| self.progress.lock().pop()) {
            faults.extend(progress.take_back(turn, checked).await.err());
        }
        if faults.is_empty() {
            return "No file was changed.".into();
        }
        format!("Part of the patch could not be taken back. {}", faults.join(" "))
    }
}

impl CheckedEdit {
    async fn add(&mut self, turn: &Turn, file: &FileEdit) -> Result<(), String> {
        match file {
            FileEdit::Change { target, change } => self.add_write(turn, target, None, change).await,
            FileEdit::Move { from, to, change } => {
                entries::check_move(turn, from, to).await?;
                self.moves.push((from.clone(), to.clone()));
                self.diffs.push(Content::Text(format!("Moving: {} → {}", from.name, to.name)));
                match change {
                    Some(change) => self.add_write(turn, from, Some(to), change).await,
                    None => Ok(()),
                }
            }
            FileEdit::Delete(target) => {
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
            let write = PendingWrite { document, moved_to, revision, is_whole: change.is_whole() };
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

impl Progress {
    async fn take_back(self, turn: &Turn, checked: &CheckedEdit) -> Result<(), String> {
        let new_dirs = match self {
            Self::Changed { target } => {
                let write = checked.writes.iter().find(|write| write.target().path == target.path);
                let old = write.and_then(|write| write.document.text.as_deref());
                let old = old.ok_or_else(|| target.missing())?;
                return Document::open(turn, &target).await?.save(turn, old).await.map(drop);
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
        let cause = match self.check(turn).await {
            Ok(checked) => return Ok(checked.diffs),
            Err(cause) => cause,
        };
        for target in self.files.iter().flat_map(FileEdit::targets) {
            // Even a failure tells the model something of the file, so the user is asked first.
            if !target.is_open_to(&turn.session).await {
                return Ok(Vec::new());
            }
        }
        Err(cause)
    }

    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        let checked = self.check(&turn).await?;
        let mut report = match self.carry_out(&turn, &checked).await {
            Ok(report) => report,
            Err(cause) if self.files.len() == 1 && self.progress.lock().is_empty() => {
                return Err(cause);
            }
            Err(cause) => {
                return Err(format!("{cause}\n{}", self.take_back(&turn, &checked).await));
            }
        };
        let seen = turn.conversation.parts.get::<SeenFiles>();
        let mut locations = Vec::new();
        let mut edited = Vec::new();
        for write in &checked.writes {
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
                match EditedFile::new(path, name, old, new) {
                    Ok(file) => edited.push(file),
                    Err(note) => report.push(note),
                }
            }
        }
        let text = report.join("\n") + &diagnostics::new_errors(&turn, edited).await;
        Ok(Output { shown: Some(checked.diffs), locations, ..text.into() })
    }

    fn partial(&self) -> String {
        let progress = self.progress.lock();
        let names: Vec<&str> = progress.iter().map(Progress::name).collect();
        if names.is_empty() {
            return String::new();
        }
        format!("These files had been changed by then: {}.", names.join(", "))
    }
}
