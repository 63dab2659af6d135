//! Stands in for a remote agent on a pair of byte streams, and hides a dropped link from the editor.

use std::{io, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout},
};
use tokio_rustls::rustls::ClientConfig;
use tokio_util::sync::CancellationToken;

use super::{
    ConnectError, Endpoint, Scheme, Timing,
    paths::Paths,
    resume::{Ack, HELLO, Hello, Ledger, Signal},
    socket::Socket,
    traffic::Traffic,
};
use crate::{
    Frame, MAX_FRAME, Peer,
    connection::{flush, wind_up, write_lines},
    error::AUTH_REQUIRED,
    framing::{Lines, read_frames},
    outbox::{HARD_LIMIT, Outbox, SOFT_LIMIT},
};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_secs(2);
/// How long the server gets to answer what is open once the editor's input has ended.
const FINISH: Duration = Duration::from_millis(1500);
/// How long the editor then gets to start reading what is left.
const FLUSH: Duration = Duration::from_millis(400);

/// Connects an editor that can only start commands to a [`Server`](super::Server).
///
/// When the link drops it dials again and carries on where it was. If the server has restarted or
/// given up waiting, it fails the requests that were open and resumes the editor's sessions.
#[non_exhaustive]
pub struct Bridge {
    /// The server's address.
    pub endpoint: Endpoint,
    /// The server's token.
    pub token: String,
    /// Whom to trust; needed for `wss://`.
    pub tls: Option<Arc<ClientConfig>>,
    /// The project's folder on the server. If set, it takes the place of the editor's folder in
    /// paths both ways, and the editor's offers of files, terminals and stdio MCP servers are
    /// withheld.
    pub cwd: Option<String>,
    /// How soon the server counts as gone, and how long open requests then wait for it.
    pub timing: Timing,
}

impl Bridge {
    /// A bridge to `endpoint` that maps no paths and has no TLS settings.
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
        let editor = Peer::new(false);
        let paths = self.cwd.clone().map(Paths::new);
        let traffic = Mutex::new(Traffic::new(editor.clone(), paths));
        let running = Running {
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
        let why = outcome.as_ref().err().map_or("the bridge has ended".into(), |e| self.explain(e));
        running.traffic.lock().refuse_held(&why);
        running.traffic.lock().abandon(&why);
        flush(&running.editor, Instant::now() + FLUSH, writing, &shutdown).await;
        outcome
    }

    fn explain(&self, error: &ConnectError) -> String {
        format!("cannot connect to {}: {error}", self.endpoint)
    }
}

struct Running<'a> {
    bridge: &'a Bridge,
    editor: Peer,
    traffic: Mutex<Traffic>,
    /// Signals each change of `traffic`.
    changed: watch::Sender<()>,
    /// Fires once the editor's last message is on its way.
    finished: CancellationToken,
}

/// One connection, as the server knows it.
struct Stream {
    name: String,
    ledger: Ledger,
    outbox: Arc<Outbox>,
    /// Whether the server has had it.
    started: bool,
}

impl Stream {
    fn new() -> Self {
        let name = uuid::Uuid::new_v4().to_string();
        Self { name, ledger: Ledger::default(), outbox: Arc::default(), started: false }
    }
}

