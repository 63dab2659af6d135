//! Walks a tree as ripgrep does, and also finds out what the ignore files hid.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::FileType;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::globs::Globs;
use super::skipped::{Reason, Skipped};
use crate::sys;

/// Every path is held in memory, so that results can be given in the order of their names.
pub const MAX_ENTRIES: usize = 500_000;

pub struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
}

pub struct Walk<'a> {
    pub root: &'a Path,
    pub globs: &'a Globs,
    /// A walk with a depth is a listing, which is small and so takes one thread.
    pub max_depth: Option<usize>,
    pub obeys_ignore_files: bool,
    pub stop: &'a CancellationToken,
}

#[derive(Default)]
pub struct Tree {
    /// What is below the root, in the order of the paths. A root that is a file is the only entry.
    pub entries: Vec<Entry>,
    pub skipped: Skipped,
    /// Whether the walk ended at `MAX_ENTRIES`.
    pub is_cut: bool,
}

/// What one pass of the walker met.
#[derive(Default)]
struct Pass {
    /// What the ignore files let through, whether or not the globs do.
    passed: Vec<Entry>,
    /// The directories in which ignore files were obeyed, each with how many entries it holds.
    entered: Vec<(PathBuf, usize)>,
    unreadable: Vec<PathBuf>,
    /// Whether anything passed but directories that were entered.
    has_content: bool,
}

impl Pass {
    /// The walker never reports what it ignores, so that is looked for in each directory of which
    /// fewer entries have passed than it holds.
    fn hidden(&self) -> Vec<Entry> {
        let mut passed_names: HashMap<&[u8], Vec<&[u8]>> = HashMap::new();
        for entry in &self.passed {
            let (parent, name) = parent_and_name(&entry.path);
            passed_names.entry(parent).or_default().push(name);
        }
        let mut hidden = Vec::new();
        for (dir, count) in &self.entered {
            let passed =
                passed_names.remove(parent_and_name(&dir.join("any")).0).unwrap_or_default();
            if passed.len() >= *count {
                continue;
            }
            let passed: HashSet<_> = passed.into_iter().collect();
            for child in children(dir).into_iter().flatten() {
                if !passed.contains(child.file_name().as_encoded_bytes()) {
                    hidden.extend(child.file_type().map(|kind| Entry { path: child.path(), kind }));
                }
            }
        }
        hidden
    }
}

impl Walk<'_> {
    /// Reads the disk. What is asked for by name is included though it is ignored: an entry that a
    /// glob names, and all of a root that holds nothing else.
    pub fn run(&self) -> Tree {
        let mut tree = Tree::default();
        self.add_to(&mut tree);
        tree.entries.sort_unstable_by(|a, b| sort_key(&a.path).cmp(sort_key(&b.path)));
        tree
    }

    fn add_to(&self, tree: &mut Tree) {
        let pass = self.pass(MAX_ENTRIES.saturating_sub(tree.entries.len()));
        tree.is_cut |= tree.entries.len() + pass.passed.len() >= MAX_ENTRIES;
        let hidden = if tree.is_cut { Vec::new() } else { pass.hidden() };
        if !pass.has_content && !hidden.is_empty() {
            return Walk { obeys_ignore_files: false, ..*self }.add_to(tree);
        }

        let is_wanted = |entry: &Entry| {
            !self.globs.exclude(&entry.path, entry.kind.is_dir()) || entry.path == self.root
        };
        tree.entries.extend(pass.passed.into_iter().filter(is_wanted));
        for path in pass.unreadable {
            tree.skipped.add(Reason::Unreadable, path, true);
        }
        for entry in hidden.into_iter().filter(is_wanted) {
            if !self.globs.ask_for(&entry.path, entry.kind.is_dir()) {
                tree.skipped.add(Reason::Ignored, entry.path, entry.kind.is_dir());
            } else if entry.kind.is_dir() {
                Walk { root: &entry.path, obeys_ignore_files: false, ..*self }.add_to(tree);
            } else {
                tree.entries.push(entry);
            }
        }
    }

    fn pass(&self, room: usize) -> Pass {
        let obeys = self.obeys_ignore_files;
        // Only with `require_git` does the walker stop at the repository's top, and leave a
        // `.gitignore` further up alone.
        let in_repository = sys::fs::is_in_repository(self.root);
        let mut walker = WalkBuilder::new(self.root);
        walker.standard_filters(obeys).hidden(false).require_git(in_repository);
        walker.current_dir(self.root).max_depth(self.max_depth).filter_entry(move |entry| {
            let name = entry.file_name();
            !is_version_control(name) && (name != "node_modules" || !obeys)
        });

        let pass = Mutex::new(Pass::default());
        if self.max_depth.is_some() {
            for entry in walker.build() {
                if self.visit(entry, &pass, room) == WalkState::Quit {
                    break;
                }
            }
        } else {
            walker.build_parallel().run(|| Box::new(|entry| self.visit(entry, &pass, room)));
        }
        pass.into_inner()
    }

    fn visit(
        &self,
        entry: Result<DirEntry, ignore::Error>,
        pass: &Mutex<Pass>,
        room: usize,
    ) -> WalkState {
        // A directory that cannot be read is noted when it is entered, below.
        let Ok(entry) = entry else { return WalkState::Continue };
        let Some(kind) = entry.file_type() else { return WalkState::Continue };
        let is_root_dir = entry.depth() == 0 && kind.is_dir();
        let is_entered = kind.is_dir()
            && Some(entry.depth()) != self.max_depth
            && (is_root_dir || !self.globs.exclude(entry.path(), true));
        let path = entry.into_path();
        let count = |children| if self.obeys_ignore_files { Iterator::count(children) } else { 0 };
        let children = is_entered.then(|| children(&path).map(count));

        let mut pass = pass.lock();
        match children {
            Some(Ok(count)) => pass.entered.push((path.clone(), count)),
            Some(Err(_)) => pass.unreadable.push(path.clone()),
            None => pass.has_content = true,
        }
        if !is_root_dir {
            pass.passed.push(Entry { path, kind });
        }
        if pass.passed.len() >= room || self.stop.is_cancelled() {
            pass.entered.clear();
            return WalkState::Quit;
        }
        if is_entered { WalkState::Continue } else { WalkState::Skip }
    }
}

/// What the directory holds that an ignore file could hide.
fn children(dir: &Path) -> std::io::Result<impl Iterator<Item = std::fs::DirEntry> + use<>> {
    Ok(dir.read_dir()?.flatten().filter(|child| !is_version_control(&child.file_name())))
}

fn parent_and_name(path: &Path) -> (&[u8], &[u8]) {
    let bytes = sort_key(path);
    bytes.split_at(memchr::memrchr(MAIN_SEPARATOR as u8, bytes).map_or(0, |at| at + 1))
}

fn is_version_control(name: &OsStr) -> bool {
    name == ".git" || name == ".hg" || name == ".svn"
}

/// Comparing bytes is many times quicker than comparing paths by their components.
fn sort_key(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
