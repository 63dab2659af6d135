//! Works out which of a command's files came from a place that checkpoints do not cover.
//!
//! Taking such a file away could leave its content nowhere. No single sign finds them all, so there
//! are three: the file is older than the command, it carries an old time as a move between disks
//! leaves it, or something uncovered that it could have been made from is gone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use globset::Glob;

use super::departures::find_departures;
use super::difference::{Difference, Entries};
use super::entry::{Entry, FileTime};
use super::snapshot::Snapshot;
use super::walk::Listing;
use crate::checkpoint::record::{Departure, Source, SourceKind};
use crate::checkpoint::version::FileKind;

const MAX_NAMED_PATHS: usize = 500;
/// What is unpacked from such a file carries old times, though it has not left the archive.
const ARCHIVE_ENDINGS: [&str; 12] =
    ["tar", "tgz", "tbz2", "txz", "gz", "bz2", "xz", "zst", "zip", "7z", "jar", "whl"];

/// What a command could take content from, as it was just before the command ran.
#[derive(Default)]
pub struct Surroundings {
    /// Every path that the command line names.
    all_named: Vec<PathBuf>,
    /// Those of them that exist, with their wildcards expanded.
    named: Entries,
    /// The log of each repository's stash, with its size. It shrinks when an entry is dropped.
    stash_logs: Vec<(PathBuf, u64)>,
}

impl Surroundings {
    /// `named` are absolute paths, whose last part may hold wildcards.
    pub fn look(named: &[PathBuf], before: &Snapshot) -> Self {
        let paths = named.iter().flat_map(|path| expand(path)).take(MAX_NAMED_PATHS);
        let with_entry = |path: PathBuf| {
            let entry = before.listing.entry(&path).cloned();
            let entry =
                entry.or_else(|| Some(Entry { covered: false, ..Entry::at(&path).ok()? }))?;
            Some((path, entry))
        };
        let repositories = before.listing.repositories.iter();
        let logs = repositories.map(|repository| repository.common_dir.join("logs/refs/stash"));
        Self {
            all_named: named.to_vec(),
            named: paths.filter_map(with_entry).collect(),
            stash_logs: logs.map(|log| (log.clone(), size_of(&log))).collect(),
        }
    }

    pub(super) fn departures(&self, difference: &Difference, after: &Listing) -> Vec<Departure> {
        find_departures(&self.all_named, &self.named, difference, after)
    }

    /// The paths on the new side that hold something from elsewhere.
    pub(super) fn arrivals(
        &self,
        difference: &Difference,
        before: &Listing,
        started: SystemTime,
    ) -> BTreeSet<PathBuf> {
        let started = FileTime::new(started);
        let is_old = |time: FileTime| time.is_surely_before(started);
        let mut suspects = Vec::new();
        for (path, entry) in &difference.new {
            let was_there =
                difference.old.get(path).is_some_and(|old| old.identity == entry.identity);
            if !was_there && (entry.born.is_some_and(is_old) || is_old(entry.modified)) {
                suspects.push((path, entry));
            }
        }
        if suspects.is_empty() {
            return BTreeSet::new();
        }

        let covered = || before.entries().map(|(_, entry)| entry).filter(|entry| entry.covered);
        let identities: HashSet<_> = covered().map(|entry| entry.identity).collect();
        let blobs: HashSet<_> = covered().filter_map(|entry| entry.blob).collect();
        let times = self.times_of_covered_files(difference);
        let unpacks = self.named.keys().any(|path| is_archive(path));
        let mut arrivals = BTreeSet::new();
        // What a folder holds is judged before the folder.
        for (path, entry) in suspects.into_iter().rev() {
            let is_from_elsewhere = if identities.contains(&entry.identity) {
                false
            } else if entry.born.is_some_and(is_old) {
                true
            } else if entry.is_folder() {
                arrivals
                    .range(path.clone()..)
                    .next()
                    .is_some_and(|next: &PathBuf| next.starts_with(path))
            } else {
                let is_copy = entry.blob.is_some_and(|blob| blobs.contains(&blob));
                !unpacks && !is_copy && !times.contains(&entry.modified)
            };
            if is_from_elsewhere {
                arrivals.insert(path.clone());
            }
        }
        arrivals
    }

