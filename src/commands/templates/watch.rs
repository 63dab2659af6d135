//! Tells sessions that a template, skill or agent may have changed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::current::directories;
use crate::commands::disk::in_background;
use crate::knowledge::{agents, skills};
use crate::session::{Process, Session};
use crate::sys::watch::Watch;
use crate::sys::{self, Part};

type Changed = dyn Fn() + Send + Sync;
type Listeners = Mutex<Vec<Weak<Changed>>>;

/// One watch for all the sessions of a project.
struct Watcher {
    listeners: Arc<Listeners>,
    _watch: Watch,
}

/// The watchers that some session still holds, by the paths that they watch.
#[derive(Default)]
struct Watchers(Mutex<HashMap<Vec<PathBuf>, Weak<Watcher>>>);

impl Part for Watchers {
    type Scope = Process;
}

/// Keeps the session's watcher and its callback alive until the session closes.
#[derive(Default)]
struct Subscription(Mutex<Option<(Arc<Watcher>, Arc<Changed>)>>);

impl Part for Subscription {
    type Scope = Session;
}

/// Calls `changed` after each change until the session closes. Read the files after this returns, so
/// that no change is missed.
pub async fn watch(session: &Arc<Session>, changed: impl Fn() + Send + Sync + 'static) {
    in_background(session, |session| subscribe(session, Arc::new(changed))).await;
}

fn subscribe(session: &Session, changed: Arc<Changed>) {
    let mut paths = skills::directories(session);
    paths.extend(agents::directories(session));
    paths.extend(directories(session).into_iter().map(|dir| dir.path));
    let watchers = session.process.parts.get::<Watchers>();
    let mut watchers = watchers.0.lock();
    let watcher = watchers.get(&paths).and_then(Weak::upgrade).unwrap_or_else(|| {
        let listeners = Arc::<Listeners>::default();
        let to_notify = listeners.clone();
        let _watch = sys::watch::watch(paths.clone(), move || {
            let live: Vec<_> = to_notify.lock().iter().filter_map(Weak::upgrade).collect();
            for changed in live {
                changed();
            }
        });
        let watcher = Arc::new(Watcher { listeners, _watch });
        watchers.retain(|_, old| old.strong_count() > 0);
        watchers.insert(paths, Arc::downgrade(&watcher));
        watcher
    });
    watcher.listeners.lock().retain(|old| old.strong_count() > 0);
    watcher.listeners.lock().push(Arc::downgrade(&changed));
    *session.parts.get::<Subscription>().0.lock() = Some((watcher, changed));
}
