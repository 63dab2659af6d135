//! Looks at files, and stores the contents that are new. Everything here blocks.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ignore::gitignore::Gitignore;

use super::Error;
use super::store::{Change, Record, Store, Version};
use crate::session::Workspace;
use crate::sys;

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;
const MAX_FILE: u64 = 32 << 20;
/// Left out even where no `.gitignore` names them.
const DEPENDENCIES: [&str; 3] = ["node_modules", ".venv", "__pycache__"];
const REPOSITORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

#[derive(Clone)]
pub enum Scope {
    /// Everything under the session's roots that is not ignored.
    Project,
    /// These paths, their ancestors, and everything under them.
    Trees(Vec<PathBuf>),
    /// These paths and their ancestors.
    Paths(Vec<PathBuf>),
}

impl Scope {
    pub fn named(&self) -> &[PathBuf] {
        match self {
            Self::Project => &[],
            Self::Trees(paths) | Self::Paths(paths) => paths,
        }
    }
}

pub struct Snapshot {
    versions: HashMap<String, Version>,
    /// What was seen and not stored, with its stamp.
    skipped: HashMap<String, u64>,
    /// The paths whose version is the editor's.
    pub unsaved: Vec<PathBuf>,
    _hold: File,
}

impl Snapshot {
    pub fn take(
        store: &Store,
        workspace: &Workspace,
        scope: &Scope,
        unsaved: Vec<(PathBuf, Vec<u8>)>,
    ) -> Result<Self, Error> {
        let (_hold, started) = (store.hold()?, SystemTime::now());
        let whole = matches!(scope, Scope::Project);
        let found = Walk { ours: workspace.resolve(&store.ours) }.all(workspace, scope)?;
        let known = if whole { store.stamps() } else { HashMap::new() };
        let (mut versions, mut skipped) = (HashMap::with_capacity(found.len()), HashMap::new());
        let (mut stamps, mut fresh) = (Vec::new(), Vec::new());
        for entry in found {
            match known.get(&entry.stamp).copied() {
                _ if !entry.covered => _ = skipped.insert(entry.path, entry.stamp),
                None if !entry.is_dir() => fresh.push(entry),
                blob => {
                    stamps.extend(blob.map(|blob| (entry.stamp, blob)));
                    versions.insert(entry.path, Version { mode: entry.mode, blob });
                }
            }
        }
        let reused = stamps.len();
        for (blob, entry) in store.add(fresh.iter().map(Entry::content))?.into_iter().zip(fresh) {
            // A file may change again within the same tick of the clock, and keep its stamp.
            stamps.extend(blob.filter(|_| entry.settled < started).map(|blob| (entry.stamp, blob)));
            match blob {
                Some(_) => _ = versions.insert(entry.path, Version { mode: entry.mode, blob }),
                None => _ = skipped.insert(entry.path, entry.stamp),
            }
        }
        if whole && stamps.len() > reused {
            store.set_stamps(&stamps)?;
        }
        let (unsaved, texts): (Vec<_>, Vec<_>) = unsaved.into_iter().unzip();
        for (path, blob) in unsaved.iter().zip(store.add(texts.into_iter().map(Some))?) {
            let new = Version { mode: Version::FILE | 0o644, blob };
            versions.entry(path.to_string_lossy().into_owned()).or_insert(new).blob = blob;
        }
        Ok(Self { versions, skipped, unsaved, _hold })
    }

    pub fn version(&self, path: &Path) -> Option<Version> {
        self.versions.get(path.to_str()?).copied()
    }

    pub fn skips(&self, path: &Path) -> bool {
        path.ancestors().filter_map(Path::to_str).any(|path| self.skipped.contains_key(path))
    }

    pub fn changes_to(&self, later: &Self) -> Record {
        let mut record = Record::default();
        for path in differing(&self.versions, &later.versions) {
            // Or a file that is no longer ignored would count as new, and be deleted.
            if !self.skips(path) && !later.skips(path) {
                let (before, after) = (self.version(path), later.version(path));
                record.changes.push(Change { path: path.to_owned(), before, after });
            }
        }
        record.uncovered = differing(&self.skipped, &later.skipped).map(Path::to_owned).collect();
        record
    }
}

fn differing<'a, T: PartialEq>(
    old: &'a HashMap<String, T>,
    new: &'a HashMap<String, T>,
) -> impl Iterator<Item = &'a Path> {
    let changed = new.iter().filter(|(path, value)| old.get(*path) != Some(value));
    let gone = old.keys().filter(|path| !new.contains_key(*path));
    changed.map(|(path, _)| path).chain(gone).map(Path::new).collect::<BTreeSet<_>>().into_iter()
}

struct Entry {
    path: String,
    mode: u32,
    size: u64,
    /// Differs whenever the content does.
    stamp: u64,
    /// From when the stamp can be trusted.
    settled: SystemTime,
    covered: bool,
}

impl Entry {
    fn new(path: String, file: &Metadata, ignored: bool) -> Self {
        let (mode, inode, changed) = identity(file);
        let facts = (&path, inode, changed, file.modified().ok(), file.len());
        let stamp = BuildHasherDefault::<DefaultHasher>::new().hash_one(facts);
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
        let storable =
            file.is_dir() || file.is_symlink() || (file.is_file() && file.len() <= MAX_FILE);
        Self {
            path,
            mode,
            size: file.len(),
            stamp: if file.is_dir() { 0 } else { stamp },
            settled: UNIX_EPOCH.checked_add(changed + tick).unwrap_or(UNIX_EPOCH),
            covered: storable && !ignored,
        }
    }

