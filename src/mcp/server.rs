//! One server, which is kept connected until it is retired.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{Connection, Connector};
use super::failure::ConnectionFailure;
use super::log::Log;
use super::offering::Offering;
use super::peer::ConnectedServer;
use super::spec::{Endpoint, ServerSpec};
use super::token::LoginFile;
use crate::config::Config;
use crate::sys;

/// The pause before the first new try. It doubles with each failure in a row.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection that lasted this long starts the pauses afresh.
const STEADY: Duration = Duration::from_secs(30);
/// After this many failures in a row a program is left alone. An address is tried for ever.
const PROGRAM_ATTEMPTS: u32 = 6;
/// How long a call that has changed the tools waits for their new list.
const RELISTING_PATIENCE: Duration = Duration::from_secs(2);
/// The server that is being replaced may hold a port or a lock, so its successor waits for it. The
/// wait is short, since the old one may be finishing a long call.
const PREDECESSOR_PATIENCE: Duration = Duration::from_millis(500);

/// What a server gets from the process or the session that owns it.
#[derive(Clone)]
pub struct ServerHost {
    pub config: Arc<Config>,
    pub tasks: TaskTracker,
    /// This ends the server at once, with its calls in flight.
    pub closed: CancellationToken,
    /// Whether an editor of this process can show forms.
    pub has_forms: Arc<AtomicBool>,
    /// The server sends on this when its prompts change, so that editors get a new command list.
    pub prompts_changed: watch::Sender<()>,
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
pub struct ServerStatus {
    pub phase: Phase,
    pub connected: Option<Arc<ConnectedServer>>,
    /// What it offered last. That stays through a restart, so that requests keep their shape.
    pub offering: Arc<Offering>,
    /// The last thing that went wrong, for each session to tell its user once.
    pub notice: Option<String>,
}

impl ServerStatus {
    fn down(phase: Phase, notice: Option<String>) -> Self {
        Self { phase, connected: None, offering: Arc::default(), notice }
    }
}

pub struct Server {
    pub spec: ServerSpec,
    pub log: Arc<Log>,
    pub created: Instant,
    status: watch::Sender<ServerStatus>,
    host: ServerHost,
    /// It fires when the server is to take no more calls.
    retired: CancellationToken,
    /// It fires when its connection has been closed for good.
    ended: CancellationToken,
}

impl Server {
    /// Takes the place and the log of `previous`, and connects in the background if `is_wanted`.
    pub fn new(
        spec: ServerSpec,
        previous: Option<&Self>,
        is_wanted: bool,
        host: &ServerHost,
    ) -> Arc<Self> {
        let log = match previous {
            Some(previous) => previous.log.clone(),
            None => Arc::new(Log::new(host.config.redactor.clone())),
        };
        for secret in &spec.secrets {
            log.hide(secret);
        }
        let phase = if is_wanted {
            Phase::Starting
        } else if spec.enabled {
            Phase::Stopped
        } else {
            Phase::Disabled
        };
        let server = Arc::new(Self {
            spec,
            log,
            created: Instant::now(),
            status: watch::Sender::new(ServerStatus::down(phase, None)),
            host: host.clone(),
            retired: CancellationToken::new(),
            ended: CancellationToken::new(),
        });
        if let Some(previous) = previous {
            previous.retire();
        }
        let predecessor_ended = previous.map(|previous| previous.ended.clone());
        let this = server.clone();
        host.tasks.spawn(async move {
            let _ended = this.ended.drop_guard_ref();
            if let Some(ended) = predecessor_ended {
                let _ = timeout(PREDECESSOR_PATIENCE, ended.cancelled()).await;
            }
            if is_wanted {
                this.supervise().await;
            }
        });
        server
    }

    pub fn status(&self) -> ServerStatus {
        self.status.borrow().clone()
    }

    /// Its status once it is no longer starting, which can take minutes.
    pub async fn settled(&self) -> ServerStatus {
        let _ = self.status.subscribe().wait_for(|status| status.phase != Phase::Starting).await;
        self.status()
    }

    /// Waits briefly until it has a newer offering than `old`.
    pub async fn relisted(&self, old: &Arc<Offering>) {
        let mut changes = self.status.subscribe();
        let is_newer = |status: &ServerStatus| !Arc::ptr_eq(&status.offering, old);
        let _ = timeout(RELISTING_PATIENCE, changes.wait_for(is_newer)).await;
    }

    /// Its name, transport, state, number of tools and description, as lists show them.
    pub fn row(&self) -> [String; 5] {
        let status = self.status();
        let phase = match status.phase {
            Phase::Disabled => "disabled".into(),
            Phase::Stopped => "stopped".into(),
            Phase::Starting => "starting".into(),
            Phase::Connected => "connected".into(),
            Phase::NeedsLogin => format!("needs a login: {}", self.spec.how_to_log_in()),
            Phase::Failed(cause) => format!("failed: {cause}"),
        };
        let tools = status.offering.tools.len().to_string();
        [
            self.spec.name.clone(),
            self.spec.transport().into(),
            phase,
            tools,
            self.spec.about.clone(),
        ]
    }

    pub fn login_advice(&self) -> String {
        format!("The MCP server `{}` needs a login: {}.", self.spec.name, self.spec.how_to_log_in())
    }

    /// Takes no more calls, and ends once those in flight have.
    pub fn retire(&self) {
        self.retired.cancel();
        let old = self.status.send_replace(ServerStatus::down(Phase::Stopped, None));
        self.announce_prompts(&old.offering);
    }

