//! `proc`: commands that go on in the background until they are stopped or the session ends.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::printed::plain;
use super::{abridged, fenced, launch};
use crate::policy::{Action, Confinement};
use crate::session::{CallKind, Session};
use crate::sys::Part;
use crate::sys::process::{Capture, Running};
use crate::tools::arguments::{self, positive};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};

const MAX_RUNNING: usize = 8;
const MAX_KEPT: usize = 24;
const LOG_BYTES: usize = 256 << 10;
/// Long enough to see a job fail at once, as when its port is taken.
const FIRST_LOOK: Duration = Duration::from_millis(300);
const STOP_GRACE: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[serde(default)]
    #[schemars(description = "For start")]
    command: String,
    #[serde(default)]
    dir: String,
    #[serde(default)]
    id: String,
    #[schemars(description = "Log lines")]
    tail: Option<i64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Start,
    Logs,
    Status,
    Stop,
    Remove,
    List,
}

impl Subcommand {
    /// The word by which permission rules name it.
    fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Logs => "logs",
            Self::Status => "status",
            Self::Stop => "stop",
            Self::Remove => "remove",
            Self::List => "list",
        }
    }
}

pub struct Proc;

impl BuiltIn for Proc {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "proc",
        description: "Background jobs, such as a dev server. You are told when one ends.",
        aliases: &[],
        original_names: &[],
        subject: "@proc",
        access: Access::Changes,
        waits: false,
        for_subagents: false,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { cmd, command, dir, id, tail } = arguments;
        let action = Self::INFO.action_for(cmd.word());
        let (verb, kind) = match cmd {
            Subcommand::Start => {
                launch::check(&command)?;
                let dir = arguments::resolve(session, &dir)?;
                let title = format!("Starting: {}", abridged(&command));
                let action = action.runs(&command, dir.clone());
                let call = PreparedCall::new(
                    title,
                    CallKind::Execute,
                    action,
                    Start { line: command, dir },
                );
                return Ok(PreparedCall { checkpointed: false, ..call });
            }
            Subcommand::List => {
                let work = |permit: Permit| async move {
                    let jobs = permit.turn.session.parts.get::<Jobs>();
                    Ok(jobs.list().into())
                };
                return Ok(PreparedCall::new(
                    "Listing jobs",
                    CallKind::Read,
                    action.automatic(),
                    work,
                ));
            }
            Subcommand::Logs => ("Reading the log of", CallKind::Read),
            Subcommand::Status => ("Checking", CallKind::Read),
            Subcommand::Stop => ("Stopping", CallKind::Execute),
            Subcommand::Remove => ("Removing", CallKind::Execute),
        };
        let job = session.parts.get::<Jobs>().find(&id)?;
        let title = format!("{verb} job {}: {}", job.id, abridged(&job.line));
        let action = Action { automatic: kind == CallKind::Read, ..action.argument("id", &job.id) };
        let lines =
            if cmd == Subcommand::Logs { positive(tail).unwrap_or(100).min(1000) } else { 0 };
        let work = move |permit: Permit| {
            let (job, remove) = (job.clone(), cmd == Subcommand::Remove);
            async move {
                if kind == CallKind::Execute {
                    job.stop.cancel();
                    job.ended.cancelled().await;
                }
                if remove {
                    let jobs = permit.turn.session.parts.get::<Jobs>();
                    jobs.0.lock().kept.retain(|kept| kept.id != job.id);
                }
                Ok(job.report(lines).into())
            }
        };
        Ok(PreparedCall { checkpointed: false, ..PreparedCall::new(title, kind, action, work) })
    }
}

#[derive(Default)]
struct Jobs(Mutex<Table>);

impl Part for Jobs {
    type Scope = Session;
}

#[derive(Default)]
struct Table {
    started: usize,
    kept: Vec<Arc<Job>>,
}

impl Jobs {
    fn find(&self, id: &str) -> Result<Arc<Job>, String> {
        let found = match &self.0.lock().kept[..] {
            [only] if id.is_empty() => Some(only.clone()),
            all => all
                .iter()
                .find(|job| job.id.strip_prefix('p') == Some(id.trim_start_matches('p')))
                .cloned(),
        };
        found.ok_or_else(|| format!("There is no job `{id}`.\n{}", self.list()))
    }

