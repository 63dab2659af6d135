//! The byte streams to an agent, each reduced to frames in and frames out.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_tungstenite::tungstenite::client::{IntoClientRequest, client_with_config};
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, WebSocket};

use super::Process;

/// Sends newline-ended frames. Dropping it ends the agent's input.
pub type Sender = Box<dyn FnMut(&[u8]) -> io::Result<()> + Send>;
pub type Frames = Box<dyn Iterator<Item = Vec<u8>> + Send>;

pub struct Link {
    pub sender: Sender,
    pub frames: Frames,
}

impl Link {
    /// Newline framing over any pair of streams.
    pub fn lines(from: impl Read + Send + 'static, mut to: impl Write + Send + 'static) -> Self {
        let frames = BufReader::with_capacity(1 << 16, from).split(b'\n').map_while(Result::ok);
        Self { sender: Box::new(move |bytes| to.write_all(bytes)), frames: Box::new(frames) }
    }

    pub fn pipes(mut command: Command) -> (Self, Process) {
        let ((input, to), (from, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        command.stdin(input).stdout(output);
        (Self::lines(from, to), Process::spawn(command))
    }

    /// Stdio as Node gives it to a child: sockets in place of pipes.
    pub fn socket_pair(mut command: Command) -> (Self, Process) {
        let ((input, to), (from, output)) =
            (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
        command.stdin(Stdio::from(OwnedFd::from(input))).stdout(Stdio::from(OwnedFd::from(output)));
        (Self::lines(from, to), Process::spawn(command))
    }

    /// Connects to `tcp://` or `ws://`. Only a WebSocket carries the token in its handshake.
    pub fn connect(url: &str, token: &str) -> io::Result<Self> {
        let parsed = url::Url::parse(url).map_err(io::Error::other)?;
        let socket = Arc::new(TcpStream::connect(&*parsed.socket_addrs(|| None)?)?);
        socket.set_nodelay(true)?;
        let reader = Shared { socket, writing: Arc::default(), closes: false };
        let writer =
            Shared { socket: reader.socket.clone(), writing: reader.writing.clone(), closes: true };
        if parsed.scheme() == "tcp" {
            return Ok(Self::lines(reader, writer));
        }
        let url = if parsed.path() == "/" {
            parsed.join("acp").map_err(io::Error::other)?
        } else {
            parsed
        };
        let mut request = url.as_str().into_client_request().map_err(io::Error::other)?;
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        let config = WebSocketConfig::default()
            .max_frame_size(None)
            .max_message_size(None)
            .read_buffer_size(1 << 14);
        let (mut incoming, _) = client_with_config(request, reader, Some(config))
            .map_err(|error| io::Error::other(error.to_string()))?;
        let mut outgoing = WebSocket::from_raw_socket(writer, Role::Client, Some(config));
        let send = move |bytes: &[u8]| {
            for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                // A raw frame, so that a test can send text that is not UTF-8.
                let text = line.strip_suffix(b"\n").unwrap_or(line).to_vec();
                let frame = Frame::message(text, OpCode::Data(Data::Text), true);
                outgoing.write(Message::Frame(frame)).map_err(io::Error::other)?;
            }
            outgoing.flush().map_err(io::Error::other)
        };
        let frames = std::iter::from_fn(move || incoming.read().ok()).filter(Message::is_text);
        Ok(Self {
            sender: Box::new(send),
            frames: Box::new(frames.map(|text| text.into_data().into())),
        })
    }
}

/// One half of a socket. Writes are whole, so the reader's pongs cannot split the writer's frames.
struct Shared {
    socket: Arc<TcpStream>,
    writing: Arc<Mutex<()>>,
    closes: bool,
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.socket).read(buffer)
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _turn = self.writing.lock();
        (&*self.socket).write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.closes {
            self.socket.shutdown(Shutdown::Both).ok();
        }
    }
}
