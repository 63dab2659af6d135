//! Opens and closes one connection to a server, over whichever transport its entry names.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ProtocolVersion, ServerJsonRpcMessage};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::entry::{Endpoint, Entry, Remote};
use super::http::Http;
use super::link::{Client, Failure, Inbox, Link, explain};
use super::log::Log;
use super::sse::Sse;
use super::stdio::Child;
use crate::config::Config;
use crate::text;

/// How long a server gets to end by itself once its input has.
const GRACE: Duration = Duration::from_millis(250);

pub struct Connection {
    pub link: Arc<Link>,
    service: RunningService<RoleClient, Client>,
    child: Option<Child>,
}

/// Why one way of connecting failed.
enum Refusal {
    /// It answered `initialize` with an error, as one that only knows newer revisions does.
    Handshake(String),
    Other(Failure),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl Connection {
    /// Connects and lists the tools, within the entry's `initTimeout`.
    pub async fn open(
        entry: &Entry,
        log: &Arc<Log>,
        config: &Arc<Config>,
    ) -> Result<(Self, Vec<Value>), Failure> {
        let opening = async {
            let mut connection = Self::negotiate(entry, log, config).await?;
            let link = connection.link.clone();
            tokio::select! {
                biased;
                failure = connection.lost() => Err(failure),
                listed = link.list_tools() => match listed {
                    Ok(listed) => Ok((connection, listed)),
                    Err(cause) => Err(link.inbox.broken.borrow().clone().unwrap_or(Failure::Passing(cause))),
                }
            }
        };
        timeout(entry.start_timeout, Box::pin(opening)).await.unwrap_or_else(|_| {
            let limit = text::spoken(entry.start_timeout);
            Err(Failure::Passing(format!("it did not answer within {limit} (`initTimeout`)")))
        })
    }

    /// `initialize` comes first, since an older server may meet `server/discover` with silence.
    async fn negotiate(
        entry: &Entry,
        log: &Arc<Log>,
        config: &Arc<Config>,
    ) -> Result<Self, Failure> {
        let attempt =
            |sse, lifecycle| Self::attempt(Inbox::new(entry, log), config, sse, lifecycle);
        let sse = match &entry.endpoint {
            Endpoint::Remote(remote) => remote.sse,
            _ => Some(false),
        };
        let first = attempt(sse == Some(true), ClientLifecycleMode::Initialize).await;
        let (cause, second) = match first {
            Ok(connection) => return Ok(connection),
            Err(Refusal::Handshake(cause)) => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let discover = ClientLifecycleMode::Discover { preferred_versions };
                (cause, attempt(sse == Some(true), discover))
            }
            Err(Refusal::Other(Failure::Passing(cause))) if sse.is_none() => {
                (cause, attempt(true, ClientLifecycleMode::Initialize))
            }
            Err(Refusal::Other(failure)) => return Err(failure),
        };
        // Logged now, since the second try may end in silence.
        log.push(&cause);
        second.await.map_err(|refusal| match refusal {
            Refusal::Other(Failure::NeedsLogin) => Failure::NeedsLogin,
            _ => Failure::Passing(cause),
        })
    }

    async fn attempt(
        inbox: Arc<Inbox>,
        config: &Arc<Config>,
        sse: bool,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, Refusal> {
        let subscribes = matches!(lifecycle, ClientLifecycleMode::Discover { .. });
        let mut child = None;
        let service = match &inbox.entry.endpoint {
            Endpoint::Invalid(cause) => return Err(Failure::Lasting(cause.clone()).into()),
            Endpoint::Remote(remote) => Self::dial(remote, &inbox, config, sse, lifecycle).await,
            Endpoint::Program(program) => {
                let (started, transport) = Child::start(program, &inbox.log, config).await?;
                let started = child.insert(started);
                match greet(&inbox, transport, lifecycle).await {
                    Err(Refusal::Other(failure @ Failure::Passing(_))) => {
                        Err(timeout(GRACE * 2, started.exit()).await.unwrap_or(failure).into())
                    }
                    greeted => greeted,
                }
            }
        };
        // Refused credentials are the cause of whatever the SDK then reports.
        let service = service.map_err(|refusal| match inbox.broken.borrow().clone() {
            None | Some(Failure::Passing(_)) => refusal,
            Some(failure) => failure.into(),
        })?;
        let link =
            Arc::new(Link { peer: service.peer().clone(), inbox, calls: TaskTracker::new() });
        if subscribes {
            tokio::spawn(link.clone().subscribe());
        }
        Ok(Self { link, service, child })
    }

    async fn dial(
        remote: &Remote,
        inbox: &Arc<Inbox>,
        config: &Arc<Config>,
        sse: bool,
        lifecycle: ClientLifecycleMode,
    ) -> Result<RunningService<RoleClient, Client>, Refusal> {
        let http = Http::new(remote, inbox, config).await?;
        match sse {
            true => greet(inbox, Sse::open(http).await?, lifecycle).await,
            false => greet(inbox, http.streamable(), lifecycle).await,
        }
    }

    /// Ready when the connection is of no more use.
    pub async fn lost(&mut self) -> Failure {
        let mut broken = self.link.inbox.broken.subscribe();
        let broken =
            async { broken.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone()) };
        let exit = async |child: &mut Option<Child>| match child {
            Some(child) => child.exit().await,
            None => std::future::pending().await,
        };
        let broken = tokio::select! {
            failure = exit(&mut self.child) => return failure,
            broken = broken => broken,
        };
        // An exit status says more than a closed pipe.
        let exit = if self.child.is_some() {
            timeout(GRACE * 2, exit(&mut self.child)).await.ok()
        } else {
            None
        };
        exit.or(broken).unwrap_or(Failure::Passing("the connection closed".into()))
    }

    /// Lets the calls in flight finish, unless `now` fires. Whatever is left then is killed.
    pub async fn close(mut self, now: &CancellationToken) {
        self.link.calls.close();
        let exited = self.child.as_mut().is_some_and(Child::has_exited);
        if !exited {
            now.run_until_cancelled(self.link.calls.wait()).await;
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
    inbox: &Arc<Inbox>,
    transport: T,
    lifecycle: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, Client>, Refusal> {
    let transport = Observed { transport, inbox: inbox.clone(), unsent: TaskTracker::new() };
    Client(inbox.clone()).serve_with_lifecycle(transport, lifecycle).await.map_err(|error| {
        match error {
            ClientInitializeError::JsonRpcError(error) => {
                Refusal::Handshake(format!("it refused to connect: {}", error.message))
            }
            ClientInitializeError::TransportError { error, .. } => {
                Failure::Passing(explain(&*error.error)).into()
            }
            ClientInitializeError::ConnectionClosed(_) => {
                Failure::Passing("the connection closed".into()).into()
            }
            ClientInitializeError::ExpectedInitResult(_) => {
                Failure::Lasting("its answer to `initialize` has no `protocolVersion`".into())
                    .into()
            }
            other => {
                let cause = explain(&other);
                Failure::Lasting(format!("its answer to `initialize` is unusable: {cause}")).into()
            }
        }
    })
}

/// Adds what the SDK lacks: word of a transport's end, and a bound on what waits to be sent.
struct Observed<T> {
    transport: T,
    inbox: Arc<Inbox>,
    unsent: TaskTracker,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Observed<T> {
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
            self.inbox.break_off(Failure::Passing("it has stopped reading".into()));
            return None;
        }
        let message = self.transport.receive().await;
        if message.is_none() {
            self.inbox.break_off(Failure::Passing("the connection closed".into()));
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
