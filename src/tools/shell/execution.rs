//! Runs one shell line to its end, here or in the editor's terminal.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::display::{SHOWN_BYTES, output_block};
use super::launch;
use super::withheld::{self, Fate};
use crate::session::{Session, store};
use crate::sys;
use crate::sys::process::{Capture, Running};
use crate::text;
use crate::text::terminal::plain;
use crate::tools::printed::{Printed, Recorder};
use crate::turn::{Content, Event, Output, Permit, Terminal, Turn, Unavailable, Work};

/// The user sees this many bytes of the output while a command runs.
const LIVE_BYTES: usize = 2_000;
/// This much is kept of the output of a line that has no call.
const QUIET_BYTES: usize = 16_000;

/// Runs a permitted line with no call to show it: its exit code and the ends of its output.
/// Dropping the future ends it.
pub async fn run_quietly(
    session: &Arc<Session>,
    line: &str,
    dir: &Path,
    sandboxed: bool,
) -> Result<(i32, String), String> {
    let launch = launch::plan(session, line, dir).await?;
    let (command, confinement) = launch::local(session, &launch, sandboxed).await?;
    let mut running = Running::start(command).await.map_err(launch::failed)?;
    let mut capture = Capture::new(2 * QUIET_BYTES);
    while let Some(bytes) = running.next().await {
        capture.push(bytes);
    }
    let code = running.exit_code().await.map_err(launch::failed)?;
    let masked = capture.cleaned(|text| store::masked_lines(&session.config().redactor, text));
    let output = masked.ends(QUIET_BYTES).trim_end().to_owned();
    let output = launch::conclude(confinement, line, code, output).await;
    Ok((code, session.redact(&output)))
}

pub struct Execution {
    line: String,
    dir: PathBuf,
    /// `run` fills it, and `partial` reads it after Stop or a timeout.
    printed: Mutex<Printed>,
}

#[async_trait]
impl Work for Execution {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        launch::preview(&turn.session, &self.dir).await
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        let session = &permit.turn.session;
        let mut launch = launch::plan(session, &self.line, &self.dir).await?;
        let (command, confinement) = launch::local(session, &launch, permit.sandboxed).await?;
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
                let code = self.follow_terminal(&*terminal, session).await;
                (code.map_err(|cause| self.terminal_failed(cause))?, Some(shown))
            }
            Err(Unavailable::NotOffered) => {
                let running = Running::start(command).await.map_err(launch::failed)?;
                (self.follow(running, &permit).await.map_err(launch::failed)?, None)
            }
            Err(cause) => return Err(self.terminal_failed(cause)),
        };
        let mut text = launch::conclude(confinement, &self.line, code, self.partial()).await;
        if let Some(note) = withheld::explain(session, &self.line, &text, Fate::of_exit(code)) {
            text += &note;
        }
        if code != 0 {
            text = format!("{text}\n[exit code {code}]").trim_start_matches('\n').to_owned();
        }
        let quiet = text.is_empty().then(Vec::new);
        let shown = shown.or(quiet).unwrap_or_else(|| output_block(session, &text));
        Ok(Output { failed: code != 0, shown: Some(shown), ..text.into() })
    }

    fn partial(&self) -> String {
        self.printed.lock().text()
    }
}

impl Execution {
    pub fn new(line: &str, dir: PathBuf) -> Self {
        Self { line: line.to_owned(), dir, printed: Mutex::default() }
    }

    /// Collects a local command's output and shows its end, less often the longer it runs.
    async fn follow(&self, mut running: Running, permit: &Permit) -> std::io::Result<i32> {
        let Permit { turn, call_id, .. } = permit;
        let started = Instant::now();
        let mut due = None;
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
                    let content = output_block(&turn.session, &self.printed.lock().tail(LIVE_BYTES));
                    turn.audience.send(Event::Progress { call_id, content });
                }
            }
        }
        recorder.finish().await;
        let code = running.exit_code().await?;
        // What it left in the background, such as a server, lives as long as the session.
        if running.group.has_members() {
            let closed = turn.session.closed.clone();
            sys::spawn(async move { closed.run_until_cancelled(running.outlive(|_| {})).await });
        }
        Ok(code)
    }

    /// Waits for the editor's terminal, and looks at it now and then so that Stop keeps its output.
    async fn follow_terminal(
        &self,
        terminal: &dyn Terminal,
        session: &Session,
    ) -> Result<i32, Unavailable> {
        let started = Instant::now();
        let mut exit = terminal.wait();
        let mut pause = ms(300);
        let mut beginning = String::new();
        loop {
            let waited = tokio::select! {
                code = &mut exit => Some(code?),
                () = sleep(pause) => None,
            };
            let screen = terminal.screen().await?;
            let mut output = session.redact(&plain(&screen.text));
            if !screen.truncated {
                beginning = text::head(&output, SHOWN_BYTES).to_owned();
            } else if !output.starts_with(&beginning) {
                output = format!("{beginning}\n[…]\n{output}");
            }
            let code = waited.or(screen.exit_code);
            if code.is_some() {
                let mut recorder = Recorder::new(&self.printed, session);
                recorder.push(output.as_bytes()).await;
                recorder.finish().await;
            } else {
                *self.printed.lock() = Printed::of(&output, session);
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

    fn terminal_failed(&self, cause: Unavailable) -> String {
        let advice = "The command may have run: check that before you repeat it.";
        format!("The editor's terminal failed: {cause}. {advice}\n{}", self.partial())
    }
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
