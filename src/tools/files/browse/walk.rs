//! Walks a tree as ripgrep does, and also finds out what the ignore files hid.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::globs::Globs;
use super::skipped::{Reason, Skipped};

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
    /// All that the entered directories hold. The walker never reports what it ignores, so that is
    /// found as the difference between this and `passed`.
    present: Vec<Entry>,
    unreadable: Vec<PathBuf>,
    /// Whether anything passed but directories that were entered.
    has_content: bool,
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
        let passed: HashSet<&OsStr> = pass.passed.iter().map(|it| it.path.as_os_str()).collect();
        let mut hidden = pass.present;
        hidden.retain(|entry| !tree.is_cut && !passed.contains(entry.path.as_os_str()));
        if !pass.has_content && !hidden.is_empty() {
            return Walk { obeys_ignore_files: false, ..*self }.add_to(tree);
        }

        let is_wanted = |entry: &Entry| {
            entry.path == self.root || !self.globs.exclude(&entry.path, entry.kind.is_dir())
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
        let in_repository = self.root.ancestors().any(|dir| dir.join(".git").exists());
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
        let children = is_entered.then(|| self.children(&path));

        let mut pass = pass.lock();
        match children {
            Some(Ok(children)) => pass.present.extend(children),
            Some(Err(_)) => pass.unreadable.push(path.clone()),
            None => pass.has_content = true,
        }
        if !is_root_dir {
            pass.passed.push(Entry { path, kind });
        }
        if pass.passed.len() >= room || self.stop.is_cancelled() {
            pass.present.clear();
            return WalkState::Quit;
        }
        if is_entered { WalkState::Continue } else { WalkState::Skip }
    }

    /// What the directory holds that an ignore file could hide.
    fn children(&self, dir: &Path) -> std::io::Result<Vec<Entry>> {
        let children = dir.read_dir()?.flatten();
        if !self.obeys_ignore_files {
            return Ok(Vec::new());
        }
        let children = children.filter(|child| !is_version_control(&child.file_name()));
        let entry = |child: std::fs::DirEntry| {
            Some(Entry { path: child.path(), kind: child.file_type().ok()? })
        };
        Ok(children.filter_map(entry).collect())
    }
}

fn is_version_control(name: &OsStr) -> bool {
    matches!(name.to_str(), Some(".git" | ".hg" | ".svn"))
}

/// Comparing bytes is many times quicker than comparing paths by their components.
fn sort_key(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
