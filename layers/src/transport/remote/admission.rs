//! What a new socket has to show before anything of a stack runs for it.

use std::{io, time::Duration};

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
    Server,
    endpoint::ACP_PATH,
    resume::{HELLO, Hello},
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

/// The most that is read from a client that has not shown the token.
const MAX_GREETING: usize = 64 << 10;
const FULL: &str = "too many connections; try again later";

pub(super) type Slots = std::sync::Arc<Semaphore>;

pub(super) struct Admitted {
    pub socket: Socket,
    pub slot: OwnedSemaphorePermit,
}

/// The `_meta` of a frame that is an `initialize`.
fn initialize_meta(frame: &[u8]) -> Option<Value> {
    #[derive(Deserialize)]
    struct Params {
        _meta: Value,
    }
    let message = Envelope::parse(frame)
        .ok()
        .filter(|m| m.method().as_deref() == Some(method::INITIALIZE))?;
    serde_json::from_str(message.params?.get()).ok().map(|params: Params| params._meta)
}

/// The bridge's greeting, if `frame` is one.
pub(super) fn hello(frame: &[u8]) -> Option<Hello> {
    Hello::deserialize(initialize_meta(frame)?.get(HELLO)?).ok()
}

impl Server {
    fn accepts(&self, token: &str) -> bool {
        !self.token.is_empty() && bool::from(self.token.as_bytes().ct_eq(token.as_bytes()))
    }

    /// Admits a client whose first line is an `initialize` with the token in `_meta`.
    pub(super) async fn admit_tcp(&self, mut io: Io, slots: Slots) -> io::Result<Option<Admitted>> {
        let read = read_until(&mut io, |read| read.trim_ascii_start().contains(&b'\n')).await?;
        let line = read.trim_ascii_start().split(|byte| *byte == b'\n').next();
        let line = line.and_then(envelope::clean).unwrap_or_default();
        let meta = initialize_meta(&line).unwrap_or_default();
        let error = if !meta["token"].as_str().is_some_and(|token| self.accepts(token)) {
            error::auth_required(
                "the first message must be `initialize`, under 64 KiB, with the server's token in \
                 params._meta.token",
            )
        } else if let Ok(slot) = slots.try_acquire_owned() {
            let io = Watchdog::new(io, self.timing.patience(), hello(&line).is_some());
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
        dismiss(io, response.bytes()).await
    }

    /// Answers one HTTP request, and admits it if it is an upgrade with the token.
    pub(super) async fn admit_http(
        &self,
        mut io: Io,
        slots: Slots,
    ) -> io::Result<Option<Admitted>> {
        let mut read = read_until(&mut io, |read| {
            let mut headers = [httparse::EMPTY_HEADER; 100];
            httparse::Request::new(&mut headers).parse(read) != Ok(httparse::Status::Partial)
        })
        .await?;
        let admitted = self.judge(&read).and_then(|upgrade| {
            Ok((
                upgrade,
                slots.try_acquire_owned().or(Err(Plain("503 Service Unavailable", FULL)))?,
            ))
        });
        let (Upgrade { accept, head_len }, slot) = match admitted {
            Ok(admitted) => admitted,
            Err(plain) => return dismiss(io, plain.response(&read).as_bytes()).await,
        };
        let response = format!(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Accept: {accept}\r\nAcp-Connection-Id: {}\r\n\r\n",
            uuid::Uuid::new_v4()
        );
        io.write_all(response.as_bytes()).await?;
        io.flush().await?;
        let io: Io = Box::new(Watchdog::new(io, self.timing.patience(), true));
        let (rest, config) = (read.split_off(head_len), websocket_config(MAX_FRAME));
        let socket = WebSocketStream::from_partially_read(io, rest, Role::Server, config).await;
        Ok(Some(Admitted { socket: Socket::websocket(socket, MAX_FRAME), slot }))
    }

    fn judge(&self, read: &[u8]) -> Result<Upgrade, Plain> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let head_len = match request.parse(read) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return Err(Plain(
                    "431 Request Header Fields Too Large",
                    "the request is too long",
                ));
            }
            Err(_) => {
                return Err(Plain("400 Bad Request", "this address speaks HTTP and WebSocket"));
            }
        };
        let header = |name: &str| {
            let found =
                request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| str::from_utf8(header.value).unwrap_or_default().trim())
        };
        match (request.method, request.path.and_then(|path| path.split('?').next())) {
            (Some("GET" | "HEAD"), Some("/healthz")) => return Err(Plain("200 OK", "ok")),
            (_, Some(ACP_PATH)) => {}
            _ => return Err(Plain("404 Not Found", "the agent is at /acp")),
        }
        let allowed = |origin: &str| {
            self.origins
                .iter()
                .any(|known| known.trim_end_matches('/').eq_ignore_ascii_case(origin))
        };
        if !header("origin").is_none_or(allowed) {
            return Err(Plain("403 Forbidden", "this origin is not allowed"));
        }
        let bearer = header("authorization").and_then(|value| value.split_once(' '));
        if !bearer.is_some_and(|(kind, token)| {
            kind.eq_ignore_ascii_case("bearer") && self.accepts(token.trim())
        }) {
            return Err(Plain("401 Unauthorized", "send the server's token as a bearer token"));
        }
        let upgrades = request.method == Some("GET")
            && header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket"))
            && header("sec-websocket-version") == Some("13");
        match header("sec-websocket-key").filter(|_| upgrades) {
            Some(key) => Ok(Upgrade { accept: derive_accept_key(key.as_bytes()), head_len }),
            None => Err(Plain("426 Upgrade Required", "open a WebSocket, version 13")),
        }
    }
}

struct Upgrade {
    accept: String,
    head_len: usize,
}

/// The status and text of a response that ends the socket.
struct Plain(&'static str, &'static str);

impl Plain {
    fn response(self, request: &[u8]) -> String {
        let Self(status, text) = self;
        if !status.starts_with("200") {
            tracing::warn!(status, "refused an HTTP client");
        }
        let hint = match status.get(..3) {
            Some("401") => "WWW-Authenticate: Bearer\r\n",
            Some("426") => "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n",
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
    let (mut rest, mut nowhere) = (io.take(1 << 20), tokio::io::sink());
    _ = tokio::time::timeout(Duration::from_secs(1), tokio::io::copy(&mut rest, &mut nowhere))
        .await;
    Ok(None)
}
