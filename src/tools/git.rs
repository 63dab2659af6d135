//! `git`: looks at a repository unasked, so nothing in that repository may make it run a program.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::arguments::{self, positive};
use super::{Access, BuiltIn, ToolInfo, child};
use crate::policy::{self, Action};
use crate::session::{CallKind, Session};
use crate::sys::{self, process};
use crate::turn::{Output, Permit, PreparedCall};

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_OUTPUT: usize = 1 << 20;

/// Settings that would start a program, or reach into a submodule and its own settings.
const DISARMED: [(&str, &str); 8] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("log.showSignature", "false"),
    ("diff.submodule", "short"),
    ("status.submoduleSummary", "false"),
    ("core.quotePath", "false"),
    ("color.ui", "false"),
    ("color.status", "false"),
];
const DIFF: &str = "diff --no-color --no-ext-diff --no-textconv --ignore-submodules=dirty";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[serde(default)]
    dir: String,
    #[schemars(description = "Only this path")]
    path: Option<String>,
    #[serde(default)]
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
        description: "Look at the git repository. To change it, use run_command.",
        aliases: &[],
        original_names: &["coder"],
        subject: "@coder git",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { cmd, dir, path, staged, stat, name_only, context, limit } = arguments;
        let flag = |set, flag| if set { flag } else { "" };
        let words = match cmd {
            Subcommand::Status => "status --short --branch --ignore-submodules=dirty".to_owned(),
            Subcommand::Changed => {
                "status --short --untracked-files=all --ignore-submodules=dirty".to_owned()
            }
            Subcommand::Branch => "branch --show-current".to_owned(),
            Subcommand::Diff => {
                let options = [
                    flag(staged, "--cached"),
                    flag(stat, "--stat"),
                    flag(name_only, "--name-only"),
                ];
                let context = context.map(|lines| format!("--unified={lines}")).unwrap_or_default();
                format!("{DIFF} {} {context}", options.join(" "))
            }
            Subcommand::Log => {
                let count = positive(limit).unwrap_or(20).min(1000);
                format!(
                    "log --no-color --no-textconv --oneline -n {count} {}",
                    flag(stat, "--stat")
                )
            }
        };
        let dir = arguments::resolve(session, &dir)?;
        let mut action =
            Action::new(format!("{}-{}", Self::INFO.subject, cmd.word())).reads("dir", dir.clone());
        let mut title = format!("Git: {}", cmd.word());
        let path = path.filter(|path| !path.is_empty());
        let path = path.map(|path| arguments::resolve(session, &dir.join(path).to_string_lossy()));
        let path = path.transpose()?;
        if let Some(path) = &path {
            title += &format!(" {}", session.workspace().short(path));
            action = action.reads("path", path.clone());
        }
        let look = Arc::new(Look { cmd, words, staged, dir, path });
        let work = move |permit: Permit| look.clone().run(permit.turn.session);
        Ok(PreparedCall::new(title, CallKind::Read, action, work).timeout(TIMEOUT))
    }
}

struct Look {
    cmd: Subcommand,
    /// Ours alone: no text of the model's is among them.
    words: String,
    staged: bool,
    dir: PathBuf,
    path: Option<PathBuf>,
}

impl Look {
    async fn run(self: Arc<Self>, session: Arc<Session>) -> Result<Output, String> {
        let mut settings = DISARMED.map(|(key, value)| (key.to_owned(), value)).to_vec();
        let filters = r"config -z --show-scope --name-only --get-regexp ^filter\.";
        for [scope, key] in
            fields(self.git(&session, &settings, filters).await).await?.as_chunks().0
        {
            if !matches!(scope.as_str(), "system" | "global") {
                settings.push((key.clone(), ""));
            }
        }
        let scope = format!(":(literal){}", self.path.as_ref().unwrap_or(&self.dir).display());
        let mut command = self.git(&session, &settings, &self.words).await;
        if self.cmd != Subcommand::Branch && (self.cmd != Subcommand::Log || self.path.is_some()) {
            command.args(["--", &scope]);
        }
        let mut hidden = Vec::new();
        if self.cmd == Subcommand::Diff {
            let staged = if self.staged { "--cached" } else { "" };
            let names = format!("{DIFF} {staged} --name-only -z --relative --no-renames --");
            let mut names = self.git(&session, &settings, &names).await;
            names.arg(&scope);
            let (mut names, dir, session) =
                (fields(names).await?, self.dir.clone(), session.clone());
            hidden = sys::blocking(move || {
                let readable = policy::readable(&session);
                names.retain(|name| !readable(&dir.join(name)));
                names
            })
            .await;
            command.args(hidden.iter().map(|name| format!(":(exclude,literal){name}")));
        }

        let (code, mut text) = process::run(command, MAX_OUTPUT).await.map_err(cannot_run)?;
        if code != 0 {
            return Err(format!(
                "git {} failed: {}",
                self.cmd.word(),
                crate::text::head(text.trim(), 500)
            ));
        }
        if !hidden.is_empty() {
            text += &format!("[Left out, as reading them needs permission: {}]", hidden.join(", "));
        }
        Ok(match self.cmd {
            _ if !text.is_empty() => text,
            Subcommand::Branch => "HEAD is detached.".to_owned(),
            Subcommand::Log => "No commits.".to_owned(),
            _ => "No changes.".to_owned(),
        }
        .into())
    }

    async fn git(&self, session: &Session, settings: &[(String, &str)], words: &str) -> Command {
        let mut git = child::command(&session.config(), "git").await;
        git.args(["--no-pager", "--no-optional-locks", "-C"]).arg(&self.dir);
        // A partial clone would fetch what it lacks, by whatever means its settings name.
        git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        // Not `-c`, which cannot name a key with `=` in it.
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.args(words.split_whitespace());
        git
    }
}

/// The NUL-ended fields that a command prints; none if it finds nothing.
async fn fields(mut git: Command) -> Result<Vec<String>, String> {
    let output = git.stdin(Stdio::null()).kill_on_drop(true).output().await.map_err(cannot_run)?;
    let (code, complaint) = (output.status.code(), String::from_utf8_lossy(&output.stderr));
    if !matches!(code, Some(0 | 1)) {
        return Err(format!("git failed: {}", complaint.lines().next().unwrap_or_default()));
    }
    let text = String::from_utf8(output.stdout).map_err(|_| "A name in git is not UTF-8.")?;
    Ok(text.split_terminator('\0').map(String::from).collect())
}

fn cannot_run(error: std::io::Error) -> String {
    format!("Cannot run git: {error}. Is it installed?")
}
