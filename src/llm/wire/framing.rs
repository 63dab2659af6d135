//! Cuts a response's bytes into events: server-sent events, JSON lines or AWS frames.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};

use super::{Draft, Wire};
use crate::llm::fault::{Fault, Kind};

/// Of one response, framing included: far more than the longest reply of any model.
const MAX_STREAM: usize = 256 << 20;
const MAX_EVENT: usize = 16 << 20;
const MAX_TEXT: usize = 16 << 20;

pub struct Reader {
    wire: Wire,
    /// The start of a line that is not complete yet.
    line: Vec<u8>,
    /// The data of the event that is being read.
    data: Vec<u8>,
    /// What came before the first event: all of the body, if the server did not stream.
    stray: Option<Vec<u8>>,
    frames: MessageFrameDecoder,
    unread: bytes::BytesMut,
    total: usize,
}

impl Reader {
    pub fn new(wire: Wire) -> Self {
        Self {
            wire,
            line: Vec::new(),
            data: Vec::new(),
            stray: Some(Vec::new()),
            frames: MessageFrameDecoder::new(),
            unread: bytes::BytesMut::new(),
            total: 0,
        }
    }

    /// Takes the next bytes, or `None` at the end of the body.
    pub fn read(&mut self, bytes: Option<&[u8]>, draft: &mut Draft) -> Result<(), Fault> {
        self.total += bytes.map_or(0, <[u8]>::len);
        match (bytes, self.wire) {
            (Some(bytes), Wire::Converse) => self.read_frames(bytes, draft)?,
            (Some(bytes), _) => self.read_lines(bytes, draft)?,
            (None, Wire::Converse) => {}
            (None, _) => self.read_end(draft)?,
        }
        let held = [&self.line, &self.data].into_iter().chain(&self.stray).map(Vec::len);
        if self.total > MAX_STREAM
            || held.sum::<usize>() + self.unread.len() > MAX_EVENT
            || draft.size() > MAX_TEXT
        {
            return Err(Fault::new(Kind::Oversized, "sent a reply that is over the size limit"));
        }
        Ok(())
    }

    fn read_lines(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            if self.line.is_empty() {
                self.read_line(&bytes[start..end], draft)?;
            } else {
                let mut line = std::mem::take(&mut self.line);
                line.extend_from_slice(&bytes[start..end]);
                self.read_line(&line, draft)?;
            }
            start = end + 1;
        }
        self.line.extend_from_slice(&bytes[start..]);
        Ok(())
    }

    fn read_line(&mut self, line: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
        if self.wire == Wire::Ollama && line.starts_with(b"{") {
            self.stray = None;
            return deliver(self.wire, "", line, draft);
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.stray = None;
            // Some servers leave out the blank line. No one JSON value goes on like this.
            if self.data.ends_with(b"}") && matches!(data.trim_ascii_start(), [b'{' | b'[', ..]) {
                deliver(self.wire, "", &self.data, draft)?;
                self.data.clear();
            }
            self.data.extend_from_slice(data);
        } else if line.is_empty() {
            deliver(self.wire, "", &self.data, draft)?;
            self.data.clear();
        } else if let Some(stray) = &mut self.stray
            && ![":", "event:", "id:", "retry:"].iter().any(|f| line.starts_with(f.as_bytes()))
        {
            stray.extend_from_slice(line);
        }
        Ok(())
    }

    fn read_end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        // A last event may lack its blank line. If it was cut, the reply lacks its end instead.
        if let Err(fault) = self.read_lines(b"\n\n", draft)
            && !fault.is_damage()
        {
            return Err(fault);
        }
        let Some(body) = self.stray.take().filter(|body| !body.is_empty()) else { return Ok(()) };
        match deliver(self.wire, "", &body, draft) {
            Err(fault) if !fault.is_damage() => Err(fault),
            _ if draft.stop.is_some() => Ok(()),
            _ => {
                Err(Fault::new(Kind::Address, "answered with something other than a model's reply"))
            }
        }
    }

    fn read_frames(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        let damaged = |_| Fault::damage("an AWS frame does not match its checksum");
        self.unread.extend_from_slice(bytes);
        while let DecodedFrame::Complete(frame) =
            self.frames.decode_frame(&mut self.unread).map_err(damaged)?
        {
            let header = |name: &str| {
                let header = frame.headers().iter().find(|h| h.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str())
            };
            match (header(":event-type"), header(":exception-type").or(header(":error-code"))) {
                (_, Some(exception)) => {
                    return Err(super::converse::exception(exception, frame.payload()));
                }
                (name, None) => {
                    deliver(self.wire, name.unwrap_or_default(), frame.payload(), draft)?
                }
            }
        }
        Ok(())
    }
}

fn deliver(wire: Wire, name: &str, event: &[u8], draft: &mut Draft) -> Result<(), Fault> {
    let event = event.trim_ascii();
    if draft.closed || !(event.starts_with(b"{") || (wire == Wire::Chat && event == b"[DONE]")) {
        return Ok(());
    }
    match std::str::from_utf8(event) {
        Ok(event) => wire.decode(name, event, draft)?,
        Err(_) => wire.decode(name, &String::from_utf8_lossy(event), draft)?,
    }
    if draft.is_overfull() {
        return Err(Fault::new(Kind::Oversized, "sent a reply of more than 1024 parts"));
    }
    Ok(())
}
