//! Finds what a command has moved to a place that checkpoints do not cover.

use std::path::{Path, PathBuf};

use super::difference::{Difference, Entries};
use super::entry::Entry;
use super::walk::Listing;
use crate::checkpoint::record::{Departure, Move};

/// No more of the paths that a command names are searched for what has left.
const MAX_DESTINATIONS: usize = 20;

/// `named` are all paths on the command line, and `existed` those of them that were there before.
pub fn find_departures(
    named: &[PathBuf],
    existed: &Entries,
    difference: &Difference,
    after: &Listing,
) -> Vec<Departure> {
    let is_uncovered = |path: &Path| !after.entry(path).is_some_and(|entry| entry.covered);
    let destinations = named.iter().filter(|path| is_uncovered(path) && path.exists());
    let destinations: Vec<_> = destinations.take(MAX_DESTINATIONS).collect();
    let mut departures = Vec::new();
    for (from, entry) in existed {
        let is_it = |found: &Entry| found.identity == entry.identity;
        let has_left =
            difference.old.get(from).is_some_and(is_it) && !after.entry(from).is_some_and(is_it);
        if !has_left || from.to_str().is_none() {
            continue;
        }
        let mut places =
            destinations.iter().flat_map(|path| [path.to_path_buf(), path.join(&entry.name)]);
        let is_there = |place: &PathBuf| {
            place.to_str().is_some() && Entry::at(place).is_ok_and(|found| is_it(&found))
        };
        if let Some(to) = places.find(is_there) {
            let file = entry.blob.map(|_| entry.version());
            let moved = Move { from: from.clone(), to, file };
            departures.push(Departure { moved, identity: entry.identity });
        }
    }
    departures
}
