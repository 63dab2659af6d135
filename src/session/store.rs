//! Keeps a live session and its files in step: its autosave, and the named file it is bound to.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

pub use super::catalog::{Listing, list, tidy_later};
use super::entry::tick;
pub use super::file::Error;
use super::file::{self, Binding, Facts, Kept, Place, Saved, Stamp};
pub use super::output::{fit_result, output_dir, output_path};
use super::{History, Process, Session, catalog};
use crate::config::{Config, settings};
use crate::sys;

/// How much of a running turn a crash can lose.
const PROGRESS_DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Disk {
    /// Held across each whole read or write, so that saves never overtake each other.
    pub files: Mutex<Files>,
    queued: AtomicBool,
    progress_queued: AtomicBool,
}

#[derive(Default)]
pub(super) struct Files {
    autosave: Option<Link>,
    pub bound: Option<Link>,
    /// The facts in the autosave, as JSON.
    facts: String,
    deleted: bool,
}

/// A file, and how it stood when we last read or wrote it.
pub(super) struct Link {
    pub place: Place,
    pub stamp: Option<Stamp>,
    /// The file has every change to the history up to this tick.
    written: u64,
    /// The file is not created for changes up to this tick.
    waits: u64,
    pub kept: Kept,
}

impl Link {
    pub fn unwritten(place: Place) -> Self {
        Self { place, stamp: None, written: 0, waits: 0, kept: Kept::new() }
    }

    pub fn until_next_change(self) -> Self {
        Self { waits: tick(), ..self }
    }

    /// Makes the file's history the session's.
    pub fn loaded(place: Place, saved: Saved, session: &Session) -> Self {
        session.conversation.restart(saved.history);
        Self { place, stamp: Some(saved.stamp), written: tick(), waits: 0, kept: saved.kept }
    }

    pub fn is_behind(&self, session: &Session) -> bool {
        session.conversation.history().changed > self.written
    }

    /// Takes in what others wrote. False if the file was deleted.
    fn pull(&mut self, session: &Session) -> Result<bool, Error> {
        match self.place.stamp()? {
            stamp if stamp == self.stamp => {}
            None => return Ok(false),
            Some(_) => {
                let saved = self.place.read()?;
                let before = session.conversation.history();
                if !session.conversation.merge(saved.history, self.written) {
                    self.written = tick();
                }
                (self.stamp, self.kept) = (Some(saved.stamp), saved.kept);
                if !session.conversation.history().continues(&before)
                    && let Some(aside) = put_aside(session, &before)
                {
                    session.notify(format!(
                        "Another program replaced the conversation in `{}`, and this thread \
                         follows it. The previous one is kept as `{aside}`.",
                        self.place.name
                    ));
                }
            }
        }
        Ok(true)
    }

    pub fn push(&mut self, session: &Session, facts: &Facts) -> Result<(), Error> {
        let (history, now) = session.conversation.history_with_tick();
        self.stamp = Some(self.place.write(&history, facts, &self.kept)?);
        self.written = now;
        Ok(())
    }
}

impl Files {
    pub fn bind(&mut self, session: &Session, link: Option<Link>) {
        session.binding.set(link.as_ref().map(|link| link.place.name.clone()));
        self.bound = link;
    }

    /// Writes whatever has changed. A failure is a notice for the user, never the turn's end.
    pub fn flush(&mut self, session: &Session) {
        if self.deleted {
            return;
        }
        let changed = session.conversation.history().changed;
        if self.bound.as_ref().is_some_and(|link| changed > link.written.max(link.waits)) {
            warn(session, self.write_bound(session));
        }
        warn(session, self.write_autosave(session));
    }

    fn read_bound(&mut self, session: &Session) -> Result<(), Error> {
        if let Some(link) = &mut self.bound
            && !link.pull(session)?
        {
            let name = &link.place.name;
            session
                .notify(format!("The saved session `{name}` was deleted, so this thread left it."));
            self.bind(session, None);
        }
        Ok(())
    }

    fn write_bound(&mut self, session: &Session) -> Result<(), Error> {
        let _lock = lock_names(&session.config())?;
        self.read_bound(session)?;
        self.bound.as_mut().map_or(Ok(()), |link| link.push(session, &facts(session)))
    }

