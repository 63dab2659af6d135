//! The changes that a user means by a branch, a commit or nothing, and their diff.

use std::sync::Arc;

use super::runner::{DIFF, Runner, cannot_run, fields};
use crate::session::Session;
use crate::sys::{self, process};
use crate::{policy, text};

/// Work is usually branched off a branch with one of these names.
const TRUNKS: [&str; 4] = ["main", "master", "trunk", "develop"];
const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// Each new file's diff takes a process of its own.
const MAX_UNTRACKED_SHOWN: usize = 100;

/// The repository of a session's directory. Only what is below that directory is compared.
pub struct Repository {
    session: Arc<Session>,
    runner: Runner,
}

/// Two versions of the project.
pub struct Comparison {
    /// This is the id of a commit, or of the empty tree.
    pub old: String,
    /// This is the id of a commit, or `None` for the files on disk, with those that are untracked.
    pub new: Option<String>,
    /// This is markdown that completes "Review …".
    pub description: String,
}

pub struct Changes {
    pub files: Vec<String>,
    /// The changed files whose content the policy keeps from the model. They are not among `files`.
    pub withheld: Vec<String>,
    /// The whole diffs of as many files as fit.
    pub diff: String,
    /// How many files did not fit.
    pub not_shown: usize,
}

impl Repository {
    pub async fn open(session: &Arc<Session>) -> Result<Self, String> {
        let cwd = session.workspace().cwd.clone();
        let runner = Runner::new(session.config(), &cwd).await?;
        let probe = runner.command("rev-parse --show-toplevel").await;
        let (code, said) = process::run(probe, 4096).await.map_err(cannot_run)?;
        if code != 0 {
            return Err(format!(
                "{} is in no git repository that can be read ({}). `/diff` shows what this thread changed.",
                text::code(cwd.display()),
                text::one_line(&said, 200)
            ));
        }
        Ok(Self { session: session.clone(), runner })
    }

    pub async fn has_path(&self, path: &str) -> bool {
        tokio::fs::try_exists(self.session.workspace().cwd.join(path)).await.unwrap_or(false)
    }

    pub async fn uncommitted(&self) -> Result<Comparison, String> {
        let old = self.runner.commit_or_empty_tree("HEAD").await?;
        Ok(self.comparison(old, None, "the uncommitted changes".to_owned()))
    }

    /// What a branch, a commit or a range stands for, if git knows the name. With `only_commit`, a
    /// branch stands for its last commit.
    pub async fn named(&self, name: &str, only_commit: bool) -> Result<Option<Comparison>, String> {
        if let Some((from, to)) = name.split_once("...").or_else(|| name.split_once("..")) {
            let to = if to.is_empty() { "HEAD" } else { to };
            let (Some(_), Some(new)) =
                (self.runner.commit(from).await, self.runner.commit(to).await)
            else {
                return Ok(None);
            };
            let old = self.fork_point(from, to).await?;
            let description = format!("the commits {}", text::code(name));
            return Ok(Some(self.comparison(old, Some(new), description)));
        }
        let Some(commit) = self.runner.commit(name).await else { return Ok(None) };
        if !only_commit
            && !matches!(name, "HEAD" | "@")
            && let Some(branch) = self.branch(name).await
        {
            return self.of_branch(name, &branch, commit).await.map(Some);
        }
        let old = self.runner.commit_or_empty_tree(&format!("{commit}^")).await?;
        let description = format!("the commit {}", text::code(text::head(&commit, 10)));
        Ok(Some(self.comparison(old, Some(commit), description)))
    }

    /// People name a branch either as the base of their work or as the work itself. It is taken as
    /// the work if it is the current one, or if it has commits of its own and the user has none.
    async fn of_branch(&self, name: &str, branch: &str, tip: String) -> Result<Comparison, String> {
        let current = self.branch("HEAD").await;
        if current.as_deref() == Some(branch) && !is_trunk(branch) {
            let trunk = self.trunk().await.ok_or(
                "that is the current branch. Name the branch that it began on, as in `/review main`.",
            )?;
            return self.work_since(&trunk).await;
        }
        let fork = self.fork_point(name, "HEAD").await?;
        let user_has_no_commits = current.is_some_and(|current| is_trunk(&current))
            || self.runner.commit("HEAD").await.as_ref() == Some(&fork);
        if !is_trunk(branch) && fork != tip && user_has_no_commits {
            let description = format!("what the branch {} adds", text::code(name));
            return Ok(self.comparison(fork, Some(tip), description));
        }
        self.work_since(name).await
    }

    async fn work_since(&self, base: &str) -> Result<Comparison, String> {
        let description = format!("the work since {}, committed or not", text::code(base));
        Ok(self.comparison(self.fork_point(base, "HEAD").await?, None, description))
    }

    fn comparison(&self, old: String, new: Option<String>, mut description: String) -> Comparison {
        let workspace = self.session.workspace();
        if workspace.cwd != workspace.project {
            description += ", in this directory alone";
        }
        Comparison { old, new, description }
    }

