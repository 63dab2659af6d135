//! Git's ignore files: each `.gitignore`, a repository's `info/exclude`, and the user's own.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use crate::config::Config;
use crate::sys;

/// These are left out even where no ignore file names them.
const DEPENDENCIES: [&str; 3] = ["node_modules", ".venv", "__pycache__"];
const MAX_IGNORE_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct Repository {
    work_tree: PathBuf,
    git_dir: PathBuf,
    /// The git directory that all of the repository's work trees share.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The repository whose work tree starts in this very folder.
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let git_dir = match sys::fs::read_text(&dot_git, 4096) {
            Ok(pointer) => folder.join(pointer.strip_prefix("gitdir:")?.trim()),
            Err(_) if dot_git.is_dir() => dot_git,
            Err(_) => return None,
        };
        let common_dir = match sys::fs::read_text(&git_dir.join("commondir"), 4096) {
            Ok(pointer) => git_dir.join(pointer.trim()),
            Err(_) => git_dir.clone(),
        };
        Some(Self { work_tree: folder.to_owned(), git_dir, common_dir })
    }
}

/// The user's own ignore file for each repository. Only git can say which it is, so it is asked
/// once.
#[derive(Default)]
pub struct ExcludeFiles(Mutex<HashMap<PathBuf, PathBuf>>);

impl ExcludeFiles {
    fn of(&self, repository: &Repository, config: &Config) -> PathBuf {
        if let Some(known) = self.0.lock().get(&repository.git_dir) {
            return known.clone();
        }
        let file = configured_exclude_file(repository, config).unwrap_or_else(|| {
            let named = config.var("XDG_CONFIG_HOME").filter(|path| !path.is_empty());
            named.map_or_else(|| config.home().join(".config"), PathBuf::from).join("git/ignore")
        });
        self.0.lock().insert(repository.git_dir.clone(), file.clone());
        file
    }
}

fn configured_exclude_file(repository: &Repository, config: &Config) -> Option<PathBuf> {
    let mut git = Command::new("git");
    git.env_clear().envs(config.child_environment()).env("GIT_DIR", &repository.git_dir);
    git.args(["config", "--path", "--get", "core.excludesFile"]).current_dir(&repository.work_tree);
    let output = git.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(repository.work_tree.join(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n')))
}

/// The ignore files that apply in a folder. A later one overrides an earlier one.
#[derive(Clone, Default)]
pub struct IgnoreRules(Vec<Arc<Gitignore>>);

impl IgnoreRules {
    /// The rules with which a repository starts. Those of a repository around it do not reach in.
    pub fn of_repository(repository: &Repository, users: &ExcludeFiles, config: &Config) -> Self {
        let mut rules = Self::default();
        rules.add(&repository.work_tree, &users.of(repository, config));
        rules.add(&repository.work_tree, &repository.common_dir.join("info/exclude"));
        rules
    }

    /// Goes from the repository's own folder down to `root`, and takes in the rules on the way.
    pub fn down_to(mut self, repository: &Repository, root: &Path) -> Self {
        let is_below = |folder: &&Path| *folder != repository.work_tree;
        let folders: Vec<_> = root.ancestors().take_while(is_below).collect();
        for folder in folders.into_iter().rev() {
            self.add_gitignore(folder.parent().unwrap_or(folder));
            if self.verdict(folder, true) == Some(true) {
                // The project is no part of that repository, which may hold the user's dotfiles.
                return Self::default();
            }
        }
        self
    }

    pub fn add_gitignore(&mut self, folder: &Path) {
        self.add(folder, &folder.join(".gitignore"));
    }

    fn add(&mut self, base: &Path, file: &Path) {
        if let Ok(bytes) = sys::fs::read(file, MAX_IGNORE_FILE_BYTES) {
            self.add_text(base, &String::from_utf8_lossy(&bytes));
        }
    }

    fn add_text(&mut self, base: &Path, text: &str) {
        let mut builder = GitignoreBuilder::new(base);
        for line in text.trim_start_matches('\u{feff}').lines() {
            // Git, too, passes over a pattern that it cannot read.
            let _ = builder.add_line(None, line);
        }
        let rules = builder.build().ok().filter(|rules| !rules.is_empty());
        self.0.extend(rules.map(Arc::new));
    }

    /// `name` is the last part of `path`.
    pub fn ignores(&self, path: &Path, name: &OsStr, is_folder: bool) -> bool {
        let is_dependency = || DEPENDENCIES.iter().any(|dependency| name == *dependency);
        self.verdict(path, is_folder).unwrap_or_else(is_dependency)
    }

    /// Whether the path is ignored, if any rule speaks of it.
    fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let mut matches = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        matches.find(|found| !found.is_none()).map(|found| found.is_ignore())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nearer_file_overrides_and_may_be_saved_in_any_form() {
        let mut rules = IgnoreRules::default();
        rules.add_text(Path::new("/p"), "\u{feff}*.log\r\n[\r\nout/\r\n");
        rules.add_text(Path::new("/p"), "!keep.log\n!.venv\n");
        let ignores = |name: &str| rules.ignores(&Path::new("/p").join(name), name.as_ref(), true);
        let names = ["a.log", "out", "node_modules", "keep.log", ".venv", "src"];
        assert_eq!(names.map(ignores), [true, true, true, false, false, false]);
    }
}