    /// A program such as `gzip` gives its output the time of its input, at times in whole seconds.
    fn times_of_covered_files(&self, difference: &Difference) -> HashSet<FileTime> {
        let inputs = difference.old.values().chain(self.named.values());
        let times = inputs.filter(|entry| entry.blob.is_some()).map(|entry| entry.modified);
        times.flat_map(|time| [time, time.in_whole_seconds()]).collect()
    }

    /// What the command may have made its files from. `vanished` is what was in the project, was
    /// not covered and is gone. `is_accounted_for` says that something is known to have been moved.
    pub(super) fn sources(
        &self,
        vanished: &Entries,
        is_accounted_for: impl Fn(&Path, &Entry) -> bool,
    ) -> Vec<Source> {
        let named = self.named.iter().filter(|(path, _)| !vanished.contains_key(*path));
        let mut sources = Vec::new();
        for (path, entry) in named.chain(vanished).filter(|(_, entry)| !entry.covered) {
            let kind = match entry.mode.kind() {
                FileKind::File if entry.size > 0 => SourceKind::File { size: entry.size },
                FileKind::Folder => SourceKind::Unmeasured,
                _ => continue,
            };
            let mut source = Source { path: lossy(path), kind, consumed: false };
            source.consumed = vanished.contains_key(path) || source.is_gone();
            if !(source.consumed && is_accounted_for(path, entry)) {
                sources.push(source);
            }
        }
        for (log, size) in &self.stash_logs {
            if size_of(log) < *size {
                sources.push(Source { path: lossy(log), kind: SourceKind::Stash, consumed: true });
            }
        }
        sources
    }
}

/// A journal is JSON, which cannot hold a name that is not UTF-8.
pub fn lossy(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

/// The path itself if it exists, and else the files that its last part matches as a wildcard.
fn expand(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !name.contains(['*', '?', '[']) || path.exists() {
        return vec![path.to_owned()];
    }
    let Ok(pattern) = Glob::new(&name).map(|glob| glob.compile_matcher()) else {
        return Vec::new();
    };
    let children = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
    let matching = children.flatten().filter(|child| pattern.is_match(child.file_name()));
    matching.take(MAX_NAMED_PATHS).map(|child| child.path()).collect()
}

fn is_archive(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ARCHIVE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

fn size_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    /// The command starts at time 100.
    fn arrivals(old: &[(&str, Entry)], new: &[(&str, Entry)]) -> Vec<String> {
        let mut before = Listing::default();
        old.iter().for_each(|(path, entry)| before.insert(Path::new(path), entry.clone()));
        let started = UNIX_EPOCH + Duration::from_nanos(100);
        let found = Surroundings::default().arrivals(&Difference::of(old, new), &before, started);
        found.iter().map(|path| path.display().to_string()).collect()
    }

    fn timed(entry: Entry, born: u64, modified: u64) -> Entry {
        Entry { born: Some(FileTime(born)), modified: FileTime(modified), ..entry }
    }

    #[test]
    fn a_file_that_is_older_than_the_command_came_from_elsewhere() {
        let new = [
            ("/made", timed(Entry::file(1, "a"), 101, 101)),
            ("/moved-and-edited", timed(Entry::file(2, "b"), 50, 101)),
        ];
        assert_eq!(arrivals(&[], &new), ["/moved-and-edited"]);
    }

    #[test]
    fn a_move_between_disks_is_known_by_its_old_time() {
        let new = [
            ("/d", timed(Entry::folder(1), 101, 50)),
            ("/d/f", timed(Entry::file(2, "a"), 101, 50)),
        ];
        assert_eq!(arrivals(&[], &new), ["/d", "/d/f"]);
    }

    #[test]
    fn what_was_made_from_a_covered_file_did_not() {
        let old = [("/a", timed(Entry::file(1, "a"), 50, 50))];
        let new = [
            ("/a.gz", timed(Entry::file(2, "packed"), 101, 50)),
            ("/copy", timed(Entry::file(3, "a"), 101, 60)),
            ("/renamed-and-edited", timed(Entry::file(1, "ab"), 50, 101)),
        ];
        assert!(arrivals(&old, &new).is_empty());
    }
}
