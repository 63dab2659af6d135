//! Finds what a model probably meant by a path that does not exist.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::DirEntry;

use super::target::Target;
use crate::session::Session;
use crate::{policy, sys, text};

/// This many entries are looked at beside the missing path, and as many again in the roots.
const MOST_ENTRIES: usize = 20_000;
const MOST_NAMED: usize = 3;
const NOT_ENTERED: [&str; 4] = [".git", ".hg", ".svn", "node_modules"];

/// If a call's `result` says that one of its `paths` does not exist, this gives a line with the
/// paths that are like it. It names only what is in the roots and may be read.
pub async fn similar_paths(
    session: &Arc<Session>,
    paths: Vec<PathBuf>,
    result: &str,
) -> Option<String> {
    let workspace = session.workspace();
    let mut targets = paths.into_iter().map(|path| Target::new(&workspace, path));
    let missing = targets.find(|target| result.lines().any(|line| line == target.missing()))?;
    let owner = session.clone();
    let names = sys::blocking(move || likeliest(&owner, &missing.path)).await;
    (!names.is_empty()).then(|| session.redact(&format!("\nSimilar paths: {}", names.join(", "))))
}

/// This blocks.
fn likeliest(session: &Session, wanted: &Path) -> Vec<String> {
    let workspace = session.workspace();
    // The siblings are listed apart, since the walk of a large project may end before them.
    let folder = wanted.parent().filter(|folder| workspace.contains(folder));
    let siblings = folder.into_iter().flat_map(|folder| walk(folder, Some(1))).take(MOST_ENTRIES);
    let others = workspace.roots.iter().flat_map(|root| walk(root, None)).take(MOST_ENTRIES);
    let ranked = |entry: DirEntry| Some((Rank::of(entry.path(), wanted)?, entry.into_path()));
    let mut found: Vec<_> = siblings.chain(others).filter_map(ranked).collect();
    found.sort_unstable();
    found.dedup();

    let readable = policy::readable(session);
    let paths = found.into_iter().map(|(_, path)| path).filter(|path| readable(path));
    let name = |path: PathBuf| {
        text::one_line(&workspace.short(&path), 300) + if path.is_dir() { "/" } else { "" }
    };
    paths.take(MOST_NAMED).map(name).collect()
}

fn walk(root: &Path, max_depth: Option<usize>) -> impl Iterator<Item = DirEntry> + use<> {
    let mut walker = sys::fs::project_walk(root);
    walker.hidden(false).max_depth(max_depth);
    walker.filter_entry(|entry| NOT_ENTERED.iter().all(|name| entry.file_name() != *name));
    walker.build().flatten().filter(|entry| entry.depth() > 0)
}

/// The likelier path has the lower rank.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many of the folders above the two have the same names, counted upwards.
    same_folders: Reverse<usize>,
    /// By how many letters the names differ.
    slips: usize,
    /// How many folders the two paths begin with alike.
    shared_start: Reverse<usize>,
    depth: usize,
}

impl Rank {
    /// A path is similar if it has the wanted name. In a folder of the wanted name, it is enough to
    /// have another extension, or a slip of the pen.
    fn of(path: &Path, wanted: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_lowercase();
        let wanted_name = wanted.file_name()?.to_str()?.to_lowercase();
        let upwards = path.iter().rev().zip(wanted.iter().rev()).skip(1);
        let same_folders = upwards.take_while(|(one, other)| one == other).count();
        if path == wanted || (same_folders == 0 && name != wanted_name) {
            return None;
        }
        let stem = wanted.file_stem()?;
        let slips = strsim::osa_distance(&name, &wanted_name);
        // In a short name, one letter makes another name.
        let is_alike = slips <= (stem.len() / 4).min(2) || path.file_stem() == Some(stem);
        let shared_start = path.iter().zip(wanted).take_while(|(one, other)| one == other).count();
        is_alike.then(|| Self {
            same_folders: Reverse(same_folders),
            slips,
            shared_start: Reverse(shared_start),
            depth: path.iter().count(),
        })
    }
}