    fn is_dir(&self) -> bool {
        Version { mode: self.mode, blob: None }.kind() == Version::DIR
    }

    fn content(&self) -> Option<Vec<u8>> {
        match (Version { mode: self.mode, blob: None }).kind() {
            Version::LINK => Some(fs::read_link(&self.path).ok()?.to_str()?.into()),
            _ => sys::fs::read(self.path.as_ref(), MAX_FILE).ok(),
        }
    }
}

/// A file's mode, its inode, and when either it or its content last changed.
#[cfg(unix)]
fn identity(file: &Metadata) -> (u32, u64, Duration) {
    use std::os::unix::fs::MetadataExt;
    (file.mode(), file.ino(), Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32))
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> (u32, u64, Duration) {
    let file_or_link = if file.is_symlink() { Version::LINK } else { Version::FILE };
    let changed = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    (if file.is_dir() { Version::DIR } else { file_or_link }, 0, changed.unwrap_or_default())
}

/// A directory to be read, with the ignore files that apply, outermost first, if any are to.
struct Dir {
    path: String,
    rules: Option<Vec<Arc<Gitignore>>>,
}

/// Not the `ignore` crate's walker, which does not tell what it skips.
struct Walk {
    ours: PathBuf,
}

impl Walk {
    fn all(&self, workspace: &Workspace, scope: &Scope) -> Result<Vec<Entry>, Error> {
        let (mut found, mut dirs) = (Vec::new(), Vec::new());
        let named: BTreeSet<&Path> =
            scope.named().iter().flat_map(|path| path.ancestors()).collect();
        let mut real_dirs = BTreeSet::new();
        for path in named {
            let reachable = path.parent().is_none_or(|parent| real_dirs.contains(parent));
            let (true, Some(name), Ok(file)) = (reachable, path.to_str(), path.symlink_metadata())
            else {
                continue;
            };
            found.push(Entry::new(name.to_owned(), &file, false));
            if file.is_dir() {
                real_dirs.insert(path);
                if matches!(scope, Scope::Trees(trees) if trees.iter().any(|tree| tree == path)) {
                    dirs.push(Dir { path: name.to_owned(), rules: None });
                }
            }
        }
        for root in workspace.roots.iter().filter(|_| matches!(scope, Scope::Project)) {
            let top = root.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
            let mut rules: Vec<_> = root.ancestors().skip(1).take(top).map(ignore_file).collect();
            rules.reverse();
            dirs.extend(root.to_str().map(|path| Dir { path: path.into(), rules: Some(rules) }));
        }
        let count = AtomicUsize::new(0);
        while !dirs.is_empty() {
            for (entries, deeper) in self.level(&std::mem::take(&mut dirs), &count) {
                found.extend(entries);
                dirs.extend(deeper);
            }
        }
        let bytes: u64 = found.iter().filter(|entry| entry.covered).map(|entry| entry.size).sum();
        if count.into_inner() > MAX_FILES || bytes > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        Ok(found)
    }

    /// Reads directories side by side, until there are too many files.
    fn level(&self, dirs: &[Dir], count: &AtomicUsize) -> Vec<(Vec<Entry>, Vec<Dir>)> {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut entries, mut deeper) = (Vec::new(), Vec::new());
            while let Some(dir) = dirs.get(next.fetch_add(1, Relaxed))
                && count.load(Relaxed) <= MAX_FILES
            {
                let start = entries.len();
                self.read(dir, &mut entries, &mut deeper);
                count.fetch_add(entries[start..].iter().filter(|e| e.covered).count(), Relaxed);
            }
            (entries, deeper)
        };
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(8);
        let threads = if dirs.len() < 8 { 1 } else { cores() };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let joined = others.into_iter().map(|other| other.join());
            let joined =
                joined.map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            [work()].into_iter().chain(joined).collect()
        })
    }

    fn read(&self, dir: &Dir, entries: &mut Vec<Entry>, deeper: &mut Vec<Dir>) {
        let Ok(listing) = fs::read_dir(&dir.path) else {
            let path = dir.path.clone();
            let unreadable = fs::symlink_metadata(&path).map(|file| Entry::new(path, &file, true));
            return entries.extend(unreadable);
        };
        let children: Vec<_> = (listing.flatten())
            .filter_map(|child| Some((child.file_name().into_string().ok()?, child)))
            .collect();
        let mut rules = dir.rules.clone();
        if let Some(rules) = &mut rules
            && children.iter().any(|(name, _)| name == ".gitignore")
        {
            rules.push(ignore_file(dir.path.as_ref()));
        }
        for (name, child) in children {
            let path = [dir.path.trim_end_matches('/'), "/", &name].concat();
            let Ok(file) = child.metadata() else { continue };
            let private = REPOSITORIES.contains(&&*name) || self.ours.as_os_str() == &*path;
            if private && rules.is_some() {
                continue;
            }
            let ignored = rules.as_ref().is_some_and(|rules| {
                let mut verdicts =
                    rules.iter().rev().map(|rule| rule.matched(&path, file.is_dir()));
                let verdict = verdicts.find(|verdict| !verdict.is_none());
                verdict.map_or(DEPENDENCIES.contains(&&*name), |verdict| verdict.is_ignore())
            });
            if file.is_dir() && !ignored {
                deeper.push(Dir { path: path.clone(), rules: rules.clone() });
            }
            entries.push(Entry::new(path, &file, ignored));
        }
    }
}

fn ignore_file(dir: &Path) -> Arc<Gitignore> {
    let file = dir.join(".gitignore");
    Arc::new(if file.is_file() { Gitignore::new(file).0 } else { Gitignore::empty() })
}
