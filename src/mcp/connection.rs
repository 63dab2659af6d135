//! Opens and closes one connection to a server, over whichever transport its entry names.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ProtocolVersion, ServerJsonRpcMessage};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::Transport;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::failure::{ConnectionFailure, explain};
use super::handler::{ConnectionState, Handler};
use super::http::HttpClient;
use super::log::Log;
use super::offering::Offering;
use super::peer::ConnectedServer;
use super::spec::{Endpoint, RemoteTransport, ServerSpec};
use super::sse::SseTransport;
use super::stdio::Child;
use crate::config::Config;
use crate::sys;
use crate::text;

/// How long a server gets to end by itself once its input has.
const GRACE: Duration = Duration::from_millis(250);
/// An older server may meet `server/discover` with silence, so it is not waited for longer.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(10);

pub struct Connection {
    pub server: Arc<ConnectedServer>,
    service: RunningService<RoleClient, Handler>,
    /// The server's process, if we started it.
    child: Option<Child>,
}

/// All that it takes to open a connection.
pub struct Connector<'a> {
    pub spec: &'a ServerSpec,
    pub log: &'a Arc<Log>,
    pub config: &'a Arc<Config>,
    /// Whether the server is told that it may ask the user.
    pub offers_forms: bool,
}

/// The two ways in which a connection can begin.
#[derive(Clone, Copy, PartialEq)]
enum Handshake {
    /// This is `server/discover`, which revision 2026-07-28 brought in.
    Discover,
    /// This is `initialize`, which all earlier revisions have.
    Initialize,
}

/// Why one way of connecting failed.
enum AttemptError {
    /// The server answered the handshake with an error, as one of another revision does.
    Rejected(String),
    Failed(ConnectionFailure),
}

impl From<ConnectionFailure> for AttemptError {
    fn from(failure: ConnectionFailure) -> Self {
        Self::Failed(failure)
    }
}