    /// Lists the changed files, and gives their diffs within `budget` bytes.
    pub async fn changes(&self, comparison: &Comparison, budget: usize) -> Result<Changes, String> {
        // Only git's own ids are put among the words.
        let versions =
            format!("{} {}", comparison.old, comparison.new.as_deref().unwrap_or_default());
        let diff_words = format!("{DIFF} --relative --src-prefix=a/ --dst-prefix=b/");
        let listing = format!("{diff_words} --name-only -z --no-renames {versions} --");
        let mut tracked = fields(self.runner.command(&listing).await).await?;
        let mut untracked = Vec::new();
        let mut withheld = Vec::new();
        if comparison.new.is_none() {
            let listing = "ls-files -z --others --exclude-standard";
            untracked = fields(self.runner.command(listing).await).await?;
            withheld = self.runner.incomparable(".").await?;
            tracked.retain(|name| !withheld.contains(name));
        }
        withheld.extend(self.unreadable([&tracked[..], &untracked[..]].concat()).await);

        let mut git = self.runner.command(&format!("{diff_words} {versions} -- .")).await;
        git.args(withheld.iter().map(|name| format!(":(exclude,literal){name}")));
        let (code, whole) = process::run(git, MAX_OUTPUT_BYTES).await.map_err(cannot_run)?;
        if code != 0 {
            return Err(format!("git diff failed: {}", text::one_line(&whole, 300)));
        }
        tracked.retain(|name| !withheld.contains(name));
        untracked.retain(|name| !withheld.contains(name));
        let files = [&tracked[..], &untracked[..]].concat();
        let not_shown = untracked.len().saturating_sub(MAX_UNTRACKED_SHOWN);
        let mut changes = Changes { files, withheld, diff: String::new(), not_shown };
        for one_file in by_file(&whole) {
            changes.add(one_file, budget);
        }
        for name in untracked.iter().take(MAX_UNTRACKED_SHOWN) {
            let mut git = self.runner.command(&format!("{DIFF} --no-index -- /dev/null")).await;
            git.arg(format!("./{name}"));
            let (_, one_file) = process::run(git, 2 * budget).await.map_err(cannot_run)?;
            // Git gives no diff for a repository inside this one, or a file that it cannot open.
            if !one_file.contains("diff --git ") {
                changes.not_shown += 1;
                continue;
            }
            changes.add(&one_file.replacen(&format!("/./{name}"), &format!("/{name}"), 3), budget);
        }
        Ok(changes)
    }

    async fn unreadable(&self, mut names: Vec<String>) -> Vec<String> {
        let session = self.session.clone();
        sys::blocking(move || {
            let readable = policy::readable(&session);
            let dir = session.workspace().resolve(".");
            names.retain(|name| !readable(&dir.join(name)));
            names
        })
        .await
    }

    /// The full name of a local or remote branch, such as `refs/heads/main`.
    async fn branch(&self, name: &str) -> Option<String> {
        let words = "rev-parse -q --verify --symbolic-full-name --end-of-options";
        let full = self.runner.ask(words, &[name]).await?;
        (full.starts_with("refs/heads/") || full.starts_with("refs/remotes/")).then_some(full)
    }

    async fn trunk(&self) -> Option<String> {
        for name in TRUNKS.into_iter().chain(["origin/HEAD", "origin/main", "origin/master"]) {
            if self.branch(name).await.is_some() {
                return Some(name.to_owned());
            }
        }
        None
    }

    async fn fork_point(&self, one: &str, other: &str) -> Result<String, String> {
        self.runner.ask("merge-base --end-of-options", &[one, other]).await.ok_or_else(|| {
            format!(
                "{} and {} have no commit in common. A shallow clone needs `git fetch --unshallow`.",
                text::code(one),
                text::code(other)
            )
        })
    }
}

impl Changes {
    fn add(&mut self, one_file: &str, budget: usize) {
        if self.diff.len() + one_file.len() <= budget {
            self.diff += one_file;
        } else {
            self.not_shown += 1;
        }
    }
}

fn is_trunk(full_name: &str) -> bool {
    let remote = || Some(full_name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    full_name.strip_prefix("refs/heads/").or_else(remote).is_some_and(|name| TRUNKS.contains(&name))
}

/// Splits a diff where each file begins. A line of content has a sign before it, so it cannot match.
fn by_file(diff: &str) -> Vec<&str> {
    let starts = diff.match_indices("\ndiff --git ").map(|(newline, _)| newline + 1);
    let edges: Vec<_> = [0].into_iter().chain(starts).chain([diff.len()]).collect();
    edges.windows(2).map(|edge| &diff[edge[0]..edge[1]]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_is_split_only_between_files() {
        let files = ["diff --git a b\n+diff --git c d\n", "diff --git e f\n-x\n"];
        assert_eq!(by_file(&files.concat()), files);
    }

    #[test]
    fn a_trunk_is_known_by_its_whole_name() {
        assert!(is_trunk("refs/heads/main") && is_trunk("refs/remotes/upstream/master"));
        assert!(!is_trunk("refs/heads/fix/main"));
    }
}
