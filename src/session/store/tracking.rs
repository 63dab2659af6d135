//! Keeps a session and its files in step: its autosave, and the named file that it is bound to.
//!
//! Everything here blocks, and runs under the lock of the session's `TrackedFiles`.

use super::archive::Archive;
use super::details::{Binding, SessionDetails};
use super::directory::sessions_dir;
use super::error::Error;
use super::file::{ASIDE_PREFIX, SavedSession, SessionFile};
use super::format::OtherKeys;
use super::journal::Journal;
use super::retention;
use super::state::{Autosave, TrackedFile, TrackedFiles};
use crate::config::{Config, settings};
use crate::session::entry::tick;
use crate::session::heap;
use crate::session::history::History;
use crate::session::live::Session;
use crate::sys;

/// An autosave up to this size is as cheap to replace as its journal is to add to.
const SMALL_FILE_BYTES: u64 = 8 << 10;

/// What became of a file since we last read or wrote it.
#[derive(PartialEq)]
enum FileFate {
    /// It is there, and whatever others wrote to it is now in the history. Or it never was there.
    InStep,
    Deleted,
}

impl TrackedFile {
    /// Makes the history in the file the session's.
    pub fn adopted(file: SessionFile, saved: SavedSession, session: &Session) -> Self {
        let mut history = saved.contents.history;
        load_bulk(session, &mut history);
        session.conversation.restart(history);
        Self::current(file, saved.stamp, saved.contents.other_keys)
    }

    /// Whether the file is there, and as we last read or wrote it.
    pub fn is_untouched(&self) -> bool {
        self.stamp.is_some() && self.file.stamp().is_ok_and(|stamp| stamp == self.stamp)
    }

    /// Takes what other processes wrote to the file into the session's history.
    fn pull(&mut self, session: &Session) -> Result<FileFate, Error> {
        let stamp = self.file.stamp()?;
        if stamp == self.stamp {
            return Ok(FileFate::InStep);
        }
        if stamp.is_none() {
            return Ok(FileFate::Deleted);
        }
        let saved = self.file.read()?;
        let mut theirs = saved.contents.history;
        load_bulk(session, &mut theirs);
        align_pasts(session, &mut theirs);

        // The merge is tried on a copy, so that nothing is replaced before it has been put aside.
        let before = session.conversation.history();
        let mut merged = History::clone(&before);
        merged.merge(theirs.clone(), self.written);
        if !merged.continues(&before)
            && let Some(aside) = put_aside(session, &before)?
        {
            session.notify(format!(
                "Another program replaced the conversation in `{}`, and this thread follows it. \
                 The previous one is kept as `{aside}`.",
                self.file.name
            ));
        }
        let is_ahead = session.conversation.merge(theirs, self.written);
        if !is_ahead {
            self.written = tick();
        }
        self.stamp = Some(saved.stamp);
        self.other_keys = saved.contents.other_keys;
        Ok(FileFate::InStep)
    }

    /// Writes the session to the file. Returns a journal that can add to what was written.
    pub fn push(&mut self, session: &Session, details: &SessionDetails) -> Result<Journal, Error> {
        let (history, now) = session.conversation.history_with_tick();
        let stamp = self.file.write(&history, details, &self.other_keys)?;
        self.stamp = Some(stamp);
        self.written = now;
        Ok(Journal::new(stamp, history))
    }
}

impl Autosave {
    /// Whether the file has this history. Another process's retention may have removed it.
    fn holds(&self, history: &History) -> bool {
        !self.tracked.is_behind(history) && !matches!(self.tracked.file.stamp(), Ok(None))
    }

    /// Adds the latest steps to the journal. Returns false if the file must be replaced instead.
    fn add_steps(&mut self, session: &Session, details: SessionDetails) -> Result<bool, Error> {
        let file = &self.tracked.file;
        let history = session.conversation.history();
        let (Some(journal), Some(stamp)) = (self.journal.take(), file.stamp()?) else {
            return Ok(false);
        };
        if stamp.bytes <= SMALL_FILE_BYTES || !journal.can_record(&history, stamp) {
            return Ok(false);
        }
        file.archive.keep_bulk(&history.entries[journal.recorded_entries(&history)..])?;
        self.details = None;
        self.journal =
            journal.record(&file.journal_path(), &file.archive.seal, history, details).ok();
        Ok(self.journal.is_some())
    }
}

