//! Cuts a byte stream into lines. A bad line is an item, never the end of the stream.

use std::io;

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, future::ready};
use tokio::io::AsyncRead;
use tokio_util::codec::{Decoder, FramedRead};

/// The longest message that is read, in bytes.
pub const MAX_FRAME: usize = 32 << 20;

/// This much of an oversized frame is kept, which is enough to find its id.
const HEAD: usize = 512;
/// A buffer that grew past this is not kept for the next frame.
const KEPT_BUFFER: usize = 64 << 10;

/// One message as it came off the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// These are the message's bytes, which are not yet checked in any way.
    Message(Bytes),
    /// These are the first bytes of a message longer than [`MAX_FRAME`]. The rest was discarded.
    Oversized(Bytes),
}

impl Frame {
    /// Makes the frame for a whole message.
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

/// Gives the frames of `reader`, until it ends or fails.
pub(crate) fn read_frames(reader: impl AsyncRead, lines: LineDecoder) -> impl Stream<Item = Frame> {
    FramedRead::new(reader, lines).scan((), |_, frame| ready(frame.ok()))
}

pub(crate) struct LineDecoder {
    limit: usize,
    /// This many bytes of the buffer are already known to hold no newline.
    searched: usize,
    /// While the rest of an oversized line is skipped, its head waits here.
    skipping: Option<Bytes>,
    /// If this is set, a last line without a newline is dropped.
    whole_only: bool,
}

impl LineDecoder {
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

impl Decoder for LineDecoder {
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
        if let Some(frame) = self.decode(buffer)? {
            return Ok(Some(frame));
        }
        let has_last_line = !buffer.is_empty() || self.skipping.is_some();
        if self.whole_only || !has_last_line {
            return Ok(None);
        }
        Ok(Some(self.frame(buffer.split().freeze())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversized_line_is_skipped_and_the_next_is_read() {
        let mut decoder = LineDecoder::new(4);
        let mut buffer = BytesMut::from("too long");
        assert_eq!(decoder.decode(&mut buffer).unwrap(), None);
        buffer.extend_from_slice(b" by far\nfits\r\nlast");
        let frames: Vec<_> =
            std::iter::from_fn(|| decoder.decode_eof(&mut buffer).unwrap()).collect();
        let expected = [
            Frame::Oversized("too long".into()),
            Frame::Message("fits\r".into()),
            Frame::Message("last".into()),
        ];
        assert_eq!(frames, expected);
    }
}
