//! A session's background jobs, which go on until they end, are stopped, or the session closes.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use regex::Regex;
use tokio::process::Command;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::display::abridged;
use super::launch;
use super::log::Log;
use super::withheld::{self, Fate};
use crate::policy::Confinement;
use crate::session::{Conversation, Session};
use crate::sys::process::Running;
use crate::sys::{self, Part};

const MAX_RUNNING: usize = 8;
const MAX_KEPT: usize = 24;
const STOP_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Jobs(Mutex<Table>);

impl Part for Jobs {
    type Scope = Session;
}

#[derive(Default)]
struct Table {
    /// How many jobs have ever started, from which the next one gets its id.
    started: usize,
    kept: Vec<Arc<Job>>,
}

impl Jobs {
    /// The `p` of an id may be left out, and so may the id of the only job.
    pub fn find(&self, id: &str) -> Result<Arc<Job>, String> {
        let found = match &self.0.lock().kept[..] {
            [only] if id.is_empty() => Some(only.clone()),
            all => all
                .iter()
                .find(|job| job.id.strip_prefix('p') == Some(id.trim_start_matches('p')))
                .cloned(),
        };
        found.ok_or_else(|| format!("There is no job `{id}`.\n{}", self.list()))
    }

    pub fn remove(&self, job: &Job) {
        self.0.lock().kept.retain(|kept| kept.id != job.id);
    }

    pub fn all(&self) -> Vec<Arc<Job>> {
        self.0.lock().kept.clone()
    }

    pub fn list(&self) -> String {
        let jobs: Vec<_> = self.all().iter().map(|job| job.report(0)).collect();
        if jobs.is_empty() { "There are no jobs.".into() } else { jobs.join("\n") }
    }

    pub async fn start(
        &self,
        session: &Arc<Session>,
        line: &str,
        command: Command,
        confinement: Option<Confinement>,
    ) -> Result<Arc<Job>, String> {
        if self.0.lock().kept.iter().filter(|job| job.is_running()).count() >= MAX_RUNNING {
            return Err(format!("{MAX_RUNNING} jobs are running, which is the limit. Stop one."));
        }
        let running = Running::start(command).await.map_err(launch::failed)?;
        let mut table = self.0.lock();
        if table.kept.len() >= MAX_KEPT
            && let Some(oldest) = table.kept.iter().position(|job| job.ended.is_cancelled())
        {
            table.kept.remove(oldest);
        }
        table.started += 1;
        let job = Arc::new(Job {
            id: format!("p{}", table.started),
            line: line.to_owned(),
            log: Mutex::default(),
            state: Mutex::new(State::Running),
            explanation: OnceLock::new(),
            stop: session.closed.child_token(),
            ended: CancellationToken::new(),
        });
        table.kept.push(job.clone());
        sys::spawn(job.clone().supervise(running, confinement, Arc::downgrade(session)));
        Ok(job)
    }
}

pub struct Job {
    pub id: String,
    pub line: String,
    log: Mutex<Log>,
    state: Mutex<State>,
    /// What the note of its exit says besides the report, such as what the sandbox stopped.
    explanation: OnceLock<String>,
    /// Fired to ask the job to end, by `stop` or by the closing of the session.
    stop: CancellationToken,
    /// Fired by `supervise` once the job has ended and `state` says how.
    ended: CancellationToken,
}

enum State {
    Running,
    Exited(i32),
    Stopped,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Running => write!(formatter, "is running"),
            Self::Exited(code) => write!(formatter, "exited with code {code}"),
            Self::Stopped => write!(formatter, "was stopped"),
        }
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        !self.ended.is_cancelled()
    }

    /// Says how the job is, as in `is running`.
    pub fn state(&self) -> String {
        self.state.lock().to_string()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended().await;
    }

    pub fn watch_for(&self, pattern: Regex) -> oneshot::Receiver<String> {
        self.log.lock().watch_for(pattern)
    }

    /// Collects the job's output, and tells the model if the job ends by itself.
    async fn supervise(
        self: Arc<Self>,
        mut running: Running,
        confinement: Option<Confinement>,
        session: Weak<Session>,
    ) {
        let _ended = self.ended.clone().drop_guard();
        if let Some(code) = self.stop.run_until_cancelled(self.follow(&mut running)).await {
            *self.state.lock() = State::Exited(code);
            if let Some(session) = session.upgrade() {
                let report = self.report(10);
                let mut note =
                    launch::conclude(confinement, &self.line, code, report.clone()).await;
                note.extend(withheld::explain(&session, &self.line, &note, Fate::of_exit(code)));
                session.conversation.tell_model_of_session(&self.topic(), session.redact(&note));
                let _ = self.explanation.set(note.split_off(report.len()));
            }
        } else {
            running.group.terminate();
            if session.upgrade().is_some_and(|session| !session.closed.is_cancelled()) {
                let _ = timeout(STOP_GRACE, self.follow(&mut running)).await;
            }
            *self.state.lock() = State::Stopped;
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

    /// Says how the job is, and gives the last `lines` lines of its log.
    pub fn report(&self, lines: usize) -> String {
        let state = format!("Job {} ({}) {}.", self.id, abridged(&self.line), self.state());
        if lines == 0 {
            return state;
        }
        format!("{state}\n{}", self.last_lines(lines)).trim_end().to_owned()
    }

    /// If the job has exited, this gives a report that takes the place of the note of its exit.
    pub fn report_exit(&self, conversation: &Conversation, lines: usize) -> Option<String> {
        let explanation = self.explanation.get()?;
        conversation.withdraw_note(&self.topic());
        Some(self.report(lines) + explanation)
    }

    fn topic(&self) -> String {
        format!("Job {} ", self.id)
    }

    pub fn last_lines(&self, lines: usize) -> String {
        self.log.lock().last_lines(lines)
    }
}
