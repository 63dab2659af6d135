//! Lists the saved sessions, without reading their messages.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::error::Error;
use super::file::{AUTOSAVE_PREFIX, SessionFile};
use super::retention;
use super::stamp::Stamp;
use crate::session::live::Process;
use crate::sys::{Part, Slot};

/// A saved session, without its messages.
#[derive(Clone)]
pub struct Listing {
    pub name: String,
    pub title: Option<String>,
    /// The working directory, which is `None` in a file of the original's.
    pub cwd: Option<PathBuf>,
    pub additional: Vec<PathBuf>,
    pub updated: SystemTime,
    /// Whether the conversation has no messages.
    pub empty: bool,
}

impl Listing {
    /// Stands for a session whose seal we cannot open, so that it does not seem to be gone.
    fn encrypted(file: &SessionFile, stamp: Stamp) -> Self {
        Self {
            name: file.name.clone(),
            title: Some("(encrypted, and its key is not set)".to_owned()),
            cwd: None,
            additional: Vec::new(),
            updated: stamp.modified,
            empty: false,
        }
    }

    /// The id of the session that this is the autosave of.
    pub fn session_id(&self) -> Option<&str> {
        self.name.strip_prefix(AUTOSAVE_PREFIX)
    }
}

/// The files of the sessions folder at one moment, newest first.
type Scan = Arc<Vec<(SessionFile, Stamp)>>;

#[derive(Default)]
struct CatalogCache {
    /// The scan that the latest first page was made from. The later pages go on in it, so that
    /// paging through all sessions reads the folder once.
    scan: Slot<Scan>,
    /// What each file held when it had this stamp. An unreadable file has no listing.
    listings: Mutex<HashMap<String, (Stamp, Option<Listing>)>>,
}

impl Part for CatalogCache {
    type Scope = Process;
}

/// The readable sessions, newest first, from just `after` the one of that time and name. A file is
/// opened only when the iterator reaches it, and only if it has changed. This blocks.
pub fn list(
    process: &Process,
    after: Option<(SystemTime, String)>,
) -> impl Iterator<Item = Listing> + use<> {
    let cache = process.parts.get::<CatalogCache>();
    let mut scan = cache.scan.get();
    let continues_scan = after.as_ref().is_some_and(|after| search(&scan, after).is_ok());
    if !continues_scan {
        scan = cache.scan_again(process);
    }
    let first = match after.map(|after| search(&scan, &after)) {
        Some(Ok(last_listed)) => last_listed + 1,
        Some(Err(next)) => next,
        None => 0,
    };
    (first..scan.len()).filter_map(move |index| {
        let (file, stamp) = &scan[index];
        // A file that has gone or was saved since the scan no longer belongs at this position.
        if continues_scan && file.stamp().ok()? != Some(*stamp) {
            return None;
        }
        cache.listing(file, *stamp)
    })
}

/// Finds the session of this time and name in a scan, or else the position that it would have.
fn search(scan: &Scan, (time, name): &(SystemTime, String)) -> Result<usize, usize> {
    scan.binary_search_by(|(file, stamp)| (*time, name).cmp(&(stamp.modified, &file.name)))
}

impl CatalogCache {
    fn scan_again(&self, process: &Process) -> Scan {
        let mut files = retention::unexpired_sessions(process);
        // A cursor holds a session's name, which can sort otherwise than the name of its file.
        files.sort_by(|(a, a_stamp), (b, b_stamp)| {
            (b_stamp.modified, &b.name).cmp(&(a_stamp.modified, &a.name))
        });
        let names: HashSet<_> = files.iter().map(|(file, _)| &file.name).collect();
        self.listings.lock().retain(|name, _| names.contains(name));
        let scan = Arc::new(files);
        self.scan.set(scan.clone());
        scan
    }

    fn listing(&self, file: &SessionFile, stamp: Stamp) -> Option<Listing> {
        if let Some((cached_at, listing)) = self.listings.lock().get(&file.name)
            && *cached_at == stamp
        {
            return listing.clone();
        }
        let listing = match file.head(stamp) {
            Ok(head) => Some(Listing {
                name: file.name.clone(),
                title: head.title,
                cwd: head.acp.details.cwd,
                additional: head.acp.details.additional_directories,
                updated: stamp.modified,
                empty: head.acp.empty,
            }),
            // This is not cached, since the user may yet give the key.
            Err(Error::Sealed(..)) => return Some(Listing::encrypted(file, stamp)),
            Err(error) => {
                tracing::warn!(%error, "not listed");
                None
            }
        };
        self.listings.lock().insert(file.name.clone(), (stamp, listing.clone()));
        listing
    }
}