impl Running<'_> {
    async fn serve(
        &self,
        reader: impl AsyncRead,
        shutdown: &CancellationToken,
    ) -> Result<(), ConnectError> {
        let reading = async {
            shutdown.run_until_cancelled(self.read_editor(reader)).await;
            let finishing = async {
                let wire = self.until(|traffic| traffic.wire().filter(|_| !traffic.is_holding()));
                wire.await.close();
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
            () = &mut reading => return timeout(FINISH, dialing).await.map_or(Ok(()), |d| d.map(drop)),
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
        let mut frames = pin!(read_frames(reader, Lines::new(MAX_FRAME)));
        while let Some(frame) = frames.next().await {
            self.change(|traffic| traffic.editor_sent(&frame));
            self.editor.outbox().below(HARD_LIMIT).await;
            let wire = self.traffic.lock().wire();
            if let Some(wire) = wire {
                wire.below(HARD_LIMIT).await;
            }
        }
    }

    async fn stay_connected(&self, first: Socket) -> Result<(), ConnectError> {
        let (mut stream, mut dialed) = (Stream::new(), Ok(first));
        let (mut down_since, mut pause, mut ever_connected) = (Instant::now(), FIRST_RETRY, false);
        loop {
            let greeted = async { self.greet(dialed?, &stream).await }.await;
            let error = match greeted {
                Ok((socket, first)) => {
                    let error = self.relay(socket, first, &mut stream).await;
                    if self.finished.is_cancelled() {
                        return Ok(());
                    }
                    self.change(Traffic::disconnected);
                    (down_since, pause, ever_connected) = (Instant::now(), FIRST_RETRY, true);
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
            if down_since.elapsed() > self.bridge.timing.patience() {
                self.change(|traffic| traffic.refuse_held(&why));
            }
            if down_since.elapsed() > self.bridge.timing.linger && stream.started {
                self.restart(&mut stream, &why);
            }
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
            dialed = self.bridge.dial().await;
        }
    }

    fn restart(&self, stream: &mut Stream, why: &str) {
        self.change(|traffic| traffic.abandon(why));
        std::mem::replace(stream, Stream::new()).outbox.abandon();
    }

    /// Sends the editor's `initialize` with the stream's name, and reads the first frame back.
    async fn greet(
        &self,
        mut socket: Socket,
        stream: &Stream,
    ) -> Result<(Socket, Frame), ConnectError> {
        let mut initialize = self.until(Traffic::initialize).await;
        let meta = object(&mut object(&mut initialize["params"])["_meta"]);
        meta[HELLO] = json!(Hello {
            stream: stream.name.clone(),
            received: stream.started.then(|| stream.ledger.received())
        });
        if self.bridge.endpoint.scheme == Scheme::Tcp {
            meta["token"] = self.bridge.token.as_str().into();
        }
        socket.outlet.send(format!("{initialize}\n").into()).await?;
        let first = socket.frames.next().await;
        let first = first.ok_or_else(|| io::Error::other("the server closed the socket"))?;
        let error = &serde_json::from_slice::<Value>(first.bytes()).unwrap_or_default()["error"];
        match error["message"].as_str() {
            None => Ok((socket, first)),
            Some(_) if error["code"] == AUTH_REQUIRED => Err(ConnectError::Refused),
            Some(message) => Err(io::Error::other(message).into()),
        }
    }

    /// Passes messages for as long as the socket lasts, and says why it ended.
    async fn relay(&self, mut socket: Socket, first: Frame, stream: &mut Stream) -> io::Error {
        let ack = Ack::parse(&first);
        if stream.started && ack.is_none_or(|ack| ack.signal == Signal::Unknown) {
            let why = "the server restarted or stopped waiting while the link was down; try again";
            self.restart(stream, why);
            return io::Error::other(why);
        }
        let fresh = !std::mem::replace(&mut stream.started, true);
        self.change(|traffic| traffic.connected(stream.outbox.clone(), fresh));
        let timing = self.bridge.timing;
        let Some(ack) = ack else {
            // Another make of agent: it cannot resume, so each socket is a connection of its own.
            let frames = futures::stream::iter([first]).chain(socket.frames);
            let mut reading = pin!(frames.for_each(|frame| self.deliver(frame)));
            tokio::select! {
                () = &mut reading => {}
                Ok(()) = socket.outlet.drain(&stream.outbox, timing) => reading.await,
            }
            return io::Error::other("the link dropped");
        };
        stream.ledger.acknowledge(ack.received);
        let (inbound, mut frames) = mpsc::channel(16);
        let relaying = async {
            _ = stream.ledger.relay(socket, &stream.outbox, &mut Some(inbound), timing).await;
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
        self.editor.outbox().below(SOFT_LIMIT).await;
    }

    fn change(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut self.traffic.lock());
        self.changed.send_replace(());
    }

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

/// Makes `value` an object if it is none.
fn object(value: &mut Value) -> &mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    value
}
