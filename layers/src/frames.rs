//! Outgoing messages, written as lines into one buffer.

use jsonrpsee::types::Notification;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    Error, SessionId,
    schema::{ContentBlock, Update},
};

/// What follows the text in a chunk's line.
const CHUNK_END: &[u8] = b"\"}}}}\n";
/// Merging stops here, to stay below the line limits of clients.
const MERGED_CHUNK: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Frames {
    bytes: Vec<u8>,
    /// Set while the last line is a text chunk that the next one may join.
    open: Option<OpenChunk>,
}

struct OpenChunk {
    session: SessionId,
    thought: bool,
    start: usize,
}

impl Frames {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(self).bytes
    }

    /// Adds whole lines.
    pub fn extend(&mut self, lines: &[u8]) {
        self.open = None;
        self.bytes.extend_from_slice(lines);
    }

    /// Removes the first `count` bytes and the rest of the line that they end in.
    pub fn discard(&mut self, count: usize) {
        let end = self.bytes.get(count..).and_then(|rest| memchr::memchr(b'\n', rest));
        self.bytes.drain(..end.map_or(self.bytes.len(), |end| count + end + 1));
        self.open = None;
    }

    pub fn push(&mut self, message: &impl Serialize) {
        self.line(|line| serde_json::to_writer(line, message));
    }

    fn line(&mut self, write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>) {
        self.open = None;
        let start = self.bytes.len();
        self.bytes.reserve(256);
        if let Err(error) = write(&mut self.bytes) {
            tracing::error!(%error, "dropped a message that is not JSON");
            return self.bytes.truncate(start);
        }
        // Raw JSON keeps its own white space.
        if let Some(at) = memchr::memchr(b'\n', &self.bytes[start..]) {
            self.bytes[start + at..].iter_mut().filter(|b| **b == b'\n').for_each(|b| *b = b' ');
        }
        self.bytes.push(b'\n');
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.push(&Notification::new(method.into(), params));
    }

    // The two commonest frames have their fixed parts written out, which halves their cost.
    pub fn respond(&mut self, id: &RawValue, outcome: Result<&RawValue, &Error>) {
        self.line(|line| {
            member(line, r#"{"jsonrpc":"2.0","id":"#, id)?;
            match outcome {
                Ok(result) => member(line, r#","result":"#, result)?,
                Err(error) => member(line, r#","error":"#, error)?,
            }
            line.push(b'}');
            Ok(())
        });
    }

    pub fn update(&mut self, session: &str, update: &Update) {
        const START: &str = r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"#;
        self.line(|line| {
            member(line, START, session)?;
            member(line, r#","update":"#, update)?;
            line.extend_from_slice(b"}}");
            Ok(())
        });
    }

    /// Like `update`, but text joins the last line if that is a chunk of the same stream.
    pub fn stream(&mut self, session: &SessionId, update: &Update) {
        let (thought, text) = match update {
            Update::AgentMessageChunk { content: ContentBlock::Text { text } } => (false, text),
            Update::AgentThoughtChunk { content: ContentBlock::Text { text } } => (true, text),
            _ => return self.update(session, update),
        };
        let end = self.bytes.len();
        let joins = self.open.as_ref().is_some_and(|open| {
            open.thought == thought && open.session == *session && end - open.start < MERGED_CHUNK
        });
        if joins && let Ok(quoted) = serde_json::to_vec(text) {
            self.bytes.truncate(end - CHUNK_END.len());
            self.bytes.extend_from_slice(&quoted[1..quoted.len() - 1]);
            self.bytes.extend_from_slice(CHUNK_END);
        } else {
            self.update(session, update);
            self.open = Some(OpenChunk { session: session.clone(), thought, start: end });
        }
    }
}

fn member(line: &mut Vec<u8>, before: &str, value: impl Serialize) -> serde_json::Result<()> {
    line.extend_from_slice(before.as_bytes());
    serde_json::to_writer(line, &value)
}
