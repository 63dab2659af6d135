//! A loopback HTTP/1.1 server whose handler is a closure.
//!
//! ```ignore
//! let site = Server::start(|request| match request.path.as_str() {
//!     "/page" => Response::ok("text/html", "<h1>Hi</h1>"),
//!     "/events" => Response::stream("text/event-stream", |body| body.send("data: 1\n\n")),
//!     _ => Response::status(302).header("location", "/page"),
//! });
//! let address = site.url("/page");
//! ```

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;
use serde_json::Value;

use super::Gate;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// A decoded parameter of the query or of a form body.
    pub fn param(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes())
            .chain(url::form_urlencoded::parse(&self.body));
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    fn read(from: &mut impl BufRead) -> Option<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            from.read_until(b'\n', &mut head).ok().filter(|&count| count > 0)?;
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).ok()?;
        let (path, query) = parsed.path?.split_once('?').unwrap_or((parsed.path?, ""));
        let header =
            |h: &httparse::Header| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into());
        let mut request = Self {
            method: parsed.method?.into(),
            path: path.into(),
            query: query.into(),
            headers: parsed.headers.iter().map(header).collect(),
            body: Vec::new(),
        };
        request.body.resize(request.header("content-length").map_or(Ok(0), str::parse).ok()?, 0);
        from.read_exact(&mut request.body).ok()?;
        Some(request)
    }
}

type Producer = Box<dyn FnOnce(&mut Body) -> io::Result<()>>;

enum Content {
    Whole(Vec<u8>),
    Stream(Producer),
}

pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    content: Content,
    delay: Option<Gate>,
}

impl Response {
    /// An empty response.
    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), content: Content::Whole(Vec::new()), delay: None }
    }

    pub fn ok(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::status(200).body(content_type, body)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::status(status).body("application/json", body.to_string())
    }

    /// A chunked 200 response. An error from `produce` cuts the connection.
    pub fn stream(
        content_type: &str,
        produce: impl FnOnce(&mut Body) -> io::Result<()> + 'static,
    ) -> Self {
        let content = Content::Stream(Box::new(produce));
        Self { content, ..Self::status(200) }.header("content-type", content_type)
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { content: Content::Whole(body.into()), ..self }.header("content-type", content_type)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends nothing, not even the status line, until `gate` is released.
    pub fn after(self, gate: &Gate) -> Self {
        Self { delay: Some(gate.clone()), ..self }
    }

    fn write(self, mut socket: &TcpStream) -> io::Result<()> {
        if let Some(gate) = &self.delay {
            Body(socket).hold(gate)?;
        }
        let mut head = format!("HTTP/1.1 {} Scripted\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        match self.content {
            Content::Whole(body) => {
                let head = format!("{head}content-length: {}\r\n\r\n", body.len());
                socket.write_all(&[head.as_bytes(), &body].concat())
            }
            Content::Stream(produce) => {
                socket.write_all((head + "transfer-encoding: chunked\r\n\r\n").as_bytes())?;
                produce(&mut Body(socket))?;
                socket.write_all(b"0\r\n\r\n")
            }
        }
    }
}

/// The body of a streamed response. Its methods fail once the client has gone.
pub struct Body<'a>(&'a TcpStream);

impl Body<'_> {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        match bytes.as_ref() {
            [] => Ok(()),
            bytes => self
                .0
                .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()),
        }
    }

    pub fn hold(&mut self, gate: &Gate) -> io::Result<()> {
        if gate.pass(|| self.is_abandoned()) { Ok(()) } else { self.cut() }
    }

    /// Return this to drop the connection in the middle of the body.
    pub fn cut(&self) -> io::Result<()> {
        Err(io::ErrorKind::ConnectionAborted.into())
    }

    pub fn is_abandoned(&self) -> bool {
        let peeked = self.0.set_nonblocking(true).and_then(|()| self.0.peek(&mut [0]));
        self.0.set_nonblocking(false).ok();
        peeked.map_or_else(|error| error.kind() != io::ErrorKind::WouldBlock, |count| count == 0)
    }
}

/// Serves until dropped, a thread to each connection.
pub struct Server {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    stopped: AtomicBool,
    sockets: Mutex<Vec<Weak<TcpStream>>>,
    requests: Mutex<Vec<Request>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let state = Arc::new(State::default());
        let log = state.clone();
        Self::serve(state, move |request| {
            log.requests.lock().push(request.clone());
            handler(&request)
        })
    }

    /// Like `start`, but the handler owns each request and `requests` stays empty.
    pub fn unrecorded(handler: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        Self::serve(Arc::default(), handler)
    }

    fn serve(
        state: Arc<State>,
        handler: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        // Past the usual queue of 128, a connection would be dropped and tried again a second later.
        rustix::net::listen(&listener, 1024).unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        let handler = Arc::new(handler);
        thread::spawn(move || {
            let open = |_: &TcpStream| !state.stopped.load(Ordering::SeqCst);
            for socket in listener.incoming().flatten().take_while(open) {
                socket.set_nodelay(true).ok();
                let (socket, handler) = (Arc::new(socket), handler.clone());
                state.sockets.lock().push(Arc::downgrade(&socket));
                thread::spawn(move || {
                    let mut reader = BufReader::new(&*socket);
                    while Request::read(&mut reader)
                        .is_some_and(|request| handler(request).write(&socket).is_ok())
                    {
                    }
                });
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(self.address).ok();
        for socket in self.state.sockets.lock().iter().filter_map(Weak::upgrade) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }
}

/// One GET, as a browser would send it, with no redirect followed. Gives the whole raw response.
pub fn get(address: &str) -> String {
    let url = url::Url::parse(address).unwrap();
    let mut socket = TcpStream::connect(&*url.socket_addrs(|| None).unwrap()).unwrap();
    socket.set_read_timeout(Some(super::PATIENCE)).unwrap();
    let (target, host) =
        (&url[url::Position::BeforePath..url::Position::AfterQuery], url.authority());
    let request = format!("GET {target} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    socket.shutdown(Shutdown::Write).ok();
    let mut response = Vec::new();
    socket.read_to_end(&mut response).ok();
    String::from_utf8_lossy(&response).into_owned()
}
