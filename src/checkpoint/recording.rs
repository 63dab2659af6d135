//! The tool layer's work: a checkpoint before each call that may change files, and a record after
//! it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;
use tokio::task::JoinHandle;

use super::files::{ExcludeFiles, Project, Scope};
use super::open_call::{CallTarget, Moment, OpenCall, UnsavedText};
use super::progress::Progress;
use super::state::exclusive;
use super::store::Store;
use crate::policy::shell::{Class, classify};
use crate::session::{CallKind, Session};
use crate::sys::{self, Part};
use crate::turn::{Content, Event, PreparedCall, Turn};

/// A checkpoint that takes longer shows its progress, and again each time that this has passed.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// A long list of files is saved only once the call has run this long, so that a quick one is
/// spared.
const LISTING_DELAY: Duration = Duration::from_millis(250);
/// A stopped call's processes are being killed, and its last write may still be under way.
const STOP_DELAY: Duration = Duration::from_millis(100);

/// What the calls of one turn share.
#[derive(Default)]
struct TurnCheckpoints {
    exclude_files: Arc<ExcludeFiles>,
    /// The file tools add the running call's unsaved texts here, and the end of the call takes
    /// them.
    unsaved: Mutex<Vec<UnsavedText>>,
    /// A checkpoint of the whole project has failed in this turn. The next turn tries again.
    project_failed: AtomicBool,
    /// The first call that may change files saves the session, and sets this.
    is_prompt_saved: AtomicBool,
    /// The store that the turn's calls have used, which is pruned when the turn is over.
    used_store: Mutex<Option<Store>>,
}

impl Part for TurnCheckpoints {
    type Scope = Turn;
}

impl Drop for TurnCheckpoints {
    fn drop(&mut self) {
        let Some(store) = self.used_store.get_mut().take() else { return };
        let Ok(runtime) = Handle::try_current() else { return };
        runtime.spawn_blocking(move || {
            if let Err(error) = store.prune_if_due() {
                tracing::warn!(%error, "the checkpoints were not pruned");
            }
        });
    }
}

/// Runs a permitted call and records what it changes, also if Stop drops this future.
///
/// Changing calls of one session run one at a time, so such a call must not make tool calls itself.
pub async fn around<T>(turn: &Turn, call: &PreparedCall, run: impl Future<Output = T>) -> T {
    let Some(target) = target_of(turn, call).await else { return run.await };
    let mut recorder = begin_showing_progress(turn, call, target).await;
    turn.show_notices();
    recorder.save_listing_later();
    // `run` is dropped before `recorder`, so a stopped command is killed before its changes are
    // read.
    let result = run.await;
    if let Some(recording) = recorder.record(Duration::ZERO) {
        let _ = recording.await;
    }
    result
}

/// Says that, before or after the running call, a file's content is only in the editor.
pub fn note_unsaved(turn: &Turn, moment: Moment, path: &Path, bytes: Vec<u8>) {
    let text = UnsavedText { moment, path: path.to_owned(), bytes };
    turn.parts.get::<TurnCheckpoints>().unsaved.lock().push(text);
}

/// What the call may change, or `None` if it needs no line in the journal.
async fn target_of(turn: &Turn, call: &PreparedCall) -> Option<CallTarget> {
    let action = &call.action;
    // A template's shell lines run before its prompt is in the history, so they have no turn yet.
    if action.template || (!call.checkpointed && action.shell.is_none()) {
        return None;
    }
    let turn_id = turn.session.conversation.history().last_turn()?;
    let mut named = Vec::new();
    let scope = match action.shell.clone() {
        Some(shell) => {
            let session = turn.session.clone();
            named = sys::blocking(move || {
                paths_named_by_changing_line(&session, &shell.line, &shell.dir)
            })
            .await?;
            // A job or a scheduled command goes on after its call, where no checkpoint can follow.
            call.checkpointed.then_some(Scope::Project)
        }
        None if action.writes.is_empty() => Some(Scope::Project),
        None if call.kind == CallKind::Move => Some(Scope::Moved(action.writes.clone())),
        None => Some(Scope::Edited(action.writes.clone())),
    };
    Some(CallTarget { turn_id, scope, named })
}

/// The paths that a line names, or `None` if it is proven to change nothing. This blocks.
fn paths_named_by_changing_line(session: &Session, line: &str, dir: &Path) -> Option<Vec<PathBuf>> {
    let analysis = classify(line);
    if analysis.class == Class::ReadOnly {
        return None;
    }
    let config = session.config();
    let workspace = session.workspace();
    let resolve = |text: &str| workspace.resolve(dir.join(config.expand_home(text)));
    Some(analysis.paths.iter().map(|named| resolve(&named.text)).collect())
}

