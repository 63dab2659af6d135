//! Accepts sockets and serves a stack on each.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    fmt, io,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, future::select_all, stream};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::{Semaphore, mpsc},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use super::{
    Endpoint, Scheme, Timing,
    admission::{Admission, Admitted, Greeting},
    endpoint::ACP_PATH,
    resume::{Hello, Ledger, Signal},
    socket::{self, Io, Socket},
};
use crate::{Frame, FrameService, Peer, connection::Connection};

/// A client has this long to show the token.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(10);

/// A bound address.
pub struct Listener {
    socket: TcpListener,
    endpoint: Endpoint,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    /// Binds `endpoint`. `tls` is needed for `wss://` and ignored otherwise.
    pub async fn bind(mut endpoint: Endpoint, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        let invalid = |why| io::Error::new(io::ErrorKind::InvalidInput, why);
        if !matches!(&*endpoint.path, "" | ACP_PATH) {
            return Err(invalid("the path is always /acp"));
        }
        let tls = match endpoint.scheme {
            Scheme::Wss => Some(tls.ok_or_else(|| invalid("wss needs a certificate"))?.into()),
            Scheme::Tcp | Scheme::Ws => None,
        };
        let addresses = lookup_host((&*endpoint.host, endpoint.port)).await?;
        let address = addresses.min().ok_or_else(|| invalid("the host has no address"))?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let socket = socket.listen(1024)?;
        endpoint.port = socket.local_addr()?.port();
        Ok(Self { socket, endpoint, tls })
    }

    /// Gives the address, with the real port in place of port 0.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Listener").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}

/// Serves the clients of one user.
///
/// A WebSocket client shows the token as `Authorization: Bearer`, and a TCP client in
/// `params._meta.token` of its first message, an `initialize`. It has ten seconds and 64 KiB to do
/// so. `GET /healthz` needs no token.
#[non_exhaustive]
pub struct Server {
    /// Clients must show this. If it is empty, nobody gets in.
    pub token: String,
    /// Pages of these web origins may connect. A request with any other `Origin` is refused.
    pub origins: Vec<String>,
    /// This many clients may be connected. As many again may be waiting to be admitted; past that,
    /// the one that has waited longest is dropped.
    pub max_connections: usize,
    /// This says how soon a client counts as gone, and how long its turns then go on.
    pub timing: Timing,
}

/// The token is left out, because it is a secret.
impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Server")
            .field("origins", &self.origins)
            .field("max_connections", &self.max_connections)
            .field("timing", &self.timing)
            .finish_non_exhaustive()
    }
}

impl Server {
    /// Makes a server for this token, with no origins and room for 2,048 clients.
    pub fn new(token: impl Into<String>) -> Self {
        let timing = Timing::default();
        Self { token: token.into(), origins: Vec::new(), max_connections: 2048, timing }
    }

    /// Serves a new `stack` to each client until `shutdown` fires, then ends every connection as
    /// [`serve`](crate::serve) does. Turns whose client had already gone are left to
    /// [`Turns::cancel_all`](crate::Turns::cancel_all).
    pub async fn serve<S: FrameService>(
        self,
        listeners: Vec<Listener>,
        stack: impl Fn(Peer) -> S + Send + Sync + 'static,
        shutdown: CancellationToken,
    ) {
        let Self { token, origins, max_connections, timing } = self;
        let slots = Arc::new(Semaphore::new(max_connections.min(Semaphore::MAX_PERMITS)));
        let running = Arc::new(RunningServer {
            admission: Admission { token, origins, timing, slots },
            max_unadmitted: max_connections.max(64),
            timing,
            stack,
            unadmitted: Mutex::default(),
            bridges: Mutex::default(),
            shutdown,
        });
        let clients = TaskTracker::new();
        for serial in 0.. {
            let next = running.shutdown.run_until_cancelled(accept(&listeners)).await;
            let Some((stream, listener)) = next else { break };
            let scheme = listener.endpoint.scheme;
            let tls = listener.tls.clone();
            let from = stream.peer_addr().ok().map(tracing::field::display);
            let client = running.clone().serve_client(serial, stream, scheme, tls);
            clients.spawn(client.instrument(tracing::info_span!("client", from)));
        }
        drop(listeners);
        clients.close();
        clients.wait().await;
    }
}

async fn accept(listeners: &[Listener]) -> (TcpStream, &Listener) {
    if listeners.is_empty() {
        return std::future::pending().await;
    }
    loop {
        match select_all(listeners.iter().map(|at| Box::pin(at.socket.accept()))).await {
            (Ok((stream, _)), index, _) => return (stream, &listeners[index]),
            (Err(error), ..) => tracing::warn!(%error, "cannot accept a client"),
        }
        // The process has most likely run out of descriptors, which takes time to mend.
        sleep(Duration::from_millis(100)).await;
    }
}

struct RunningServer<F> {
    admission: Admission,
    max_unadmitted: usize,
    timing: Timing,
    /// This builds the stack of each connection.
    stack: F,
    /// The clients that are not yet admitted are listed here, oldest first. Firing a token drops one.
    unadmitted: Mutex<BTreeMap<u64, CancellationToken>>,
    /// A bridge's next socket is sent to the task that runs its connection, which is found here by
    /// the connection's name.
    bridges: Mutex<HashMap<String, mpsc::Sender<NextSocket>>>,
    shutdown: CancellationToken,
}

