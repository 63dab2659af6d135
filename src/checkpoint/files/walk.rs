//! Lists the files that a call may change, without reading them.
//!
//! This is not the `ignore` crate's walker, since that does not tell what it skips.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use std::{fs, io};

use super::entry::{Entry, FileTime, hash};
use super::ignoring::{ExcludeFiles, IgnoreRules, Repository};
use crate::checkpoint::error::Error;
use crate::checkpoint::platform;
use crate::checkpoint::progress::Progress;
use crate::checkpoint::store::{Stamps, Store};
use crate::checkpoint::version::FileKind;
use crate::config::Config;
use crate::policy;
use crate::session::Session;
use crate::sys::threads::map_in_parallel;

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;
/// The folders in which version control keeps its own data.
const REPOSITORY_FOLDERS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// What a call may change.
#[derive(Clone)]
pub enum Scope {
    /// Anything under the session's roots. Ignored files and secrets are not covered.
    Project,
    /// These paths, wherever they are, and the folders above them.
    Edited(Vec<PathBuf>),
    /// The same for the two ends of a move, which needs no copy of a secret.
    Moved(Vec<PathBuf>),
}

/// What decides which of a session's files are covered.
pub struct Project {
    pub store: Store,
    /// The session's roots, less those that hold the home folder.
    pub roots: Vec<PathBuf>,
    /// A root was left out because it holds the home folder.
    pub spares_home: bool,
    /// This is `~/.chatcli` with its links resolved, which is no part of a project that holds it.
    pub own_folder: PathBuf,
    max_files: usize,
    max_bytes: u64,
    config: Arc<Config>,
    exclude_files: Arc<ExcludeFiles>,
    is_secret: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

impl Project {
    pub fn of(session: &Session, exclude_files: Arc<ExcludeFiles>) -> Self {
        let config = session.config();
        let workspace = session.workspace();
        let home = workspace.resolve(config.home());
        let mut roots = workspace.roots.clone();
        roots.retain(|root| !home.starts_with(root));
        Self {
            store: Store::of(session),
            spares_home: roots.len() < workspace.roots.len(),
            roots,
            own_folder: workspace.resolve(config.dir()),
            max_files: MAX_FILES,
            max_bytes: MAX_BYTES,
            config,
            exclude_files,
            is_secret: Box::new(policy::secret_test(session)),
        }
    }

    /// Doubles the limits, so that the command which takes a project past them can still be undone.
    pub fn allow_growth(&mut self) {
        self.max_files = 2 * MAX_FILES;
        self.max_bytes = 2 * MAX_BYTES;
    }

    /// Lists the scope. A file that `known` has a stamp for gets its blob.
    pub fn list(
        &self,
        scope: &Scope,
        known: &Stamps,
        progress: &Progress,
    ) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        match scope {
            Scope::Project if self.roots.is_empty() => return Err(Error::HomeFolder),
            Scope::Project => {
                let now = FileTime::new(SystemTime::now());
                let walk = Walk { project: self, known, progress, now, count: AtomicUsize::new(0) };
                listing = walk.list()?;
            }
            Scope::Edited(paths) => listing.add_with_ancestors(paths),
            Scope::Moved(paths) => {
                listing.add_with_ancestors(paths);
                if paths.iter().any(|path| (self.is_secret)(path)) {
                    let entries = listing.folders.values_mut().flatten();
                    entries.for_each(|entry| entry.covered &= entry.is_folder());
                }
            }
        }
        Ok(listing)
    }

    fn rules_of(&self, repository: &Repository) -> IgnoreRules {
        IgnoreRules::of_repository(repository, &self.exclude_files, &self.config)
    }
}

#[derive(Default)]
pub struct Listing {
    /// The entries of each folder, sorted by name.
    pub folders: HashMap<PathBuf, Vec<Entry>>,
    /// The git repositories in the project and around it.
    pub repositories: Vec<Repository>,
}

