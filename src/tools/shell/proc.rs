//! `proc`: starts a background job, looks at it, waits for it and stops it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::display::{abridged, output_block};
use super::jobs::{Job, Jobs};
use super::launch;
use super::withheld::{self, Fate};
use crate::session::{CallKind, Session};
use crate::text;
use crate::tools::arguments::{self, positive};
use crate::tools::idle::{INTERRUPTED, idle};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};

/// This is long enough to see a job fail at once, as when its port is taken.
const FIRST_LOOK: Duration = Duration::from_millis(300);
const DEFAULT_WAIT: Duration = Duration::from_mins(10);
const MAX_WAIT: Duration = Duration::from_hours(1);
/// How many lines of its log a job shows when it has started or was waited for, and for `logs`.
const BRIEF_LINES: usize = 20;
const LOG_LINES: usize = 100;
const MAX_LOG_LINES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[serde(default)]
    #[schemars(description = "For start")]
    command: String,
    #[serde(default, alias = "cwd", alias = "workdir")]
    dir: String,
    #[serde(default)]
    id: String,
    #[serde(alias = "lines")]
    #[schemars(description = "Log lines")]
    tail: Option<i64>,
    #[serde(default, alias = "pattern")]
    #[schemars(description = "wait: regex for a log line; default is the job's end")]
    until: String,
    #[schemars(description = "wait: seconds")]
    timeout: Option<i64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Subcommand {
    Start,
    Wait,
    Logs,
    Status,
    Stop,
    Remove,
    List,
}

pub struct Proc;

impl BuiltIn for Proc {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "proc",
        description: "Background jobs: use it for servers and watchers. You are told when one ends.",
        aliases: &[],
        in_agent_files: ToolInfo::RUNS_COMMANDS,
        original_names: &[],
        subject: "@proc",
        access: Access::Changes,
        waits: false,
        for_subagents: false,
    };

    const HARMLESS_ARGUMENTS: &[&str] = &["description"];

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let jobs = session.parts.get::<Jobs>();
        let lines = |default| positive(arguments.tail).unwrap_or(default).min(MAX_LOG_LINES);
        let (word, verb, step) = match arguments.cmd {
            Subcommand::Start => {
                launch::check(&arguments.command)?;
                return Ok(start(arguments.command, arguments::resolve(session, &arguments.dir)?));
            }
            Subcommand::List => {
                let action = Self::INFO.action_for("list").automatic();
                let work = move |_| std::future::ready(Ok(jobs.list().into()));
                return Ok(PreparedCall::new("Listing jobs", CallKind::Read, action, work));
            }
            Subcommand::Wait => {
                let limit = positive(arguments.timeout).map(|it| Duration::from_secs(it as u64));
                let limit = limit.unwrap_or(DEFAULT_WAIT).min(MAX_WAIT);
                let until = line_pattern(&arguments.until)?;
                (
                    "wait",
                    "Waiting for",
                    JobRequest::Wait { until, limit, lines: lines(BRIEF_LINES) },
                )
            }
            Subcommand::Logs => {
                ("logs", "Reading the log of", JobRequest::Report(lines(LOG_LINES)))
            }
            Subcommand::Status => ("status", "Checking", JobRequest::Report(0)),
            Subcommand::Stop => ("stop", "Stopping", JobRequest::Stop),
            Subcommand::Remove => ("remove", "Removing", JobRequest::Remove),
        };
        let job = jobs.find(&arguments.id)?;
        let title = format!("{verb} job {}: {}", job.id, abridged(&job.line));
        // Starting the job was the decision; the model may end what it has started.
        let action = Self::INFO.action_for(word).argument("id", &job.id).automatic();
        let kind = match step {
            JobRequest::Report(_) => CallKind::Read,
            JobRequest::Wait { .. } => CallKind::Other,
            JobRequest::Stop | JobRequest::Remove => CallKind::Execute,
        };
        let waits = arguments.cmd == Subcommand::Wait;
        let call = PreparedCall::new(title, kind, action, OnJob { job, step });
        Ok(PreparedCall { checkpointed: false, waits, ..call })
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "command" | "dir" => arguments.cmd == Subcommand::Start,
            "until" | "timeout" => arguments.cmd == Subcommand::Wait,
            "tail" => matches!(arguments.cmd, Subcommand::Wait | Subcommand::Logs),
            "id" => !matches!(arguments.cmd, Subcommand::Start | Subcommand::List),
            _ => true,
        }
    }
}

