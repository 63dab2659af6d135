//! Cuts a byte stream into lines. A bad line is an item, never the end of the stream.

use std::io;

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, future::ready};
use tokio::io::AsyncRead;
use tokio_util::codec::{Decoder, FramedRead};

/// The longest message that is read, in bytes.
pub const MAX_FRAME: usize = 32 << 20;

/// Enough of an oversized frame to find its id.
const HEAD: usize = 512;
/// A buffer that grew past this is not kept for the next frame.
const KEPT_BUFFER: usize = 64 << 10;

/// One message as it came off the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Its bytes, not yet checked in any way.
    Message(Bytes),
    /// The first bytes of a message longer than [`MAX_FRAME`]; the rest was discarded.
    Oversized(Bytes),
}

impl Frame {
    /// The frame for a whole message.
    pub(crate) fn new(message: Bytes, limit: usize) -> Self {
        if message.trim_ascii_end().len() > limit {
            return Self::Oversized(head(&message));
        }
        Self::Message(message)
    }

    pub(crate) fn bytes(&self) -> &Bytes {
        let (Self::Message(bytes) | Self::Oversized(bytes)) = self;
        bytes
    }
}

/// The frames of `reader`, until it ends or fails.
pub(crate) fn read_frames(reader: impl AsyncRead, lines: Lines) -> impl Stream<Item = Frame> {
    FramedRead::new(reader, lines).scan((), |_, frame| ready(frame.ok()))
}

pub(crate) struct Lines {
    limit: usize,
    /// Bytes already known to hold no newline.
    searched: usize,
    /// The head of the oversized line that is being skipped.
    skipping: Option<Bytes>,
    whole_only: bool,
}

impl Lines {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, searched: 0, skipping: None, whole_only: false }
    }

    /// Drops a last line that has no newline: on a network, that is a message cut short.
    #[cfg(feature = "remote")]
    pub(crate) fn whole_only(self) -> Self {
        Self { whole_only: true, ..self }
    }

    fn frame(&mut self, line: Bytes) -> Frame {
        self.searched = 0;
        match self.skipping.take() {
            Some(head) => Frame::Oversized(head),
            None => Frame::new(line, self.limit),
        }
    }
}

fn head(line: &[u8]) -> Bytes {
    Bytes::copy_from_slice(&line[..line.len().min(HEAD)])
}

impl Decoder for Lines {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        if let Some(at) = memchr::memchr(b'\n', &buffer[self.searched..]) {
            let mut line = buffer.split_to(self.searched + at + 1).freeze();
            line.truncate(line.len() - 1);
            if line.len() > KEPT_BUFFER {
                *buffer = BytesMut::from(&buffer[..]);
                buffer.reserve(8 << 10);
            }
            return Ok(Some(self.frame(line)));
        }
        if self.skipping.is_some() {
            buffer.clear();
        } else if buffer.len() > self.limit + "\r".len() {
            self.skipping = Some(head(buffer));
            *buffer = BytesMut::with_capacity(KEPT_BUFFER);
        }
        self.searched = buffer.len();
        Ok(None)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        let frame = self.decode(buffer)?;
        let unterminated = !self.whole_only && (!buffer.is_empty() || self.skipping.is_some());
        Ok(frame.or_else(|| unterminated.then(|| self.frame(buffer.split().freeze()))))
    }
}
