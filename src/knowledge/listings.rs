//! Remembers which names a directory holds, for as long as its stamp stays the same.
//!
//! Some fifty paths are looked for before every turn, and nearly all are missing. A name cannot
//! appear without changing its directory's stamp, so one look at that stands for all of them.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::files::{self, FileStamp, Found};
use crate::session::Process;
use crate::sys::Part;

/// Past this many directories, all is forgotten and learned anew.
const MAX_DIRECTORIES: usize = 4096;

struct Listing {
    stamp: FileStamp,
    /// Each name that has been asked for, and whether it is there.
    names: HashMap<OsString, bool>,
    /// The visible entries, once they have been asked for.
    entries: Option<Vec<PathBuf>>,
}

/// The lock is never held while the disk is read, since one slow mount would hold up every session.
/// The keys are no `PathBuf`s, which take many times as long to hash.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<OsString, Listing>>);

impl Part for Listings {
    type Scope = Process;
}

impl Listings {
    /// Gives `false` only if the directory has no entry of this name. This blocks.
    pub fn may_hold(&self, dir: &Found, name: &OsStr) -> bool {
        if !dir.stamp.is_settled {
            return true;
        }
        self.recall(dir, |listing| listing.names.get(name).copied()).unwrap_or_else(|| {
            // A link that leads nowhere counts, since its target can appear without a trace here.
            let probe = dir.path.join(name).symlink_metadata();
            let is_there = !probe.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            self.learn(dir, |listing| {
                listing.names.insert(name.to_owned(), is_there);
            });
            is_there
        })
    }

    /// The directory's entries, as `files::entries` gives them. This blocks.
    pub fn entries(&self, dir: &Found) -> Vec<PathBuf> {
        self.recall(dir, |listing| listing.entries.clone()).unwrap_or_else(|| {
            let entries = files::entries(&dir.path);
            if dir.stamp.is_settled {
                self.learn(dir, |listing| listing.entries = Some(entries.clone()));
            }
            entries
        })
    }

    fn recall<T>(&self, dir: &Found, read: impl FnOnce(&Listing) -> Option<T>) -> Option<T> {
        self.0
            .lock()
            .get(dir.path.as_os_str())
            .filter(|listing| listing.stamp == dir.stamp)
            .and_then(read)
    }

    fn learn(&self, dir: &Found, write: impl FnOnce(&mut Listing)) {
        let blank = || Listing { stamp: dir.stamp, names: HashMap::new(), entries: None };
        let mut listings = self.0.lock();
        if listings.len() >= MAX_DIRECTORIES {
            listings.clear();
        }
        let listing = listings.entry(dir.path.clone().into()).or_insert_with(blank);
        if listing.stamp != dir.stamp {
            *listing = blank();
        }
        write(listing);
    }
}