impl Connector<'_> {
    /// Connects and asks what the server offers, within the entry's `initTimeout`.
    pub async fn open(&self) -> Result<(Connection, Offering), ConnectionFailure> {
        let opening = async {
            let mut connection = self.connect().await?;
            let server = connection.server.clone();
            let offering = tokio::select! {
                biased;
                failure = connection.lost() => return Err(failure),
                offering = Offering::fetch(&server) => offering,
            };
            let offering = offering.map_err(|cause| {
                server.state.failure().unwrap_or(ConnectionFailure::Temporary(cause.to_string()))
            })?;
            Ok((connection, offering))
        };
        let limit = self.spec.start_timeout;
        timeout(limit, Box::pin(opening)).await.unwrap_or_else(|_| {
            let cause = format!("it did not answer within {} (`initTimeout`)", text::spoken(limit));
            Err(ConnectionFailure::Temporary(cause))
        })
    }

    async fn connect(&self) -> Result<Connection, ConnectionFailure> {
        match &self.spec.endpoint {
            Endpoint::Remote(remote) if remote.transport != Some(RemoteTransport::Sse) => {
                self.connect_over_http(remote.transport.is_none()).await
            }
            _ => self.connect_over_stream().await,
        }
    }

    /// On a pipe or an event stream `initialize` comes first, because a request that an older
    /// server does not know may get no answer at all, or end its process.
    async fn connect_over_stream(&self) -> Result<Connection, ConnectionFailure> {
        let mut causes = Causes::new(self.log);
        match self.attempt(RemoteTransport::Sse, Handshake::Initialize).await {
            Ok(connection) => return Ok(connection),
            Err(AttemptError::Failed(failure)) => return Err(failure),
            Err(rejected) => causes.add("initialize", rejected)?,
        }
        match self.attempt(RemoteTransport::Sse, Handshake::Discover).await {
            Ok(connection) => return Ok(connection),
            Err(error) => causes.add("server/discover", error)?,
        }
        Err(causes.into_failure())
    }

    /// Over HTTP a wrong guess costs one request, so the newest way comes first.
    async fn connect_over_http(&self, may_be_sse: bool) -> Result<Connection, ConnectionFailure> {
        let mut causes = Causes::new(self.log);
        let patience = DISCOVERY_PATIENCE.min(self.spec.start_timeout / 2);
        let discovery = self.attempt(RemoteTransport::Streamable, Handshake::Discover);
        let silence = || Err(AttemptError::Rejected("it did not answer".into()));
        match timeout(patience, discovery).await.unwrap_or_else(|_| silence()) {
            Ok(connection) => return Ok(connection),
            Err(error) => causes.add("server/discover", error)?,
        }
        match self.attempt(RemoteTransport::Streamable, Handshake::Initialize).await {
            Ok(connection) => return Ok(connection),
            Err(error) => causes.add("initialize", error)?,
        }
        if may_be_sse {
            match self.attempt(RemoteTransport::Sse, Handshake::Initialize).await {
                Ok(connection) => return Ok(connection),
                Err(error) => causes.add("SSE", error)?,
            }
        }
        Err(causes.into_failure())
    }

    /// Tries one way of connecting. `transport` applies only to a remote server.
    async fn attempt(
        &self,
        transport: RemoteTransport,
        handshake: Handshake,
    ) -> Result<Connection, AttemptError> {
        let state = ConnectionState::new(self.spec, self.log);
        let handler = Handler { state: state.clone(), offers_forms: self.offers_forms };
        let mut child = None;
        let service = match &self.spec.endpoint {
            Endpoint::Invalid(cause) => Err(ConnectionFailure::Permanent(cause.clone()).into()),
            Endpoint::Remote(remote) => {
                let http = HttpClient::new(remote, &state, self.config).await?;
                match transport {
                    RemoteTransport::Streamable => {
                        greet(handler, http.streamable(), handshake).await
                    }
                    RemoteTransport::Sse => match SseTransport::open(http).await {
                        Ok(events) => greet(handler, events, handshake).await,
                        Err(failure) => Err(failure.into()),
                    },
                }
            }
            Endpoint::Program(program) => {
                let (started, pipes) = Child::start(program, self.log, self.config).await?;
                let started = child.insert(started);
                match greet(handler, pipes, handshake).await {
                    // An exit status says more than a closed pipe.
                    Err(AttemptError::Failed(failure @ ConnectionFailure::Temporary(_))) => {
                        Err(timeout(GRACE * 2, started.exit()).await.unwrap_or(failure).into())
                    }
                    greeted => greeted,
                }
            }
        };
        // Refused credentials are the cause of whatever the SDK then reports.
        let service = service.map_err(|error| match state.failure() {
            None | Some(ConnectionFailure::Temporary(_)) => error,
            Some(failure) => failure.into(),
        })?;
        let peer = service.peer().clone();
        let server = Arc::new(ConnectedServer { peer, state, in_flight: TaskTracker::new() });
        if handshake == Handshake::Discover {
            sys::spawn(server.clone().subscribe());
        }
        Ok(Connection { server, service, child })
    }
}

/// Why each way of connecting has failed so far.
struct Causes<'a> {
    log: &'a Log,
    /// The name of each way, with its cause.
    by_way: Vec<(&'static str, String)>,
}

impl<'a> Causes<'a> {
    fn new(log: &'a Log) -> Self {
        Self { log, by_way: Vec::new() }
    }

    /// Notes why a way failed. A failure that no other way would escape is returned instead.
    fn add(&mut self, way: &'static str, error: AttemptError) -> Result<(), ConnectionFailure> {
        let cause = match error {
            AttemptError::Rejected(cause)
            | AttemptError::Failed(ConnectionFailure::Temporary(cause)) => cause,
            AttemptError::Failed(failure) => return Err(failure),
        };
        // It is logged now, since the next way may end in silence.
        self.log.push(&format!("{way}: {cause}"));
        self.by_way.push((way, cause));
        Ok(())
    }

