//! When a session is saved: before a turn's response, and in the background while it runs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::state::TrackedFiles;
use crate::config::settings;
use crate::session::live::{Process, Session};
use crate::sys::{self, Part, Places};

/// How much of a running turn a crash can lose.
const PROGRESS_DELAY: Duration = Duration::from_millis(250);

/// Saves that no response waits for take turns at a few threads. They all write to one folder, so
/// more would be no quicker, and would take the threads and cores that prompts and Stop need.
#[derive(Default)]
struct BackgroundThreads(Places<4>);

impl Part for BackgroundThreads {
    type Scope = Process;
}

/// Waits for one of those threads. A session that closes waits no longer, since the process may be
/// about to exit.
async fn background_thread(session: &Session) -> Option<OwnedSemaphorePermit> {
    let threads = session.process.parts.get::<BackgroundThreads>();
    session.closed.run_until_cancelled(threads.0.take()).await.flatten()
}

/// Runs `work` on the session's files, off the protocol's threads. The process waits for it.
pub(super) async fn with_files<T: Send + 'static>(
    session: &Arc<Session>,
    work: impl FnOnce(&mut TrackedFiles, &Session) -> T + Send + 'static,
) -> T {
    let session = session.clone();
    let token = session.process.tasks.token();
    sys::blocking(move || {
        let _token = token;
        work(&mut session.saving.files.lock(), &session)
    })
    .await
}

/// Takes in what another process wrote to the bound file. Call it before a turn.
pub async fn adopt(session: &Arc<Session>) {
    if session.binding().is_some() {
        with_files(session, adopt_now).await;
    }
    if let most @ 1.. = session.config().get(&settings::MAX_HISTORY) {
        session.conversation.keep_last(most);
    }
}

/// The blocking part of `adopt`. A file that cannot be read leaves the history as it is.
pub(super) fn adopt_now(files: &mut TrackedFiles, session: &Session) {
    if let Err(error) = files.read_bound(session) {
        session.notify(format!("This thread cannot follow its saved session: {error}."));
    }
}

/// Saves the session. Call it after a turn, before the response. If the session is not on disk
/// when this returns, the user has a notice that says why.
pub async fn save(session: &Arc<Session>) {
    let_output_leave().await;
    with_files(session, |files, session| {
        files.archive_past(session);
        files.flush(session);
    })
    .await;
    report_failures(session);
}

/// Whether the last save could not write one of the session's files.
pub fn last_save_failed(session: &Session) -> bool {
    !session.saving.failures.get().is_empty()
}

/// Says whether the session could be loaded again as it is now, if it were closed.
pub async fn is_saved(session: &Arc<Session>) -> bool {
    with_files(session, |files, session| files.is_autosave_current(session)).await
}

/// Starts a save without waiting for it. Calls that come before it begins share it.
pub fn save_soon(session: &Arc<Session>) {
    // The outcome will come too late for this turn, which can still say that saving is broken.
    report_failures(session);
    if session.is_blank() || session.saving.is_save_queued.swap(true, Ordering::AcqRel) {
        return;
    }
    let session = session.clone();
    session.process.tasks.clone().spawn(async move {
        let_output_leave().await;
        let _thread = background_thread(&session).await;
        with_files(&session, |files, session| {
            session.saving.is_save_queued.store(false, Ordering::Release);
            files.flush(session);
        })
        .await;
    });
}

/// Saves a running turn's steps shortly, so that quick steps share one write and a quick turn
/// needs only the save at its end.
pub fn save_progress(session: &Arc<Session>) {
    if session.saving.is_progress_queued.swap(true, Ordering::AcqRel) {
        return;
    }
    let session = session.clone();
    sys::spawn(session.closed.clone().run_until_cancelled_owned(async move {
        tokio::time::sleep(PROGRESS_DELAY).await;
        let _thread = background_thread(&session).await;
        with_files(&session, |files, session| {
            session.saving.is_progress_queued.store(false, Ordering::Release);
            write_progress(files, session);
        })
        .await;
    }));
}

/// Saves a running turn's steps at once. A bound file still waits for the whole turn.
pub async fn save_progress_now(session: &Arc<Session>) {
    with_files(session, write_progress).await;
}

/// The save at the end of the turn tries again, and tells the user if it fails too.
fn write_progress(files: &mut TrackedFiles, session: &Session) {
    if let Err(error) = files.write_progress(session) {
        tracing::warn!(session = session.id, %error, "a turn's steps were not saved");
    }
}

fn report_failures(session: &Session) {
    for notice in session.saving.failures.get() {
        session.notify_again(notice);
    }
}

/// The thread that saves is woken on this core, and would hold up what waits to be sent. This
/// yields twice, since the writer lets other tasks go first as well.
async fn let_output_leave() {
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}
