//! `scheduler`: waits with a heartbeat, and shell commands for later.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::condition::{Condition, Poll, still_permitted};
use super::jobs::ScheduledJobs;
use super::time;
use crate::config::settings;
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::sys;
use crate::text;
use crate::tools::arguments::required;
use crate::tools::idle::{INTERRUPTED, idle};
use crate::tools::{Access, BuiltIn, ToolInfo, shell};
use crate::turn::{Output, Permit, PreparedCall, Work};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(50);
const COMMAND_LIMIT: Duration = Duration::from_secs(5 * 60);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[schemars(skip)]
    name: Option<String>,
    #[schemars(description = "wait: URL==200, file:PATH or shell: CMD")]
    until: Option<String>,
    #[serde(default)]
    #[schemars(with = "String")]
    every: Value,
    #[serde(default)]
    #[schemars(with = "String")]
    timeout: Value,
    #[serde(rename = "async")]
    #[schemars(skip)]
    in_background: Option<bool>,
    #[schemars(description = "schedule: +5m, at 14:00 or @every 1m")]
    when: Option<String>,
    #[serde(rename = "do")]
    #[schemars(description = "shell: CMD")]
    action: Option<String>,
    id: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Wait,
    Schedule,
    List,
    Query,
    Cancel,
}

impl Subcommand {
    /// The word by which permission rules name it.
    fn word(self) -> &'static str {
        match self {
            Self::Wait => "wait",
            Self::Schedule => "schedule",
            Self::List => "list",
            Self::Query => "query",
            Self::Cancel => "cancel",
        }
    }
}

pub struct Scheduler;

impl BuiltIn for Scheduler {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "scheduler",
        description: "Wait for a condition, or run a command later; its result comes in a later turn.",
        aliases: &[],
        in_agent_files: &[],
        original_names: &[],
        subject: "@scheduler",
        access: Access::Changes,
        waits: false,
        for_subagents: false,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let action = Self::INFO.action_for(arguments.cmd.word());
        let call = match arguments.cmd {
            Subcommand::Wait => wait(&arguments, action, session)?,
            Subcommand::Schedule => schedule(&arguments, action, session)?,
            Subcommand::List => {
                on_jobs("Listing jobs".to_owned(), action.automatic(), |jobs| Ok(jobs.list()))
            }
            Subcommand::Query => {
                let id = text::one_line(required("id", &arguments.id)?, 40);
                let title = format!("Checking {id}");
                let query = move |Permit { turn, .. }: Permit| {
                    turn.conversation.withdraw_note(&topic(&id));
                    let report = turn.session.parts.get::<ScheduledJobs>().query(&id);
                    std::future::ready(report.map(Output::from))
                };
                PreparedCall::new(title, CallKind::Other, action.automatic(), query)
            }
            Subcommand::Cancel => {
                let id = text::one_line(required("id", &arguments.id)?, 40);
                on_jobs(format!("Cancelling {id}"), action.automatic(), move |jobs| {
                    jobs.cancel(&id)
                })
            }
        };
        let waits = arguments.cmd == Subcommand::Wait && arguments.in_background != Some(true);
        Ok(PreparedCall { checkpointed: false, waits, ..call })
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "until" | "every" | "timeout" | "async" => arguments.cmd == Subcommand::Wait,
            "when" | "do" => arguments.cmd == Subcommand::Schedule,
            "id" => matches!(arguments.cmd, Subcommand::Query | Subcommand::Cancel),
            _ => true,
        }
    }
}

impl Arguments {
    fn label(&self, what: &str) -> String {
        let name = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        text::one_line(&(name + what), 100)
    }
}

fn wait(arguments: &Arguments, action: Action, session: &Session) -> Result<PreparedCall, String> {
    let until = required("until", &arguments.until)?;
    let condition = Condition::parse(until, session)?;
    let action = condition.probe().declare(action);
    let every =
        time::argument("every", &arguments.every, Some(DEFAULT_INTERVAL))?.max(SHORTEST_INTERVAL);
    let deadline = time::argument("timeout", &arguments.timeout, Some(DEFAULT_TIMEOUT))?;
    let wait = Wait {
        poll: Arc::new(Poll { condition, action: action.clone(), every, deadline }),
        label: arguments.label(until),
        in_background: arguments.in_background == Some(true),
    };
    Ok(PreparedCall::new(format!("Waiting until: {}", wait.label), CallKind::Other, action, wait))
}

fn schedule(
    arguments: &Arguments,
    action: Action,
    session: &Session,
) -> Result<PreparedCall, String> {
    if required("until", &arguments.until).is_ok() {
        return Err("`schedule` takes no `until`: `wait` for it, then run the command.".to_owned());
    }
    let when = required("when", &arguments.when)?;
    let line = shell_line(required("do", &arguments.action)?)?;
    let (delay, repeats) = match when.trim_start_matches('@').strip_prefix("every") {
        Some(period) => (time::length(period)?.max(SHORTEST_INTERVAL), true),
        None => (time::until(when)?, false),
    };
    let dir = session.workspace().resolve(".");
    let action = action.argument("cmd", line).runs(line, dir.clone());
    let label = arguments.label(&format!("{when}: {line}"));
    let job = ScheduledCommand {
        line: line.to_owned(),
        dir,
        action: action.clone(),
        delay,
        repeats,
        label,
    };
    Ok(PreparedCall::new(format!("Scheduling: {}", job.label), CallKind::Other, action, job))
}

