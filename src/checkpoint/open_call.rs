//! One call, from the checkpoint before it to the record of what it did. Everything here blocks.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::error::Error;
use super::files::{Comparison, Project, Scope, Snapshot, Surroundings, compare};
use super::progress::Progress;
use super::record::{CallNumber, CallRecord};
use super::state::SessionCheckpoints;
use super::store::{Hold, Line, Store};
use crate::session::{Session, TurnId};

/// A list of no more entries than this is cheap enough to be saved before every call.
const SHORT_LISTING: usize = 500;

/// What a call may change, and the turn that it belongs to.
pub struct CallTarget {
    pub turn_id: TurnId,
    /// This is `None` if the call is to run with no checkpoint.
    pub scope: Option<Scope>,
    /// The paths that its command line names.
    pub named: Vec<PathBuf>,
}

pub enum Moment {
    Before,
    After,
}

/// A file's content that was only in the editor.
pub struct UnsavedText {
    pub moment: Moment,
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// The journal of the running turn.
struct Journal {
    session: Arc<Session>,
    store: Store,
    turn_id: TurnId,
}

impl Journal {
    /// Gives the time of the line. A failure is told to the user now, and again by a take-back.
    fn append(&self, line: Line) -> SystemTime {
        self.store.append(self.turn_id, &self.session.id, line).unwrap_or_else(|error| {
            let state = self.session.parts.get::<SessionCheckpoints>();
            state.incomplete_turns.lock().insert(self.turn_id);
            let notice = format!("A checkpoint could not be saved, so /undo misses it: {error}.");
            self.session.notify(notice);
            SystemTime::now()
        })
    }
}

pub struct OpenCall {
    journal: Journal,
    project: Project,
    scope: Scope,
    number: CallNumber,
    before: Snapshot,
    /// Only a call that may change the whole project has these.
    surroundings: Option<Surroundings>,
    /// When the call began, by the file system's clock.
    started: SystemTime,
    is_listing_saved: bool,
    _hold: Hold,
}

impl OpenCall {
    /// Takes the checkpoint, and says in the journal that the call begins, with one or without.
    /// The result is `None` if there will be nothing to record.
    pub fn begin(
        session: Arc<Session>,
        project: Project,
        target: CallTarget,
        progress: &Progress,
    ) -> Result<Option<Self>, Error> {
        let journal = Journal { session, store: project.store.clone(), turn_id: target.turn_id };
        let Some(scope) = target.scope else {
            journal.append(Line::NoCheckpoint);
            return Ok(None);
        };
        let (hold, before) = match take_checkpoint(&project, &scope, progress) {
            Ok(taken) => taken,
            // The call will not run either.
            Err(Error::Stopped) => return Ok(None),
            Err(error) => {
                journal.append(Line::NoCheckpoint);
                return Err(error);
            }
        };
        let is_whole = matches!(scope, Scope::Project);
        if is_whole && project.spares_home {
            journal.append(Line::NoCheckpoint);
        }
        let number = CallNumber(fastrand::u64(..));
        let mut call = Self {
            surroundings: is_whole.then(|| Surroundings::look(&target.named, &before)),
            started: journal.append(Line::Begun(number)),
            is_listing_saved: false,
            _hold: hold,
            journal,
            project,
            scope,
            number,
            before,
        };
        if call.before.entry_count() <= SHORT_LISTING {
            call.save_listing();
        }
        Ok(Some(call))
    }

    /// Lets a take-back hand out the files from before the call, should its end never be recorded.
    pub fn save_listing(&mut self) {
        if !self.is_listing_saved {
            let saved = self.project.store.save_listing(self.number, self.before.files());
            self.is_listing_saved = saved.is_ok();
        }
    }

    /// If the files cannot be listed, the call stays without an end in the journal, as after a
    /// crash.
    pub fn finish(mut self, unsaved: Vec<UnsavedText>) {
        match self.changes(unsaved) {
            Ok(record) => {
                self.journal.append(Line::Finished(self.number, record));
                let state = self.journal.session.parts.get::<SessionCheckpoints>();
                if !state.incomplete_turns.lock().contains(&self.journal.turn_id) {
                    self.project.store.remove_listing(self.number);
                }
            }
            Err(error) => {
                self.save_listing();
                let notice =
                    format!("What a command changed could not be recorded for /undo: {error}.");
                self.journal.session.notify(notice);
            }
        }
    }

    fn changes(&mut self, unsaved: Vec<UnsavedText>) -> Result<CallRecord, Error> {
        let progress = Progress::default();
        self.project.allow_growth();
        let mut after = Snapshot::read(&self.project, &self.scope, &progress)?;
        // The new contents are on disk, and an undo needs only their names.
        if let Err(error) = after.store(&self.project, &self.scope, &progress) {
            tracing::warn!(%error, "what a call wrote was not copied");
        }
        for UnsavedText { moment, path, bytes } in unsaved {
            self.project.store.add(&bytes)?;
            match moment {
                Moment::Before => self.before.set_unsaved(&path, &bytes),
                Moment::After => after.set_unsaved(&path, &bytes),
            }
        }
        Ok(compare(&Comparison {
            project: &self.project,
            before: &self.before,
            after: &after,
            surroundings: self.surroundings.as_ref(),
            started: self.started,
        }))
    }
}

fn take_checkpoint(
    project: &Project,
    scope: &Scope,
    progress: &Progress,
) -> Result<(Hold, Snapshot), Error> {
    let hold = project.store.hold(progress)?;
    let mut snapshot = Snapshot::read(project, scope, progress)?;
    snapshot.store(project, scope, progress)?;
    progress.check()?;
    Ok((hold, snapshot))
}
