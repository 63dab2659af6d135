//! The entries in which two listings differ.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::walk::{Listing, position};

pub type Entries = BTreeMap<PathBuf, Entry>;

/// A path that has changed is on both sides, and one that has not is on neither.
#[derive(Default)]
pub struct Difference {
    pub old: Entries,
    pub new: Entries,
}

impl Difference {
    pub fn between(before: &Listing, after: &Listing) -> Self {
        Self { old: only_in(before, after), new: only_in(after, before) }
    }
}

fn only_in(listing: &Listing, other: &Listing) -> Entries {
    let mut found = Entries::new();
    for (folder, entries) in &listing.folders {
        let others = other.folders.get(folder).map_or(&[][..], Vec::as_slice);
        for (index, entry) in entries.iter().enumerate() {
            // Mostly nothing has come or gone, and then the counterpart is at the same index.
            let beside = others.get(index).filter(|other| other.name == entry.name);
            let counterpart = beside.or_else(|| others.get(position(others, &entry.name).ok()?));
            if !counterpart.is_some_and(|other| entry.is_same_as(other)) {
                found.insert(folder.join(&entry.name), entry.clone());
            }
        }
    }
    found
}

/// Whether the path is in a folder whose entries this side has not listed.
pub fn is_unlisted(side: &Entries, path: &Path) -> bool {
    let mut above = path.ancestors().skip(1).filter_map(|folder| side.get(folder));
    above.any(|entry| entry.is_folder() && !entry.covered)
}

/// The items at and below a path, with each folder before what it holds.
pub fn subtree<'a, T>(
    items: &'a BTreeMap<PathBuf, T>,
    top: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    let from_top = items.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
    from_top.take_while(move |(path, _)| path.starts_with(top))
}

/// Where `path`, which is at or below `from`, is once `from` has become `to`.
pub fn moved_path(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(rest) if !rest.as_os_str().is_empty() => to.join(rest),
        _ => to.to_owned(),
    }
}

#[cfg(test)]
impl Difference {
    pub fn of(old: &[(&str, Entry)], new: &[(&str, Entry)]) -> Self {
        let side = |entries: &[(&str, Entry)]| {
            entries.iter().map(|(path, entry)| (PathBuf::from(path), entry.clone())).collect()
        };
        Self { old: side(old), new: side(new) }
    }
}
