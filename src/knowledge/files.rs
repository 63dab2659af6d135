//! Files that are consulted before every turn, and so are parsed again only when they change.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use parking_lot::Mutex;

use crate::session::{Process, Session};
use crate::sys::{self, Part};

/// An instruction file, rule or skill may have this many bytes.
pub const MAX_MARKDOWN_BYTES: u64 = 1 << 20;

/// The part of a file's metadata that changes whenever its content does.
#[derive(Clone, Copy, PartialEq)]
pub struct FileStamp {
    length: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode_and_change: (u64, i64, i64),
}

impl FileStamp {
    /// Gives `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode_and_change: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

type Parsed<T> = Result<Arc<T>, String>;

/// Each file as it was last parsed into a `T`, or why that failed, with its stamp from then.
struct Cache<T>(Mutex<HashMap<PathBuf, (FileStamp, Parsed<T>)>>);

impl<T: Send + Sync + 'static> Part for Cache<T> {
    type Scope = Process;
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Gives what `parse` makes of the file as it is now, and tells the user if that fails. All sessions
/// share the result, which is kept by its type, so every caller must parse a `T` in the same way.
pub fn cached<T: Send + Sync + 'static>(
    session: &Session,
    path: &Path,
    parse: impl FnOnce(&Path) -> io::Result<T>,
) -> Option<Arc<T>> {
    let stamp = FileStamp::of(path)?;
    let cache = session.process.parts.get::<Cache<T>>();
    let known = cache.0.lock().get(path).filter(|(old, _)| *old == stamp).cloned();
    let (_, parsed) = known.unwrap_or_else(|| {
        let entry = (stamp, parse(path).map(Arc::new).map_err(|error| error.to_string()));
        cache.0.lock().insert(path.to_owned(), entry.clone());
        entry
    });
    parsed.inspect_err(|cause| report_skipped(session, path, cause)).ok()
}

pub fn report_skipped(session: &Session, path: &Path, cause: impl Display) {
    session.notify(format!("`{}` was skipped: {cause}.", path.display()));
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

/// The text of a markdown file, and where its path really leads.
pub fn read_markdown(path: &Path) -> io::Result<(String, PathBuf)> {
    let real = path.canonicalize()?;
    Ok((sys::fs::read_text(&real, MAX_MARKDOWN_BYTES)?, real))
}