    fn list(&self) -> String {
        let jobs: Vec<_> = self.0.lock().kept.iter().map(|job| job.report(0)).collect();
        if jobs.is_empty() { "There are no jobs.".into() } else { jobs.join("\n") }
    }

    fn start(
        &self,
        session: &Arc<Session>,
        line: &str,
        command: Command,
        confinement: Option<Confinement>,
    ) -> Result<Arc<Job>, String> {
        let mut table = self.0.lock();
        if table.kept.iter().filter(|job| !job.ended.is_cancelled()).count() >= MAX_RUNNING {
            return Err(format!("{MAX_RUNNING} jobs are running, which is the limit. Stop one."));
        }
        let running = Running::start(command).map_err(launch::failed)?;
        if table.kept.len() >= MAX_KEPT
            && let Some(oldest) = table.kept.iter().position(|job| job.ended.is_cancelled())
        {
            table.kept.remove(oldest);
        }
        table.started += 1;
        let job = Arc::new(Job {
            id: format!("p{}", table.started),
            line: line.to_owned(),
            log: Mutex::new(Capture::new(LOG_BYTES)),
            state: Mutex::new("is running".into()),
            stop: session.closed.child_token(),
            ended: CancellationToken::new(),
        });
        table.kept.push(job.clone());
        tokio::spawn(job.clone().supervise(running, confinement, Arc::downgrade(session)));
        Ok(job)
    }
}

struct Job {
    id: String,
    line: String,
    log: Mutex<Capture>,
    /// In words that follow its name.
    state: Mutex<String>,
    stop: CancellationToken,
    ended: CancellationToken,
}

impl Job {
    async fn supervise(
        self: Arc<Self>,
        mut running: Running,
        confinement: Option<Confinement>,
        session: Weak<Session>,
    ) {
        let _ended = self.ended.clone().drop_guard();
        if let Some(code) = self.stop.run_until_cancelled(self.follow(&mut running)).await {
            *self.state.lock() = format!("exited with code {code}");
            if let Some(session) = session.upgrade() {
                let note = launch::conclude(confinement, &self.line, code, self.report(10)).await;
                let note = session.redact(&note);
                session.conversation.tell_model(&format!("Job {} ", self.id), note);
            }
        } else {
            running.group.terminate();
            if session.upgrade().is_some_and(|session| !session.closed.is_cancelled()) {
                let _ = timeout(STOP_GRACE, self.follow(&mut running)).await;
            }
            *self.state.lock() = "was stopped".into();
        }
    }

    async fn follow(&self, running: &mut Running) -> i32 {
        while let Some(bytes) = running.next().await {
            self.log.lock().push(bytes);
        }
        let code = running.exit_code().await.unwrap_or(-1);
        running.outlive(|bytes| self.log.lock().push(bytes)).await;
        code
    }

    /// Its state, and its last `lines` lines.
    fn report(&self, lines: usize) -> String {
        let state = format!("Job {} ({}) {}.", self.id, abridged(&self.line), self.state.lock());
        let log = plain(&self.log.lock().tail((lines * 1000).min(LOG_BYTES)));
        let start =
            log.rmatch_indices('\n').nth(lines.saturating_sub(1)).map_or(0, |(at, _)| at + 1);
        format!("{state}\n{}", &log[start..]).trim_end().to_owned()
    }
}

struct Start {
    line: String,
    dir: PathBuf,
}

#[async_trait]
impl Work for Start {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        launch::preview(&turn.session, &self.line, &self.dir).await
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        let session = &permit.turn.session;
        let launch = launch::plan(session, &self.line, &self.dir).await?;
        let (command, confinement) = launch::local(session, &launch, permit.sandboxed).await;
        let job = session.parts.get::<Jobs>().start(session, &self.line, command, confinement)?;
        let _ = timeout(FIRST_LOOK, job.ended.cancelled()).await;
        let report = job.report(20);
        Ok(Output { shown: Some(fenced(session, &report)), ..report.into() })
    }
}
