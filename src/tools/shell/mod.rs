//! Shell commands: `run_command`, here or in the editor's terminal, and background jobs.

mod jobs;
mod launch;
mod printed;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use jobs::Proc;
pub(super) use launch::check;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, sleep_until};

use self::printed::{Printed, Recorder, plain};
use super::arguments::{self, positive};
use super::{Access, BuiltIn, ToolInfo};
use crate::config::settings;
use crate::session::{CallKind, Session};
use crate::sys::process::{self, Running};
use crate::text;
use crate::turn::{
    Content, Event, Output, Permit, PreparedCall, Terminal, Turn, Unavailable, Work,
};

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// Bytes of output that the user sees while a command runs, and after it.
const LIVE: usize = 2_000;
const SHOWN: usize = 7_000;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(alias = "command")]
    cmd: String,
    #[serde(default, alias = "cwd", alias = "workdir")]
    dir: String,
    #[schemars(description = "Seconds")]
    timeout: Option<i64>,
}

pub struct RunCommand;

impl BuiltIn for RunCommand {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "run_command",
        description: "Run a line in a fresh shell with no input, and wait. For servers use proc.",
        aliases: &["Bash", "shell", "shell_command", "exec_command"],
        original_names: &["coder"],
        subject: "@coder exec",
        access: Access::Changes,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        check(&arguments.cmd)?;
        let timeout = match positive(arguments.timeout) {
            Some(seconds) => Duration::from_secs(seconds as u64),
            None => session.config().get(&settings::COMMAND_TIMEOUT),
        };
        Ok(call(&arguments.cmd, arguments::resolve(session, &arguments.dir)?, timeout))
    }
}

/// The call for one shell line: `run_command`, a block of agent mode, or a line of a template.
/// `dir` is resolved. Its output's text is what the command printed, then a non-zero exit code.
pub fn call(line: &str, dir: PathBuf, timeout: Duration) -> PreparedCall {
    let action = RunCommand::INFO.action().runs(line, dir.clone());
    let title = format!("Executing: {}", abridged(line));
    let work = Execution { line: line.to_owned(), dir, printed: Mutex::default() };
    let timeout = if timeout.is_zero() { MAX_TIMEOUT } else { timeout.min(MAX_TIMEOUT) };
    PreparedCall::new(title, CallKind::Execute, action, work).timeout(timeout)
}

/// Runs a permitted line with no call to show it: its exit code and the ends of its output.
/// Dropping the future ends it.
pub async fn run_quietly(
    session: &Arc<Session>,
    line: &str,
    dir: &Path,
    sandboxed: bool,
) -> Result<(i32, String), String> {
    let launch = launch::plan(session, line, dir).await?;
    let (command, confinement) = launch::local(session, &launch, sandboxed).await;
    let (code, output) = process::run(command, 16_000).await.map_err(launch::failed)?;
    let output = launch::conclude(confinement, line, code, plain(&output)).await;
    Ok((code, session.redact(&output)))
}

/// A line cut to 60 bytes, for a title.
fn abridged(line: &str) -> String {
    let line = text::one_line(line, 61);
    if line.len() > 60 { format!("{}...", text::head(&line, 60)) } else { line }
}

/// Output as the user sees it.
pub(super) fn fenced(session: &Session, output: &str) -> Vec<Content> {
    vec![Content::Text(text::fenced("", &text::ends(&session.redact(output), SHOWN)))]
}

struct Execution {
    line: String,
    dir: PathBuf,
    printed: Mutex<Printed>,
}

