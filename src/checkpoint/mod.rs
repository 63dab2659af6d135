//! A way back from each turn. Files are looked at just before and just after each call that may
//! change them, so what the user changes between calls is never taken for the turn's doing.

mod diff;
mod documents;
mod restore;
mod snapshot;
mod store;
mod travel;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use diff::diff;
pub use documents::{Buffer, Documents};
use parking_lot::Mutex;
pub use travel::{Journey, changed_files, drop_refused_turn, redo, undo};

use self::snapshot::Snapshot;
use self::store::{Record, Store};
use self::walk::Scope;
use crate::policy::shell::{Class, classify};
use crate::session::{Session, TurnId};
use crate::sys;
use crate::sys::Part;
use crate::turn::{PreparedCall, Turn};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the project is too large (over 100,000 files or 1 GiB that no .gitignore names)")]
    TooLarge,
    #[error("git, which keeps the checkpoints, failed: {0}")]
    Git(String),
    #[error("{0}")]
    Io(#[from] std::io::Error),
}

/// The text that was only in the editor during the running call. The file tools fill it, and the
/// end of the call takes it.
#[derive(Default)]
struct UnsavedTexts(Mutex<Vec<(Moment, PathBuf, Vec<u8>)>>);

impl Part for UnsavedTexts {
    type Scope = Turn;
}

/// A call whose changes are yet to be recorded.
struct Running {
    scope: Scope,
    /// `None` if no checkpoint could be taken.
    before: Option<Snapshot>,
    turn: Turn,
    id: TurnId,
    _busy: tokio::sync::OwnedMutexGuard<()>,
}

pub enum Moment {
    Before,
    After,
}

/// A session's part.
#[derive(Default)]
struct Order {
    /// Held while changes are recorded or taken back.
    busy: Arc<tokio::sync::Mutex<()>>,
    too_large: AtomicBool,
}

impl Part for Order {
    type Scope = Session;
}

/// Runs a permitted call, and records what it changes, also if Stop drops this future.
pub async fn around<T>(turn: &Turn, call: &PreparedCall, run: impl Future<Output = T>) -> T {
    let Some(scope) = scope(call).await else { return run.await };
    let mut guard = RecordOnDrop(before_change(turn, scope).await);
    let result = run.await;
    if let Some(recording) = guard.record() {
        let _ = recording.await;
    }
    result
}

struct RecordOnDrop(Option<Running>);

impl RecordOnDrop {
    fn record(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let running = self.0.take()?;
        let tasks = running.turn.session.process.tasks.clone();
        Some(tasks.spawn_blocking(move || running.record()))
    }
}

impl Drop for RecordOnDrop {
    fn drop(&mut self) {
        self.record();
    }
}

/// Says that, before or after the running call, a file's content is only in the editor.
pub fn note_unsaved(turn: &Turn, moment: Moment, path: &Path, bytes: Vec<u8>) {
    if let Some(texts) = turn.parts.existing::<UnsavedTexts>() {
        texts.0.lock().push((moment, path.to_owned(), bytes));
    }
}

/// What a file held before the latest recorded change to it.
pub async fn earlier_version(turn: &Turn, path: &Path) -> Option<Vec<u8>> {
    let owner = turn.session.clone();
    let turns: Vec<_> =
        owner.conversation.history().turns().rev().take(20).map(|(id, _)| id).collect();
    let (store, path) = (Store::of(&owner), path.to_owned());
    sys::blocking(move || {
        let mut changes = turns.iter().flat_map(|id| store.records(*id).changes.into_iter().rev());
        let blob = changes.find(|change| change.path == path)?.before?.blob?;
        store.reader().ok()?.read(blob).ok()
    })
    .await
}

/// What a call may change.
async fn scope(PreparedCall { action, checkpointed, .. }: &PreparedCall) -> Option<Scope> {
    match &action.shell {
        // A template's shell lines run before its prompt is in the history.
        _ if !checkpointed || action.template => None,
        Some(shell) => {
            let line = shell.line.clone();
            let class = sys::blocking(move || classify(&line).class).await;
            (class != Class::ReadOnly).then_some(Scope::Project)
        }
        None if action.writes.is_empty() => Some(Scope::Project),
        None => Some(Scope::Trees(action.writes.clone())),
    }
}

async fn before_change(turn: &Turn, scope: Scope) -> Option<Running> {
    let owner = turn.session.clone();
    let id = owner.conversation.history().last_turn()?;
    let order = owner.parts.get::<Order>();
    let _busy = order.busy.clone().lock_owned().await;
    let (whole, mut before) = (matches!(scope, Scope::Project), None);
    if !(whole && order.too_large.load(Relaxed)) {
        let (store, workspace, scope) = (Store::of(&owner), owner.workspace(), scope.clone());
        match sys::blocking(move || Snapshot::take(&store, &workspace, &scope)).await {
            Ok(snapshot) => before = Some(snapshot),
            Err(error) => {
                order.too_large.fetch_or(whole && matches!(error, Error::TooLarge), Relaxed);
                let what = if whole { "what commands change" } else { "a change" };
                owner.notify(format!("No checkpoint, so /undo does not cover {what}: {error}."));
                turn.show_notices();
            }
        }
    }
    turn.parts.get::<UnsavedTexts>().0.lock().clear();
    Some(Running { scope, before, turn: turn.clone(), id, _busy })
}

impl Running {
    fn record(mut self) {
        let session = self.turn.session.clone();
        let store = Store::of(&session);
        let record = self.changes(&store, &session).unwrap_or_else(Record::blind);
        if let Err(error) = store.record(self.id, &record) {
            session
                .notify(format!("A checkpoint could not be saved, so /undo misses it: {error}."));
        }
        store.prune().unwrap_or_else(|error| tracing::warn!(%error, "checkpoints not pruned"));
    }

    fn changes(&mut self, store: &Store, session: &Session) -> Option<Record> {
        let mut before = self.before.take()?;
        let mut after = Snapshot::take(store, &session.workspace(), &self.scope).ok()?;
        let unsaved = std::mem::take(&mut *self.turn.parts.get::<UnsavedTexts>().0.lock());
        for (moment, path, bytes) in unsaved {
            let snapshot = match moment {
                Moment::Before => &mut before,
                Moment::After => &mut after,
            };
            snapshot.overlay(store, &path, bytes).ok()?;
        }
        Some(before.changes_to(&after))
    }
}
