//! Walks a tree as ripgrep does, and also finds out what the ignore files hid.

use std::ffi::OsStr;
use std::fs::FileType;
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ignore::IncrementalIgnore;
use tokio_util::sync::CancellationToken;

use super::globs::Globs;
use super::skipped::{Reason, Skipped};
use crate::sys;
use crate::sys::threads::map_in_parallel;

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

/// What was met in a tree, or in one of its directories. What the globs exclude is not kept.
#[derive(Default)]
struct Findings {
    /// What the ignore files let through.
    visible: Vec<Entry>,
    /// What the ignore files hide.
    hidden: Vec<Entry>,
    unreadable: Vec<PathBuf>,
    /// Whether the ignore files let anything through but directories that are entered.
    has_content: bool,
    to_enter: Vec<Directory>,
}

impl Findings {
    fn absorb(&mut self, part: Self) {
        self.visible.extend(part.visible);
        self.hidden.extend(part.hidden);
        self.unreadable.extend(part.unreadable);
        self.has_content |= part.has_content;
        self.to_enter.extend(part.to_enter);
    }
}

struct Directory {
    path: PathBuf,
    /// These rules hold the ignore files of the directories above this one, and no others. So they
    /// are cheap to copy when this directory's own are added.
    rules_above: Arc<IncrementalIgnore>,
}

impl Walk<'_> {
    /// Reads the disk. What is asked for by name is included though it is ignored: an entry that a
    /// glob names, and all of a root that holds nothing else.
    pub fn run(&self) -> Tree {
        let mut tree = Tree::default();
        self.add_to(&mut tree, MAX_ENTRIES);
        tree.entries.sort_unstable_by(|a, b| sort_key(&a.path).cmp(sort_key(&b.path)));
        tree
    }

    fn add_to(&self, tree: &mut Tree, limit: usize) {
        let found = self.descend(limit.saturating_sub(tree.entries.len()));
        tree.is_cut |= tree.entries.len() + found.visible.len() >= limit;
        let hidden = if tree.is_cut { Vec::new() } else { found.hidden };
        if !found.has_content && !hidden.is_empty() {
            return Walk { obeys_ignore_files: false, ..*self }.add_to(tree, limit);
        }

        tree.entries.extend(found.visible);
        for path in found.unreadable {
            tree.skipped.add(Reason::Unreadable, path, true);
        }
        for entry in hidden {
            if !self.globs.ask_for(&entry.path, entry.kind.is_dir()) {
                tree.skipped.add(Reason::Ignored, entry.path, entry.kind.is_dir());
            } else if entry.kind.is_dir() {
                Walk { root: &entry.path, obeys_ignore_files: false, ..*self }.add_to(tree, limit);
            } else {
                tree.entries.push(entry);
            }
        }
    }

    /// Goes down level by level, until `room` entries are visible. The library's own walkers never
    /// tell what they ignore, and to find that out would take a second listing of every directory.
    fn descend(&self, room: usize) -> Findings {
        let mut found = Findings::default();
        let path = self.root.to_owned();
        if let Some(file) = self.root.metadata().ok().filter(|root| !root.is_dir()) {
            found.visible.push(Entry { path, kind: file.file_type() });
            return found;
        }
        let rules = self.ignore_rules().map(Arc::new);
        found.to_enter.extend(rules.map(|rules_above| Directory { path, rules_above }));
        let room = AtomicUsize::new(room);
        let mut depth = 0;
        while !found.to_enter.is_empty() {
            depth += 1;
            let level = std::mem::take(&mut found.to_enter).into_iter();
            for part in map_in_parallel(level, |directory| self.list(directory, depth, &room)) {
                found.absorb(part);
            }
        }
        found
    }

    fn ignore_rules(&self) -> Option<IncrementalIgnore> {
        let mut walk = sys::fs::project_walk(self.root);
        walk.standard_filters(self.obeys_ignore_files).hidden(false).build_matchers().pop()
    }

    /// Lists a directory whose entries lie at `depth`, and subtracts the visible ones from `room`.
    fn list(&self, directory: Directory, depth: usize, room: &AtomicUsize) -> Findings {
        let mut found = Findings::default();
        let room_left = room.load(Relaxed);
        if room_left == 0 || self.stop.is_cancelled() {
            return found;
        }
        let mut rules = Arc::unwrap_or_clone(directory.rules_above);
        let below_root = directory.path.strip_prefix(self.root).unwrap_or(&directory.path);
        let mut subdirectories = Vec::new();
        let listed = for_each_child(&directory.path, |name, entry| {
            let is_dir = entry.kind.is_dir();
            let is_wanted = !self.globs.exclude(&entry.path, is_dir);
            if self.obeys_ignore_files
                && (name == "node_modules"
                    || rules.matched(below_root.join(name), is_dir).is_ignore())
            {
                found.hidden.extend(is_wanted.then_some(entry));
                return Continue(());
            }
            if is_dir && is_wanted && Some(depth) != self.max_depth {
                subdirectories.push(entry.path.clone());
            } else {
                found.has_content = true;
            }
            found.visible.extend(is_wanted.then_some(entry));
            if found.visible.len() < room_left { Continue(()) } else { Break(()) }
        });
        found.unreadable.extend(listed.is_err().then_some(directory.path));
        let taken = found.visible.len();
        _ = room.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(taken)));
        let rules = Arc::new(rules);
        let to_enter = |path| Directory { path, rules_above: rules.clone() };
        found.to_enter = subdirectories.into_iter().map(to_enter).collect();
        found
    }
}

/// Hands each entry of `dir` to `take` with its name, but not the folders of version control.
fn for_each_child(
    dir: &Path,
    mut take: impl FnMut(&OsStr, Entry) -> ControlFlow<()>,
) -> io::Result<()> {
    for child in dir.read_dir()? {
        let child = child?;
        let name = child.file_name();
        // An entry without a type has just been deleted.
        if !is_version_control(&name)
            && let Ok(kind) = child.file_type()
            && take(&name, Entry { path: child.path(), kind }).is_break()
        {
            break;
        }
    }
    Ok(())
}

fn is_version_control(name: &OsStr) -> bool {
    name == ".git" || name == ".hg" || name == ".svn"
}

/// Comparing bytes is many times quicker than comparing paths by their components.
fn sort_key(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_globs_want_counts_against_the_limit() {
        let project = tempfile::tempdir().unwrap();
        let root = project.path();
        std::fs::create_dir(root.join("deep")).unwrap();
        for name in ["a.txt", "b.txt", "c.txt", "deep/d.rs"] {
            std::fs::write(root.join(name), "").unwrap();
        }
        let with_three_places = |glob| {
            let globs = &Globs::new(glob, None, root, ".").unwrap();
            let stop = &CancellationToken::new();
            let mut tree = Tree::default();
            Walk { root, globs, max_depth: None, obeys_ignore_files: false, stop }
                .add_to(&mut tree, 3);
            (tree.entries.iter().any(|entry| entry.path.ends_with("d.rs")), tree.is_cut)
        };
        assert_eq!(with_three_places("*.rs"), (true, false));
        assert_eq!(with_three_places(""), (false, true));
    }
}
