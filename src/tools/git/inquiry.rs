//! What the model can ask git, and how it is answered.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::left_out::{self, LeftOut};
use super::revisions;
use super::runner::{DIFF, Runner, cannot_run};
use crate::session::Session;
use crate::sys::{self, process};
use crate::tools::arguments::positive;
use crate::{policy, text};

const MAX_OUTPUT: usize = 1 << 20;
const DEFAULT_COMMITS: usize = 20;
const MAX_COMMITS: usize = 1000;

const STATUS: &str = "status --short --ignore-submodules=dirty";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    pub cmd: Subcommand,
    #[serde(default)]
    pub dir: String,
    #[schemars(description = "Only this path")]
    #[serde(alias = "file")]
    pub path: Option<String>,
    #[serde(default, rename = "ref", alias = "commit", alias = "revision", alias = "rev")]
    revision: String,
    #[serde(default, alias = "cached")]
    staged: bool,
    #[serde(default)]
    stat: bool,
    #[serde(default, alias = "name-only")]
    #[schemars(skip)]
    name_only: bool,
    #[schemars(skip)]
    context: Option<u16>,
    #[schemars(description = "Commits")]
    limit: Option<i64>,
}

impl Arguments {
    /// Only a diff that does not end at a commit can end at the staged files.
    pub fn takes_staged(&self) -> bool {
        self.cmd == Subcommand::Diff && !self.revision.contains("..")
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Status,
    Diff,
    Log,
    Show,
    Changed,
    Branch,
}

impl Subcommand {
    pub fn gives_diff(self) -> bool {
        matches!(self, Self::Diff | Self::Show)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Diff => "diff",
            Self::Log => "log",
            Self::Show => "show",
            Self::Changed => "changed",
            Self::Branch => "branch",
        }
    }
}

/// One question to git, with its paths resolved.
pub struct Inquiry {
    pub arguments: Arguments,
    pub dir: PathBuf,
    pub path: Option<PathBuf>,
}

impl Inquiry {
    pub async fn run(&self, session: &Arc<Session>) -> Result<String, String> {
        let runner = Runner::at_top(session.config(), &self.dir).await?;
        let scope = format!(":(literal){}", self.place().display());
        let (mut report, versions) = self.heading_and_versions(&runner).await?;
        report += &self.report(session, &runner, &scope, &versions).await?;
        let mut notes = String::new();
        if self.compares_working_files() {
            notes += &left_out::submodules(&runner, &scope).await;
        }
        let workspace = session.workspace();
        if self.arguments.cmd == Subcommand::Show && self.place() != runner.dir() {
            notes += &format!("[Changes outside {} are left out.]\n", self.place().display());
        }
        if self.names_files() && runner.dir() != workspace.roots[0] {
            notes += &format!("[Git's paths are relative to {}.]\n", runner.dir().display());
        }
        if !notes.is_empty() && !report.ends_with('\n') {
            report.push('\n');
        }
        Ok(report + &notes)
    }

    /// The file or directory that is asked about.
    fn place(&self) -> &Path {
        self.path.as_ref().unwrap_or(&self.dir)
    }

    /// What stands before the report, and the ids for git's command. A commit is shown as a diff
    /// from its parent, so that all the guards of a diff apply.
    async fn heading_and_versions(&self, runner: &Runner) -> Result<(String, String), String> {
        let name = self.arguments.revision.trim();
        match self.arguments.cmd {
            Subcommand::Show => {
                let commit = revisions::commit(runner, name).await?;
                let parent = runner.commit_or_empty_tree(&format!("{commit}^")).await?;
                let words = format!("log --no-color --format=medium -n 1 {commit} --");
                let mut heading = self.printed_by(runner.command(&words).await).await?;
                if heading.contains("\nMerge: ") {
                    heading += "[The diff is from the first parent.]\n";
                }
                Ok((heading + "\n", format!("{parent} {commit}")))
            }
            Subcommand::Diff | Subcommand::Log if !name.is_empty() => {
                Ok((String::new(), revisions::commit_or_range(runner, name).await?))
            }
            _ => Ok(Default::default()),
        }
    }

    async fn report(
        &self,
        session: &Arc<Session>,
        runner: &Runner,
        scope: &str,
        versions: &str,
    ) -> Result<String, String> {
        let cmd = self.arguments.cmd;
        let mut command = runner.command(&format!("{} {versions} --", self.words())).await;
        if cmd != Subcommand::Branch && (cmd != Subcommand::Log || self.path.is_some()) {
            command.arg(scope);
        }
        let mut incomparable = Vec::new();
        if self.compares_working_files() {
            incomparable = runner.incomparable(scope).await?;
        }
        let mut withheld = Vec::new();
        if cmd.gives_diff() {
            withheld = self.withheld(session, runner, scope, versions).await?;
            withheld.retain(|name| !incomparable.contains(name));
        }
        let left_out = incomparable.iter().chain(&withheld);
        command.args(left_out.map(|name| format!(":(exclude,literal){name}")));

        let mut report = self.printed_by(command).await?;
        report += &note("reading them needs permission", &withheld);
        report += &note(
            "only the repository's own filter can tell whether they changed; git in a shell can",
            &incomparable,
        );
        if cmd == Subcommand::Log
            && report.matches('\n').count() == self.commits()
            && !self.arguments.stat
        {
            report += "[There may be older commits; raise limit.]\n";
        }
        if cmd == Subcommand::Diff && self.compares_working_files() {
            return self.with_what_is_left_out(report, session, runner, scope).await;
        }
        if report.is_empty() {
            self.nothing_found(session, runner, scope).await
        } else {
            Ok(report)
        }
    }

