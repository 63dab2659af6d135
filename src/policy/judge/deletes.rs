//! Finds what a delete would lose for good: what `/undo` cannot restore and the thread did not make.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::objections::Judge;
use crate::policy::action::ShellLine;
use crate::policy::confinement;
use crate::policy::paths::{MAX_ENTRIES, name_filter};
use crate::policy::shell::Analysis;
use crate::sandbox::Backend;

/// A delete of more files than this that `/undo` cannot restore is asked about unexamined.
const MAX_EXAMINED: usize = 200_000;

impl Judge<'_> {
    /// Says why the deletes of a confined line need a dialog, unless they do not.
    pub fn loss_by_line(&self, shell: &ShellLine, analysis: &Analysis) -> Option<String> {
        let unknown = || Some(analysis.reason.clone());
        if analysis.hides_paths {
            return unknown();
        }
        let mut budget = MAX_ENTRIES;
        for named in &analysis.deleted {
            let Some(mut targets) = self.paths.expand(&shell.dir, named, &mut budget) else {
                return unknown();
            };
            targets.retain(|path| !self.is_in_private_folder(path));
            if let Some(loss) = self.loss_among(&targets, &named.only_names) {
                return Some(format!("{}, and {loss}", analysis.reason));
            }
        }
        None
    }

    /// Names a file at or below `targets` that would be lost. If there are `only_names`, only what
    /// has such a name, or is in a folder that has, is deleted.
    pub fn loss_among(&self, targets: &[PathBuf], only_names: &[String]) -> Option<String> {
        let existing: Vec<_> =
            targets.iter().filter(|path| path.symlink_metadata().is_ok()).cloned().collect();
        if existing.is_empty() {
            return None;
        }
        let lost =
            |path: &Path| Some(format!("`/undo` could not restore {}", self.paths.shown(path)));
        if let Some(outside) = existing.iter().find(|path| !self.paths.is_inside(path)) {
            return lost(outside);
        }
        let names = name_filter(only_names);
        let activity = confinement::activity(self.session);
        let is_own = |metadata: &Metadata| {
            let times = [metadata.created(), metadata.modified()];
            // An archive gives its files the times that they had when it was packed.
            let [Ok(born), Ok(changed)] = times else { return false };
            [born, changed.max(born)]
                .iter()
                .all(|time| activity.iter().any(|period| period.contains(time)))
        };
        let mut pending = (self.circumstances.beyond_undo)(self.session, &existing);
        for _ in 0..MAX_EXAMINED {
            let path = pending.pop()?;
            let Ok(metadata) = path.symlink_metadata() else { continue };
            if metadata.is_dir() {
                let Ok(entries) = path.read_dir() else { return lost(&path) };
                pending.extend(entries.flatten().map(|entry| entry.path()));
                continue;
            }
            let is_deleted =
                names.as_ref().is_none_or(|names| path.iter().any(|name| names.is_match(name)));
            if is_deleted && !is_own(&metadata) {
                return lost(&path);
            }
        }
        Some("it deletes more files than can be checked".to_owned())
    }

    /// Under bubblewrap, a command that deletes in `/tmp` deletes in a folder of the thread's own.
    fn is_in_private_folder(&self, path: &Path) -> bool {
        let touches_root = |root: &PathBuf| root.starts_with(path) || path.starts_with(root);
        self.backend.as_ref().is_some_and(Backend::has_namespaces)
            && (path.starts_with("/tmp") || path.starts_with(std::env::temp_dir()))
            && !self.session.workspace().roots.iter().any(touches_root)
    }
}
