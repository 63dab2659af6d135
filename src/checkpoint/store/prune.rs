//! Keeps a store within its bounds of age and size, and removes what a deleted session left.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::directory::{DAY, LIFETIME, Store, age, children};
use super::git::{self, MORE_OBJECTS};
use super::journal::{self, INCOMPLETE};
use crate::checkpoint::error::Error;
use crate::checkpoint::platform;
use crate::checkpoint::version::Blob;
use crate::config::Config;
use crate::session::TurnId;
use crate::sys;

const MAX_TURNS: usize = 200;
/// A store that takes more is pruned at the end of the turn.
const MAX_BYTES: u64 = 3 << 30;
/// What pruning leaves to the turns. With a copy of the largest project, that stays well below
/// `MAX_BYTES`, so the next turn does not prune again.
const BYTES_FOR_TURNS: u64 = 3 << 29;

/// What one turn's journal needs from the store.
struct StoredTurn {
    listings: Vec<PathBuf>,
    blobs: HashSet<Blob>,
}

impl Store {
    /// Prunes once a day, and whenever the store is too big. A store in use is left for next time.
    pub fn prune_if_due(&self) -> Result<(), Error> {
        let marker = self.dir.join("pruned");
        if age(&marker) < DAY && self.size() <= MAX_BYTES {
            return Ok(());
        }
        let Some(_lock) = self.try_lock_out_others() else { return Ok(()) };
        File::create(marker)?.set_modified(SystemTime::now())?;
        self.remove_expired_kept_folders();
        self.remove_abandoned_stores();
        self.prune()
    }

    /// The bytes that the contents take. A borrowed pack counts once its repository has dropped it.
    fn size(&self) -> u64 {
        let size_if_ours = |file: &PathBuf| {
            let metadata = file.metadata().ok()?;
            (platform::link_count(&metadata) == 1).then_some(metadata.len())
        };
        let borrowed = children(&self.dir.join("borrowed/pack"));
        self.object_files().iter().chain(&borrowed).filter_map(size_if_ours).sum()
    }

    fn object_files(&self) -> Vec<PathBuf> {
        children(&self.dir.join("objects")).iter().flat_map(|folder| children(folder)).collect()
    }

    fn journals(&self) -> Vec<PathBuf> {
        let files = children(&self.dir.join("turns"));
        let journal_of = |file: PathBuf| match file.extension() {
            Some(end) if end == INCOMPLETE => file.with_extension("jsonl"),
            _ => file,
        };
        files.into_iter().map(journal_of).collect::<HashSet<_>>().into_iter().collect()
    }

    fn remove_abandoned_stores(&self) {
        for dir in children(self.dir.parent().unwrap_or(&self.dir)) {
            let other = Self { dir, ..self.clone() };
            let is_old = |file: &PathBuf| age(file) > LIFETIME;
            let marker = other.dir.join("pruned");
            // A store in which no checkpoint was ever taken has only its journals to tell its age.
            let has_rested = is_old(&marker) || (!marker.exists() && is_old(&other.dir));
            if has_rested
                && children(&other.dir.join("turns")).iter().all(is_old)
                && let Some(_lock) = other.try_lock_out_others()
            {
                other.remove();
            }
        }
    }

    /// The caller keeps all others out. The stamps go first and the lock last, so that nobody
    /// trusts a store that is half removed.
    fn remove(&self) {
        for name in ["stamps", "HEAD"] {
            let _ = fs::remove_file(self.dir.join(name));
        }
        for child in children(&self.dir).iter().filter(|child| !child.ends_with("lock")) {
            let _ = fs::remove_dir_all(child).or_else(|_| fs::remove_file(child));
        }
        let _ = fs::remove_file(self.dir.join("lock"));
        let _ = fs::remove_dir(&self.dir);
    }

