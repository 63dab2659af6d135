//! One server, kept connected until it is retired.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::Connection;
use super::entry::{Endpoint, Entry};
use super::link::{Failure, Link};
use super::log::Log;
use super::oauth;
use super::offer::Offer;
use crate::config::Config;
use crate::sys;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const RELISTING: Duration = Duration::from_secs(2);
/// A connection that lasted this long starts the back-off afresh.
const STEADY: Duration = Duration::from_secs(30);
/// After this many failures in a row a program is left alone. An address is tried for ever.
const PROGRAM_ATTEMPTS: u32 = 6;

/// What a server runs under.
#[derive(Clone)]
pub struct Host {
    pub config: Arc<Config>,
    pub tasks: TaskTracker,
    /// Ends it at once, calls in flight included.
    pub closed: CancellationToken,
}

#[derive(Clone, PartialEq)]
pub enum Phase {
    Disabled,
    Stopped,
    Starting,
    Connected,
    NeedsLogin,
    Failed(String),
}

#[derive(Clone)]
pub struct State {
    pub phase: Phase,
    pub link: Option<Arc<Link>>,
    /// The tools that are not hidden. They stay through a restart, so that requests keep their shape.
    pub offers: Arc<[Offer]>,
    /// The last thing that went wrong, for each session to tell its user once.
    pub notice: Option<String>,
}

impl State {
    fn down(phase: Phase, notice: Option<String>) -> Self {
        Self { phase, link: None, offers: [].into(), notice }
    }
}

pub struct Server {
    pub entry: Entry,
    pub log: Arc<Log>,
    pub born: Instant,
    state: watch::Sender<State>,
    retired: CancellationToken,
    ended: CancellationToken,
}

impl Server {
    pub const COLUMNS: [&str; 5] = ["Server", "Transport", "State", "Tools", "About"];

