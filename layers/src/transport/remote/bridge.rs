//! Stands in for a remote agent on a pair of byte streams, and hides a dropped link from the editor.

use std::{fmt, io, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout},
};
use tokio_rustls::rustls::ClientConfig;
use tokio_util::sync::CancellationToken;

use super::{
    ConnectError, Endpoint, Scheme, Timing,
    dial::Dialer,
    message::Message,
    paths::PathMap,
    resume::{Ack, HELLO, Hello, Ledger, Signal},
    socket::Socket,
    traffic::Traffic,
};
use crate::{
    Frame, MAX_FRAME, Peer,
    connection::{flush, wind_up, write_lines},
    error::AUTH_REQUIRED,
    frames::Frames,
    framing::{LineDecoder, read_frames},
    outbox::{HARD_LIMIT, Outbox, SOFT_LIMIT},
};

/// The pause before dialling again starts at this length, and doubles up to `LAST_RETRY`.
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_secs(2);
/// The server gets this long to answer what is open once the editor's input has ended.
const FINISH: Duration = Duration::from_millis(1500);
/// The editor then gets this long to start reading what is left.
const FLUSH: Duration = Duration::from_millis(400);

/// Connects an editor that can only start commands to a [`Server`](super::Server).
///
/// When the link drops it dials again and carries on where it was. If the server has restarted or
/// given up waiting, it fails the requests that were open and resumes the editor's sessions.
#[non_exhaustive]
pub struct Bridge {
    /// The server listens at this address.
    pub endpoint: Endpoint,
    /// The server asks for this token.
    pub token: String,
    /// This says whom to trust, and is needed for `wss://`.
    pub tls: Option<Arc<ClientConfig>>,
    /// This is the project's folder on the server. If set, it takes the place of the editor's folder
    /// in paths both ways, and the editor's offers of files, terminals and stdio MCP servers are
    /// withheld.
    pub cwd: Option<String>,
    /// This says how soon the server counts as gone, and how long open requests then wait for it.
    pub timing: Timing,
}

/// The token is left out, because it is a secret.
impl fmt::Debug for Bridge {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Bridge")
            .field("endpoint", &self.endpoint)
            .field("cwd", &self.cwd)
            .field("timing", &self.timing)
            .finish_non_exhaustive()
    }
}

impl Bridge {
    /// Makes a bridge to `endpoint` that maps no paths and has no TLS settings.
    pub fn new(endpoint: Endpoint, token: impl Into<String>) -> Self {
        Self { endpoint, token: token.into(), tls: None, cwd: None, timing: Timing::default() }
    }

    /// Runs until the editor's input ends or `shutdown` fires. It fails if the server cannot be
    /// reached at the start or refuses the token; the editor's open requests get the reason.
    pub async fn run(
        &self,
        reader: impl AsyncRead,
        writer: impl AsyncWrite,
        shutdown: CancellationToken,
    ) -> Result<(), ConnectError> {
        let editor = Peer::local();
        let paths = self.cwd.clone().map(PathMap::new);
        let traffic = Mutex::new(Traffic::new(editor.clone(), paths));
        let running = RunningBridge {
            bridge: self,
            editor,
            traffic,
            changed: watch::Sender::new(()),
            finished: CancellationToken::new(),
        };
        let mut writing = pin!(write_lines(&running.editor, writer));
        let outcome = tokio::select! {
            outcome = running.serve(reader, &shutdown) => outcome,
            _ = &mut writing => return Ok(()),
        };
        let why = match &outcome {
            Ok(()) => "the bridge has ended".to_owned(),
            Err(error) => self.explain(error),
        };
        running.traffic.lock().refuse_held(&why);
        running.traffic.lock().abandon(&why);
        flush(&running.editor, Instant::now() + FLUSH, writing, &shutdown).await;
        outcome
    }

    async fn dial(&self) -> Result<Socket, ConnectError> {
        let Self { endpoint, token, tls, timing, .. } = self;
        Dialer { endpoint, token, tls: tls.clone(), timing: *timing }.dial().await
    }

    fn explain(&self, error: &ConnectError) -> String {
        format!("cannot connect to {}: {error}", self.endpoint)
    }
}