    /// The caller keeps all others out. A crash at any point leaves all that is still needed.
    fn prune(&self) -> Result<(), Error> {
        self.create()?;
        self.remove_drafts();
        let turns = self.drop_old_turns()?;
        let listings: HashSet<_> = turns.iter().flat_map(|turn| &turn.listings).collect();
        for listing in children(&self.dir.join("listings")) {
            if !listings.contains(&listing) {
                fs::remove_file(listing)?;
            }
        }
        let mut needed: HashSet<Blob> = turns.into_iter().flat_map(|turn| turn.blobs).collect();
        for lost in self.lacking(&needed)? {
            needed.remove(&lost);
        }
        needed.extend(self.keep_stamps_of_copies()?);
        self.keep_only(&needed)
    }

    /// Removes the temporary files of processes that were killed while they wrote one.
    fn remove_drafts(&self) {
        for file in children(&self.dir) {
            if file.file_name().unwrap_or_default().to_string_lossy().starts_with(".tmp") {
                let _ = fs::remove_file(file);
            }
        }
    }

    /// Removes the journals that are too old, too many or too big, and gives the others.
    fn drop_old_turns(&self) -> Result<Vec<StoredTurn>, Error> {
        let mut journals = self.journals();
        journals.sort_by_cached_key(|file| age_of_journal(file));
        let recent = journals.iter().take(MAX_TURNS);
        let recent = recent.filter(|file| age_of_journal(file) <= LIFETIME);
        let mut turns: Vec<_> = recent.map(|file| self.stored_turn(file)).collect();
        let needs: Vec<_> = turns.iter().map(|turn| &turn.blobs).collect();
        let sizes = self.sizes(&needs.iter().copied().flatten().copied().collect())?;
        turns.truncate(turns_that_fit(&needs, &sizes, BYTES_FOR_TURNS));
        for journal in &journals[turns.len()..] {
            remove_journal(journal);
        }
        Ok(turns)
    }

    fn stored_turn(&self, journal: &Path) -> StoredTurn {
        let record = journal::read_journal(journal).unwrap_or_default();
        let listed = record.interrupted.iter().flat_map(|call| self.read_listing(*call));
        StoredTurn {
            listings: record.interrupted.iter().map(|call| self.listing_path(*call)).collect(),
            blobs: record.blobs().chain(listed.filter_map(|(_, version)| version.blob)).collect(),
        }
    }

    /// The bytes that each blob takes on disk.
    fn sizes(&self, blobs: &HashSet<Blob>) -> Result<HashMap<Blob, u64>, Error> {
        let format = "--batch-check=%(objectname) %(objectsize:disk)";
        let mut git = self.git(&["cat-file", format, "--buffer"]);
        git.env(MORE_OBJECTS, self.all_objects());
        let printed = git::run(git, |input| git::write_names(input, blobs))?;
        let parse = |line: &str| {
            let (name, size) = line.split_once(' ')?;
            Some((Blob::try_from(name.to_owned()).ok()?, size.parse().ok()?))
        };
        Ok(printed.lines().filter_map(parse).collect())
    }

    /// Drops the stamps whose blobs are only borrowed, and gives the blobs of the others.
    fn keep_stamps_of_copies(&self) -> Result<HashSet<Blob>, Error> {
        let mut stamps = self.stamps();
        let blobs = stamps.values().map(|known| known.blob).collect();
        let borrowed = self.missing(&blobs, "objects")?;
        stamps.retain(|_, known| !borrowed.contains(&known.blob));
        if self.set_stamps(stamps.into_iter()).is_err() {
            sys::fs::optional(fs::remove_file(self.dir.join("stamps")))?;
            return Ok(HashSet::new());
        }
        Ok(&blobs - &borrowed)
    }

