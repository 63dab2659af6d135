//! One look at the files that the user and the projects have set up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::budget::Budget;
use super::files::{self, Found, Markdown};
use super::folder::{Folder, project_dirs};
use crate::session::Session;
use crate::text;
use crate::trust::Standing;

/// The files of one folder may have this many bytes together. Without a bound, many links to one
/// large file would each hold a copy of it.
const MAX_FOLDER_BYTES: usize = 32 << 20;
/// Links can make a circle of folders, and all are searched before every turn.
const MAX_SUBFOLDERS: usize = 200;

/// Every search starts from these few folders, so each is looked at once. All its methods block.
pub struct Scan<'a> {
    pub session: &'a Session,
    /// The project of each of the session's roots, that of `cwd` first.
    pub projects: Vec<Folder>,
    pub home: Folder,
    /// This is `~/.chatcli`, or what the user has put in its place.
    pub own: Folder,
    /// A survey collects here the files that are not used. Any other scan tells the user of faults.
    left_out: Option<RefCell<Vec<(PathBuf, Standing)>>>,
}

impl<'a> Scan<'a> {
    pub fn new(session: &'a Session) -> Self {
        let config = session.config();
        let projects = project_dirs(&session.workspace()).into_iter();
        Self {
            session,
            projects: projects.map(|dir| Folder::of_project(session, dir)).collect(),
            home: Folder::of_user(session, config.home().to_owned()),
            own: Folder::of_user(session, config.dir()),
            left_out: None,
        }
    }

    /// A scan for a report, which gives `take_left_out` all that it does not use.
    pub fn survey(session: &'a Session) -> Self {
        Self { left_out: Some(RefCell::default()), ..Self::new(session) }
    }

    pub fn is_survey(&self) -> bool {
        self.left_out.is_some()
    }

    pub fn take_left_out(&self) -> Vec<(PathBuf, Standing)> {
        self.left_out.as_ref().map(RefCell::take).unwrap_or_default()
    }

    /// Leaves out a file that has a fault.
    pub fn skip(&self, path: &Path, cause: impl Display) {
        if let Some(left_out) = &self.left_out {
            left_out.borrow_mut().push((path.to_owned(), Standing::Broken(cause.to_string())));
        } else {
            files::report_skipped(self.session, path, cause);
        }
    }

    /// Leaves out a sound file. That is as its owner meant it, so only a survey says so.
    pub fn pass_over(&self, path: &Path, reason: impl Display) {
        if let Some(left_out) = &self.left_out {
            left_out.borrow_mut().push((path.to_owned(), Standing::Unused(reason.to_string())));
        }
    }

    /// Leaves out a file because another has won its name.
    pub fn pass_over_for(&self, path: &Path, winner: &Path) {
        if self.is_survey() && path != winner {
            self.pass_over(path, format!("{} takes its place", text::code(winner.display())));
        }
    }

    /// What `parse` makes of a file that was found in this folder, if it may be used.
    pub fn load<T: Send + Sync + 'static>(
        &self,
        folder: &Folder,
        file: &Found,
        parse: impl FnOnce(Markdown) -> io::Result<T>,
    ) -> Option<Arc<T>> {
        let confined_to = folder.confined_to.as_deref();
        let read = |path: &Path| parse(Markdown::read(path, confined_to)?);
        let parsed = files::parsed(self.session, file, confined_to, read);
        parsed.inspect_err(|cause| self.skip(&file.path, cause)).ok()
    }

    /// The files of a folder and of its subfolders, the shallowest first.
    pub fn files_below(&self, folder: &Folder) -> Vec<Found> {
        let mut files = Vec::new();
        let mut pending = VecDeque::from(folder.entries());
        let mut subfolders = 0;
        while let Some(path) = pending.pop_front() {
            let Some(found) = Found::at(path.clone()) else {
                self.skip(&path, "it is a link that leads nowhere");
                continue;
            };
            if !found.stamp.is_dir {
                files.push(found);
                continue;
            }
            subfolders += 1;
            if subfolders <= MAX_SUBFOLDERS {
                pending.extend(folder.entries_of(&found));
            }
        }
        if subfolders > MAX_SUBFOLDERS {
            self.skip(&folder.dir.join("…"), format!("it has over {MAX_SUBFOLDERS} subfolders"));
        }
        files
    }

    /// Takes the files of a folder until their bytes pass its limit.
    pub fn take_within_limit<T>(
        &self,
        folder: &Folder,
        files: impl Iterator<Item = Arc<T>>,
        bytes: fn(&T) -> usize,
    ) -> Vec<Arc<T>> {
        let mut room = Budget::new(MAX_FOLDER_BYTES);
        let mut taken = Vec::new();
        for file in files {
            if !room.take(bytes(&file)) {
                let cause = format!("its folder holds over {} MiB", MAX_FOLDER_BYTES >> 20);
                self.skip(&folder.dir.join("…"), cause);
                break;
            }
            taken.push(file);
        }
        taken
    }

    /// Whether the model may be sent a file that was found at `path`: a project's link is no way
    /// around a permission rule.
    pub fn may_send(&self, may_read: &dyn Fn(&Path) -> bool, path: &Path, real: &Path) -> bool {
        let in_project = || self.projects.iter().any(|folder| path.starts_with(&folder.dir));
        let is_barred = path != real && in_project() && !may_read(real);
        if is_barred {
            self.skip(path, "it links to a file that the model may not read");
        }
        !is_barred
    }
}
