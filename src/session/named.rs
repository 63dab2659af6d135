//! Sessions saved under a name, and a live session's binding to one.

use std::sync::Arc;

use super::file::{AUTOSAVE_PREFIX, Error, Place, is_autosave};
use super::store::{Files, Link, facts, lock_names, put_aside, with_files};
use super::{History, Session};

/// Runs one change to the session and then saves it, so that a restart finds the same state.
async fn change<T: Send + 'static>(
    session: &Arc<Session>,
    work: impl FnOnce(&mut Files, &Session) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    with_files(session, |files, session| {
        files.flush(session);
        let outcome = work(files, session);
        files.flush(session);
        outcome
    })
    .await
}

/// The session's own autosave is written anyway; bound to it, every turn would be merged with itself.
fn bindable(session: &Session, link: Link) -> Option<Link> {
    (link.place.name.strip_prefix(AUTOSAVE_PREFIX) != Some(&session.id)).then_some(link)
}

/// Refuses a new name that retention would take for an autosave's. Blocks.
fn check_lasting(session: &Session, place: &Place) -> Result<(), Error> {
    let is_own = place.name.strip_prefix(AUTOSAVE_PREFIX) == Some(&session.id);
    if is_autosave(&place.name) && !is_own && place.stamp()?.is_none() {
        return Err(Error::Reserved(place.name.clone()));
    }
    Ok(())
}

/// Writes the history to this name, and binds. Returns the name under which the conversation that
/// was there has been put aside.
pub async fn save(session: &Arc<Session>, name: &str) -> Result<Option<String>, Error> {
    let mut link = Link::unwritten(Place::named(&session.config(), name)?);
    change(session, |files, session| {
        if session.conversation.history().is_empty() {
            return Err(Error::Empty);
        }
        check_lasting(session, &link.place)?;
        let _lock = lock_names(&session.config())?;
        let mut aside = None;
        if link.place.stamp()?.is_some() {
            let old = link.place.read()?;
            link.kept = old.kept;
            if !session.conversation.history().continues(&old.history) {
                aside = put_aside(session, &old.history);
            }
        }
        link.push(session, &facts(session))?;
        files.bind(session, bindable(session, link));
        Ok(aside)
    })
    .await
}

/// Like `save`, but to a name that must be free.
pub async fn fork(session: &Arc<Session>, name: &str) -> Result<(), Error> {
    let mut link = Link::unwritten(Place::named(&session.config(), name)?);
    super::store::adopt(session).await;
    change(session, |files, session| {
        check_lasting(session, &link.place)?;
        let _lock = lock_names(&session.config())?;
        if link.place.stamp()?.is_some() {
            return Err(Error::Taken(link.place.name));
        }
        if session.conversation.history().is_empty() {
            return Err(Error::Empty);
        }
        link.kept = files.bound.as_ref().map(|bound| bound.kept.clone()).unwrap_or_default();
        link.push(session, &facts(session))?;
        files.bind(session, bindable(session, link));
        Ok(())
    })
    .await
}

/// Replaces the history and binds. Returns the name under which the old history was put aside.
pub async fn load(session: &Arc<Session>, name: &str) -> Result<Option<String>, Error> {
    let place = Place::named(&session.config(), name)?;
    change(session, |files, session| {
        let saved = place.read()?;
        let aside = keep_unbound(files, session);
        files.bind(session, bindable(session, Link::loaded(place, saved, session)));
        Ok(aside)
    })
    .await
}

/// Binds to a name that has no file yet, keeping the history.
pub async fn reserve(session: &Arc<Session>, name: &str) -> Result<(), Error> {
    let link = Link::unwritten(Place::named(&session.config(), name)?).until_next_change();
    change(session, |files, session| {
        check_lasting(session, &link.place)?;
        files.bind(session, bindable(session, link));
        Ok(())
    })
    .await
}

pub async fn detach(session: &Arc<Session>) -> Result<(), Error> {
    change(session, |files, session| {
        files.bind(session, None);
        Ok(())
    })
    .await
}

/// Empties the history and unbinds. Returns the name under which the old history was put aside.
pub async fn clear(session: &Arc<Session>) -> Result<Option<String>, Error> {
    change(session, |files, session| {
        let aside = keep_unbound(files, session);
        files.bind(session, None);
        session.conversation.restart(History::default());
        Ok(aside)
    })
    .await
}

/// Removes the file, and unbinds every session of this process from it.
pub async fn delete(session: &Arc<Session>, name: &str) -> Result<(), Error> {
    let place = Place::named(&session.config(), name)?;
    crate::sys::blocking(move || place.remove()).await?;
    for other in session.process.sessions() {
        if other.binding.get().as_deref() == Some(name) {
            detach(&other).await?;
        }
    }
    Ok(())
}

/// The autosave is about to follow another conversation, and may be the only copy of this one.
fn keep_unbound(files: &Files, session: &Session) -> Option<String> {
    let history = session.conversation.history();
    let has_file =
        files.bound.as_ref().is_some_and(|link| link.stamp.is_some() && !link.is_behind(session));
    if has_file { None } else { put_aside(session, &history) }
}
