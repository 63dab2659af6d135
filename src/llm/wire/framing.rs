//! Cuts a response's bytes into events: server-sent events, JSON lines or AWS frames.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};

use super::draft::Draft;
use super::{converse, dispatch};
use crate::llm::fault::{Fault, FaultKind};
use crate::providers::Wire;

/// The limit on one response, framing included. It is far more than any model's longest reply.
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
    preamble: Option<Vec<u8>>,
    frames: MessageFrameDecoder,
    /// The start of an AWS frame that is not complete yet.
    unread: bytes::BytesMut,
    /// The number of bytes that have come so far.
    total: usize,
}

impl Reader {
    pub fn new(wire: Wire) -> Self {
        Self {
            wire,
            line: Vec::new(),
            data: Vec::new(),
            preamble: Some(Vec::new()),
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
        let held = [&self.line, &self.data].into_iter().chain(&self.preamble).map(Vec::len);
        if self.total > MAX_STREAM
            || held.sum::<usize>() + self.unread.len() > MAX_EVENT
            || draft.size() > MAX_TEXT
        {
            return Err(Fault::new(
                FaultKind::Oversized,
                "sent a reply that is over the size limit",
            ));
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
            self.preamble = None;
            deliver(self.wire, "", line, draft)?;
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.preamble = None;
            // Some servers leave out the blank line. No one JSON value goes on like this.
            if self.data.ends_with(b"}") && matches!(data.trim_ascii_start(), [b'{' | b'[', ..]) {
                deliver(self.wire, "", &self.data, draft)?;
                self.data.clear();
            }
            self.data.extend_from_slice(data);
        } else if let Some(error) = line.strip_prefix(b"error:") {
            // Servers built on llama.cpp report a failure in mid-reply under this field.
            return Err(Fault::event(error.trim_ascii_start()));
        } else if line.is_empty() {
            deliver(self.wire, "", &self.data, draft)?;
            self.data.clear();
        } else if let Some(preamble) = &mut self.preamble
            && ![":", "event:", "id:", "retry:"].iter().any(|f| line.starts_with(f.as_bytes()))
        {
            preamble.extend_from_slice(line);
        }
        Ok(())
    }

    fn read_end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        // A last event may lack its blank line. If it was cut, the reply lacks its end instead.
        if let Err(fault) = self.read_lines(b"\n\n", draft)
            && fault.kind != FaultKind::Damaged
        {
            return Err(fault);
        }
        let Some(body) = self.preamble.take().filter(|body| !body.is_empty()) else {
            return Ok(());
        };
        match deliver(self.wire, "", &body, draft) {
            Err(fault) if fault.kind != FaultKind::Damaged => Err(fault),
            _ if draft.stop.is_some() => Ok(()),
            _ => Err(Fault::new(
                FaultKind::Address,
                "answered with something other than a model's reply",
            )),
        }
    }

    fn read_frames(&mut self, bytes: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        let damaged = |_| Fault::damaged("an AWS frame does not match its checksum");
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
                    return Err(converse::exception(exception, frame.payload()));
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
    let is_meaningful = event.starts_with(b"{") || (wire == Wire::Chat && event == b"[DONE]");
    if draft.is_closed || !is_meaningful {
        return Ok(());
    }
    match std::str::from_utf8(event) {
        Ok(event) => dispatch::decode(wire, name, event, draft)?,
        Err(_) => dispatch::decode(wire, name, &String::from_utf8_lossy(event), draft)?,
    }
    if draft.is_overfull() {
        return Err(Fault::new(FaultKind::Oversized, "sent a reply of more than 1024 parts"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::listener::SilentListener;

    fn text_of(body: &str, piece_size: usize) -> Result<String, FaultKind> {
        let mut reader = Reader::new(Wire::Chat);
        let mut draft = Draft::new(&SilentListener);
        for piece in body.as_bytes().chunks(piece_size).map(Some).chain([None]) {
            reader.read(piece, &mut draft).map_err(|fault| fault.kind)?;
        }
        draft.finish("model").map(|reply| reply.message.text).map_err(|fault| fault.kind)
    }

    #[test]
    fn events_read_the_same_at_any_split_and_with_any_line_ending() {
        let body = concat!(
            "\u{feff}: comment\n\nevent: chunk\n",
            "data: {\"choices\":[{\"delta\":\ndata: {\"content\":\"Olá\"}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"content\":\"!\"}}]}\n",
            "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}",
        );
        for body in [body.to_owned(), body.replace('\n', "\r\n")] {
            for piece_size in 1..body.len() {
                assert_eq!(text_of(&body, piece_size).as_deref(), Ok("Olá!"));
            }
        }
    }

    #[test]
    fn a_body_without_its_end_is_no_reply() {
        let hello = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n";
        let counts = "data: {\"usage\":{\"prompt_tokens\":3}}\n\n";
        assert_eq!(text_of(&format!("{hello}data: {{\"cho"), 9), Err(FaultKind::Passing));
        assert_eq!(text_of(&format!("{hello}data: [DONE]\n\n"), 9), Err(FaultKind::BadReply));
        assert_eq!(text_of(&format!("{hello}{counts}data: [DONE]\n\n"), 9).as_deref(), Ok("Hi"));
        let failure = "error: {\"error\":{\"message\":\"Raise the context size\"}}\n\n";
        assert_eq!(text_of(&format!("{hello}{failure}"), 9), Err(FaultKind::Overflow));
        assert_eq!(text_of("<html>", 9), Err(FaultKind::Address));
    }
}
