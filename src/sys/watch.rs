//! Notices changes to files and trees, with one watcher for the process.
//!
//! A watch on a file stops reporting when an editor saves by rename, and a missing path cannot be
//! watched at all. So only directories are watched, and which ones is worked out anew after every
//! change.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak, mpsc};
use std::time::{Duration, Instant};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

/// One save can be several writes, so events are gathered for this long.
const GATHER_TIME: Duration = Duration::from_millis(100);
const MAX_DIRECTORIES: usize = 4096;
const MAX_LINKS: u32 = 40;
/// macOS allows as few as 21 separate watches, but counts none that lies below a recursive one. It
/// reports whole trees in either mode, and `WatchedPaths::covers` picks out what matters.
const DEPTH: RecursiveMode =
    if cfg!(target_os = "macos") { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };

static WATCHER: LazyLock<Option<SharedWatcher>> = LazyLock::new(|| {
    SharedWatcher::start()
        .inspect_err(|error| tracing::warn!(%error, "files cannot be watched"))
        .ok()
});

/// Ends its subscription when dropped.
pub struct Watch(Option<Arc<Subscription>>);

/// Calls `changed` shortly after any of `paths` changes, appears or goes. Each is a file or a
/// whole tree, and may be missing or behind links. Read them after this returns, so that no change
/// is missed. `changed` runs on the watcher's thread and must be quick. This blocks.
pub fn watch(paths: Vec<PathBuf>, changed: impl Fn() + Send + Sync + 'static) -> Watch {
    Watch(WATCHER.as_ref().map(|watcher| {
        let subscription = Arc::new(Subscription {
            paths,
            changed: Box::new(changed),
            real_paths: Mutex::default(),
        });
        watcher.subscriptions.lock().push(Arc::downgrade(&subscription));
        watcher.renew_watches(&subscription);
        subscription
    }))
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let (Some(_), Some(watcher)) = (self.0.take(), WATCHER.as_ref()) {
            let _ = watcher.signals.send(Signal::Ended);
        }
    }
}

struct Subscription {
    paths: Vec<PathBuf>,
    changed: Box<dyn Fn() + Send + Sync>,
    real_paths: Mutex<WatchedPaths>,
}

/// The real places whose changes matter to a subscription.
#[derive(Clone, Default, PartialEq)]
struct WatchedPaths {
    /// Each link on the way, and the end of the way or its first missing step.
    entries: HashSet<PathBuf>,
    /// Directories in which every entry matters.
    trees: HashSet<PathBuf>,
}

/// What is at a path, without following a link there.
#[derive(Clone)]
enum Found {
    Nothing,
    Link(PathBuf),
    Directory,
    File,
}

/// What one look at the disk has found so far. Most paths share their first steps, and the system
/// is asked about each only once.
#[derive(Default)]
struct Survey(HashMap<OsString, Found>);

impl Survey {
    fn at(&mut self, path: &Path) -> Found {
        let look = || match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => path.read_link().map_or(Found::Nothing, Found::Link),
            Ok(found) if found.is_dir() => Found::Directory,
            Ok(_) => Found::File,
            Err(_) => Found::Nothing,
        };
        self.0.entry(path.into()).or_insert_with(look).clone()
    }
}

impl WatchedPaths {
    fn of(paths: &[PathBuf]) -> Self {
        let mut survey = Survey::default();
        let mut real_paths = Self::default();
        let mut pending: Vec<_> =
            paths.iter().filter_map(|path| std::path::absolute(path).ok()).collect();
        while let Some(path) = pending.pop() {
            let mut real = PathBuf::new();
            real_paths.follow(&mut real, &path, &mut 0, &mut survey);
            if !real.parent().is_some_and(|parent| real_paths.trees.contains(parent)) {
                real_paths.entries.insert(real.clone());
            }
            if matches!(survey.at(&real), Found::Directory)
                && real_paths.trees.len() < MAX_DIRECTORIES
                && !real_paths.trees.contains(&real)
            {
                let entries = real.read_dir().into_iter().flatten().flatten();
                let deeper = entries.filter(|entry| {
                    entry.file_type().is_ok_and(|kind| !kind.is_file())
                        && !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
                });
                pending.extend(deeper.map(|entry| entry.path()));
                real_paths.trees.insert(real);
            }
        }
        real_paths
    }