    fn into_failure(mut self) -> ConnectionFailure {
        self.by_way.dedup_by(|later, earlier| later.1 == earlier.1);
        if let [(_, only)] = &self.by_way[..] {
            return ConnectionFailure::Temporary(only.clone());
        }
        // Each is masked before it is cut, so that a long one leaves room for the others.
        let each = self.by_way.iter().map(|(way, cause)| {
            format!("by {way}, {}", text::one_line(&self.log.masked(cause), 280))
        });
        ConnectionFailure::Temporary(each.collect::<Vec<_>>().join("; "))
    }
}

impl Connection {
    /// Completes when the connection is of no more use.
    pub async fn lost(&mut self) -> ConnectionFailure {
        let state = self.server.state.clone();
        let mut changes = state.broken.subscribe();
        let broken = async {
            // This fails only when the sender is gone, and `state` holds it.
            let _ = changes.wait_for(Option::is_some).await;
            state.failure().unwrap_or_else(ConnectionFailure::closed)
        };
        let Some(child) = &mut self.child else { return broken.await };
        let failure = tokio::select! {
            failure = child.exit() => return failure,
            failure = broken => failure,
        };
        // An exit status says more than a closed pipe.
        timeout(GRACE * 2, child.exit()).await.unwrap_or(failure)
    }

    /// Lets the requests in flight finish, unless `hurry` fires. Whatever is left then is killed.
    pub async fn close(mut self, hurry: &CancellationToken) {
        self.server.in_flight.close();
        let has_exited = self.child.as_mut().is_some_and(Child::has_exited);
        if !has_exited {
            hurry.run_until_cancelled(self.server.in_flight.wait()).await;
        }
        let politely = async {
            let _ = self.service.close().await;
            if let Some(child) = &mut self.child {
                child.exit().await;
            }
        };
        let _ = timeout(GRACE, politely).await;
    }
}

async fn greet<T: Transport<RoleClient> + 'static>(
    handler: Handler,
    transport: T,
    handshake: Handshake,
) -> Result<RunningService<RoleClient, Handler>, AttemptError> {
    let lifecycle = match handshake {
        Handshake::Initialize => ClientLifecycleMode::Initialize,
        Handshake::Discover => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    };
    let state = handler.state.clone();
    let transport = WatchedTransport { transport, state, unsent: TaskTracker::new() };
    let greeting = handler.serve_with_lifecycle(transport, lifecycle);
    greeting.await.map_err(|error| match error {
        ClientInitializeError::JsonRpcError(error) => {
            AttemptError::Rejected(format!("it refused to connect: {}", error.message))
        }
        ClientInitializeError::TransportError { error, .. } => {
            ConnectionFailure::Temporary(explain(&*error.error)).into()
        }
        ClientInitializeError::ConnectionClosed(_) => ConnectionFailure::closed().into(),
        // An older server may answer a method that it does not know with anything at all.
        other if handshake == Handshake::Discover => {
            AttemptError::Rejected(format!("its answer is unusable: {}", explain(&other)))
        }
        ClientInitializeError::ExpectedInitResult(_) => {
            let cause = "its answer to `initialize` has no `protocolVersion`";
            ConnectionFailure::Permanent(cause.into()).into()
        }
        other => {
            let cause = format!("its answer to `initialize` is unusable: {}", explain(&other));
            ConnectionFailure::Permanent(cause).into()
        }
    })
}

/// Adds what the SDK lacks: word of a transport's end, and a bound on what waits to be sent.
struct WatchedTransport<T> {
    transport: T,
    state: Arc<ConnectionState>,
    unsent: TaskTracker,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for WatchedTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.unsent.track_future(self.transport.send(message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        const MAX_UNSENT: usize = 1024;
        if self.unsent.len() > MAX_UNSENT {
            self.state.break_off(ConnectionFailure::Temporary("it has stopped reading".into()));
            return None;
        }
        let message = self.transport.receive().await;
        if message.is_none() {
            self.state.break_off(ConnectionFailure::closed());
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
