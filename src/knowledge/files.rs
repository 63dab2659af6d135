//! Files that are consulted before every turn, and so are parsed again only when they change.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use parking_lot::Mutex;

use crate::session::{Process, Session};
use crate::sys::{self, Part};
use crate::text;

/// An instruction file, rule or skill may have this many bytes.
pub const MAX_MARKDOWN_BYTES: u64 = 1 << 20;

/// Two changes this close together can leave the same stamp: on a file system that keeps whole
/// seconds, and on one that keeps the kernel's coarse clock.
const COARSE_TICK: Duration = Duration::from_secs(2);
const FINE_TICK: Duration = Duration::from_millis(50);

/// The part of a file's metadata that changes whenever its content does.
#[derive(Clone, Copy)]
pub struct FileStamp {
    length: u64,
    modified: Option<SystemTime>,
    /// When its content or metadata last changed, which no program can set back.
    changed: Option<SystemTime>,
    inode: u64,
    pub is_dir: bool,
    /// Whether its last change was so long before this look that the next must give another stamp.
    pub is_settled: bool,
}

impl PartialEq for FileStamp {
    fn eq(&self, other: &Self) -> bool {
        let identity = |stamp: &Self| (stamp.length, stamp.modified, stamp.changed, stamp.inode);
        identity(self) == identity(other)
    }
}

impl FileStamp {
    /// Gives `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let now = SystemTime::now();
        let metadata = fs::metadata(path).ok()?;
        let (inode, changed) = inode_and_change(&metadata);
        Some(Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            changed,
            inode,
            is_dir: metadata.is_dir(),
            is_settled: changed.is_some_and(|changed| is_a_tick_apart(changed, now)),
        })
    }
}

#[cfg(unix)]
fn inode_and_change(metadata: &fs::Metadata) -> (u64, Option<SystemTime>) {
    use std::os::unix::fs::MetadataExt;

    let parts = u64::try_from(metadata.ctime()).ok().zip(u32::try_from(metadata.ctime_nsec()).ok());
    let changed =
        parts.and_then(|(seconds, nanos)| UNIX_EPOCH.checked_add(Duration::new(seconds, nanos)));
    (metadata.ino(), changed)
}

#[cfg(not(unix))]
fn inode_and_change(metadata: &fs::Metadata) -> (u64, Option<SystemTime>) {
    (0, metadata.modified().ok())
}

fn is_a_tick_apart(changed: SystemTime, now: SystemTime) -> bool {
    let has_fraction = changed.duration_since(UNIX_EPOCH).is_ok_and(|at| at.subsec_nanos() > 0);
    // A file server's clock may be ahead of ours.
    let distance = now.duration_since(changed).unwrap_or_else(|ahead| ahead.duration());
    distance > if has_fraction { FINE_TICK } else { COARSE_TICK }
}

/// A file or directory that was there just now.
#[derive(Clone)]
pub struct Found {
    pub path: PathBuf,
    pub stamp: FileStamp,
}

impl Found {
    pub fn at(path: PathBuf) -> Option<Self> {
        Some(Self { stamp: FileStamp::of(&path)?, path })
    }
}

type Parsed<T> = Result<Arc<T>, String>;
/// A file's path, and the project that it was confined to when it was read.
type Key = (PathBuf, Option<PathBuf>);

/// Each file as it was last parsed into a `T`, or why that failed, with its stamp from then.
struct Cache<T>(Mutex<HashMap<Key, (FileStamp, Parsed<T>)>>);

impl<T: Send + Sync + 'static> Part for Cache<T> {
    type Scope = Process;
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Gives what `parse` makes of the file. All sessions share the result, which is kept by its type,
/// so every caller must parse a `T` in the same way.
pub fn parsed<T: Send + Sync + 'static>(
    session: &Session,
    file: &Found,
    confined_to: Option<&Path>,
    parse: impl FnOnce(&Path) -> io::Result<T>,
) -> Parsed<T> {
    let cache = session.process.parts.get::<Cache<T>>();
    let key = (file.path.clone(), confined_to.map(Path::to_owned));
    let known = cache.0.lock().get(&key).filter(|(old, _)| *old == file.stamp).cloned();
    if let Some((_, parsed)) = known {
        return parsed;
    }
    let outcome = parse(&file.path);
    // A refusal may be due to a folder above the file, which its stamp says nothing of.
    let is_refused =
        outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
    let parsed = outcome.map(Arc::new).map_err(|error| error.to_string());
    if file.stamp.is_settled && !is_refused {
        cache.0.lock().insert(key, (file.stamp, parsed.clone()));
    }
    parsed
}

/// Like `parsed`, for a file of the user's own. The user is told if it cannot be used.
pub fn cached<T: Send + Sync + 'static>(
    session: &Session,
    file: &Found,
    parse: impl FnOnce(&Path) -> io::Result<T>,
) -> Option<Arc<T>> {
    let parsed = parsed(session, file, None, parse);
    parsed.inspect_err(|cause| report_skipped(session, &file.path, cause)).ok()
}

pub fn report_skipped(session: &Session, path: &Path, cause: impl Display) {
    session.notify(format!("{} was skipped: {cause}.", text::code(path.display())));
}

/// Lists a directory in order of name, without its hidden entries.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort_unstable();
    names.into_iter().map(|name| dir.join(name)).collect()
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Whether a loose file in a folder of skills or agents is one of them.
pub fn is_markdown_but_no_readme(path: &Path) -> bool {
    let is_readme = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("README.md"));
    has_extension(path, "md") && !is_readme
}

/// An instruction file, rule, skill or agent, before it is parsed.
pub struct Markdown {
    /// Where it was found.
    pub path: PathBuf,
    /// Where that path leads, with links resolved.
    pub real: PathBuf,
    pub text: String,
}

impl Markdown {
    /// A project's link could lead to a secret, so it must end at markdown under `confined_to`.
    /// Anything else is not opened.
    pub fn read(path: &Path, confined_to: Option<&Path>) -> io::Result<Self> {
        let real = path.canonicalize()?;
        let is_markdown = has_extension(&real, "md")
            || has_extension(&real, "mdc")
            || real.ends_with(".cursorrules");
        let refusal = match confined_to {
            Some(project) if !real.starts_with(project) => {
                "it leads outside this project; keep or link such a file in `~/.chatcli`"
            }
            Some(_) if !is_markdown => "it leads to something other than markdown",
            _ => {
                let text = sys::fs::read_text(&real, MAX_MARKDOWN_BYTES)?;
                return Ok(Self { path: path.to_owned(), real, text });
            }
        };
        Err(io::Error::new(io::ErrorKind::PermissionDenied, refusal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_of_whole_seconds_takes_longer_to_settle() {
        let at = |millis| UNIX_EPOCH + Duration::from_millis(millis);
        assert!(!is_a_tick_apart(at(5_001), at(5_010)) && is_a_tick_apart(at(5_001), at(5_100)));
        assert!(!is_a_tick_apart(at(5_000), at(6_500)) && is_a_tick_apart(at(5_000), at(7_500)));
    }
}