impl Listing {
    pub fn entry(&self, path: &Path) -> Option<&Entry> {
        let entries = self.folders.get(path.parent()?)?;
        entries.get(position(entries, path.file_name()?).ok()?)
    }

    pub fn entry_mut(&mut self, path: &Path) -> Option<&mut Entry> {
        let entries = self.folders.get_mut(path.parent()?)?;
        let index = position(entries, path.file_name()?).ok()?;
        entries.get_mut(index)
    }

    /// Adds an entry, unless the path has one.
    pub fn insert(&mut self, path: &Path, entry: Entry) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return };
        let entries = self.folders.entry(folder.to_owned()).or_default();
        if let Err(index) = position(entries, name) {
            entries.insert(index, Entry { name: name.to_owned(), ..entry });
        }
    }

    /// Each entry with its folder.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.folders.iter().flat_map(|(folder, entries)| {
            entries.iter().map(move |entry| (folder.as_path(), entry))
        })
    }

    /// The topmost paths at or below `path` that are not covered, or cannot be opened.
    pub fn uncovered_below(&self, path: &Path) -> Vec<PathBuf> {
        let is_readable =
            |entry: &Entry| entry.mode.kind() != FileKind::File || platform::open(path).is_ok();
        if !self.entry(path).is_some_and(|entry| entry.covered && is_readable(entry)) {
            return vec![path.to_owned()];
        }
        let entries = self.folders.get(path).into_iter().flatten();
        entries.flat_map(|entry| self.uncovered_below(&path.join(&entry.name))).collect()
    }

    /// Adds the paths and the folders above them, but nothing that is behind a link.
    fn add_with_ancestors(&mut self, paths: &[PathBuf]) {
        let mut real_folders = BTreeSet::new();
        for path in paths.iter().flat_map(|path| path.ancestors()).collect::<BTreeSet<_>>() {
            let Some(parent) = path.parent() else {
                real_folders.insert(path);
                continue;
            };
            if real_folders.contains(parent)
                && let Ok(entry) = Entry::at(path)
            {
                if entry.is_folder() {
                    real_folders.insert(path);
                }
                self.insert(path, entry);
            }
        }
    }
}

pub fn position(entries: &[Entry], name: &OsStr) -> Result<usize, usize> {
    entries.binary_search_by(|entry| entry.name.as_os_str().cmp(name))
}

/// One walk over a project's roots.
struct Walk<'a> {
    project: &'a Project,
    known: &'a Stamps,
    progress: &'a Progress,
    now: FileTime,
    /// The covered files so far. The walk ends early once they are too many.
    count: AtomicUsize,
}

/// A folder that is yet to be read, with the rules from above it.
struct Unread {
    path: PathBuf,
    rules: IgnoreRules,
}

#[derive(Default)]
struct FolderContents {
    entries: Vec<Entry>,
    subfolders: Vec<Unread>,
    repository: Option<Repository>,
}

