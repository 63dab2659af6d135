//! Runs git with every setting turned off that could start a program of the repository's choice.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;

use crate::config::{Config, child};
use crate::sys;

const OVERRIDES: [(&str, &str); 9] = [
    // These would start a program, or reach into a submodule and its own settings.
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("log.showSignature", "false"),
    ("diff.submodule", "short"),
    ("status.submoduleSummary", "false"),
    // Without this, a file that was only touched is listed as changed.
    ("diff.autoRefreshIndex", "true"),
    // These keep the output plain.
    ("core.quotePath", "false"),
    ("color.ui", "false"),
    ("color.status", "false"),
];
/// The words of a diff for which no program of the repository's is run.
pub const DIFF: &str = "diff --no-color --no-ext-diff --no-textconv --ignore-submodules=dirty";
/// This many names are sure to fit on one command line.
const NAMES_AT_ONCE: usize = 200;

pub struct Runner {
    config: Arc<Config>,
    dir: PathBuf,
    /// The keys of the filters that the repository itself sets up, such as `filter.crypt.clean`.
    /// Each is emptied for every command.
    filter_keys: Vec<String>,
}

impl Runner {
    pub async fn new(config: Arc<Config>, dir: &Path) -> Result<Self, String> {
        let mut runner = Self { config, dir: dir.to_owned(), filter_keys: Vec::new() };
        let listing = r"config -z --show-scope --name-only --get-regexp ^filter\.";
        for [scope, key] in fields(runner.command(listing).await).await?.as_chunks().0 {
            if !matches!(scope.as_str(), "system" | "global") {
                runner.filter_keys.push(key.clone());
            }
        }
        Ok(runner)
    }

    /// A runner at the top of the repository that holds `dir`. Only there do all of git's commands
    /// give a file the same name.
    pub async fn at_top(config: Arc<Config>, dir: &Path) -> Result<Self, String> {
        let here = Self { config, dir: dir.to_owned(), filter_keys: Vec::new() };
        let top = here.ask("rev-parse --show-toplevel", &[]).await.map(PathBuf::from);
        let top = top.filter(|top| dir.starts_with(top)).unwrap_or(here.dir);
        Self::new(here.config, &top).await
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// `words` are split at spaces, so no text of the model's may be among them.
    pub async fn command(&self, words: &str) -> Command {
        let mut git = child::command(&self.config, "git").await;
        git.args(["--no-pager", "--no-optional-locks", "-C"]).arg(&self.dir);
        // A partial clone would fetch what it lacks, by whatever means its settings name.
        git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        // The option `-c` cannot name a key with `=` in it, so the settings go into the environment.
        let emptied = self.filter_keys.iter().map(|key| (key.as_str(), ""));
        let settings: Vec<_> = OVERRIDES.into_iter().chain(emptied).collect();
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.args(words.split_whitespace());
        git
    }

    /// The names that a listing gives for `scope`. Its `words` have `-z`, and end in `--`.
    pub async fn names(&self, words: &str, scope: &str) -> Result<Vec<String>, String> {
        let mut git = self.command(words).await;
        git.arg(scope);
        fields(git).await
    }

    /// The files in `scope` that were touched and that pass through a filter which is turned off.
    /// Git would compare their raw text with the filtered one, and call them changed.
    pub async fn incomparable(&self, scope: &str) -> Result<Vec<String>, String> {
        let mut filtered = Vec::new();
        if self.filter_keys.is_empty() {
            return Ok(filtered);
        }
        let listing = "diff-files -z --name-only --relative --diff-filter=M --ignore-submodules --";
        for names in self.names(listing, scope).await?.chunks(NAMES_AT_ONCE) {
            let mut attributes = self.command("check-attr -z filter --").await;
            attributes.args(names);
            for [name, _, filter] in fields(attributes).await?.as_chunks().0 {
                let keys = ["clean", "process"].map(|step| format!("filter.{filter}.{step}"));
                if keys.iter().any(|key| self.filter_keys.contains(key)) {
                    filtered.push(name.clone());
                }
            }
        }
        Ok(filtered)
    }

    /// The id of a commit. Whatever `name` is, this is neither an option nor the id of a file.
    pub async fn commit(&self, name: &str) -> Option<String> {
        let verify = "rev-parse -q --verify --end-of-options";
        // The name is looked up alone, since after a colon the suffix would be part of a path.
        let object = self.ask(verify, &[name]).await?;
        let id = self.ask(verify, &[&format!("{object}^{{commit}}")]).await?;
        id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(id)
    }

    /// A first commit has no parent, and a new repository has no commit.
    pub async fn commit_or_empty_tree(&self, name: &str) -> Result<String, String> {
        if let Some(commit) = self.commit(name).await {
            return Ok(commit);
        }
        if self.ask("rev-parse --is-shallow-repository", &[]).await.as_deref() == Some("true") {
            return Err(
                "this shallow clone lacks the commit before it. Run `git fetch --deepen=1`.".into(),
            );
        }
        let empty_tree = self.ask("hash-object -t tree /dev/null", &[]).await;
        empty_tree.ok_or_else(|| "git could not read the repository.".to_owned())
    }

    /// The one line that a command prints, if it finds anything. `names` may be anyone's text.
    pub async fn ask(&self, words: &str, names: &[&str]) -> Option<String> {
        let mut git = self.command(words).await;
        git.args(names);
        let printed = fields(git).await.ok()?.pop()?;
        Some(printed.trim().to_owned()).filter(|line| !line.is_empty() && !line.contains('\n'))
    }
}

/// The fields, each ended by a NUL, that a command prints. There are none if it finds nothing.
pub async fn fields(mut git: Command) -> Result<Vec<String>, String> {
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let child = sys::blocking(move || git.spawn()).await.map_err(cannot_run)?;
    let output = child.wait_with_output().await.map_err(cannot_run)?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()));
    }
    let text = String::from_utf8(output.stdout).map_err(|_| "A name in git is not UTF-8.")?;
    Ok(text.split_terminator('\0').map(String::from).collect())
}

pub fn cannot_run(error: std::io::Error) -> String {
    format!("Cannot run git: {error}. Is it installed?")
}