    /// Takes the place and the log of `previous`. Connects in the background if `wanted`.
    pub fn new(entry: Entry, previous: Option<&Self>, wanted: bool, host: &Host) -> Arc<Self> {
        let log = match previous {
            Some(previous) => previous.log.clone(),
            None => Arc::new(Log::new(host.config.redactor.clone())),
        };
        entry.secrets.iter().for_each(|secret| log.hide(secret));
        let phase = match (wanted, entry.enabled) {
            (true, _) => Phase::Starting,
            (false, true) => Phase::Stopped,
            (false, false) => Phase::Disabled,
        };
        let state = watch::Sender::new(State::down(phase, None));
        let (retired, ended) = Default::default();
        let server = Arc::new(Self { entry, log, born: Instant::now(), state, retired, ended });
        let predecessor = previous.map(|previous| {
            previous.retire();
            previous.ended.clone()
        });
        let (this, owner) = (server.clone(), host.clone());
        host.tasks.spawn(async move {
            let _ended = this.ended.drop_guard_ref();
            // It may hold a port or a lock, but a long call must not hold up its successor.
            if let Some(ended) = predecessor {
                let _ = timeout(Duration::from_millis(500), ended.cancelled()).await;
            }
            if wanted {
                this.supervise(&owner).await;
            }
        });
        server
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Its state once it is no longer starting.
    pub async fn settled(&self) -> State {
        let _ = self.state.subscribe().wait_for(|state| state.phase != Phase::Starting).await;
        self.state()
    }

    /// Waits briefly until it lists other tools than `old`.
    pub async fn relisted(&self, old: &Arc<[Offer]>) {
        let mut states = self.state.subscribe();
        let _ = timeout(RELISTING, states.wait_for(|now| !Arc::ptr_eq(&now.offers, old))).await;
    }

    /// Its line in a table of servers.
    pub fn row(&self) -> [String; 5] {
        let (Entry { name, about, .. }, state) = (&self.entry, self.state());
        let phase = match state.phase {
            Phase::Disabled => "disabled".into(),
            Phase::Stopped => "stopped".into(),
            Phase::Starting => "starting".into(),
            Phase::Connected => "connected".into(),
            Phase::NeedsLogin => self.login_need(),
            Phase::Failed(cause) => format!("failed: {cause}"),
        };
        [
            name.clone(),
            self.entry.transport().into(),
            phase,
            state.offers.len().to_string(),
            about.clone(),
        ]
    }

    pub fn login_advice(&self) -> String {
        format!("The MCP server `{}` {}.", self.entry.name, self.login_need())
    }

    fn login_need(&self) -> String {
        let name = &self.entry.name;
        match self.entry.from_editor {
            true => format!("needs a login: type `/mcp login {name}`"),
            false => {
                let word = shlex::try_quote(name).unwrap_or_default();
                format!(
                    "needs a login: run `chatcli mcp login {word}`, or type `/mcp login {name}`"
                )
            }
        }
    }

    /// Takes no more calls, and ends once those in flight have.
    pub fn retire(&self) {
        self.retired.cancel();
        self.state.send_replace(State::down(Phase::Stopped, None));
    }

    async fn supervise(&self, host: &Host) {
        let mut failures = 0;
        loop {
            let began = Instant::now();
            let opening = Connection::open(&self.entry, &self.log, &host.config);
            let Some(opened) = self.unless_ended(host, opening).await else { return };
            let was_connected = opened.is_ok();
            let failure = match opened {
                Ok((connection, listed)) => self.attend(connection, listed, host).await,
                Err(failure) => Some(failure),
            };
            let (cause, hopeless) = match failure {
                None => return,
                Some(Failure::Passing(cause)) => (cause, false),
                Some(Failure::Lasting(cause)) => (cause, true),
                Some(Failure::NeedsLogin) => {
                    self.unless_ended(host, self.await_login(&host.config)).await;
                    continue;
                }
            };
            failures = if was_connected && began.elapsed() > STEADY { 1 } else { failures + 1 };
            let is_program = matches!(self.entry.endpoint, Endpoint::Program(_));
            let give_up = hopeless || (is_program && failures >= PROGRAM_ATTEMPTS);
            self.report(
                &cause,
                failures == 1 || (give_up && was_connected),
                was_connected && !give_up,
            );
            if give_up {
                return;
            }
            let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures - 1));
            self.unless_ended(host, sleep(pause.min(LONGEST_PAUSE))).await;
        }
    }

    /// Serves calls and follows the tool list, until it fails or, with `None`, is ended.
    async fn attend(
        &self,
        mut connection: Connection,
        listed: Vec<Value>,
        host: &Host,
    ) -> Option<Failure> {
        let link = connection.link.clone();
        self.publish(&link, listed);
        let failure = async {
            loop {
                tokio::select! {
                    failure = connection.lost() => break failure,
                    listed = link.changed_tools(self.entry.start_timeout) => self.publish(&link, listed),
                }
            }
        };
        let failure = self.unless_ended(host, failure).await;
        self.update(|state| (state.phase, state.link) = (Phase::Starting, None));
        let closed = host.closed.clone();
        let closing = host.tasks.spawn(async move { connection.close(&closed).await });
        if failure.is_none() {
            let _ = closing.await;
        }
        failure
    }

    fn publish(&self, link: &Arc<Link>, listed: Vec<Value>) {
        let (mut offers, mut dropped) = (Vec::new(), Vec::new());
        for tool in listed {
            if tool["name"].as_str().is_none_or(|name| self.entry.shows(name)) {
                match Offer::read(tool) {
                    Ok(offer) => offers.push(offer),
                    Err(which) => dropped.push(which),
                }
            }
        }
        // Sorted, since a server may list in any order and a new order misses the prompt cache.
        offers.sort_by(|a, b| a.name.cmp(&b.name));
        offers.dedup_by(|a, b| a.name == b.name);
        self.log.push(&format!("connected; tools: {}", offers.len()));
        let notice = (!dropped.is_empty()).then(|| {
            self.notice(&format!("lists tools that are left out: {}", dropped.join(", ")))
        });
        self.update(|state| {
            // That its tools are not available is no longer true.
            let earlier = state.notice.take().filter(|_| !matches!(state.phase, Phase::Failed(_)));
            (state.phase, state.link) = (Phase::Connected, Some(link.clone()));
            state.offers = offers.into();
            state.notice = notice.or(earlier);
        });
    }

    /// The first failure of a series is told. Later ones only show in the status and the log.
    fn report(&self, cause: &str, first: bool, restarting: bool) {
        let name = &self.entry.name;
        let next = if restarting { "It is being restarted" } else { "Its tools are not available" };
        let notice = format!(
            "{}. {next}; see `/mcp logs {name}`.",
            self.notice(&format!("failed: {cause}"))
        );
        self.update(|state| {
            let notice = if first { Some(notice) } else { state.notice.take() };
            match restarting {
                true => state.notice = notice,
                false => *state = State::down(Phase::Failed(self.log.masked(cause)), notice),
            }
        });
    }

    /// Ready when a login to this server is made, in this process or another.
    async fn await_login(&self, config: &Config) {
        let stamp = oauth::stamp(config, &self.entry.name);
        let logged_in = Arc::new(Notify::new());
        let signal = logged_in.clone();
        let watching = || sys::watch::watch(vec![stamp], move || signal.notify_one());
        let _watch = sys::blocking(watching).await;
        self.log.push("needs a login");
        let notice = self.login_advice();
        self.update(|state| *state = State::down(Phase::NeedsLogin, Some(notice)));
        logged_in.notified().await;
        self.update(|state| (state.phase, state.notice) = (Phase::Starting, None));
    }

    /// Logs what happened, and words it for the user.
    fn notice(&self, what: &str) -> String {
        self.log.push(what);
        format!("The MCP server `{}` {}", self.entry.name, self.log.masked(what))
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            if !self.retired.is_cancelled() {
                change(state);
            }
        });
    }

    async fn unless_ended<T>(&self, host: &Host, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.retired.cancelled() => None,
            () = host.closed.cancelled() => {
                self.retire();
                None
            }
            result = work => Some(result),
        }
    }
}
