//! Accepts sockets and serves a stack on each.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    io,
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
    admission::{self, Admitted, Slots},
    endpoint::ACP_PATH,
    resume::{Hello, Ledger, Signal},
    socket::{self, Io, Socket},
};
use crate::{Frame, FrameService, Peer, connection::Connection};

/// How long a client has to show the token.
const ADMISSION: Duration = Duration::from_secs(10);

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

    /// The address, with the real port in place of port 0.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }
}

/// Serves the clients of one user.
///
/// A WebSocket client shows the token as `Authorization: Bearer`, and a TCP client in
/// `params._meta.token` of its first message, an `initialize`. It has ten seconds and 64 KiB to do
/// so. `GET /healthz` needs no token.
#[non_exhaustive]
pub struct Server {
    /// What clients must show. If it is empty, nobody gets in.
    pub token: String,
    /// The web origins that may connect. A request with any other `Origin` is refused.
    pub origins: Vec<String>,
    /// How many clients may be connected. As many again may be waiting to be admitted; past that,
    /// the one that has waited longest is dropped.
    pub max_connections: usize,
    /// How soon a client counts as gone, and how long its turns then go on.
    pub timing: Timing,
}

impl Server {
    /// A server for this token, with no origins and room for 2,048 clients.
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
        let running = Arc::new(Running {
            slots: Arc::new(Semaphore::new(self.max_connections.min(Semaphore::MAX_PERMITS))),
            settings: self,
            stack,
            strangers: Mutex::default(),
            streams: Mutex::default(),
            shutdown,
        });
        let clients = TaskTracker::new();
        for serial in 0.. {
            let next = running.shutdown.run_until_cancelled(accept(&listeners)).await;
            let Some((stream, listener)) = next else { break };
            let (scheme, tls) = (listener.endpoint.scheme, listener.tls.clone());
            let from = stream.peer_addr().ok().map(tracing::field::display);
            let client = running.clone().client(serial, stream, scheme, tls);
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
        // Most likely out of descriptors, which takes time to mend.
        sleep(Duration::from_millis(100)).await;
    }
}

struct Running<F> {
    settings: Server,
    stack: F,
    slots: Slots,
    /// The clients not yet admitted, oldest first.
    strangers: Mutex<BTreeMap<u64, CancellationToken>>,
    /// Where to hand a bridge's next socket.
    streams: Mutex<HashMap<String, mpsc::Sender<(Socket, u64)>>>,
    shutdown: CancellationToken,
}

impl<S: FrameService, F: Fn(Peer) -> S> Running<F> {
    async fn client(
        self: Arc<Self>,
        serial: u64,
        stream: TcpStream,
        scheme: Scheme,
        tls: Option<TlsAcceptor>,
    ) {
        let evicted = self.shutdown.child_token();
        {
            let mut strangers = self.strangers.lock();
            strangers.insert(serial, evicted.clone());
            if strangers.len() > self.settings.max_connections.max(64)
                && let Some((_, oldest)) = strangers.pop_first()
            {
                oldest.cancel();
            }
        }
        // Boxed, so that an idle connection does not carry the memory of its handshake.
        let admission = Box::pin(timeout(ADMISSION, self.admit(stream, scheme, tls)));
        let admitted = evicted.run_until_cancelled_owned(admission).await;
        self.strangers.lock().remove(&serial);
        match admitted {
            Some(Ok(Ok(Some(Admitted { socket, slot: _slot })))) => {
                tracing::info!("connected");
                self.converse(socket).await;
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
        socket::tune(&stream, self.settings.timing)?;
        let io: Io = match tls {
            Some(tls) => Box::new(tls.accept(stream).await?),
            None => Box::new(stream),
        };
        match scheme {
            Scheme::Tcp => self.settings.admit_tcp(io, self.slots.clone()).await,
            Scheme::Ws | Scheme::Wss => self.settings.admit_http(io, self.slots.clone()).await,
        }
    }

    async fn converse(&self, mut socket: Socket) {
        let timing = self.settings.timing;
        let mut pings = timing.pings();
        let first = loop {
            tokio::select! {
                frame = socket.frames.next() => break frame,
                _ = pings.tick() => drop(socket.outlet.ping().await),
                () = self.shutdown.cancelled() => break None,
            }
        };
        let Some(first) = first else {
            _ = socket.outlet.close().await;
            return;
        };
        if let Some(hello) = admission::hello(first.bytes()) {
            return Box::pin(self.converse_with_bridge(socket, first, hello)).await;
        }
        let (peer, Socket { frames, mut outlet }) = (Peer::new(true), socket);
        let writer = outlet.drain(peer.outbox(), timing);
        let frames = stream::iter([first]).chain(frames);
        self.connection(&peer).run(frames, writer, (self.stack)(peer.clone())).await;
    }

    async fn converse_with_bridge(&self, mut socket: Socket, initialize: Frame, hello: Hello) {
        let (sender, sockets) = mpsc::channel(1);
        let owner = match self.streams.lock().entry(hello.stream.clone()) {
            Entry::Vacant(new) if hello.received.is_none() => {
                Some(new.insert(sender.clone()).clone())
            }
            Entry::Vacant(_) => None,
            Entry::Occupied(known) => Some(known.get().clone()),
        };
        let Some(owner) = owner else {
            _ = socket.outlet.send(Ledger::default().ack(Signal::Unknown)).await;
            return;
        };
        if !owner.same_channel(&sender) {
            _ = owner.send((socket, hello.received.unwrap_or(0))).await;
            return;
        }
        let peer = Peer::new(true);
        let (inbound, mut frames) = mpsc::channel(4);
        let frames = stream::poll_fn(move |context| frames.poll_recv(context));
        let frames = stream::iter([initialize]).chain(frames);
        let writer = self.carry(&peer, socket, sockets, inbound);
        self.connection(&peer).run(frames, writer, (self.stack)(peer.clone())).await;
        self.streams.lock().remove(&hello.stream);
    }

    /// Relays over each of a bridge's sockets in turn. Its connection stays open between them.
    async fn carry(
        &self,
        peer: &Peer,
        mut socket: Socket,
        mut sockets: mpsc::Receiver<(Socket, u64)>,
        inbound: mpsc::Sender<Frame>,
    ) -> io::Result<()> {
        let (timing, outbox) = (self.settings.timing, peer.outbox());
        let (ledger, mut inbound) = (Ledger::default(), Some(inbound));
        loop {
            let relay = async {
                socket.outlet.send(ledger.ack(Signal::Count)).await?;
                ledger.relay(socket, outbox, &mut inbound, timing).await
            };
            let without_socket = async {
                let Err(error) = relay.await else { return Ok(()) };
                tracing::info!(%error, "waiting for the bridge to come back");
                let ended = timeout(timing.linger, ledger.hoard(outbox)).await;
                // The wait is the linger, so the turns get no more of it.
                peer.disconnect(Duration::ZERO);
                Ok(ended?)
            };
            let received;
            (socket, received) = tokio::select! {
                ended = without_socket => return ended,
                Some(next) = sockets.recv() => next,
            };
            ledger.acknowledge(received);
        }
    }

    fn connection(&self, peer: &Peer) -> Connection {
        let (linger, shutdown) = (self.settings.timing.linger, self.shutdown.clone());
        Connection { peer: peer.clone(), linger, shutdown }
    }
}
