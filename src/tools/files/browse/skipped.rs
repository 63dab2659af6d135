//! What a search or a listing passed over, so that the model does not take silence for absence.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::session::Workspace;
use crate::text;

/// A note names this many paths for each reason, and counts the rest.
const MAX_NAMED: usize = 6;
const MAX_NAME_CHARACTERS: usize = 60;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Reason {
    Ignored,
    Link,
    Unreadable,
    NeedsPermission,
    Binary,
}

/// For each reason, the paths, each with whether it is a directory.
#[derive(Default)]
pub struct Skipped(BTreeMap<Reason, Vec<(PathBuf, bool)>>);

impl Skipped {
    pub fn add(&mut self, reason: Reason, path: PathBuf, is_dir: bool) {
        self.0.entry(reason).or_default().push((path, is_dir));
    }

    /// One line in brackets, or nothing if nothing was skipped.
    pub fn note(self, workspace: &Workspace) -> String {
        let describe = |(reason, paths): (Reason, Vec<_>)| match reason {
            Reason::Ignored => format!("ignored: {}", names(paths, workspace)),
            Reason::Link => format!("links: {}", names(paths, workspace)),
            Reason::Unreadable => format!("unreadable: {}", names(paths, workspace)),
            // A rule that keeps a file from the model keeps its name from it as well.
            Reason::NeedsPermission => format!("needing permission: {}", paths.len()),
            Reason::Binary => format!("binary: {}", names(paths, workspace)),
        };
        let parts: Vec<String> = self.0.into_iter().map(describe).collect();
        if parts.is_empty() {
            return String::new();
        }
        format!("[Skipped, unless named in dir: {}]\n", parts.join("; "))
    }
}

/// The paths nearest to the top come first, since they hide the most.
fn names(mut paths: Vec<(PathBuf, bool)>, workspace: &Workspace) -> String {
    paths.sort_by_cached_key(|(path, is_dir)| (path.components().count(), !is_dir, path.clone()));
    let name = |(path, is_dir): &(PathBuf, bool)| {
        let name = text::one_line(&workspace.short(path), MAX_NAME_CHARACTERS);
        if *is_dir { name + "/" } else { name }
    };
    let mut kinds = HashSet::new();
    let is_first_of_kind = |(path, is_dir): &&(PathBuf, bool)| {
        // A folder's images or compiled files come by the dozen, and one name stands for them all.
        *is_dir
            || path.extension().is_none_or(|kind| {
                kinds.insert((path.parent().map(Path::to_owned), kind.to_owned()))
            })
    };
    let named: Vec<_> = paths.iter().filter(is_first_of_kind).take(MAX_NAMED).map(name).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