    async fn printed_by(&self, command: Command) -> Result<String, String> {
        let (code, printed) = process::run(command, MAX_OUTPUT).await.map_err(cannot_run)?;
        if code != 0 {
            let word = self.arguments.cmd.word();
            return Err(format!("git {word} failed: {}", text::head(printed.trim(), 500)));
        }
        Ok(printed)
    }

    /// Completes a diff of the working files, which has neither staged changes nor new files.
    async fn with_what_is_left_out(
        &self,
        mut diff: String,
        session: &Arc<Session>,
        runner: &Runner,
        scope: &str,
    ) -> Result<String, String> {
        let has_staged = !self.arguments.revision.trim().is_empty();
        let left_out = match LeftOut::find(runner, scope, has_staged).await {
            Ok(left_out) => left_out,
            Err(cause) => {
                return Ok(format!("{diff}[Staged and untracked files are left out. {cause}]"));
            }
        };
        if diff.is_empty() {
            if let Some(path) = self.path.as_ref().filter(|path| left_out.is_only_untracked(path)) {
                let name = session.workspace().short(path);
                return Ok(format!("{name} is untracked, so it has no diff. Read it."));
            }
            if left_out.is_empty() {
                return self.nothing_found(session, runner, scope).await;
            }
            diff += if has_staged {
                "No tracked file differs.\n"
            } else {
                "No tracked file has unstaged changes.\n"
            };
        }
        Ok(diff + &left_out.notes(session).await)
    }

    fn words(&self) -> String {
        let Arguments { cmd, stat, name_only, context, .. } = self.arguments;
        let stat = flag(stat, "--stat");
        match cmd {
            Subcommand::Status => format!("{STATUS} --branch"),
            Subcommand::Changed => format!("{STATUS} --untracked-files=all"),
            Subcommand::Branch => "branch --show-current".to_owned(),
            Subcommand::Diff | Subcommand::Show => {
                let staged = flag(self.is_staged(), "--cached");
                let name_only = flag(name_only, "--name-only");
                let context = context.map(|lines| format!("--unified={lines}")).unwrap_or_default();
                format!("{DIFF} {staged} {stat} {name_only} {context}")
            }
            Subcommand::Log => {
                format!("log --no-color --no-textconv --oneline -n {} {stat}", self.commits())
            }
        }
    }

    fn commits(&self) -> usize {
        positive(self.arguments.limit).unwrap_or(DEFAULT_COMMITS).min(MAX_COMMITS)
    }

    fn is_staged(&self) -> bool {
        self.arguments.staged && self.arguments.takes_staged()
    }

    fn compares_working_files(&self) -> bool {
        match self.arguments.cmd {
            Subcommand::Status | Subcommand::Changed => true,
            _ => self.arguments.takes_staged() && !self.arguments.staged,
        }
    }

    fn names_files(&self) -> bool {
        match self.arguments.cmd {
            Subcommand::Branch => false,
            Subcommand::Log => self.arguments.stat,
            _ => true,
        }
    }

    /// The changed files whose content the policy keeps from the model.
    async fn withheld(
        &self,
        session: &Arc<Session>,
        runner: &Runner,
        scope: &str,
        versions: &str,
    ) -> Result<Vec<String>, String> {
        let staged = flag(self.is_staged(), "--cached");
        let listing = format!("{DIFF} {staged} --name-only -z --no-renames {versions} --");
        let mut names = runner.names(&listing, scope).await?;
        let dir = runner.dir().to_owned();
        let session = session.clone();
        let keep_unreadable = move || {
            let readable = policy::readable(&session);
            names.retain(|name| !readable(&dir.join(name)));
            names
        };
        Ok(sys::blocking(keep_unreadable).await)
    }

    async fn nothing_found(
        &self,
        session: &Session,
        runner: &Runner,
        scope: &str,
    ) -> Result<String, String> {
        if let Some(path) = &self.path
            && self.arguments.cmd.gives_diff()
            && runner.names("ls-files -z --", scope).await?.is_empty()
        {
            let name = session.workspace().short(path);
            return Ok(format!(
                "This repository tracks nothing at {name}. The path may be wrong, or ignored."
            ));
        }
        let words = match self.arguments.cmd {
            Subcommand::Branch => "HEAD is detached.",
            Subcommand::Log => "No commits.",
            _ if self.is_staged() => "No changes are staged.",
            _ => "No changes.",
        };
        Ok(words.to_owned())
    }
}

fn flag(is_set: bool, flag: &str) -> &str {
    if is_set { flag } else { "" }
}

/// A line that says why some files were left out, or nothing if none were.
fn note(reason: &str, names: &[String]) -> String {
    if names.is_empty() {
        return String::new();
    }
    format!("[Left out, as {reason}: {}]\n", text::one_line(&names.join(", "), 1000))
}
