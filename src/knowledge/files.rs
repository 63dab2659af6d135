//! Files that are consulted before every turn, and so are parsed again only when they change.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use parking_lot::Mutex;

use super::{Budget, Reader};
use crate::session::Process;
use crate::session::{Session, Workspace};
use crate::sys;
use crate::sys::Part;

/// The largest instruction file, rule or skill.
pub const MAX_MARKDOWN: u64 = 1 << 20;
/// Of the rules or skills of one directory. Links could make one file count without end.
const MAX_PLACE: usize = 32 << 20;

/// Differs whenever a file's content does.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode_and_change: (u64, i64, i64),
}

impl Stamp {
    /// `None` if there is no such file.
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

struct Cache<T>(Mutex<HashMap<PathBuf, (Stamp, Parsed<T>)>>);

impl<T: Send + Sync + 'static> Part for Cache<T> {
    type Scope = Process;
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// What `parse` makes of the file as it is now, shared by all sessions. If it fails, the user is
/// told. Each `T` has one `parse`.
pub fn cached<T: Send + Sync + 'static>(
    session: &Session,
    path: &Path,
    parse: impl FnOnce(&Path) -> io::Result<T>,
) -> Option<Arc<T>> {
    let stamp = Stamp::of(path)?;
    let cache = session.process.parts.get::<Cache<T>>();
    let known = cache.0.lock().get(path).filter(|(old, _)| *old == stamp).cloned();
    let (_, parsed) = known.unwrap_or_else(|| {
        let entry = (stamp, parse(path).map(Arc::new).map_err(|error| error.to_string()));
        cache.0.lock().insert(path.to_owned(), entry.clone());
        entry
    });
    parsed.inspect_err(|cause| skipped(session, path, cause)).ok()
}

fn skipped(session: &Session, path: &Path, cause: impl Display) {
    session.notify(format!("`{}` was skipped: {cause}.", path.display()));
}

/// What a directory holds, by name, less hidden entries.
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
    Ok((sys::fs::read_text(&real, MAX_MARKDOWN)?, real))
}

/// A directory whose files are put in the prompt unasked.
pub struct Place {
    pub dir: PathBuf,
    /// For a project's: the resolved project root. A project may have been cloned from anyone.
    confined_to: Option<PathBuf>,
}

impl Place {
    pub fn of_user(dir: PathBuf) -> Self {
        Self { dir, confined_to: None }
    }

    /// The project of each of the session's roots, that of `cwd` first.
    pub fn projects(workspace: &Workspace) -> Vec<Self> {
        let mut dirs = vec![match workspace.roots.first() == Some(&workspace.cwd) {
            true => workspace.project.clone(),
            false => workspace.resolve(&workspace.project),
        }];
        for root in workspace.roots.iter().skip(1) {
            if !dirs.contains(root) {
                dirs.push(root.clone());
            }
        }
        dirs.into_iter().map(|dir| Self { confined_to: Some(dir.clone()), dir }).collect()
    }

    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(path), confined_to: self.confined_to.clone() }
    }

    /// Loads files from here until they are too much together.
    pub fn bounded<T>(
        &self,
        session: &Session,
        files: impl Iterator<Item = Arc<T>>,
        bytes: fn(&T) -> usize,
    ) -> Vec<Arc<T>> {
        let mut room = Budget::new(MAX_PLACE);
        let fits = |file: &Arc<T>| {
            let fits = room.take(bytes(file));
            if !fits {
                let (dir, most) = (self.dir.display(), MAX_PLACE >> 20);
                session.notify(format!("`{dir}` holds over {most} MiB; the rest was skipped."));
            }
            fits
        };
        files.take_while(fits).collect()
    }

    /// Whether a file found here may be used. A project's link could lead to a secret, so it must
    /// end at the project's own markdown or at a skill.
    pub fn admits(&self, session: &Session, path: &Path, real: &Path) -> bool {
        let admitted = self.confined_to.as_ref().is_none_or(|project| {
            real.starts_with(project) && has_extension(real, "md") || real.ends_with("SKILL.md")
        });
        if !admitted {
            skipped(session, path, "it links to something other than markdown in this project");
        }
        admitted
    }
}

/// Whether the model may be sent a file that was found at `path`: a project's link is no way
/// around a permission rule.
pub fn may_send(session: &Session, reader: &Reader, path: &Path, real: &Path) -> bool {
    let in_project =
        || Place::projects(&session.workspace()).iter().any(|place| path.starts_with(&place.dir));
    let barred = path != real && in_project() && !(reader.may_read)(real);
    if barred {
        skipped(session, path, "it links to a file that the model may not read");
    }
    !barred
}
