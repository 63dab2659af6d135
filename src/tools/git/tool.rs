//! The `git` tool.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::left_out::LeftOut;
use super::runner::{DIFF, Runner, cannot_run};
use crate::policy::{self, Action};
use crate::session::{CallKind, Session};
use crate::sys::{self, process};
use crate::text;
use crate::tools::arguments::{self, positive};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Output, Permit, PreparedCall};

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_OUTPUT: usize = 1 << 20;
const DEFAULT_COMMITS: usize = 20;
const MAX_COMMITS: usize = 1000;

const STATUS: &str = "status --short --ignore-submodules=dirty";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[serde(default)]
    dir: String,
    #[schemars(description = "Only this path")]
    #[serde(alias = "file")]
    path: Option<String>,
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

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Status,
    Diff,
    Log,
    Changed,
    Branch,
}

impl Subcommand {
    /// The word by which permission rules name it.
    fn word(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Diff => "diff",
            Self::Log => "log",
            Self::Changed => "changed",
            Self::Branch => "branch",
        }
    }
}

pub struct Git;

impl BuiltIn for Git {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "git",
        description: "Look at the git repository, without changing it.",
        aliases: &[],
        original_names: &["coder"],
        subject: "@coder git",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let dir = arguments::resolve(session, &arguments.dir)?;
        let word = arguments.cmd.word();
        let mut action =
            Action::new(format!("{}-{word}", Self::INFO.subject)).reads("dir", dir.clone());
        let mut title = format!("Git: {word}");
        let mut path = None;
        if let Some(written) = arguments.path.as_ref().filter(|path| !path.is_empty()) {
            let resolved = arguments::resolve(session, &dir.join(written).to_string_lossy())?;
            title += &format!(" {}", session.workspace().short(&resolved));
            action = action.reads("path", resolved.clone());
            path = Some(resolved);
        }
        let inquiry = Arc::new(Inquiry { arguments, dir, path });
        let work = move |permit: Permit| {
            let inquiry = inquiry.clone();
            async move { inquiry.run(&permit.turn.session).await.map(Output::from) }
        };
        Ok(PreparedCall::new(title, CallKind::Read, action, work).timeout(TIMEOUT))
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "staged" | "cached" | "name_only" | "name-only" | "context" => {
                arguments.cmd == Subcommand::Diff
            }
            "stat" => matches!(arguments.cmd, Subcommand::Diff | Subcommand::Log),
            "limit" => arguments.cmd == Subcommand::Log,
            "path" | "file" => arguments.cmd != Subcommand::Branch,
            _ => true,
        }
    }
}

/// One question to git, with its paths resolved.
struct Inquiry {
    arguments: Arguments,
    dir: PathBuf,
    path: Option<PathBuf>,
}

impl Inquiry {
    async fn run(&self, session: &Arc<Session>) -> Result<String, String> {
        let cmd = self.arguments.cmd;
        let runner = Runner::new(session.config(), &self.dir).await?;
        let scope = format!(":(literal){}", self.path.as_ref().unwrap_or(&self.dir).display());
        let mut command = runner.command(&self.words()).await;
        if cmd != Subcommand::Branch && (cmd != Subcommand::Log || self.path.is_some()) {
            command.args(["--", &scope]);
        }
        let mut incomparable = Vec::new();
        if self.compares_working_files() {
            incomparable = runner.incomparable(&scope).await?;
        }
        let mut withheld = Vec::new();
        if cmd == Subcommand::Diff {
            withheld = self.withheld(session, &runner, &scope).await?;
            withheld.retain(|name| !incomparable.contains(name));
        }
        let left_out = incomparable.iter().chain(&withheld);
        command.args(left_out.map(|name| format!(":(exclude,literal){name}")));

        let (code, mut report) = process::run(command, MAX_OUTPUT).await.map_err(cannot_run)?;
        if code != 0 {
            return Err(format!("git {} failed: {}", cmd.word(), text::head(report.trim(), 500)));
        }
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
        if cmd == Subcommand::Diff && !self.arguments.staged {
            return self.with_what_is_left_out(report, session, &runner, &scope).await;
        }
        Ok(if report.is_empty() { self.nothing_found().to_owned() } else { report })
    }

    /// Completes a diff of the working files, which has neither staged changes nor new files.
    async fn with_what_is_left_out(
        &self,
        mut diff: String,
        session: &Arc<Session>,
        runner: &Runner,
        scope: &str,
    ) -> Result<String, String> {
        let left_out = match LeftOut::find(runner, &self.dir, scope).await {
            Ok(left_out) => left_out,
            Err(cause) => {
                return Ok(format!("{diff}[Staged and untracked files are left out. {cause}]"));
            }
        };
        if diff.is_empty() {
            if let Some(path) = &self.path {
                let name = session.workspace().short(path);
                if left_out.is_untracked(path) {
                    return Ok(format!("{name} is untracked, so it has no diff. Read it."));
                }
                if left_out.is_empty() && runner.names("ls-files -z --", scope).await?.is_empty() {
                    return Ok(format!(
                        "This repository tracks nothing at {name}. The path may be wrong, or ignored."
                    ));
                }
            }
            if left_out.is_empty() {
                return Ok(self.nothing_found().to_owned());
            }
            diff += "No tracked file has unstaged changes.\n";
        }
        Ok(diff + &left_out.notes(session).await)
    }

    fn words(&self) -> String {
        let Arguments { cmd, staged, stat, name_only, context, .. } = self.arguments;
        let stat = flag(stat, "--stat");
        match cmd {
            Subcommand::Status => format!("{STATUS} --branch"),
            Subcommand::Changed => format!("{STATUS} --untracked-files=all"),
            Subcommand::Branch => "branch --show-current".to_owned(),
            Subcommand::Diff => {
                let staged = flag(staged, "--cached");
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

    fn compares_working_files(&self) -> bool {
        match self.arguments.cmd {
            Subcommand::Status | Subcommand::Changed => true,
            Subcommand::Diff => !self.arguments.staged,
            Subcommand::Log | Subcommand::Branch => false,
        }
    }

    /// The changed files whose content the policy keeps from the model.
    async fn withheld(
        &self,
        session: &Arc<Session>,
        runner: &Runner,
        scope: &str,
    ) -> Result<Vec<String>, String> {
        let staged = flag(self.arguments.staged, "--cached");
        let listing = format!("{DIFF} {staged} --name-only -z --relative --no-renames --");
        let mut names = runner.names(&listing, scope).await?;
        let dir = self.dir.clone();
        let session = session.clone();
        let keep_unreadable = move || {
            let readable = policy::readable(&session);
            names.retain(|name| !readable(&dir.join(name)));
            names
        };
        Ok(sys::blocking(keep_unreadable).await)
    }

    fn nothing_found(&self) -> &'static str {
        match self.arguments.cmd {
            Subcommand::Branch => "HEAD is detached.",
            Subcommand::Log => "No commits.",
            Subcommand::Diff if self.arguments.staged => "No changes are staged.",
            Subcommand::Diff | Subcommand::Status | Subcommand::Changed => "No changes.",
        }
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
