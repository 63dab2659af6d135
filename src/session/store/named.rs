//! Sessions that are saved under a name, and an open session's binding to one.

use std::sync::Arc;

use super::error::Error;
use super::file::SessionFile;
use super::saving::{adopt, with_files};
use super::state::{TrackedFile, TrackedFiles};
use super::sweep;
use super::tracking::{autosaves, details, holds_all_of, lock_named_files, put_aside};
use crate::session::entry::tick;
use crate::session::history::History;
use crate::session::live::Session;

/// Writes the history to this name, and binds the session to it. If another conversation had the
/// name, that one is put aside, and its new name is returned.
pub async fn save(session: &Arc<Session>, name: &str) -> Result<Option<String>, Error> {
    let mut named = TrackedFile::unwritten(SessionFile::named(&session.config(), name)?);
    change_and_save(session, |files, session| {
        if session.conversation.history().is_empty() {
            return Err(Error::Empty);
        }
        refuse_expiring_name(session, &named.file)?;
        let _lock = lock_named_files(&session.config())?;
        let mut aside = None;
        if named.file.stamp()?.is_some() {
            let mut old = named.file.read()?.contents;
            named.other_keys = old.other_keys;
            let is_ours = files
                .bound
                .as_ref()
                .is_some_and(|bound| bound.file.name == named.file.name && bound.is_untouched());
            if !is_ours && !holds_all_of(session, &mut old.history) {
                aside = put_aside(session, &old.history)?;
            }
        }
        named.push(session, &details(session))?;
        bind(files, session, named);
        Ok(aside)
    })
    .await
}

/// Does what `save` does, but only with a name that is free.
pub async fn fork(session: &Arc<Session>, name: &str) -> Result<(), Error> {
    let mut named = TrackedFile::unwritten(SessionFile::named(&session.config(), name)?);
    adopt(session).await;
    change_and_save(session, |files, session| {
        refuse_expiring_name(session, &named.file)?;
        let _lock = lock_named_files(&session.config())?;
        if named.file.stamp()?.is_some() {
            return Err(Error::Taken(named.file.name));
        }
        if session.conversation.history().is_empty() {
            return Err(Error::Empty);
        }
        if let Some(bound) = &files.bound {
            named.other_keys = bound.other_keys.clone();
        }
        named.push(session, &details(session))?;
        bind(files, session, named);
        Ok(())
    })
    .await
}

/// Replaces the history with the one of this name, and binds the session to it. Returns the name
/// under which the old history was put aside.
pub async fn load(session: &Arc<Session>, name: &str) -> Result<Option<String>, Error> {
    let file = SessionFile::named(&session.config(), name)?;
    change_and_save(session, |files, session| {
        let saved = file.read()?;
        let aside = put_aside_unless_named(files, session)?;
        bind(files, session, TrackedFile::adopted(file, saved, session));
        Ok(aside)
    })
    .await
}

/// Binds the session to a name that has no file yet. The history stays, and the next turn creates
/// the file.
pub async fn reserve(session: &Arc<Session>, name: &str) -> Result<(), Error> {
    let file = SessionFile::named(&session.config(), name)?;
    change_and_save(session, |files, session| {
        refuse_expiring_name(session, &file)?;
        bind(files, session, TrackedFile { ignored: tick(), ..TrackedFile::unwritten(file) });
        Ok(())
    })
    .await
}

pub async fn detach(session: &Arc<Session>) -> Result<(), Error> {
    change_and_save(session, |files, session| {
        files.bind(session, None);
        Ok(())
    })
    .await
}

/// Empties the history and unbinds. Returns the name under which the old history was put aside.
pub async fn clear(session: &Arc<Session>) -> Result<Option<String>, Error> {
    change_and_save(session, |files, session| {
        let aside = put_aside_unless_named(files, session)?;
        files.bind(session, None);
        session.conversation.restart(History::default());
        Ok(aside)
    })
    .await
}

/// Removes the file, and unbinds every session of this process from it.
pub async fn delete(session: &Arc<Session>, name: &str) -> Result<(), Error> {
    let file = SessionFile::named(&session.config(), name)?;
    let process = session.process.clone();
    crate::sys::blocking(move || sweep::remove_with_archive(&process, &file)).await?;
    for other in session.process.sessions() {
        if other.binding().as_deref() == Some(name) {
            detach(&other).await?;
        }
    }
    Ok(())
}

/// Runs one change to the session between two saves. The first leaves the old state in the old
/// files, and the second lets a restart find the new one.
async fn change_and_save<T: Send + 'static>(
    session: &Arc<Session>,
    change: impl FnOnce(&mut TrackedFiles, &Session) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    with_files(session, |files, session| {
        files.flush(session);
        let outcome = change(files, session);
        files.flush(session);
        outcome
    })
    .await
}

/// The session's own autosave is written anyway. If the session were bound to it, every turn would
/// be merged with itself, so naming it only unbinds.
fn bind(files: &mut TrackedFiles, session: &Session, named: TrackedFile) {
    let is_own_autosave = named.file.session_id() == Some(&session.id);
    files.bind(session, if is_own_autosave { None } else { Some(named) });
}

/// Refuses a new name that retention would take for an autosave's.
fn refuse_expiring_name(session: &Session, file: &SessionFile) -> Result<(), Error> {
    let is_own_autosave = file.session_id() == Some(&session.id);
    if file.can_expire() && !is_own_autosave && file.stamp()?.is_none() {
        return Err(Error::Reserved(file.name.clone()));
    }
    Ok(())
}

/// The autosave is about to follow another conversation, and may be the only copy of this one.
fn put_aside_unless_named(
    files: &TrackedFiles,
    session: &Session,
) -> Result<Option<String>, Error> {
    let history = session.conversation.history();
    let holds_it = |bound: &TrackedFile| bound.is_untouched() && !bound.is_behind(&history);
    if !autosaves(&session.config()) || files.bound.as_ref().is_some_and(holds_it) {
        return Ok(None);
    }
    put_aside(session, &history)
}
