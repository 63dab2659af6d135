//! Reduces a TCP stream or a WebSocket to frames that come in and lines that go out.

use std::io;

use bytes::Bytes;
use futures::{
    SinkExt, StreamExt,
    future::ready,
    stream::{BoxStream, SplitSink},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, WriteHalf},
    net::TcpStream,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        self, Message,
        protocol::{CloseFrame, WebSocketConfig, frame::coding::CloseCode},
    },
};

use super::Timing;
use crate::{
    Frame,
    framing::{LineDecoder, read_frames},
    outbox::Outbox,
};

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(super) type Io = Box<dyn Duplex>;

pub(super) struct Socket {
    /// This stream ends when the socket does, for whatever reason.
    pub frames: BoxStream<'static, Frame>,
    pub writer: SocketWriter,
}

pub(super) enum SocketWriter {
    Lines(WriteHalf<Io>),
    WebSocket(SplitSink<WebSocketStream<Io>, Message>),
}

/// Plain TCP has no ping, so the kernel is asked to notice a peer that has vanished.
pub(super) fn set_keepalive_and_nodelay(stream: &TcpStream, timing: Timing) -> io::Result<()> {
    let period = timing.ping_period().max(std::time::Duration::from_secs(1));
    let keepalive = socket2::TcpKeepalive::new().with_time(period).with_interval(period);
    socket2::SockRef::from(stream).set_tcp_keepalive(&keepalive)?;
    stream.set_nodelay(true)
}

/// Small buffers keep an idle connection light. A message is read up to twice `limit`, so that one
/// that is somewhat too long gets an error and not a closed socket.
pub(super) fn websocket_config(limit: usize) -> Option<WebSocketConfig> {
    let config = WebSocketConfig::default().read_buffer_size(8 << 10).write_buffer_size(16 << 10);
    Some(config.max_frame_size(Some(2 * limit)).max_message_size(Some(2 * limit)))
}

impl Socket {
    /// Makes a socket with a message to a line. `read` is what has already been taken from `io`.
    pub fn lines(io: Io, read: Vec<u8>, limit: usize) -> Self {
        let (reader, writer) = tokio::io::split(io);
        let frames =
            read_frames(io::Cursor::new(read).chain(reader), LineDecoder::new(limit).whole_only())
                .boxed();
        Self { frames, writer: SocketWriter::Lines(writer) }
    }

    pub fn websocket(socket: WebSocketStream<Io>, limit: usize) -> Self {
        let (sink, messages) = socket.split();
        let frames = messages.filter_map(move |message| {
            ready(match message {
                Ok(Message::Text(text)) => Some(Frame::new(text.into(), limit)),
                Ok(_) => None,
                // The socket cannot go on past it, but the other end is told why.
                Err(tungstenite::Error::Capacity(_)) => Some(Frame::Oversized(Bytes::new())),
                Err(error) => {
                    tracing::info!(%error, "the WebSocket ended");
                    None
                }
            })
        });
        Self { frames: frames.boxed(), writer: SocketWriter::WebSocket(sink) }
    }
}

impl SocketWriter {
    /// Sends whole lines and flushes once.
    pub async fn send(&mut self, lines: Bytes) -> io::Result<()> {
        match self {
            Self::Lines(writer) => {
                writer.write_all(&lines).await?;
                writer.flush().await
            }
            Self::WebSocket(sink) => {
                let mut start = 0;
                for end in memchr::memchr_iter(b'\n', &lines) {
                    let text = lines.slice(start..end).try_into().map_err(io::Error::other)?;
                    sink.feed(Message::Text(text)).await.map_err(io::Error::other)?;
                    start = end + 1;
                }
                sink.flush().await.map_err(io::Error::other)
            }
        }
    }

    pub async fn ping(&mut self) -> io::Result<()> {
        let Self::WebSocket(sink) = self else { return Ok(()) };
        sink.send(Message::Ping(Bytes::new())).await.map_err(io::Error::other)
    }

    pub async fn close(&mut self) -> io::Result<()> {
        match self {
            Self::Lines(writer) => writer.shutdown().await,
            Self::WebSocket(sink) => {
                let frame = CloseFrame { code: CloseCode::Away, reason: "".into() };
                sink.send(Message::Close(Some(frame))).await.map_err(io::Error::other)
            }
        }
    }

    /// Sends what `outbox` holds, and pings, until the outbox closes.
    pub async fn drain(&mut self, outbox: &Outbox, timing: Timing) -> io::Result<()> {
        let mut pings = timing.ping_timer();
        loop {
            tokio::select! {
                batch = outbox.next_batch() => match batch {
                    Some(batch) => self.send(batch.into()).await?,
                    None => return self.close().await,
                },
                _ = pings.tick() => self.ping().await?,
            }
        }
    }
}