    /// Walks `real` along `path` as far as it exists, and says whether it got to the end.
    fn follow(
        &mut self,
        real: &mut PathBuf,
        path: &Path,
        links: &mut u32,
        survey: &mut Survey,
    ) -> bool {
        path.components().all(|component| {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ => real.push(component),
            }
            let target = match survey.at(real) {
                Found::Link(target) => target,
                Found::Nothing => return false,
                Found::Directory | Found::File => return true,
            };
            self.entries.insert(real.clone());
            *links += 1;
            *links <= MAX_LINKS && real.pop() && self.follow(real, &target, links, survey)
        })
    }

    fn directories(&self) -> impl Iterator<Item = &Path> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent());
        parents.chain(self.trees.iter().map(PathBuf::as_path))
    }

    fn covers(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.trees.contains(parent))
            || self.entries.iter().any(|entry| entry.starts_with(path))
    }
}

enum Signal {
    Event(notify::Event),
    /// A subscription was dropped, so some directories may no longer be needed.
    Ended,
}

struct SharedWatcher {
    /// The system's watcher, and the directories that it has been given.
    watcher: Mutex<(RecommendedWatcher, BTreeSet<PathBuf>)>,
    subscriptions: Mutex<Vec<Weak<Subscription>>>,
    signals: mpsc::Sender<Signal>,
}

impl SharedWatcher {
    fn start() -> notify::Result<Self> {
        let (signals, received) = mpsc::channel();
        let sender = signals.clone();
        let forward = move |event: notify::Result<notify::Event>| {
            let _ = event.map(|event| sender.send(Signal::Event(event)));
        };
        // Reads are left out, since each reload would otherwise set off the next.
        // Linux can tell when a written file
        // is closed, which spares a wake-up for each line of our own log.
        let mut writes = EventKindMask::CORE;
        if cfg!(target_os = "linux") {
            writes.toggle(EventKindMask::MODIFY_DATA | EventKindMask::ACCESS_CLOSE);
        }
        let writes = notify::Config::default().with_event_kinds(writes);
        let watcher = Mutex::new((RecommendedWatcher::new(forward, writes)?, BTreeSet::new()));
        std::thread::Builder::new()
            .name("watch".into())
            .spawn(move || WATCHER.as_ref().map(|watcher| watcher.serve(&received)))?;
        Ok(Self { watcher, subscriptions: Mutex::default(), signals })
    }

    fn serve(&self, signals: &mpsc::Receiver<Signal>) {
        while let Ok(first) = signals.recv() {
            let deadline = Instant::now() + GATHER_TIME;
            let rest = std::iter::from_fn(|| {
                signals.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
            });
            let mut paths = HashSet::new();
            let mut overflowed = false;
            let mut may_have_unused = false;
            for signal in std::iter::once(first).chain(rest) {
                match signal {
                    Signal::Event(event) => {
                        overflowed |= event.need_rescan();
                        paths.extend(event.paths);
                    }
                    Signal::Ended => may_have_unused = true,
                }
            }
            for subscription in self.live_subscriptions() {
                if overflowed
                    || paths.iter().any(|path| subscription.real_paths.lock().covers(path))
                {
                    self.renew_watches(&subscription);
                    (subscription.changed)();
                    may_have_unused = true;
                }
            }
            if may_have_unused {
                self.release_unused();
            }
        }
    }

    fn live_subscriptions(&self) -> Vec<Arc<Subscription>> {
        let mut subscriptions = self.subscriptions.lock();
        subscriptions.retain(|subscription| subscription.strong_count() > 0);
        subscriptions.iter().filter_map(Weak::upgrade).collect()
    }

    /// Watches where the subscription's paths lead now. It looks again afterwards, since a directory made
    /// between the look and the watch raises no event.
    fn renew_watches(&self, subscription: &Subscription) {
        let (watcher, watched) = &mut *self.watcher.lock();
        let mut real_paths = WatchedPaths::of(&subscription.paths);
        for _ in 0..8 {
            subscription.real_paths.lock().clone_from(&real_paths);
            // In this order a directory comes before those below it.
            for directory in real_paths.directories().collect::<BTreeSet<_>>() {
                match watcher.watch(directory, DEPTH) {
                    Ok(()) => {
                        watched.insert(directory.to_owned());
                    }
                    Err(error) => tracing::warn!(%error, "a directory cannot be watched"),
                }
            }
            let now = WatchedPaths::of(&subscription.paths);
            if now == real_paths {
                break;
            }
            real_paths = now;
        }
    }

    fn release_unused(&self) {
        let (watcher, watched) = &mut *self.watcher.lock();
        let mut used = HashSet::new();
        for subscription in self.live_subscriptions() {
            used.extend(subscription.real_paths.lock().directories().map(Path::to_owned));
        }
        let unused: Vec<_> =
            watched.extract_if(.., |directory| !used.contains(directory)).collect();
        // The deepest go first, or each would count as a watch of its own once its parent has gone.
        for directory in unused.iter().rev() {
            // It fails for a directory that is gone, whose watch went with it.
            let _ = watcher.unwatch(directory);
        }
    }
}
