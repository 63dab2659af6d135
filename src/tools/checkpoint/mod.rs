//! A way back from each turn. Files are looked at just before and just after each call that may
//! change them, so what the user changes between calls is never taken for the turn's doing.

mod diff;
mod restore;
mod scan;
mod store;
mod travel;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use diff::diff;
use parking_lot::Mutex;
pub use travel::{Journey, changed_files, redo, undo};

use self::scan::{Scope, Snapshot};
use self::store::{Record, Store};
use super::files::Target;
use super::files::document::Document;
use super::{Call, Turn};
use crate::policy::shell::{Class, classify};
use crate::session::Session;
use crate::sys;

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
    /// The look before the running call.
    before: Mutex<Option<(Scope, Option<Snapshot>)>>,
}

/// A session's part.
#[derive(Default)]
struct Order {
    /// Held while changes are recorded or taken back.
    busy: Arc<tokio::sync::Mutex<()>>,
    too_large: AtomicBool,
}

/// Before a turn's prompt enters the history.
pub fn begin(turn: &Turn) {
    *turn.parts.get::<Watch>().owner.lock() = Some(turn.session.clone());
}

/// Runs a permitted call, and records what it changes.
pub async fn around<T>(turn: &Turn, call: &Call, run: impl Future<Output = T>) -> T {
    let Some(scope) = scope(call).await else { return run.await };
    before_change(turn, scope).await;
    let result = run.await;
    after_change(turn).await;
    result
}

async fn before_change(turn: &Turn, scope: Scope) {
    let watch = turn.parts.get::<Watch>();
    let Some(owner) = watch.owner.lock().clone() else { return };
    after_change(turn).await;
    let order = owner.parts.get::<Order>();
    let _busy = order.busy.lock().await;
    let whole = matches!(scope, Scope::Project);
    let snapshot = match whole && order.too_large.load(Ordering::Relaxed) {
        true => None,
        false => look(turn, &scope).await.map_or_else(
            |error| {
                order
                    .too_large
                    .fetch_or(whole && matches!(error, Error::TooLarge), Ordering::Relaxed);
                let what = if whole { "what commands change" } else { "a change" };
                owner.notify(format!("No checkpoint, so /undo does not cover {what}: {error}."));
                turn.show_notices();
                None
            },
            Some,
        ),
    };
    *watch.before.lock() = Some((scope, snapshot));
}

/// The work goes on if this future is dropped.
async fn after_change(turn: &Turn) {
    let watch = turn.parts.get::<Watch>();
    let Some(owner) = watch.owner.lock().clone().filter(|_| watch.before.lock().is_some()) else {
        return;
    };
    let busy = owner.parts.get::<Order>().busy.clone().lock_owned().await;
    let (Some((scope, before)), Some(id)) =
        (watch.before.lock().take(), owner.state().history.last_turn())
    else {
        return;
    };
    let (turn, tasks) = (turn.clone(), owner.shared.tasks.clone());
    let recorded = tasks.spawn(async move {
        let after = if before.is_some() { look(&turn, &scope).await.ok() } else { None };
        let (store, _busy) = (Store::of(&owner), busy);
        drop(turn);
        let saved = sys::blocking(move || {
            let record = before.zip(after).map(|(before, after)| before.changes_to(&after));
            store.record(id, &record.unwrap_or(Record { blind: true, ..Record::default() }))
        });
        if let Err(error) = saved.await {
            owner.notify(format!("A checkpoint could not be saved, so /undo misses it: {error}."));
        }
    });
    let _ = recorded.await;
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

/// What a call may change.
async fn scope(Call { action, checkpointed, .. }: &Call) -> Option<Scope> {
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

/// The files as the user sees them: for those that are named, unsaved text counts.
async fn look(turn: &Turn, scope: &Scope) -> Result<Snapshot, Error> {
    const MOST_BUFFERS: usize = 200;
    let (workspace, mut unsaved) = (turn.session.workspace(), Vec::new());
    for path in scope.named().iter().take(MOST_BUFFERS) {
        if turn.cancel.is_cancelled() || !turn.editor.has_buffers() {
            break;
        }
        match Document::open(turn, &Target::new(&workspace, path.clone())).await {
            Ok(document) if document.unsaved => {
                let bytes = document.encode(document.text.as_deref().unwrap_or_default());
                unsaved.extend(bytes.map(|bytes| (path.clone(), bytes)));
            }
            // No version that was ever recorded, so nothing is restored over it.
            Ok(document) if document.conflict => unsaved.push((path.clone(), b"\0unsaved".into())),
            _ => {}
        }
    }
    let (store, scope) = (Store::of(&turn.session), scope.clone());
    sys::blocking(move || Snapshot::take(&store, &workspace, &scope, unsaved)).await
}

/// What a file held before the latest recorded change to it.
pub(super) async fn earlier_version(turn: &Turn, path: &Path) -> Option<Vec<u8>> {
    let owner = turn.parts.get::<Watch>().owner.lock().clone().unwrap_or(turn.session.clone());
    let turns: Vec<_> = owner.state().history.turns().rev().take(20).map(|(id, _)| id).collect();
    let (store, path): (_, PathBuf) = (Store::of(&owner), path.to_owned());
    sys::blocking(move || {
        let mut changes = turns.iter().flat_map(|id| store.records(*id).changes.into_iter().rev());
        let blob = changes.find(|change| change.path == path)?.before?.blob?;
        store.reader().ok()?.read(blob).ok()
    })
    .await
}