#[async_trait]
impl Work for Execution {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        launch::preview(&turn.session, &self.line, &self.dir).await
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        let session = &permit.turn.session;
        let mut launch = launch::plan(session, &self.line, &self.dir).await?;
        let (command, confinement) = launch::local(session, &launch, permit.sandboxed).await;
        launch::adapt_to_editor(session, &mut launch);
        // The editor's terminal starts the user's own shell first, and may be on another machine.
        let terminal = match confinement {
            Some(_) => Err(Unavailable::NotOffered),
            None => permit.turn.editor.start(&launch).await,
        };
        let (code, shown) = match terminal {
            Ok(terminal) => {
                let shown = vec![Content::Terminal(terminal.id().to_owned())];
                let progress = Event::Progress { call_id: &permit.call_id, content: shown.clone() };
                permit.turn.audience.send(progress);
                let code = self.watch(&*terminal, session).await;
                (code.map_err(|cause| self.lost(cause))?, Some(shown))
            }
            Err(Unavailable::NotOffered) => {
                let running = Running::start(command).map_err(launch::failed)?;
                (self.follow(running, &permit).await.map_err(launch::failed)?, None)
            }
            Err(cause) => return Err(self.lost(cause)),
        };
        let mut text = launch::conclude(confinement, &self.line, code, self.partial()).await;
        if code != 0 {
            text = format!("{text}\n[exit code {code}]").trim_start_matches('\n').to_owned();
        }
        let quiet = text.is_empty().then(Vec::new);
        let shown = shown.or(quiet).unwrap_or_else(|| fenced(session, &text));
        Ok(Output { failed: code != 0, shown: Some(shown), ..text.into() })
    }

    fn partial(&self) -> String {
        self.printed.lock().text()
    }
}

impl Execution {
    /// Collects a local command's output and shows its end, less often the longer it runs.
    async fn follow(&self, mut running: Running, permit: &Permit) -> std::io::Result<i32> {
        let Permit { turn, call_id, .. } = permit;
        let (started, mut due) = (Instant::now(), None);
        let mut recorder = Recorder::new(&self.printed, &turn.session);
        loop {
            tokio::select! {
                bytes = running.next() => {
                    let Some(bytes) = bytes else { break };
                    recorder.push(bytes).await;
                    let pause = (started.elapsed() / 20).clamp(ms(100), ms(2000));
                    due = due.or(Some(Instant::now() + pause));
                }
                () = sleep_until(due.unwrap_or(started)), if due.is_some() => {
                    due = None;
                    turn.audience.room().await;
                    let content = fenced(&turn.session, &self.printed.lock().tail(LIVE));
                    turn.audience.send(Event::Progress { call_id, content });
                }
            }
        }
        recorder.finish().await;
        let code = running.exit_code().await?;
        // What it left in the background, such as a server, lives as long as the session.
        if running.group.has_members() {
            let closed = turn.session.closed.clone();
            tokio::spawn(async move { closed.run_until_cancelled(running.outlive(|_| {})).await });
        }
        Ok(code)
    }

    /// Waits for the editor's terminal, and looks at it now and then so that Stop keeps its output.
    async fn watch(&self, terminal: &dyn Terminal, session: &Session) -> Result<i32, Unavailable> {
        let (started, mut exit) = (Instant::now(), terminal.wait());
        let (mut pause, mut beginning) = (ms(300), String::new());
        loop {
            let waited = tokio::select! {
                code = &mut exit => Some(code?),
                () = sleep(pause) => None,
            };
            let screen = terminal.screen().await?;
            let mut output = screen.text.trim_end().to_owned();
            if !screen.truncated {
                beginning = text::head(&output, SHOWN).to_owned();
            } else if !output.starts_with(&beginning) {
                output = format!("{beginning}\n[…]\n{output}");
            }
            let code = waited.or(screen.exit_code);
            if code.is_some() {
                let mut recorder = Recorder::new(&self.printed, session);
                recorder.push(output.as_bytes()).await;
                recorder.finish().await;
            } else {
                *self.printed.lock() = Printed::of(&output);
            }
            if screen.truncated {
                self.printed.lock().lost = Some("the editor's terminal keeps only a part".into());
            }
            if let Some(code) = code {
                return Ok(code);
            }
            // Each look sends the whole screen, so a full one is looked at seldom.
            pause = (started.elapsed() / 4).clamp(ms(300), ms(5000)) + ms(output.len() as u64 / 50);
        }
    }

    fn lost(&self, cause: Unavailable) -> String {
        let advice = "The command may have run: check that before you repeat it.";
        format!("The editor's terminal failed: {cause}. {advice}\n{}", self.partial())
    }
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
