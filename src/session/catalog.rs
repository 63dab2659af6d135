//! The directory of saved sessions: what is in it, and what expires.

use std::collections::HashMap;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::Process;
use super::file::{self, AUTOSAVE_PREFIX, Place, Stamp};
use super::output::output_dir;
use crate::config::{Config, settings};
use crate::sys::Part;

const HOUR: Duration = Duration::from_secs(3600);
const OUTPUT_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// A saved session, without its messages.
#[derive(Clone)]
pub struct Listing {
    pub name: String,
    pub title: Option<String>,
    /// The original does not record it.
    pub cwd: Option<PathBuf>,
    pub additional: Vec<PathBuf>,
    pub updated: SystemTime,
    pub empty: bool,
}

impl Listing {
    /// The ACP session that this is the autosave of.
    pub fn session_id(&self) -> Option<&str> {
        self.name.strip_prefix(AUTOSAVE_PREFIX)
    }
}

/// What each file held at its stamp; nothing, if it was unreadable.
#[derive(Default)]
struct Known(Mutex<HashMap<String, (Stamp, Option<Listing>)>>);

impl Part for Known {
    type Scope = Process;
}

fn entries(dir: &Path) -> impl Iterator<Item = (String, DirEntry)> + use<> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)))
}

/// Every session file, newest first.
pub(super) fn places(config: &Config) -> Vec<(Place, Stamp)> {
    let stamped = entries(&file::dir(config)).filter_map(|(name, _)| {
        let place = Place::named(config, name.strip_suffix(".json")?).ok()?;
        let metadata = place.path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((place, Stamp::of(&metadata)))
    });
    let mut places: Vec<_> = stamped.collect();
    places.sort_by(|(a, at), (b, bt)| (bt.modified, &b.name).cmp(&(at.modified, &a.name)));
    places
}

/// The readable sessions, newest first, from just `after` one of that time and name. A file is
/// opened only when the iterator reaches it, and only if it has changed since the last time. Blocks.
pub fn list(
    process: &Process,
    after: Option<(SystemTime, String)>,
) -> impl Iterator<Item = Listing> + use<> {
    tidy(process);
    let mut places = places(&process.config);
    if let Some((time, name)) = after {
        places.retain(|(place, stamp)| (stamp.modified, &place.name) < (time, &name));
    }
    let known = process.parts.get::<Known>();
    places.into_iter().filter_map(move |(place, stamp)| {
        if let Some((_, listing)) = known.0.lock().get(&place.name).filter(|old| old.0 == stamp) {
            return listing.clone();
        }
        let head = place.head(stamp).inspect_err(|error| tracing::warn!(%error, "not listed"));
        let listing = head.ok().map(|head| Listing {
            name: place.name.clone(),
            title: head.title,
            cwd: head.acp.facts.cwd,
            additional: head.acp.facts.additional_directories,
            updated: stamp.modified,
            empty: head.acp.empty,
        });
        known.0.lock().insert(place.name, (stamp, listing.clone()));
        listing
    })
}

/// Deletes the oldest autosaves beyond the number to keep.
pub(super) fn keep_newest(config: &Config) {
    let keep = config.get(&settings::AUTOSAVE_KEEP);
    let is_autosave = |name: &str| name.starts_with(AUTOSAVE_PREFIX);
    if entries(&file::dir(config)).filter(|(name, _)| is_autosave(name)).count() > keep {
        let autosaves = places(config).into_iter().filter(|(place, _)| is_autosave(&place.name));
        autosaves.skip(keep).for_each(|(place, _)| drop(place.remove()));
    }
}

/// Deletes expired autosaves, old tool output, and what a crash left half written, once in a
/// process. Blocks.
pub(super) fn tidy(process: &Process) {
    #[derive(Default)]
    struct Tidied(OnceLock<()>);
    impl Part for Tidied {
        type Scope = Process;
    }
    process.parts.get::<Tidied>().0.get_or_init(|| expire(&process.config));
}

/// Tidies once an editor's first requests have had the disk to themselves.
pub async fn tidy_later(process: Arc<Process>) {
    tokio::time::sleep(Duration::from_millis(500)).await;
    crate::sys::blocking(move || tidy(&process)).await;
}

fn expire(config: &Config) {
    let days = config.get(&settings::SESSION_TTL);
    remove_expired(&output_dir(config), |_| Some(OUTPUT_LIFE));
    remove_expired(&file::dir(config), |name| match name {
        _ if name.starts_with(".tmp") => Some(HOUR),
        _ if file::is_autosave(name) && name.ends_with(".json") && days > 0 => {
            HOUR.checked_mul(days)?.checked_mul(24)
        }
        _ => None,
    });
}

pub(super) fn remove_outputs(config: &Config, id: &str) {
    let outputs = entries(&output_dir(config));
    for (_, entry) in outputs.filter(|(name, _)| name.rsplitn(3, '.').nth(2) == Some(id)) {
        let _ = std::fs::remove_file(entry.path());
    }
}

fn remove_expired(dir: &Path, life: impl Fn(&str) -> Option<Duration>) {
    for (name, entry) in entries(dir) {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if life(&name).is_some_and(|life| age() > Some(life)) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