/// Models write plain words as often as a pattern, so a line matches either reading.
fn line_pattern(written: &str) -> Result<Option<Regex>, String> {
    if written.is_empty() {
        return Ok(None);
    }
    let literal = regex::escape(written);
    let pattern = Regex::new(&format!("(?i){literal}|(?:{written})"));
    let pattern = pattern.or_else(|_| Regex::new(&format!("(?i){literal}")));
    pattern.map(Some).map_err(|error| format!("Invalid arguments: `until` is unusable: {error}"))
}

/// The call that starts `line` as a job in the resolved directory `dir`.
pub fn start(line: String, dir: PathBuf) -> PreparedCall {
    let title = format!("Starting: {}", abridged(&line));
    let action = Proc::INFO.action_for("start").runs(&line, dir.clone());
    let call = PreparedCall::new(title, CallKind::Execute, action, Start { line, dir });
    PreparedCall { checkpointed: false, ..call }
}

struct Start {
    line: String,
    dir: PathBuf,
}

#[async_trait]
impl Work for Start {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        launch::preview(&turn.session, &self.dir).await
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        let session = &permit.turn.session;
        let launch = launch::plan(session, &self.line, &self.dir).await?;
        let (command, confinement) = launch::local(session, &launch, permit.sandboxed).await?;
        let job =
            session.parts.get::<Jobs>().start(session, &self.line, command, confinement).await?;
        let _ = timeout(FIRST_LOOK, job.ended()).await;
        let report = explained_report(&permit.turn, &job, BRIEF_LINES);
        Ok(Output { shown: Some(output_block(session, &report)), ..report.into() })
    }
}

struct OnJob {
    job: Arc<Job>,
    step: JobRequest,
}

enum JobRequest {
    /// Gives the job's state and this many lines of its log.
    Report(usize),
    Wait {
        until: Option<Regex>,
        limit: Duration,
        lines: usize,
    },
    Stop,
    Remove,
}

#[async_trait]
impl Work for OnJob {
    async fn run(&self, Permit { turn, .. }: Permit) -> Result<Output, String> {
        let job = &self.job;
        let report = match &self.step {
            JobRequest::Report(lines) => explained_report(&turn, job, *lines),
            JobRequest::Wait { until, limit, lines } => {
                let outcome = idle(&turn, wait(job, until.clone(), *limit)).await;
                let report = explained_report(&turn, job, *lines);
                format!("{}\n{report}", outcome.as_deref().unwrap_or(INTERRUPTED))
            }
            JobRequest::Stop => {
                job.stop().await;
                job.report(0)
            }
            JobRequest::Remove => {
                job.stop().await;
                turn.session.parts.get::<Jobs>().remove(job);
                job.report(0)
            }
        };
        Ok(report.into())
    }
}

/// Reports on a job, and on what may have hindered it, such as a key that it misses.
fn explained_report(turn: &Turn, job: &Job, lines: usize) -> String {
    // Beside a report with no log, the note of the job's exit is still news.
    if lines > 0
        && let Some(report) = job.report_exit(&turn.conversation, lines)
    {
        return report;
    }
    let mut report = job.report(lines);
    if job.is_running() {
        report.extend(withheld::explain(&turn.session, &job.line, &report, Fate::Running));
    }
    report
}

/// Says what ended the wait.
async fn wait(job: &Job, until: Option<Regex>, limit: Duration) -> String {
    let ending =
        if until.is_some() { "The job ended with no new matching line." } else { "The job ended." };
    let line = async { job.watch_for(until?).await.ok() };
    tokio::select! {
        // A job may print the line and end at once, and the line is what was asked for.
        biased;
        Some(line) = line => format!("A line matched: {}", line.trim()),
        () = job.ended() => ending.to_owned(),
        () = sleep(limit) => format!("The wait timed out after {}.", text::spoken(limit)),
    }
}
