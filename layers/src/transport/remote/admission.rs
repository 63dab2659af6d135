//! Checks what a new socket has to show before any part of a stack runs for it.

use std::{io, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use subtle::ConstantTimeEq;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::derive_accept_key, protocol::Role},
};

use super::{
    Timing,
    endpoint::ACP_PATH,
    resume::Hello,
    socket::{Io, Socket, websocket_config},
    watchdog::Watchdog,
};
use crate::{
    MAX_FRAME,
    envelope::{self, Envelope},
    error,
    frames::Frames,
    schema::method,
};

/// No more than this is read from a client that has not shown the token.
const MAX_GREETING: usize = 64 << 10;
const FULL: &str = "too many connections; try again later";

/// The server's rules for who may connect.
pub(super) struct Admission {
    pub token: String,
    pub origins: Vec<String>,
    pub timing: Timing,
    /// Each connected client holds one permit.
    pub slots: Arc<Semaphore>,
}

pub(super) struct Admitted {
    pub socket: Socket,
    pub slot: OwnedSemaphorePermit,
}

/// What a client's first message says in the `_meta` of its params.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Greeting {
    token: Value,
    #[serde(rename = "acp-layers/resume")]
    hello: Value,
}

impl Greeting {
    /// Reads a first message. Anything but an `initialize` with `_meta` says nothing.
    pub fn of(frame: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Params {
            _meta: Greeting,
        }
        let message = Envelope::parse(frame).unwrap_or_default();
        if message.method().as_deref() != Some(method::INITIALIZE) {
            return Self::default();
        }
        let params = message.params.and_then(|params| serde_json::from_str(params.get()).ok());
        params.map(|params: Params| params._meta).unwrap_or_default()
    }

    /// Gives what only a bridge says.
    pub fn hello(&self) -> Option<Hello> {
        Hello::deserialize(&self.hello).ok()
    }
}

impl Admission {
    fn accepts(&self, token: &str) -> bool {
        !self.token.is_empty() && bool::from(self.token.as_bytes().ct_eq(token.as_bytes()))
    }

    /// Admits a client whose first line is an `initialize` with the token in `_meta`.
    pub async fn admit_tcp(&self, mut io: Io) -> io::Result<Option<Admitted>> {
        let read = read_until(&mut io, |read| read.trim_ascii_start().contains(&b'\n')).await?;
        let line = read.trim_ascii_start().split(|byte| *byte == b'\n').next();
        let line = line.and_then(envelope::clean).unwrap_or_default();
        let greeting = Greeting::of(&line);
        let error = if !greeting.token.as_str().is_some_and(|token| self.accepts(token)) {
            error::auth_required(
                "the first message must be `initialize`, under 64 KiB, with the server's token in \
                 params._meta.token",
            )
        } else if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            let mut io = Watchdog::new(io, self.timing.silence_limit());
            // Plain TCP has no ping, but a bridge sends pings of its own.
            if greeting.hello().is_some() {
                io = io.expecting_pings();
            }
            return Ok(Some(Admitted {
                socket: Socket::lines(Box::new(io), read, MAX_FRAME),
                slot,
            }));
        } else {
            error::internal(FULL)
        };
        tracing::warn!(code = error.code(), "refused a TCP client");
        let mut response = Frames::default();
        let id = Envelope::parse_head(&line).valid_id();
        response.respond(id.unwrap_or(RawValue::NULL), Err(&error));
        dismiss(io, response.lines()).await
    }

    /// Answers one HTTP request, and admits it if it is an upgrade with the token.
    pub async fn admit_http(&self, mut io: Io) -> io::Result<Option<Admitted>> {
        let mut read = read_until(&mut io, |read| {
            let mut headers = [httparse::EMPTY_HEADER; 100];
            httparse::Request::new(&mut headers).parse(read) != Ok(httparse::Status::Partial)
        })
        .await?;
        let Upgrade { accept, head_len } = match self.judge_request(&read) {
            Ok(upgrade) => upgrade,
            Err(answer) => return dismiss(io, answer.response_to(&read).as_bytes()).await,
        };
        let Ok(slot) = self.slots.clone().try_acquire_owned() else {
            return dismiss(io, HttpAnswer::Full.response_to(&read).as_bytes()).await;
        };
        let response = format!(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Accept: {accept}\r\nAcp-Connection-Id: {}\r\n\r\n",
            uuid::Uuid::new_v4()
        );
        io.write_all(response.as_bytes()).await?;
        io.flush().await?;
        let io: Io = Box::new(Watchdog::new(io, self.timing.silence_limit()).expecting_pings());
        let rest = read.split_off(head_len);
        let config = websocket_config(MAX_FRAME);
        let socket = WebSocketStream::from_partially_read(io, rest, Role::Server, config).await;
        Ok(Some(Admitted { socket: Socket::websocket(socket, MAX_FRAME), slot }))
    }

    fn judge_request(&self, read: &[u8]) -> Result<Upgrade, HttpAnswer> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let head_len = match request.parse(read) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return Err(HttpAnswer::TooLong);
            }
            Err(_) => {
                return Err(HttpAnswer::NotHttp);
            }
        };
        let header = |name: &str| {
            let found =
                request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| str::from_utf8(header.value).unwrap_or_default().trim())
        };
        match (request.method, request.path.and_then(|path| path.split('?').next())) {
            (Some("GET" | "HEAD"), Some("/healthz")) => return Err(HttpAnswer::Healthy),
            (_, Some(ACP_PATH)) => {}
            _ => return Err(HttpAnswer::WrongPath),
        }
        let allowed = |origin: &str| {
            self.origins
                .iter()
                .any(|known| known.trim_end_matches('/').eq_ignore_ascii_case(origin))
        };
        if !header("origin").is_none_or(allowed) {
            return Err(HttpAnswer::WrongOrigin);
        }
        let bearer = header("authorization").and_then(|value| value.split_once(' '));
        if !bearer.is_some_and(|(kind, token)| {
            kind.eq_ignore_ascii_case("bearer") && self.accepts(token.trim())
        }) {
            return Err(HttpAnswer::WrongToken);
        }
        let upgrades = request.method == Some("GET")
            && header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket"))
            && header("sec-websocket-version") == Some("13");
        match header("sec-websocket-key").filter(|_| upgrades) {
            Some(key) => Ok(Upgrade { accept: derive_accept_key(key.as_bytes()), head_len }),
            None => Err(HttpAnswer::NoUpgrade),
        }
    }
}