/// A socket with which a bridge carries on its connection.
struct NextSocket {
    socket: Socket,
    /// The bridge has received this many of the server's messages.
    received: u64,
}

impl<S: FrameService, F: Fn(Peer) -> S> RunningServer<F> {
    async fn serve_client(
        self: Arc<Self>,
        serial: u64,
        stream: TcpStream,
        scheme: Scheme,
        tls: Option<TlsAcceptor>,
    ) {
        let evicted = self.shutdown.child_token();
        {
            let mut unadmitted = self.unadmitted.lock();
            unadmitted.insert(serial, evicted.clone());
            if unadmitted.len() > self.max_unadmitted
                && let Some((_, oldest)) = unadmitted.pop_first()
            {
                oldest.cancel();
            }
        }
        // The future is boxed, so that an idle connection does not carry the memory of its handshake.
        let admission = Box::pin(timeout(ADMISSION_TIMEOUT, self.admit(stream, scheme, tls)));
        let admitted = evicted.run_until_cancelled_owned(admission).await;
        self.unadmitted.lock().remove(&serial);
        match admitted {
            Some(Ok(Ok(Some(Admitted { socket, slot: _slot })))) => {
                tracing::info!("connected");
                self.serve_admitted(socket).await;
            }
            Some(Ok(Err(error))) => tracing::debug!(%error, "a handshake failed"),
            _ => {}
        }
    }

    async fn admit(
        &self,
        stream: TcpStream,
        scheme: Scheme,
        tls: Option<TlsAcceptor>,
    ) -> io::Result<Option<Admitted>> {
        socket::set_keepalive_and_nodelay(&stream, self.timing)?;
        let io: Io = match tls {
            Some(tls) => Box::new(tls.accept(stream).await?),
            None => Box::new(stream),
        };
        match scheme {
            Scheme::Tcp => self.admission.admit_tcp(io).await,
            Scheme::Ws | Scheme::Wss => self.admission.admit_http(io).await,
        }
    }

    async fn serve_admitted(&self, mut socket: Socket) {
        let timing = self.timing;
        let mut pings = timing.ping_timer();
        let first = loop {
            tokio::select! {
                frame = socket.frames.next() => break frame,
                _ = pings.tick() => drop(socket.writer.ping().await),
                () = self.shutdown.cancelled() => break None,
            }
        };
        let Some(first) = first else {
            _ = socket.writer.close().await;
            return;
        };
        if let Some(hello) = Greeting::of(first.bytes()).hello() {
            return Box::pin(self.serve_bridge(socket, first, hello)).await;
        }
        let peer = Peer::remote();
        let Socket { frames, mut writer } = socket;
        let writer = writer.drain(peer.outbox(), timing);
        let frames = stream::iter([first]).chain(frames);
        self.connection(&peer).run(frames, writer, (self.stack)(peer.clone())).await;
    }

    async fn serve_bridge(&self, mut socket: Socket, initialize: Frame, hello: Hello) {
        let (sender, sockets) = mpsc::channel(1);
        let owner = match self.bridges.lock().entry(hello.stream.clone()) {
            Entry::Vacant(new) if hello.received.is_none() => {
                Some(new.insert(sender.clone()).clone())
            }
            Entry::Vacant(_) => None,
            Entry::Occupied(known) => Some(known.get().clone()),
        };
        let Some(owner) = owner else {
            _ = socket.writer.send(Ledger::default().ack(Signal::Unknown)).await;
            return;
        };
        if !owner.same_channel(&sender) {
            _ = owner.send(NextSocket { socket, received: hello.received.unwrap_or(0) }).await;
            return;
        }
        let peer = Peer::remote();
        let (inbound, mut frames) = mpsc::channel(4);
        let frames = stream::poll_fn(move |context| frames.poll_recv(context));
        let frames = stream::iter([initialize]).chain(frames);
        let writer = self.relay_over_sockets(&peer, socket, sockets, inbound);
        self.connection(&peer).run(frames, writer, (self.stack)(peer.clone())).await;
        self.bridges.lock().remove(&hello.stream);
    }

    /// Relays over each of a bridge's sockets in turn. Its connection stays open between them.
    async fn relay_over_sockets(
        &self,
        peer: &Peer,
        mut socket: Socket,
        mut sockets: mpsc::Receiver<NextSocket>,
        inbound: mpsc::Sender<Frame>,
    ) -> io::Result<()> {
        let timing = self.timing;
        let outbox = peer.outbox();
        let ledger = Ledger::default();
        let mut inbound = Some(inbound);
        loop {
            let relay = async {
                socket.writer.send(ledger.ack(Signal::Count)).await?;
                ledger.relay(socket, outbox, &mut inbound, timing).await
            };
            let without_socket = async {
                let Err(error) = relay.await else { return Ok(()) };
                tracing::info!(%error, "waiting for the bridge to come back");
                let ended = timeout(timing.linger, ledger.keep_while_disconnected(outbox)).await;
                // We have already waited `linger` for the bridge, so its turns are cancelled now.
                peer.disconnect(Duration::ZERO);
                Ok(ended?)
            };
            let next = tokio::select! {
                ended = without_socket => return ended,
                Some(next) = sockets.recv() => next,
            };
            socket = next.socket;
            ledger.acknowledge(next.received);
        }
    }

    fn connection(&self, peer: &Peer) -> Connection {
        Connection {
            peer: peer.clone(),
            linger: self.timing.linger,
            shutdown: self.shutdown.clone(),
        }
    }
}