impl Walk<'_> {
    fn list(self) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        let mut unread = Vec::new();
        let mut roots = Vec::new();
        for root in &self.project.roots {
            // A root that a command has removed has no entry, like any other folder.
            let Some(entry) = crate::sys::fs::optional(Entry::at(root))? else { continue };
            if entry.is_folder() {
                unread.push(self.start_at(root, &mut listing));
            }
            roots.push((root, entry));
        }
        let mut unreadable = Vec::new();
        let mut folder_count = 0;
        while !unread.is_empty() {
            let level = std::mem::take(&mut unread).into_iter();
            for (path, contents) in map_in_parallel(level, |folder| self.read_unless_over(folder)) {
                let Ok(contents) = contents else {
                    unreadable.push(path);
                    continue;
                };
                listing.folders.insert(path, contents.entries);
                listing.repositories.extend(contents.repository);
                unread.extend(contents.subfolders);
                folder_count += 1;
            }
            self.progress.check()?;
            if self.count.load(Ordering::Relaxed).max(folder_count + unread.len())
                > self.project.max_files
            {
                return Err(Error::TooLarge);
            }
        }
        for (root, entry) in roots {
            listing.insert(root, entry);
        }
        for path in unreadable {
            if let Some(entry) = listing.entry_mut(&path) {
                entry.covered = false;
            }
        }
        let covered = listing.entries().filter(|(_, entry)| entry.covered);
        if covered.map(|(_, entry)| entry.size).sum::<u64>() > self.project.max_bytes {
            return Err(Error::TooLarge);
        }
        Ok(listing)
    }

    /// A root, with the rules of the repository that it lies in.
    fn start_at(&self, root: &Path, listing: &mut Listing) -> Unread {
        let mut rules = IgnoreRules::default();
        if Repository::at(root).is_none()
            && let Some(repository) = root.ancestors().find_map(Repository::at)
        {
            rules = self.project.rules_of(&repository).down_to(&repository, root);
            listing.repositories.push(repository);
        }
        Unread { path: root.to_owned(), rules }
    }

    fn read_unless_over(&self, folder: Unread) -> (PathBuf, io::Result<FolderContents>) {
        if self.progress.check().is_err()
            || self.count.load(Ordering::Relaxed) > self.project.max_files
        {
            return (folder.path, Err(io::ErrorKind::Interrupted.into()));
        }
        let contents = self.read(&folder.path, folder.rules);
        (folder.path, contents)
    }

    fn read(&self, folder: &Path, mut rules: IgnoreRules) -> io::Result<FolderContents> {
        let named = |child: fs::DirEntry| (child.file_name(), child);
        let children = fs::read_dir(folder)?.map(|child| child.map(named));
        let children = children.collect::<io::Result<Vec<_>>>()?;
        let holds = |wanted: &str| children.iter().any(|(name, _)| name == wanted);
        let mut contents = FolderContents::default();
        if holds(".git")
            && let Some(repository) = Repository::at(folder)
        {
            rules = self.project.rules_of(&repository);
            contents.repository = Some(repository);
        }
        if holds(".gitignore") {
            rules.add_gitignore(folder);
        }

        let folder_hash = hash(folder);
        let prefix = folder.join("").into_os_string();
        let mut path = prefix.clone();
        contents.entries.reserve_exact(children.len());
        for (name, child) in children {
            // Any other failure must not look like a removal, so it makes the whole folder unknown.
            let Some(metadata) = crate::sys::fs::optional(child.metadata())? else { continue };
            path.clone_from(&prefix);
            path.push(&name);
            if path == self.project.own_folder.as_os_str() {
                continue;
            }
            let mut entry = Entry::new(folder_hash, name, &metadata, self.now);
            self.decide_coverage(&mut entry, Path::new(&path), &rules);
            if entry.is_folder() && entry.covered {
                contents
                    .subfolders
                    .push(Unread { path: path.clone().into(), rules: rules.clone() });
            }
            contents.entries.push(entry);
        }
        let files = contents.entries.iter().filter(|entry| entry.covered && !entry.is_folder());
        self.count.fetch_add(files.count(), Ordering::Relaxed);
        contents.entries.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(contents)
    }

    fn decide_coverage(&self, entry: &mut Entry, path: &Path, rules: &IgnoreRules) {
        if REPOSITORY_FOLDERS.iter().any(|name| entry.name == *name) {
            entry.covered = false;
            // Even `git status` writes there, so only its coming and going is worth a word.
            entry.modified = FileTime::default();
        }
        entry.covered = entry.covered && !rules.ignores(path, &entry.name, entry.is_folder());
        if !entry.covered || entry.is_folder() {
            return;
        }
        match self.known.get(&entry.stamp) {
            Some(known) => {
                entry.blob = Some(known.blob);
                if known.has_extended_attributes {
                    entry.read_attributes(path);
                }
            }
            // A secret never gets a stamp, so only a file without one need be asked about.
            None if entry.mode.kind() == FileKind::File => {
                entry.covered = !(self.project.is_secret)(path);
            }
            None => {}
        }
    }
}