    /// Leaves one pack with these blobs, and nothing borrowed.
    fn keep_only(&self, needed: &HashSet<Blob>) -> Result<(), Error> {
        // A new pack needs space, so what can go without one goes first.
        let objects = self.dir.join("objects");
        let loose: HashSet<_> = needed.iter().map(|blob| objects.join(blob.loose_path())).collect();
        for file in self.object_files() {
            if !file.starts_with(objects.join("pack")) && !loose.contains(&file) {
                fs::remove_file(file)?;
            }
        }
        let mut git = self.git(&["pack-objects", "-q", "--window=0", "incoming/pack/pack"]);
        git.env(MORE_OBJECTS, self.all_objects());
        let printed = self.run_writing(git, |input| git::write_names(input, needed))?;
        let name = format!("pack-{}", printed.trim());
        if !objects.join("pack").join(&name).with_extension("idx").exists() {
            return Err(Error::Git("it wrote no pack".to_owned()));
        }
        for file in self.object_files() {
            if file.file_stem().is_none_or(|stem| stem != name.as_str()) {
                fs::remove_file(file)?;
            }
        }
        sys::fs::optional(fs::remove_dir_all(self.dir.join("borrowed")))?;
        Ok(())
    }

    /// Removes the contents that no journal needs, and the whole store if none is left.
    fn shrink(&self) -> Result<(), Error> {
        let Some(_lock) = self.try_lock_out_others() else {
            // Another session is at work here, so the end of its turn prunes.
            let marker = File::create(self.dir.join("pruned"))?;
            return Ok(marker.set_modified(SystemTime::now() - DAY)?);
        };
        if self.journals().is_empty() {
            self.remove();
            return Ok(());
        }
        // The stamps may name contents that only the deleted session has seen.
        sys::fs::optional(fs::remove_file(self.dir.join("stamps")))?;
        self.prune()
    }
}

/// Removes the journals that a session wrote, and the contents that only they needed. A journal of
/// format 1 does not name its session, so it is removed if it is that of one of `turns`.
pub fn forget_turns(config: &Config, session: &str, turns: &[TurnId]) {
    for store in Store::all(config) {
        let of_turns: HashSet<_> = turns.iter().map(|turn| store.journal_path(*turn)).collect();
        let mut journals = store.journals();
        journals.retain(|file| match journal::author(file) {
            Some(author) => author == session,
            None => of_turns.contains(file),
        });
        if journals.is_empty() {
            continue;
        }
        journals.iter().for_each(|file| remove_journal(file));
        if let Err(error) = store.shrink() {
            tracing::warn!(%error, "a deleted session's contents were not removed");
        }
    }
}

/// Whether any store has a journal that does not name its session.
pub fn has_unsigned_journals(config: &Config) -> bool {
    let mut journals = Store::all(config).into_iter().flat_map(|store| store.journals());
    journals.any(|file| journal::author(&file).is_none())
}

fn age_of_journal(journal: &Path) -> std::time::Duration {
    age(journal).max(age(&journal.with_extension(INCOMPLETE)))
}

fn remove_journal(journal: &Path) {
    let _ = fs::remove_file(journal);
    let _ = fs::remove_file(journal.with_extension(INCOMPLETE));
}

/// How many of the turns, the newest first, fit into `budget` bytes. The newest always does.
fn turns_that_fit(turns: &[&HashSet<Blob>], sizes: &HashMap<Blob, u64>, budget: u64) -> usize {
    let mut counted = HashSet::new();
    let mut total = 0;
    for (index, blobs) in turns.iter().enumerate() {
        for blob in *blobs {
            if counted.insert(blob) {
                total += sizes.get(blob).copied().unwrap_or_default();
            }
        }
        if total > budget {
            return index.max(1);
        }
    }
    turns.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_turns_make_way_and_a_shared_content_counts_once() {
        let [a, b, c] = [b"a", b"b", b"c"].map(|bytes| Blob::of(bytes));
        let sizes = HashMap::from([(a, 10), (b, 10), (c, 10)]);
        let turns = [&HashSet::from([a]), &HashSet::from([a, b]), &HashSet::from([c])];
        let fitting = [5, 19, 20, 30].map(|budget| turns_that_fit(&turns, &sizes, budget));
        assert_eq!(fitting, [1, 1, 2, 3]);
    }
}
