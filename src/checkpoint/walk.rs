//! Lists the files that a call may change, without opening them. Everything here blocks.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ignore::gitignore::Gitignore;

use super::Error;
use super::store::{Blob, Version};

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;
pub const MAX_FILE: u64 = 32 << 20;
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

/// The entries of each directory, sorted by name; `None` if it cannot be read.
pub type Listings = HashMap<PathBuf, Option<Vec<Entry>>>;

#[derive(Default, PartialEq)]
pub struct Entry {
    pub name: OsString,
    /// A file has no blob until its content is stored.
    pub version: Version,
    pub size: u64,
    /// Differs whenever the content does, if `settled`.
    pub stamp: u64,
    /// False if it could change again within the same tick of the clock, and keep its stamp.
    pub settled: bool,
    /// Neither ignored nor impossible to store.
    pub covered: bool,
}

/// A directory to be read, with the ignore files that apply, outermost first, if any are to.
struct Dir {
    path: PathBuf,
    rules: Option<Vec<Arc<Gitignore>>>,
}

/// Not the `ignore` crate's walker, which does not tell what it skips.
pub struct Walk {
    /// Our own directory, which is no part of a project that holds it.
    ours: PathBuf,
    known: HashMap<u64, Blob>,
    started: Duration,
    count: AtomicUsize,
}

impl Walk {
    pub fn new(ours: PathBuf, known: HashMap<u64, Blob>) -> Self {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { ours, known, started, count: AtomicUsize::new(0) }
    }

    pub fn list(self, roots: &[PathBuf], scope: &Scope) -> Result<Listings, Error> {
        let (mut listings, mut dirs) = match scope {
            Scope::Project => (Listings::new(), roots.iter().map(|root| top(root)).collect()),
            Scope::Trees(paths) => self.named(paths),
            Scope::Paths(paths) => (self.named(paths).0, Vec::new()),
        };
        while !dirs.is_empty() {
            for (listed, deeper) in self.level(&std::mem::take(&mut dirs)) {
                listings.extend(listed);
                dirs.extend(deeper);
            }
        }
        let entries = listings.values().flatten().flatten();
        let bytes: u64 = entries.filter(|entry| entry.covered).map(|entry| entry.size).sum();
        if self.count.into_inner() > MAX_FILES || bytes > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        Ok(listings)
    }

    /// The paths and their ancestors, never through a link; and those paths that are directories.
    fn named(&self, paths: &[PathBuf]) -> (Listings, Vec<Dir>) {
        let (mut listings, mut real_dirs) = (Listings::new(), BTreeSet::new());
        for path in paths.iter().flat_map(|path| path.ancestors()).collect::<BTreeSet<_>>() {
            let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
                real_dirs.insert(path);
                continue;
            };
            let Some(Ok(file)) = real_dirs.contains(parent).then(|| path.symlink_metadata()) else {
                continue;
            };
            let entry = self.entry(hash(parent), name.to_owned(), &file, false);
            listings.entry(parent.to_owned()).or_default().get_or_insert_default().push(entry);
            real_dirs.extend(file.is_dir().then_some(path));
        }
        let dirs = paths.iter().filter(|path| real_dirs.contains(path.as_path()));
        (listings, dirs.map(|path| Dir { path: path.clone(), rules: None }).collect())
    }

    /// Reads directories side by side, until there are too many files.
    fn level(&self, dirs: &[Dir]) -> Vec<(Listings, Vec<Dir>)> {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut listings, mut deeper) = (Listings::new(), Vec::new());
            while let Some(dir) = dirs.get(next.fetch_add(1, Relaxed))
                && self.count.load(Relaxed) <= MAX_FILES
            {
                listings.insert(dir.path.clone(), self.read(dir, &mut deeper));
            }
            (listings, deeper)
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

    fn read(&self, dir: &Dir, deeper: &mut Vec<Dir>) -> Option<Vec<Entry>> {
        let children = fs::read_dir(&dir.path).ok()?.flatten();
        let children: Vec<_> = children.map(|child| (child.file_name(), child)).collect();
        let mut rules = dir.rules.clone();
        if let Some(rules) = &mut rules
            && children.iter().any(|(name, _)| name == ".gitignore")
        {
            rules.extend(ignore_file(&dir.path));
        }
        let (mut entries, mut path) = (Vec::with_capacity(children.len()), OsString::new());
        let (place, prefix) = (hash(&dir.path), dir.path.join("").into_os_string());
        for (name, child) in children {
            let Ok(file) = child.metadata() else { continue };
            path.clone_from(&prefix);
            path.push(&name);
            let among = |names: &[&str]| names.iter().any(|listed| name == *listed);
            if rules.is_some() && (among(&REPOSITORIES) || path == self.ours.as_os_str()) {
                continue;
            }
            let ignored = rules.as_ref().is_some_and(|rules| {
                let mut verdicts =
                    rules.iter().rev().map(|rule| rule.matched(&path, file.is_dir()));
                let verdict = verdicts.find(|verdict| !verdict.is_none());
                verdict.map_or_else(|| among(&DEPENDENCIES), |verdict| verdict.is_ignore())
            });
            let entry = self.entry(place, name, &file, ignored);
            if file.is_dir() && entry.covered {
                deeper.push(Dir { path: path.clone().into(), rules: rules.clone() });
            }
            entries.push(entry);
        }
        self.count.fetch_add(entries.iter().filter(|entry| entry.covered).count(), Relaxed);
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Some(entries)
    }

    /// `place` is the hash of its directory.
    fn entry(&self, place: u64, name: OsString, file: &Metadata, ignored: bool) -> Entry {
        let (mode, inode, changed) = identity(file);
        let facts = (place, &name, inode, changed, file.modified().ok(), file.len());
        let stamp = if file.is_dir() { 0 } else { hash(facts) };
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
        let storable =
            file.is_dir() || file.is_symlink() || (file.is_file() && file.len() <= MAX_FILE);
        Entry {
            version: Version { mode, blob: self.known.get(&stamp).copied() },
            size: file.len(),
            stamp,
            settled: changed + tick < self.started,
            covered: storable && !ignored && name.to_str().is_some(),
            name,
        }
    }
}

/// A root, with the ignore files above it in its repository.
fn top(root: &Path) -> Dir {
    let height = root.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let mut rules: Vec<_> = root.ancestors().skip(1).take(height).filter_map(ignore_file).collect();
    rules.reverse();
    Dir { path: root.to_owned(), rules: Some(rules) }
}

fn ignore_file(dir: &Path) -> Option<Arc<Gitignore>> {
    let file = dir.join(".gitignore");
    file.is_file().then(|| Arc::new(Gitignore::new(file).0))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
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