struct RunningBridge<'a> {
    bridge: &'a Bridge,
    editor: Peer,
    traffic: Mutex<Traffic>,
    /// This signals each change of `traffic`.
    changed: watch::Sender<()>,
    /// This fires once the editor's last message is on its way.
    finished: CancellationToken,
}

/// One connection as the server knows it, which may last for several sockets.
struct ServerConnection {
    name: String,
    ledger: Ledger,
    outbox: Arc<Outbox>,
    /// This is set once the server has answered a greeting for it.
    started: bool,
}

impl ServerConnection {
    fn new() -> Self {
        let name = uuid::Uuid::new_v4().to_string();
        Self { name, ledger: Ledger::default(), outbox: Arc::default(), started: false }
    }
}

impl RunningBridge<'_> {
    async fn serve(
        &self,
        reader: impl AsyncRead,
        shutdown: &CancellationToken,
    ) -> Result<(), ConnectError> {
        let reading = async {
            shutdown.run_until_cancelled(self.read_editor(reader)).await;
            let finishing = async {
                let all_sent =
                    |traffic: &Traffic| traffic.server().filter(|_| !traffic.is_holding());
                self.until(all_sent).await.close();
                self.finished.cancel();
                std::future::pending::<()>().await;
            };
            if self.traffic.lock().initialize().is_some() {
                let left = || self.traffic.lock().unanswered();
                wind_up(Instant::now() + FINISH, finishing, left, shutdown).await;
            }
        };
        let mut reading = pin!(reading);
        let mut dialing = pin!(self.bridge.dial());
        let dialed = tokio::select! {
            dialed = &mut dialing => dialed,
            // The editor has nothing to say, but a server that cannot be reached is still reported.
            () = &mut reading => return match timeout(FINISH, dialing).await {
                Ok(Err(error)) => Err(error),
                Ok(Ok(_)) | Err(_) => Ok(()),
            },
        };
        let greeted = self.until(Traffic::initialize);
        match dialed {
            Ok(socket) => tokio::select! {
                outcome = async { greeted.await; self.stay_connected(socket).await } => outcome,
                () = reading => Ok(()),
            },
            // The editor shows the error of its first request, and seldom anything else.
            Err(error) => tokio::select! {
                _ = timeout(FINISH, greeted) => Err(error),
                () = reading => Err(error),
            },
        }
    }

    async fn read_editor(&self, reader: impl AsyncRead) {
        let mut frames = pin!(read_frames(reader, LineDecoder::new(MAX_FRAME)));
        while let Some(frame) = frames.next().await {
            self.change(|traffic| traffic.editor_sent(&frame));
            self.editor.outbox().drained_to(HARD_LIMIT).await;
            let server = self.traffic.lock().server();
            if let Some(server) = server {
                server.drained_to(HARD_LIMIT).await;
            }
        }
    }

    async fn stay_connected(&self, first: Socket) -> Result<(), ConnectError> {
        let mut connection = ServerConnection::new();
        let mut dialed = Ok(first);
        let mut down_since = Instant::now();
        let mut pause = FIRST_RETRY;
        let mut ever_connected = false;
        loop {
            let greeted = async { self.greet(dialed?, &connection).await }.await;
            let error = match greeted {
                Ok((socket, first)) => {
                    let error = self.relay(socket, first, &mut connection).await;
                    if self.finished.is_cancelled() {
                        return Ok(());
                    }
                    self.change(Traffic::disconnected);
                    down_since = Instant::now();
                    pause = FIRST_RETRY;
                    ever_connected = true;
                    error.into()
                }
                Err(ConnectError::Refused) => return Err(ConnectError::Refused),
                Err(error) => error,
            };
            let why = self.bridge.explain(&error);
            tracing::warn!("{why}");
            if !ever_connected && pause > LAST_RETRY / 4 {
                return Err(error);
            }
            if down_since.elapsed() > self.bridge.timing.silence_limit() {
                self.change(|traffic| traffic.refuse_held(&why));
            }
            if down_since.elapsed() > self.bridge.timing.linger && connection.started {
                self.restart(&mut connection, &why);
            }
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
            dialed = self.bridge.dial().await;
        }
    }

    /// Gives the connection up, so that the next socket starts a new one.
    fn restart(&self, connection: &mut ServerConnection, why: &str) {
        self.change(|traffic| traffic.abandon(why));
        connection.outbox.abandon();
        *connection = ServerConnection::new();
    }

    /// Sends the editor's `initialize` with the connection's name, and reads the first frame back.
    async fn greet(
        &self,
        mut socket: Socket,
        connection: &ServerConnection,
    ) -> Result<(Socket, Frame), ConnectError> {
        #[derive(Deserialize)]
        struct Refusal {
            code: Option<i32>,
            message: String,
        }
        let mut initialize = self.until(Traffic::initialize).await;
        let received = connection.started.then(|| connection.ledger.received());
        initialize.set_meta(HELLO, Hello { stream: connection.name.clone(), received });
        if self.bridge.endpoint.scheme == Scheme::Tcp {
            initialize.set_meta("token", &self.bridge.token);
        }
        let mut greeting = Frames::default();
        greeting.push(&initialize);
        socket.writer.send(greeting.take().into()).await?;
        let first = socket.frames.next().await;
        let first = first.ok_or_else(|| io::Error::other("the server closed the socket"))?;
        let answer = serde_json::from_slice::<Message>(first.bytes()).ok();
        match answer.as_ref().and_then(Message::error) {
            None => Ok((socket, first)),
            Some(Refusal { code: Some(AUTH_REQUIRED), .. }) => Err(ConnectError::Refused),
            Some(Refusal { message, .. }) => Err(io::Error::other(message).into()),
        }
    }

    /// Passes messages for as long as the socket lasts, and says why it ended.
    async fn relay(
        &self,
        mut socket: Socket,
        first: Frame,
        connection: &mut ServerConnection,
    ) -> io::Error {
        let ack = Ack::parse(&first);
        if connection.started && ack.is_none_or(|ack| ack.signal == Signal::Unknown) {
            let why = "the server restarted or stopped waiting while the link was down; try again";
            self.restart(connection, why);
            return io::Error::other(why);
        }
        if connection.started {
            self.change(|traffic| traffic.reconnected(connection.outbox.clone()));
        } else {
            self.change(|traffic| traffic.connected_afresh(connection.outbox.clone()));
        }
        connection.started = true;
        let timing = self.bridge.timing;
        let Some(ack) = ack else {
            // An agent of another make cannot resume, so each socket is a connection of its own.
            let frames = futures::stream::iter([first]).chain(socket.frames);
            let mut reading = pin!(frames.for_each(|frame| self.deliver(frame)));
            tokio::select! {
                () = &mut reading => {}
                Ok(()) = socket.writer.drain(&connection.outbox, timing) => reading.await,
            }
            return io::Error::other("the link dropped");
        };
        connection.ledger.acknowledge(ack.received);
        let (inbound, mut frames) = mpsc::channel(16);
        let relaying = async {
            _ = connection
                .ledger
                .relay(socket, &connection.outbox, &mut Some(inbound), timing)
                .await;
            std::future::pending().await
        };
        // Whatever was counted as received is delivered, also after the socket has failed.
        let delivering = async {
            while let Some(frame) = frames.recv().await {
                self.deliver(frame).await;
            }
        };
        tokio::select! {
            () = relaying => {}
            () = delivering => {}
        }
        io::Error::other("the link dropped")
    }

    async fn deliver(&self, frame: Frame) {
        self.change(|traffic| traffic.server_sent(&frame));
        self.editor.outbox().drained_to(SOFT_LIMIT).await;
    }

    fn change(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut self.traffic.lock());
        self.changed.send_replace(());
    }

    /// Waits until `probe` finds something in the traffic.
    async fn until<T>(&self, probe: impl Fn(&Traffic) -> Option<T>) -> T {
        let mut changed = self.changed.subscribe();
        loop {
            if let Some(found) = probe(&self.traffic.lock()) {
                return found;
            }
            _ = changed.changed().await;
        }
    }
}
