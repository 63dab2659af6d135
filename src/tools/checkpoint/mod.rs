//! A way back from each turn. Files are looked at just before and just after each call that may
//! change them, so what the user changes between calls is never taken for the turn's doing.

mod diff;
mod restore;
mod snapshot;
mod store;
mod travel;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use diff::diff;
use parking_lot::Mutex;
pub use travel::{Journey, changed_files, drop_refused_turn, redo, undo};

use self::snapshot::Snapshot;
use self::store::{Record, Store};
use self::walk::Scope;
use crate::policy::shell::{Class, classify};
use crate::session::Session;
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

/// A turn's part.
#[derive(Default)]
struct Watch {
    /// Whose turn it is; a subagent's calls come with a session of their own.
    owner: Mutex<Option<Arc<Session>>>,
    running: Mutex<Option<Running>>,
}

impl Part for Watch {
    type Scope = Turn;
}

/// A call whose changes are yet to be recorded.
struct Running {
    scope: Scope,
    /// `None` if no checkpoint could be taken.
    before: Option<Snapshot>,
    unsaved: Vec<(Moment, PathBuf, Vec<u8>)>,
}

pub(super) enum Moment {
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

/// Before a turn's prompt enters the history.
pub fn begin(turn: &Turn) {
    *turn.parts.get::<Watch>().owner.lock() = Some(turn.session.clone());
}

/// Runs a permitted call, and records what it changes.
pub async fn around<T>(turn: &Turn, call: &PreparedCall, run: impl Future<Output = T>) -> T {
    let Some(scope) = scope(call).await else { return run.await };
    before_change(turn, scope).await;
    let result = run.await;
    after_change(turn).await;
    result
}

/// At the end of a turn, also after Stop.
pub async fn finish(turn: &Turn) {
    after_change(turn).await;
    let Some(owner) = turn.parts.get::<Watch>().owner.lock().take() else { return };
    if owner.parts.existing::<Order>().is_some() {
        let store = Store::of(&owner);
        tokio::task::spawn_blocking(move || {
            store.prune().unwrap_or_else(|error| tracing::warn!(%error, "checkpoints not pruned"));
        });
    }
}

/// Says that, before or after the running call, a file's content is only in the editor.
pub(super) fn note_unsaved(turn: &Turn, moment: Moment, path: &Path, bytes: Vec<u8>) {
    if let Some(running) = &mut *turn.parts.get::<Watch>().running.lock() {
        running.unsaved.push((moment, path.to_owned(), bytes));
    }
}

/// What a file held before the latest recorded change to it.
pub(super) async fn earlier_version(turn: &Turn, path: &Path) -> Option<Vec<u8>> {
    let owner = turn.parts.get::<Watch>().owner.lock().clone().unwrap_or(turn.session.clone());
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
        _ if !checkpointed => None,
        Some(shell) => {
            let line = shell.line.clone();
            let class = sys::blocking(move || classify(&line).class).await;
            (class != Class::ReadOnly).then_some(Scope::Project)
        }
        None if action.writes.is_empty() => Some(Scope::Project),
        None => Some(Scope::Trees(action.writes.clone())),
    }
}

async fn before_change(turn: &Turn, scope: Scope) {
    let watch = turn.parts.get::<Watch>();
    let Some(owner) = watch.owner.lock().clone() else { return };
    after_change(turn).await;
    let order = owner.parts.get::<Order>();
    let _busy = order.busy.lock().await;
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
    *watch.running.lock() = Some(Running { scope, before, unsaved: Vec::new() });
}

/// The work goes on if this future is dropped.
async fn after_change(turn: &Turn) {
    let watch = turn.parts.get::<Watch>();
    let Some(owner) = watch.owner.lock().clone().filter(|_| watch.running.lock().is_some()) else {
        return;
    };
    let busy = owner.parts.get::<Order>().busy.clone().lock_owned().await;
    let running = watch.running.lock().take();
    let Some((running, id)) = running.zip(owner.conversation.history().last_turn()) else { return };
    let recorded = owner.process.tasks.clone().spawn_blocking(move || {
        let (store, _busy) = (Store::of(&owner), busy);
        let record = running.changes(&store, &owner).unwrap_or_else(Record::blind);
        if let Err(error) = store.record(id, &record) {
            owner.notify(format!("A checkpoint could not be saved, so /undo misses it: {error}."));
        }
    });
    let _ = recorded.await;
}

impl Running {
    /// Blocks.
    fn changes(self, store: &Store, session: &Session) -> Option<Record> {
        let mut before = self.before?;
        let mut after = Snapshot::take(store, &session.workspace(), &self.scope).ok()?;
        for (moment, path, bytes) in self.unsaved {
            let snapshot = match moment {
                Moment::Before => &mut before,
                Moment::After => &mut after,
            };
            snapshot.overlay(store, &path, bytes).ok()?;
        }
        Some(before.changes_to(&after))
    }
}