fn on_jobs(
    title: String,
    action: Action,
    act: impl Fn(&ScheduledJobs) -> Result<String, String> + Send + Sync + 'static,
) -> PreparedCall {
    PreparedCall::new(title, CallKind::Other, action, move |permit: Permit| {
        std::future::ready(act(&permit.turn.session.parts.get()).map(Output::from))
    })
}

fn shell_line(action: &str) -> Result<&str, String> {
    let form = "Only shell commands can be scheduled: write `do` as `shell: COMMAND`.";
    let line = action.strip_prefix("shell:").ok_or(form)?.trim();
    shell::check(line).map(|()| line)
}

/// Keeps a job's result, and has the next step of a turn hear the latest one.
fn record_result(session: &Session, id: &str, label: &str, result: String) {
    let topic = topic(id);
    let note = format!("{topic}{label}): {}", session.redact(&result));
    // The result is kept first, so that a query which withdraws the note is sure to give it.
    session.parts.get::<ScheduledJobs>().record(id, result);
    session.conversation.tell_model_of_session(&topic, note);
}

/// How the note of a job's result begins.
fn topic(id: &str) -> String {
    format!("Scheduled {id} (")
}

struct Wait {
    poll: Arc<Poll>,
    label: String,
    in_background: bool,
}

#[async_trait]
impl Work for Wait {
    async fn run(&self, Permit { turn, sandboxed, .. }: Permit) -> Result<Output, String> {
        let session = turn.session.clone();
        let poll = self.poll.clone();
        let label = self.label.clone();
        let jobs = session.parts.get::<ScheduledJobs>();
        let (id, over) = jobs.add(&session, label.clone())?;
        let ends = over.clone().drop_guard();
        if self.in_background {
            let answer = format!("Waiting in the background as {id}.");
            sys::spawn(over.run_until_cancelled_owned(async move {
                let _ends = ends;
                let polled = Poll::run(&poll, &session, sandboxed, |_, _| ()).await;
                record_result(&session, &id, &label, polled.report);
            }));
            return Ok(answer.into());
        }
        let start = Instant::now();
        let beat = session.config().get(&settings::HEARTBEAT).max(SHORTEST_HEARTBEAT);
        let heartbeat = async {
            loop {
                sleep(beat).await;
                let elapsed = text::spoken(start.elapsed());
                let left = text::spoken(poll.deadline.saturating_sub(start.elapsed()));
                turn.say(&format!("⏳ {id} waiting: {elapsed} elapsed, {left} left"));
            }
        };
        let waiting = async {
            tokio::select! {
                polled = Poll::run(&poll, &session, sandboxed, |_, _| ()) => polled,
                never = heartbeat => never,
            }
        };
        let Some(polled) = idle(&turn, waiting).await else {
            return Ok(INTERRUPTED.to_owned().into());
        };
        jobs.record(&id, polled.report.clone());
        Ok(Output { failed: !polled.matched, ..polled.report.into() })
    }
}

#[derive(Clone)]
struct ScheduledCommand {
    line: String,
    dir: PathBuf,
    action: Action,
    delay: Duration,
    repeats: bool,
    label: String,
}

#[async_trait]
impl Work for ScheduledCommand {
    async fn run(&self, Permit { turn, sandboxed, .. }: Permit) -> Result<Output, String> {
        let session = turn.session;
        let job = self.clone();
        let (id, over) = session.parts.get::<ScheduledJobs>().add(&session, job.label.clone())?;
        let answer = format!(
            "Scheduled as {id}; it first runs in {}, if this thread is still open.",
            text::spoken(job.delay)
        );
        sys::spawn(over.clone().run_until_cancelled_owned(async move {
            let _ends = over.drop_guard();
            loop {
                sleep(job.delay).await;
                let fired = job.fire(&session, sandboxed).await;
                let again = job.repeats && fired.is_ok();
                let result = fired.unwrap_or_else(|cause| format!("not run. {cause}"));
                record_result(&session, &id, &job.label, result);
                if !again {
                    break;
                }
            }
        }));
        Ok(answer.into())
    }
}

impl ScheduledCommand {
    async fn fire(&self, session: &Arc<Session>, sandboxed: bool) -> Result<String, String> {
        still_permitted(session, &self.action).await?;
        match timeout(COMMAND_LIMIT, shell::run_quietly(session, &self.line, &self.dir, sandboxed))
            .await
        {
            Ok(finished) => finished.map(|(code, output)| format!("exit code {code}\n{output}")),
            Err(_) => Ok(format!("stopped after {}", text::spoken(COMMAND_LIMIT))),
        }
    }
}