/// An HTTP request that may become a WebSocket.
struct Upgrade {
    /// This is the value for the response's `Sec-WebSocket-Accept`.
    accept: String,
    /// The request is this many bytes long. What follows it belongs to the WebSocket.
    head_len: usize,
}

/// A response after which the socket is closed.
#[derive(Clone, Copy, PartialEq)]
enum HttpAnswer {
    Healthy,
    NotHttp,
    WrongToken,
    WrongOrigin,
    WrongPath,
    NoUpgrade,
    TooLong,
    Full,
}

impl HttpAnswer {
    fn response_to(self, request: &[u8]) -> String {
        let (status, text) = match self {
            Self::Healthy => ("200 OK", "ok"),
            Self::NotHttp => ("400 Bad Request", "this address speaks HTTP and WebSocket"),
            Self::WrongToken => ("401 Unauthorized", "send the server's token as a bearer token"),
            Self::WrongOrigin => ("403 Forbidden", "this origin is not allowed"),
            Self::WrongPath => ("404 Not Found", "the agent is at /acp"),
            Self::NoUpgrade => ("426 Upgrade Required", "open a WebSocket, version 13"),
            Self::TooLong => ("431 Request Header Fields Too Large", "the request is too long"),
            Self::Full => ("503 Service Unavailable", FULL),
        };
        if self != Self::Healthy {
            tracing::warn!(status, "refused an HTTP client");
        }
        let hint = match self {
            Self::WrongToken => "WWW-Authenticate: Bearer\r\n",
            Self::NoUpgrade => "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n",
            _ => "",
        };
        let body = if request.starts_with(b"HEAD ") { String::new() } else { format!("{text}\n") };
        format!(
            "HTTP/1.1 {status}\r\n{hint}Content-Type: text/plain\r\nContent-Length: {}\r\n\
             Connection: close\r\n\r\n{body}",
            text.len() + 1
        )
    }
}

/// Reads until a line ends and `complete` holds, or the limit is reached.
async fn read_until(io: &mut Io, complete: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
    let mut read = Vec::with_capacity(1024);
    let mut limited = io.take(MAX_GREETING as u64);
    while read.len() < MAX_GREETING {
        let start = read.len();
        if limited.read_buf(&mut read).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if (start == 0 || read[start..].contains(&b'\n')) && complete(&read) {
            break;
        }
    }
    Ok(read)
}

/// Sends a last answer. Closing with input unread would reset the socket and lose it.
async fn dismiss(mut io: Io, answer: &[u8]) -> io::Result<Option<Admitted>> {
    io.write_all(answer).await?;
    io.shutdown().await?;
    let mut rest = io.take(1 << 20);
    let mut nowhere = tokio::io::sink();
    _ = tokio::time::timeout(Duration::from_secs(1), tokio::io::copy(&mut rest, &mut nowhere))
        .await;
    Ok(None)
}