impl TrackedFiles {
    pub fn bind(&mut self, session: &Session, named: Option<TrackedFile>) {
        session.binding.set(named.as_ref().map(|named| named.file.name.clone()));
        self.bound = named;
    }

    /// Writes whatever has changed to both files. A failure never ends a turn: it is kept in the
    /// session's `failures`, for the user to be told.
    pub fn flush(&mut self, session: &Session) {
        if self.is_deleted {
            return;
        }
        let outcomes = [self.write_bound(session), self.write_autosave(session)];
        let errors = outcomes.into_iter().filter_map(Result::err);
        session.saving.failures.set(errors.map(|error| failure_notice(session, error)).collect());
    }

    /// Says whether the autosave holds the session's history as it is now.
    pub fn is_autosave_current(&self, session: &Session) -> bool {
        let history = session.conversation.history();
        self.autosave.as_ref().is_some_and(|autosave| autosave.holds(&history))
    }

    /// Moves the compacted past from memory to the archive, if a file is about to be written
    /// anyway. If that fails, the past stays in memory and is written into the file as before.
    pub fn archive_past(&self, session: &Session) {
        let config = session.config();
        let history = session.conversation.history();
        let is_bound_due = self.bound.as_ref().is_some_and(|bound| bound.is_due(&history));
        let is_autosave_due = autosaves(&config) && !self.is_autosave_current(session);
        if self.is_deleted || !(is_bound_due || is_autosave_due) {
            return;
        }
        let mut past = history.past.clone();
        for entries in history.ready_for_archive() {
            let chapter = History { past, entries: entries.to_vec(), ..History::default() };
            let archived = match Archive::of(&config).keep_chapter(&chapter) {
                Ok(archived) => archived,
                Err(error) => return tracing::warn!(%error, "a session's past was not archived"),
            };
            session.conversation.release(&chapter, archived.clone());
            past = Some(archived);
            heap::shrink_soon();
        }
    }

    /// Takes in what others wrote to the bound file, and unbinds if they deleted it.
    pub fn read_bound(&mut self, session: &Session) -> Result<(), Error> {
        if let Some(bound) = &mut self.bound
            && bound.pull(session)? == FileFate::Deleted
        {
            let name = &bound.file.name;
            session
                .notify(format!("The saved session `{name}` was deleted, so this thread left it."));
            self.bind(session, None);
        }
        Ok(())
    }

    /// Saves the steps of a running turn. The bound file waits for the whole turn.
    pub fn write_progress(&mut self, session: &Session) -> Result<(), Error> {
        if self.is_deleted || !autosaves(&session.config()) {
            return Ok(());
        }
        let details = self.autosave_details(session);
        if let Some(autosave) = &mut self.autosave
            && autosave.tracked.is_behind(&session.conversation.history())
            && autosave.add_steps(session, details)?
        {
            return Ok(());
        }
        self.write_autosave(session)
    }

    fn write_bound(&mut self, session: &Session) -> Result<(), Error> {
        if !self.bound.as_ref().is_some_and(|bound| bound.is_due(&session.conversation.history())) {
            return Ok(());
        }
        let _lock = lock_named_files(&session.config())?;
        self.read_bound(session)?;
        if let Some(bound) = &mut self.bound {
            bound.push(session, &details(session))?;
        }
        Ok(())
    }

    fn write_autosave(&mut self, session: &Session) -> Result<(), Error> {
        let config = session.config();
        let history = session.conversation.history();
        let has_nothing = self.autosave.is_none() && self.bound.is_none() && history.is_empty();
        if has_nothing || !autosaves(&config) {
            return Ok(());
        }
        let details = self.autosave_details(session);
        let details_json = serde_json::to_string(&details).unwrap_or_default();
        let autosave = match &mut self.autosave {
            Some(autosave) => autosave,
            none => none.insert(Autosave {
                tracked: TrackedFile::unwritten(SessionFile::autosave(&config, &session.id)?),
                details: None,
                journal: None,
            }),
        };
        if autosave.holds(&history) && autosave.details.as_ref() == Some(&details_json) {
            return Ok(());
        }
        let is_new = autosave.tracked.stamp.is_none();
        autosave.tracked.pull(session)?;
        autosave.journal = Some(autosave.tracked.push(session, &details)?);
        autosave.details = Some(details_json);
        if is_new {
            retention::after_new_autosave(&session.process, &config);
        }
        Ok(())
    }

