//! The folders whose files go to the model unasked, and what a link in one may lead to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::budget::Budget;
use super::files::{has_extension, report_skipped};
use crate::session::{Session, Workspace};

/// The rules or skills of one folder may have this many bytes together. Without a bound, many links
/// to one large file would each hold a copy of it.
const MAX_FOLDER_BYTES: usize = 32 << 20;

/// A directory whose files are put in the prompt unasked.
pub struct Folder {
    pub dir: PathBuf,
    /// A project may have been cloned from anyone, so its links must stay under this resolved root.
    /// It is `None` for a folder of the user's own.
    confined_to: Option<PathBuf>,
}

impl Folder {
    pub fn of_user(dir: PathBuf) -> Self {
        Self { dir, confined_to: None }
    }

    /// The project of each of the session's roots, that of `cwd` first.
    pub fn projects(workspace: &Workspace) -> Vec<Self> {
        let has_no_links = workspace.roots.first() == Some(&workspace.cwd);
        let project = if has_no_links {
            workspace.project.clone()
        } else {
            workspace.resolve(&workspace.project)
        };
        let mut dirs = vec![project];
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

    /// Takes the files of this folder until their bytes pass its limit, and tells the user if they do.
    pub fn take_within_limit<T>(
        &self,
        session: &Session,
        files: impl Iterator<Item = Arc<T>>,
        bytes: fn(&T) -> usize,
    ) -> Vec<Arc<T>> {
        let mut room = Budget::new(MAX_FOLDER_BYTES);
        let mut taken = Vec::new();
        for file in files {
            if !room.take(bytes(&file)) {
                let dir = self.dir.display();
                let most = MAX_FOLDER_BYTES >> 20;
                session.notify(format!("`{dir}` holds over {most} MiB; the rest was skipped."));
                break;
            }
            taken.push(file);
        }
        taken
    }

    /// Whether a file found here may be used. A project's link could lead to a secret, so it must
    /// end at the project's own markdown or at a skill.
    pub fn admits(&self, session: &Session, path: &Path, real: &Path) -> bool {
        let admitted = self.confined_to.as_ref().is_none_or(|project| {
            real.starts_with(project) && is_markdown(real) || real.ends_with("SKILL.md")
        });
        if !admitted {
            report_skipped(
                session,
                path,
                "it leads to something other than markdown in this project",
            );
        }
        admitted
    }
}

fn is_markdown(path: &Path) -> bool {
    has_extension(path, "md") || has_extension(path, "mdc") || path.ends_with(".cursorrules")
}

/// Whether the model may be sent a file that was found at `path`: a project's link is no way
/// around a permission rule.
pub fn may_send(
    session: &Session,
    may_read: &dyn Fn(&Path) -> bool,
    path: &Path,
    real: &Path,
) -> bool {
    let in_project = || {
        Folder::projects(&session.workspace()).iter().any(|folder| path.starts_with(&folder.dir))
    };
    let barred = path != real && in_project() && !may_read(real);
    if barred {
        report_skipped(session, path, "it links to a file that the model may not read");
    }
    !barred
}
