//! Restores, forks and deletes saved sessions. Everything here blocks.

use std::path::PathBuf;
use std::sync::Arc;

use super::details::{Binding, SessionDetails};
use super::error::Error;
use super::file::SessionFile;
use super::journal::Journal;
use super::saving::adopt_now;
use super::state::{Autosave, TrackedFile};
use super::{output, sweep, tracking};
use crate::config::Config;
use crate::session::entry::tick;
use crate::session::history::History;
use crate::session::live::{Process, Session};

/// A session that takes up an earlier conversation.
pub struct Continued {
    pub session: Arc<Session>,
    /// Where that conversation last worked. The original's files do not say.
    pub last_cwd: Option<PathBuf>,
}

/// The open session of this id, or else the one in its autosave or in the file of that name.
pub fn restore(
    process: &Arc<Process>,
    id: &str,
    cwd: PathBuf,
    additional: Vec<PathBuf>,
) -> Result<Continued, Error> {
    if let Some(open) = process.session(id) {
        let last_cwd = Some(open.workspace().cwd.clone());
        open.move_to(cwd, additional);
        return Ok(Continued { session: open, last_cwd });
    }
    let file = SessionFile::of_session(&process.config, id)?;
    let is_autosave = file.name != id;
    let saved = file.read()?;
    let details = saved.contents.details.clone();
    let stamp = saved.stamp;
    let has_journal = saved.has_journal;

    let session = process.create(id.to_owned(), cwd, additional);
    apply_choices(&details, &session);
    *session.spend.lock() = details.spend.clone();
    let tracked = TrackedFile::adopted(file, saved, &session);
    let mut files = session.saving.files.lock();
    if is_autosave {
        let mut autosave = Autosave { tracked, details: None, journal: None };
        // A journal that a crash left may end in half a line, so the next save replaces the file.
        if !has_journal {
            autosave.details = serde_json::to_string(&details).ok();
            autosave.journal = Some(Journal::new(stamp, session.conversation.history()));
        }
        files.autosave = Some(autosave);
        files.bind(&session, details.binding.and_then(|binding| rebind(&process.config, binding)));
        adopt_now(&mut files, &session);
    } else {
        files.bind(&session, Some(tracked));
    }
    drop(files);
    Ok(Continued { session: process.admit(session), last_cwd: details.cwd })
}

/// Gives a session what the user had chosen for a saved one.
fn apply_choices(details: &SessionDetails, session: &Session) {
    session.mode.set(details.mode);
    session.choice.set(details.choice.clone());
    session.approval.set(details.approval.clone());
    session.persona.set(details.persona.clone());
}

/// The named file of a binding, as it stood when the autosave was written.
fn rebind(config: &Config, binding: Binding) -> Option<TrackedFile> {
    let file = SessionFile::named(config, &binding.name).ok()?;
    // Its other keys are needed for the next write, even if it has not changed.
    let other_keys = match file.read() {
        // With no stamp it is read before each write, and so is never overwritten.
        Err(Error::Sealed(..)) => return Some(TrackedFile::unwritten(file)),
        outcome => outcome.map(|saved| saved.contents.other_keys).unwrap_or_default(),
    };
    let written = if binding.behind { 0 } else { tick() };
    Some(TrackedFile { stamp: binding.stamp, written, other_keys, ..TrackedFile::unwritten(file) })
}

/// The working directory that is recorded in the file that `restore` would read.
pub fn saved_cwd(process: &Process, id: &str) -> Option<PathBuf> {
    let file = SessionFile::of_session(&process.config, id).ok()?;
    file.head(file.stamp().ok()??).ok()?.acp.details.cwd
}

/// Where the session of this id is saved, or will be once it has something to save.
pub fn autosave_path(config: &Config, id: &str) -> Option<PathBuf> {
    SessionFile::autosave(config, id).ok().map(|file| file.path)
}

/// Gives a title to a saved session that is not open.
pub fn set_title(process: &Process, id: &str, title: String) -> Result<(), Error> {
    let file = SessionFile::of_session(&process.config, id)?;
    let mut contents = file.read()?.contents;
    contents.history.title = Some(title);
    file.write(&contents.history, &contents.details, &contents.other_keys).map(drop)
}

/// Makes a saved copy of an open or saved session. It has a new id, and is bound to nothing.
pub fn fork(
    process: &Arc<Process>,
    id: &str,
    cwd: PathBuf,
    additional: Vec<PathBuf>,
) -> Result<Continued, Error> {
    let (mut history, details) = match process.session(id) {
        Some(open) => (History::clone(&open.conversation.history()), tracking::details(&open)),
        None => {
            let contents = SessionFile::of_session(&process.config, id)?.read()?.contents;
            (contents.history, contents.details)
        }
    };
    let copy = process.open(uuid::Uuid::new_v4().to_string(), cwd, additional);
    tracking::load_bulk(&copy, &mut history);
    copy.conversation.restart(history);
    apply_choices(&details, &copy);
    let mut files = copy.saving.files.lock();
    files.archive_past(&copy);
    files.flush(&copy);
    drop(files);
    Ok(Continued { session: copy, last_cwd: details.cwd })
}

/// Closes a session, and removes its autosave, its big outputs and what only it had in the archive.
/// A named file stays.
pub fn delete(process: &Process, id: &str) -> Result<(), Error> {
    let file = SessionFile::autosave(&process.config, id)?;
    if let Some(open) = process.session(id) {
        open.saving.files.lock().is_deleted = true;
        process.close(id);
    }
    output::remove_all(&process.config, id);
    match sweep::remove_with_archive(process, &file) {
        Err(Error::Missing(_)) => Ok(()),
        other => other,
    }
}