    /// Connects, and connects again after each failure, until it is retired or given up.
    async fn supervise(&self) {
        let mut failures = 0;
        loop {
            let began = Instant::now();
            let connector = Connector {
                spec: &self.spec,
                log: &self.log,
                config: &self.host.config,
                offers_forms: self.host.has_forms.load(Ordering::Relaxed),
            };
            let Some(opened) = self.unless_ended(connector.open()).await else { return };
            let was_connected = opened.is_ok();
            let failure = match opened {
                Ok((connection, offering)) => self.serve(connection, offering).await,
                Err(failure) => Some(failure),
            };
            let (cause, is_permanent) = match failure {
                None => return,
                Some(ConnectionFailure::Temporary(cause)) => (cause, false),
                Some(ConnectionFailure::Permanent(cause)) => (cause, true),
                Some(ConnectionFailure::NeedsLogin(_)) => {
                    self.unless_ended(self.await_login()).await;
                    continue;
                }
            };
            failures = if was_connected && began.elapsed() > STEADY { 1 } else { failures + 1 };
            let is_program = matches!(self.spec.endpoint, Endpoint::Program(_));
            let gives_up = is_permanent || (is_program && failures >= PROGRAM_ATTEMPTS);
            let is_news = failures == 1 || (gives_up && was_connected);
            self.report_failure(&cause, is_news, was_connected && !gives_up);
            if gives_up {
                return;
            }
            let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures - 1));
            self.unless_ended(sleep(pause.min(LONGEST_PAUSE))).await;
        }
    }

    /// Takes calls and follows the server's lists. Returns why the connection was lost, or `None`
    /// if the server was retired.
    async fn serve(
        &self,
        mut connection: Connection,
        first: Offering,
    ) -> Option<ConnectionFailure> {
        let connected = connection.server.clone();
        self.publish(&connected, first);
        let following = async {
            loop {
                tokio::select! {
                    failure = connection.lost() => break failure,
                    offering = self.next_offering(&connected) => self.publish(&connected, offering),
                }
            }
        };
        let failure = self.unless_ended(following).await;
        self.update(|status| {
            status.phase = Phase::Starting;
            status.connected = None;
        });
        let hurry = self.host.closed.clone();
        let closing = self.host.tasks.spawn(async move { connection.close(&hurry).await });
        if failure.is_none() {
            let _ = closing.await;
        }
        failure
    }

    /// What the server offers after it next says that a list has changed.
    async fn next_offering(&self, connected: &ConnectedServer) -> Offering {
        loop {
            connected.state.lists_changed.notified().await;
            // Changes come in bursts, and some servers announce one whenever they are asked.
            sleep(Duration::from_millis(100)).await;
            match timeout(self.spec.start_timeout, Offering::fetch(connected)).await {
                Ok(Ok(offering)) => return offering,
                Ok(Err(cause)) => self.log.push(&format!("keeping the old tools: {cause}")),
                Err(_) => self.log.push("keeping the old tools: tools/list timed out"),
            }
        }
    }

    fn publish(&self, connected: &Arc<ConnectedServer>, offering: Offering) {
        self.log.push(&format!("connected; tools: {}", offering.tools.len()));
        let omissions = &offering.omissions;
        let notice = (!omissions.is_empty()).then(|| self.logged(&omissions.join(", and ")));
        self.update(|status| {
            // A notice of a failed server says that its tools are not available, which is over.
            if notice.is_some() || matches!(status.phase, Phase::Failed(_)) {
                status.notice = notice;
            }
            status.phase = Phase::Connected;
            status.connected = Some(connected.clone());
            status.offering = Arc::new(offering);
        });
    }

    /// The user is told of a failure only if it `is_news`. The others show in `/mcp` and the log.
    fn report_failure(&self, cause: &str, is_news: bool, is_restarting: bool) {
        let failed = self.logged(&format!("failed: {cause}"));
        let next =
            if is_restarting { "It is being restarted" } else { "Its tools are not available" };
        let notice = format!("{failed}. {next}; see `/mcp logs {}`.", self.spec.name);
        self.update(|status| {
            if is_news {
                status.notice = Some(notice);
            }
            if !is_restarting {
                let phase = Phase::Failed(self.log.masked(cause));
                *status = ServerStatus::down(phase, status.notice.take());
            }
        });
    }

    /// Completes when a login to this server is made, in this process or another.
    async fn await_login(&self) {
        let marker = LoginFile::Marker.path(&self.host.config, &self.spec.name);
        let logged_in = Arc::new(Notify::new());
        let signal = logged_in.clone();
        let watching = || sys::watch::watch(vec![marker], move || signal.notify_one());
        let _watch = sys::blocking(watching).await;
        self.log.push("needs a login");
        let notice = self.login_advice();
        self.update(|status| *status = ServerStatus::down(Phase::NeedsLogin, Some(notice)));
        logged_in.notified().await;
        self.update(|status| *status = ServerStatus::down(Phase::Starting, None));
    }

    /// Logs what the server did, and words it as a sentence for the user.
    fn logged(&self, what: &str) -> String {
        self.log.push(what);
        format!("The MCP server `{}` {}", self.spec.name, self.log.masked(what))
    }

    /// Changes the status, unless the server is retired and so stays stopped.
    fn update(&self, change: impl FnOnce(&mut ServerStatus)) {
        let before = self.status().offering;
        self.status.send_modify(|status| {
            if !self.retired.is_cancelled() {
                change(status);
            }
        });
        self.announce_prompts(&before);
    }

    fn announce_prompts(&self, before: &Offering) {
        if self.status().offering.prompts != before.prompts {
            self.host.prompts_changed.send_replace(());
        }
    }

    /// The result of `work`, or `None` if the server is retired or its owner closes first.
    async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.retired.cancelled() => None,
            () = self.host.closed.cancelled() => {
                self.retire();
                None
            }
            result = work => Some(result),
        }
    }
}