    fn write_autosave(&mut self, session: &Session) -> Result<(), Error> {
        let config = session.config();
        let blank = self.bound.is_none() && session.conversation.history().is_empty();
        if self.deleted || !autosaves(&config) || (blank && self.autosave.is_none()) {
            return Ok(());
        }
        let binding = self.bound.as_ref().map(|link| Binding {
            name: link.place.name.clone(),
            stamp: link.stamp,
            behind: link.is_behind(session),
        });
        let facts = Facts { binding, ..facts(session) };
        let json = serde_json::to_string(&facts).unwrap_or_default();
        let place = Place::autosave(&config, &session.id)?;
        let link = self.autosave.get_or_insert_with(|| Link::unwritten(place));
        if !link.is_behind(session) && json == self.facts {
            return Ok(());
        }
        let is_new = link.stamp.is_none();
        link.pull(session)?;
        link.push(session, &facts)?;
        self.facts = json;
        if is_new {
            catalog::tidy(&session.process);
            catalog::keep_newest(&config);
        }
        Ok(())
    }
}

/// Saves a history that the session's autosave is about to lose. Returns its name.
pub(super) fn put_aside(session: &Session, history: &History) -> Option<String> {
    let config = session.config();
    if history.is_empty() || !autosaves(&config) {
        return None;
    }
    let now = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S");
    let place = Place::named(&config, &format!("autosave-{now}-{:04x}", fastrand::u16(..))).ok()?;
    place.write(history, &facts(session), &Kept::new()).ok()?;
    Some(place.name)
}

fn autosaves(config: &Config) -> bool {
    config.get(&settings::ACP_AUTOSAVE).unwrap_or_else(|| config.get(&settings::AUTOSAVE))
}

pub(super) fn facts(session: &Session) -> Facts {
    let workspace = session.workspace();
    Facts {
        cwd: Some(workspace.cwd.clone()),
        additional_directories: workspace.additional.clone(),
        mode: session.mode.get(),
        choice: session.choice.get(),
        spend: session.spend(),
        binding: None,
    }
}

/// Keeps our other processes away from the named files between a read and a write.
pub(super) fn lock_names(config: &Config) -> Result<std::fs::File, Error> {
    let dir = file::dir(config);
    sys::fs::lock(&dir).map_err(|error| Error::Io(dir, error))
}

fn warn(session: &Session, outcome: Result<(), Error>) {
    let Err(error) = outcome else { return };
    tracing::warn!(session = session.id, %error, "a session was not saved");
    let cause = match error {
        // The error's own text can name a new temporary file each time, and this is said once.
        Error::Io(_, error) => {
            let dir = file::dir(&session.config());
            Error::Io(dir, error.kind().into())
        }
        other => other,
    };
    session.notify(format!("This conversation could not be saved: {cause}."));
}

/// Runs `work` on the session's files, off the protocol's threads. The process waits for it.
pub(super) async fn with_files<T: Send + 'static>(
    session: &Arc<Session>,
    work: impl FnOnce(&mut Files, &Session) -> T + Send + 'static,
) -> T {
    let (session, token) = (session.clone(), session.process.tasks.token());
    sys::blocking(move || {
        let _token = token;
        work(&mut session.disk.files.lock(), &session)
    })
    .await
}

/// Before a turn: adopts what another process wrote to the bound file.
pub async fn adopt(session: &Arc<Session>) {
    if session.binding.get().is_some() {
        with_files(session, |files, session| warn(session, files.read_bound(session))).await;
    }
    if let most @ 1.. = session.config().get(&settings::MAX_HISTORY) {
        session.conversation.keep_last(most);
    }
}

/// Starts a save without waiting for it. Calls that come before it begins share it.
pub fn save_soon(session: &Arc<Session>) {
    if !session.is_blank() && !session.disk.queued.swap(true, Ordering::AcqRel) {
        let session = session.clone();
        session.process.tasks.clone().spawn(async move {
            let_output_leave().await;
            with_files(&session, |files, session| {
                session.disk.queued.store(false, Ordering::Release);
                files.flush(session);
            })
            .await;
        });
    }
}

