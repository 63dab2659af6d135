//! Remembers which names a directory holds, for as long as its stamp stays the same.
//!
//! Some fifty paths are looked for before every turn, and nearly all are missing. A name cannot
//! appear without changing its directory's stamp, so one look at that stands for all of them.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::files::{self, FileStamp};
use crate::session::Process;
use crate::sys::Part;

/// Past this many directories, all is forgotten and learned anew.
const MAX_DIRECTORIES: usize = 4096;

/// The keys are no `PathBuf`s, which take many times as long to hash.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<OsString, Arc<Listing>>>);

impl Part for Listings {
    type Scope = Process;
}

impl Listings {
    /// What is known of a directory that has this stamp now.
    pub fn of(&self, dir: &Path, stamp: FileStamp) -> Arc<Listing> {
        let blank =
            || Arc::new(Listing { stamp, names: Mutex::default(), entries: OnceLock::new() });
        if !stamp.is_settled {
            return blank();
        }
        let mut listings = self.0.lock();
        if let Some(known) = listings.get(dir.as_os_str()).filter(|known| known.stamp == stamp) {
            return known.clone();
        }
        if listings.len() >= MAX_DIRECTORIES {
            listings.clear();
        }
        let listing = blank();
        listings.insert(dir.into(), listing.clone());
        listing
    }
}

/// What has been learned of one directory. No lock is held while the disk is read, since one slow
/// mount would hold up every session.
pub struct Listing {
    stamp: FileStamp,
    /// Each name that has been asked for, and whether it is there.
    names: Mutex<HashMap<OsString, bool>>,
    /// The visible entries, once they have been asked for.
    entries: OnceLock<Vec<PathBuf>>,
}

impl Listing {
    /// Gives `false` only if `dir` has no entry of this name. This blocks.
    pub fn may_hold(&self, dir: &Path, name: &OsStr) -> bool {
        if !self.stamp.is_settled {
            return true;
        }
        if let Some(is_there) = self.names.lock().get(name) {
            return *is_there;
        }
        // A link that leads nowhere counts, since its target can appear without a trace here.
        let probe = dir.join(name).symlink_metadata();
        let is_there = !probe.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        self.names.lock().insert(name.to_owned(), is_there);
        is_there
    }

    /// The entries of `dir`, as `files::entries` gives them. This blocks.
    pub fn entries(&self, dir: &Path) -> Vec<PathBuf> {
        if let Some(entries) = self.entries.get() {
            return entries.clone();
        }
        let entries = files::entries(dir);
        self.entries.get_or_init(|| entries).clone()
    }
}