    /// The details of the session with its binding, which only its autosave records.
    fn autosave_details(&self, session: &Session) -> SessionDetails {
        let binding = self.bound.as_ref().map(|bound| Binding {
            name: bound.file.name.clone(),
            stamp: bound.stamp,
            behind: bound.is_behind(&session.conversation.history()),
        });
        SessionDetails { binding, ..details(session) }
    }
}

/// Whether the session has every message of a history that was just read from a file.
pub(super) fn holds_all_of(session: &Session, other: &mut History) -> bool {
    load_bulk(session, other);
    align_pasts(session, other);
    session.conversation.history().holds_all_of(other)
}

/// Two histories can be merged only if memory holds both from the same message on. So this recalls
/// chapters of whichever has archived more, until they have the same past.
fn align_pasts(session: &Session, theirs: &mut History) {
    session.conversation.history().lend_earlier(theirs);
    loop {
        let ours = session.conversation.history();
        if ours.past == theirs.past {
            return;
        }
        let recalls_ours =
            theirs.past.is_none() || ours.archived_messages() > theirs.archived_messages();
        let further = if recalls_ours { &*ours } else { &*theirs };
        // Without the chapter they count as different conversations, and ours is put aside whole.
        let Ok(Some(chapter)) = newest_chapter(session, further) else { return };
        if recalls_ours {
            session.conversation.recall(chapter);
        } else {
            theirs.recall(chapter);
        }
    }
}

/// Reads the chapter that comes just before what a history has in memory.
pub(super) fn newest_chapter(
    session: &Session,
    history: &History,
) -> Result<Option<History>, Error> {
    let Some(past) = &history.past else { return Ok(None) };
    let mut chapter = Archive::of(&session.config()).chapter(past)?;
    load_bulk(session, &mut chapter);
    Ok(Some(chapter))
}

/// Completes a history that was just read. The user is told of anything that cannot be had.
pub(super) fn load_bulk(session: &Session, history: &mut History) {
    let archive = Archive::of(&session.config());
    let mut first_error = None;
    for entry in &mut history.entries {
        if let Err(error) = archive.load_bulk(entry) {
            first_error.get_or_insert(error);
        }
    }
    if let Some(error) = first_error {
        session.notify(format!("Images or tool output of this conversation are missing: {error}."));
    }
}

/// Saves a history that is about to be replaced, and returns the name that it got. There is none
/// if it is empty.
pub(super) fn put_aside(session: &Session, history: &History) -> Result<Option<String>, Error> {
    let config = session.config();
    if history.is_empty() {
        return Ok(None);
    }
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S");
    let name = format!("{ASIDE_PREFIX}{now}-{:04x}", fastrand::u16(..));
    SessionFile::named(&config, &name)?.write(history, &details(session), &OtherKeys::new())?;
    Ok(Some(name))
}

/// What is saved of the session besides its messages and its binding.
pub(super) fn details(session: &Session) -> SessionDetails {
    let workspace = session.workspace();
    SessionDetails {
        cwd: Some(workspace.cwd.clone()),
        additional_directories: workspace.additional.clone(),
        mode: session.mode.get(),
        choice: session.choice.get(),
        approval: session.approval.get(),
        persona: session.persona.get(),
        spend: session.spend(),
        binding: None,
        one_shot: session.process.is_one_shot.get(),
    }
}

/// Keeps our other processes away from the named files between a read and a write.
pub(super) fn lock_named_files(config: &Config) -> Result<std::fs::File, Error> {
    let dir = sessions_dir(config);
    sys::fs::lock(&dir).map_err(|error| Error::Io(dir, error))
}

pub(super) fn autosaves(config: &Config) -> bool {
    config.get(&settings::ACP_AUTOSAVE).unwrap_or_else(|| config.get(&settings::AUTOSAVE))
}

fn failure_notice(session: &Session, error: Error) -> String {
    tracing::warn!(session = session.id, %error, "a session was not saved");
    let cause = match error {
        // The error's own text names a temporary file that is gone by now.
        Error::Io(_, cause) => Error::Io(sessions_dir(&session.config()), cause.kind().into()),
        other => other,
    };
    format!("This conversation could not be saved: {cause}.")
}