/// The thread that saves is woken on this core, and would hold up what waits to be sent. Twice,
/// since the writer lets other tasks go first as well.
async fn let_output_leave() {
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}

/// During a turn: the autosave follows shortly, so that quick steps share one write and a quick
/// turn needs only its last. A bound file waits for the whole turn.
pub fn save_progress(session: &Arc<Session>) {
    if !session.disk.progress_queued.swap(true, Ordering::AcqRel) {
        let session = session.clone();
        tokio::spawn(session.closed.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(PROGRESS_DELAY).await;
            with_files(&session, |files, session| {
                session.disk.progress_queued.store(false, Ordering::Release);
                warn(session, files.write_autosave(session));
            })
            .await;
        }));
    }
}

/// After a turn, before its response: the session is on disk when this returns. Never fails.
pub async fn save(session: &Arc<Session>) {
    let_output_leave().await;
    with_files(session, Files::flush).await;
}

/// The live session of this id, or else the one in its autosave or in the file of that name.
/// Blocks.
pub fn restore(
    process: &Arc<Process>,
    id: &str,
    cwd: PathBuf,
    additional: Vec<PathBuf>,
) -> Result<Arc<Session>, Error> {
    if let Some(live) = process.session(id) {
        live.move_to(cwd, additional);
        return Ok(live);
    }
    let place = Place::of_session(&process.config, id)?;
    let is_autosave = place.name != id;
    let saved = place.read()?;
    let Facts { mode, choice, spend, binding, .. } = saved.facts.clone();
    let session = process.create(id.to_owned(), cwd, additional);
    session.mode.set(mode);
    session.choice.set(choice);
    *session.spend.lock() = spend;
    let mut files = session.disk.files.lock();
    let facts = serde_json::to_string(&saved.facts).unwrap_or_default();
    let link = Link::loaded(place, saved, &session);
    if is_autosave {
        let bound = binding.and_then(|Binding { name, stamp, behind }| {
            let unwritten = Link::unwritten(Place::named(&process.config, &name).ok()?);
            // Its other keys are needed for the next write, even if it has not changed.
            let kept = unwritten.place.read().map(|saved| saved.kept).unwrap_or_default();
            Some(Link { stamp, written: if behind { 0 } else { tick() }, kept, ..unwritten })
        });
        (files.autosave, files.facts) = (Some(link), facts);
        files.bind(&session, bound);
        warn(&session, files.read_bound(&session));
    } else {
        files.bind(&session, Some(link));
    }
    drop(files);
    Ok(process.admit(session))
}

/// The directory in the file that `restore` would read. Blocks.
pub fn saved_cwd(process: &Process, id: &str) -> Option<PathBuf> {
    let place = Place::of_session(&process.config, id).ok()?;
    place.head(place.stamp().ok()??).ok()?.acp.facts.cwd
}

/// A saved copy of a live or saved session under a new id, bound to nothing. Blocks.
pub fn fork(
    process: &Arc<Process>,
    id: &str,
    cwd: PathBuf,
    additional: Vec<PathBuf>,
) -> Result<Arc<Session>, Error> {
    let (history, facts) = match process.session(id) {
        Some(live) => {
            let history = History::clone(&live.conversation.history());
            (history, facts(&live))
        }
        None => {
            Place::of_session(&process.config, id)?.read().map(|old| (old.history, old.facts))?
        }
    };
    let copy = process.open(uuid::Uuid::new_v4().to_string(), cwd, additional);
    copy.conversation.restart(history);
    copy.mode.set(facts.mode);
    copy.choice.set(facts.choice);
    copy.disk.files.lock().flush(&copy);
    Ok(copy)
}

/// Closes a session and removes its autosave and its big outputs. A named file stays. Blocks.
pub fn delete(process: &Process, id: &str) -> Result<(), Error> {
    let place = Place::autosave(&process.config, id)?;
    if let Some(live) = process.session(id) {
        live.disk.files.lock().deleted = true;
        process.close(id);
    }
    catalog::remove_outputs(&process.config, id);
    match place.remove() {
        Err(Error::Missing(_)) => Ok(()),
        other => other,
    }
}