/// Takes the checkpoint. Dropping this future stops that.
async fn begin(turn: &Turn, target: CallTarget, progress: Arc<Progress>) -> Recorder {
    let _stop_on_drop = progress.stop.clone().drop_guard();
    let busy = exclusive(&turn.session).await;
    let session = turn.session.clone();
    let shared = turn.parts.get::<TurnCheckpoints>();
    let opening = sys::blocking(move || Recorder::open(session, shared, target, busy, &progress));
    let (recorder, ()) = tokio::join!(opening, save_prompt_once(turn));
    recorder
}

/// A journal is found by its turn, so the turn must be on disk before a call changes any file.
/// After a crash, `/undo` would otherwise pass over it and take back the turn before.
async fn save_prompt_once(turn: &Turn) {
    let shared = turn.parts.get::<TurnCheckpoints>();
    let is_first = !shared.is_prompt_saved.swap(true, Ordering::Relaxed);
    if is_first {
        crate::session::store::save_progress_now(&turn.session).await;
    }
}

async fn begin_showing_progress(turn: &Turn, call: &PreparedCall, target: CallTarget) -> Recorder {
    let show = |content| turn.audience.send(Event::Progress { call_id: &call.id, content });
    let progress = Arc::new(Progress::default());
    let mut work = std::pin::pin!(begin(turn, target, progress.clone()));
    let mut is_shown = false;
    loop {
        match tokio::time::timeout(PROGRESS_INTERVAL, &mut work).await {
            Ok(done) => {
                if is_shown {
                    show(Vec::new());
                }
                return done;
            }
            Err(_) if call.silent => {}
            Err(_) => {
                show(vec![Content::Text(progress.describe())]);
                is_shown = true;
            }
        }
    }
}

/// Records a call's changes when it is asked to, or else when it is dropped.
struct Recorder(Option<Unrecorded>);

struct Unrecorded {
    /// The task that saves the list of files shares it. Recording takes it out.
    call: Arc<Mutex<Option<OpenCall>>>,
    session: Arc<Session>,
    shared: Arc<TurnCheckpoints>,
    busy: OwnedMutexGuard<()>,
}

impl Recorder {
    /// Takes the checkpoint and writes the call's first line. This blocks.
    fn open(
        session: Arc<Session>,
        shared: Arc<TurnCheckpoints>,
        mut target: CallTarget,
        busy: OwnedMutexGuard<()>,
        progress: &Progress,
    ) -> Self {
        let project = Project::of(&session, shared.exclude_files.clone());
        *shared.used_store.lock() = Some(project.store.clone());
        shared.unsaved.lock().clear();
        let is_whole = matches!(target.scope, Some(Scope::Project));
        if is_whole && shared.project_failed.load(Ordering::Relaxed) {
            target.scope = None;
        }
        match OpenCall::begin(session.clone(), project, target, progress) {
            Ok(None) => Self(None),
            Ok(call) => {
                let call = Arc::new(Mutex::new(call));
                Self(Some(Unrecorded { call, session, shared, busy }))
            }
            Err(error) => {
                let what = if is_whole { "what commands change" } else { "a change" };
                session.notify(format!("No checkpoint, so /undo does not cover {what}: {error}."));
                shared.project_failed.fetch_or(is_whole, Ordering::Relaxed);
                Self(None)
            }
        }
    }

    fn save_listing_later(&self) {
        let Some(unrecorded) = &self.0 else { return };
        let call = Arc::downgrade(&unrecorded.call);
        sys::spawn(async move {
            tokio::time::sleep(LISTING_DELAY).await;
            let Some(call) = call.upgrade() else { return };
            sys::blocking(move || call.lock().as_mut().map(OpenCall::save_listing)).await;
        });
    }

    /// Starts the recording after `delay`. It goes on if the result is dropped, and an exit waits.
    fn record(&mut self, delay: Duration) -> Option<JoinHandle<()>> {
        let Unrecorded { call, session, shared, busy } = self.0.take()?;
        let runtime = Handle::try_current().ok()?;
        let work = move || {
            let _busy = busy;
            std::thread::sleep(delay);
            let unsaved = std::mem::take(&mut *shared.unsaved.lock());
            if let Some(call) = call.lock().take() {
                call.finish(unsaved);
            }
        };
        Some(session.process.tasks.spawn_blocking_on(work, &runtime))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.record(STOP_DELAY);
    }
}
