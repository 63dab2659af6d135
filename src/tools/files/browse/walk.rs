//! Walks a tree as ripgrep does, and also finds out what the ignore files hid.

use std::ffi::OsStr;
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ignore::{IncrementalIgnore, WalkBuilder};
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

/// What one pass over a tree, or over one of its directories, met.
#[derive(Default)]
struct Pass {
    /// What the ignore files let through, whether or not the globs do.
    passed: Vec<Entry>,
    /// What the ignore files did not let through.
    hidden: Vec<Entry>,
    unreadable: Vec<PathBuf>,
    /// Whether anything passed but directories that are entered.
    has_content: bool,
    to_enter: Vec<Directory>,
}

impl Pass {
    fn absorb(&mut self, part: Self) {
        self.passed.extend(part.passed);
        self.hidden.extend(part.hidden);
        self.unreadable.extend(part.unreadable);
        self.has_content |= part.has_content;
        self.to_enter.extend(part.to_enter);
    }
}

struct Directory {
    path: PathBuf,
    /// It has read the ignore files of the directories above this one, and of no others. So it is
    /// cheap to copy for this directory's own.
    rules_above: Arc<IncrementalIgnore>,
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
        let hidden = if tree.is_cut { Vec::new() } else { pass.hidden };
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

    /// Goes down level by level. The library's own walkers never tell what they ignore, and to find
    /// that out afterwards would take a second listing of every directory.
    fn pass(&self, room: usize) -> Pass {
        let mut pass = Pass::default();
        let path = self.root.to_owned();
        if let Some(file) = self.root.metadata().ok().filter(|root| !root.is_dir()) {
            pass.passed.push(Entry { path, kind: file.file_type() });
            return pass;
        }
        let rules = self.ignore_rules().map(Arc::new);
        pass.to_enter.extend(rules.map(|rules_above| Directory { path, rules_above }));
        let room = AtomicUsize::new(room);
        let mut depth = 0;
        while !pass.to_enter.is_empty() {
            depth += 1;
            let level = std::mem::take(&mut pass.to_enter).into_iter();
            let visit = |directory: Directory| {
                let unreadable =
                    || Pass { unreadable: vec![directory.path.clone()], ..Pass::default() };
                self.visit(&directory, depth, &room).unwrap_or_else(|_| unreadable())
            };
            sys::threads::map_in_parallel(level, visit)
                .into_iter()
                .for_each(|part| pass.absorb(part));
        }
        pass
    }

    fn ignore_rules(&self) -> Option<IncrementalIgnore> {
        // Only with `require_git` do the rules stop at the repository's top, and leave a
        // `.gitignore` further up alone.
        let in_repository = sys::fs::is_in_repository(self.root);
        let mut builder = WalkBuilder::new(self.root);
        builder.standard_filters(self.obeys_ignore_files).hidden(false).require_git(in_repository);
        builder.current_dir(self.root).build_matchers().pop()
    }

    /// Sorts what a directory holds, which lies at `depth`, and counts what passes off `room`.
    fn visit(&self, directory: &Directory, depth: usize, room: &AtomicUsize) -> io::Result<Pass> {
        let mut pass = Pass::default();
        let room_left = room.load(Relaxed);
        if room_left == 0 || self.stop.is_cancelled() {
            return Ok(pass);
        }
        let mut rules = IncrementalIgnore::clone(&directory.rules_above);
        let below_root = directory.path.strip_prefix(self.root).unwrap_or(&directory.path);
        let mut subdirectories = Vec::new();
        for child in directory.path.read_dir()? {
            let child = child?;
            let name = child.file_name();
            // A file without a type has just been deleted.
            let Some(kind) = child.file_type().ok().filter(|_| !is_version_control(&name)) else {
                continue;
            };
            let path = child.path();
            if self.obeys_ignore_files
                && (name == "node_modules"
                    || rules.matched(below_root.join(name), kind.is_dir()).is_ignore())
            {
                pass.hidden.push(Entry { path, kind });
                continue;
            }
            if kind.is_dir() && Some(depth) != self.max_depth && !self.globs.exclude(&path, true) {
                subdirectories.push(path.clone());
            } else {
                pass.has_content = true;
            }
            pass.passed.push(Entry { path, kind });
            if pass.passed.len() == room_left {
                break;
            }
        }
        _ = room
            .fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(pass.passed.len())));
        let rules = Arc::new(rules);
        let to_enter = |path| Directory { path, rules_above: rules.clone() };
        pass.to_enter = subdirectories.into_iter().map(to_enter).collect();
        Ok(pass)
    }
}

fn is_version_control(name: &OsStr) -> bool {
    name == ".git" || name == ".hg" || name == ".svn"
}

/// Comparing bytes is many times quicker than comparing paths by their components.
fn sort_key(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
