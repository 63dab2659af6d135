//! Writes outgoing messages as lines into one buffer, and merges the text chunks among them.

use jsonrpsee::types::Notification;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{Error, SessionId, schema::Update};

/// A chunk takes no more text once it is this long, to stay below the line limits of clients.
const MERGED_CHUNK_BYTES: usize = 32 << 10;
/// A chunk's line is about this much longer than its text and its session's id.
const CHUNK_OVERHEAD_BYTES: usize = 160;

#[derive(Default)]
pub(crate) struct Frames {
    lines: Vec<u8>,
    /// The last message stays a value while it is a text chunk that the next one may join. `stream`
    /// sets it, and it is written to `lines` before anything else is added or read.
    open_chunk: Option<OpenChunk>,
}

struct OpenChunk {
    session: SessionId,
    update: Update,
    /// This is about how long the chunk's line will be.
    line_bytes: usize,
}

impl Frames {
    /// Gives the size of the messages in bytes, which is an estimate while a chunk is open.
    pub fn len(&self) -> usize {
        self.lines.len() + self.open_chunk.as_ref().map_or(0, |chunk| chunk.line_bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Gives every message as a line. Later text no longer joins the last chunk.
    pub fn lines(&mut self) -> &[u8] {
        self.close_chunk();
        &self.lines
    }

    /// Gives every message as a line, and leaves the buffer empty.
    pub fn take(&mut self) -> Vec<u8> {
        self.close_chunk();
        std::mem::take(&mut self.lines)
    }

    /// Adds messages that are already written as whole lines.
    pub fn extend(&mut self, lines: &[u8]) {
        self.close_chunk();
        self.lines.extend_from_slice(lines);
    }

    /// Removes the first `count` bytes and the rest of the line that they end in.
    pub fn discard(&mut self, count: usize) {
        let rest = self.lines().get(count..).unwrap_or_default();
        match memchr::memchr(b'\n', rest) {
            Some(line_end) => drop(self.lines.drain(..=count + line_end)),
            None => self.lines.clear(),
        }
    }

    pub fn push(&mut self, message: &impl Serialize) {
        self.write_line(|line| serde_json::to_writer(line, message));
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.push(&Notification::new(method.into(), params));
    }

    // Responses and updates are the commonest frames. Writing out their fixed parts halves their cost.
    pub fn respond(&mut self, id: &RawValue, outcome: Result<&RawValue, &Error>) {
        self.write_line(|line| {
            write_member(line, r#"{"jsonrpc":"2.0","id":"#, id)?;
            match outcome {
                Ok(result) => write_member(line, r#","result":"#, result)?,
                Err(error) => write_member(line, r#","error":"#, error)?,
            }
            line.push(b'}');
            Ok(())
        });
    }

    pub fn update(&mut self, session: &str, update: &Update) {
        const START: &str = r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"#;
        self.write_line(|line| {
            write_member(line, START, session)?;
            write_member(line, r#","update":"#, update)?;
            line.extend_from_slice(b"}}");
            Ok(())
        });
    }

    /// Adds an update as `update` does, but lets text join the last message if it continues that.
    pub fn stream(&mut self, session: &SessionId, update: &Update) {
        let text = update.streamed_text().filter(|text| text.len() < MERGED_CHUNK_BYTES);
        let Some(text) = text else { return self.update(session, update) };
        if let Some(open) = &mut self.open_chunk
            && open.session == *session
            && open.line_bytes < MERGED_CHUNK_BYTES
            && let Some(open_text) = open.update.text_continued_by(update)
        {
            open_text.push_str(text);
            open.line_bytes += escaped_len(text);
            return;
        }
        self.close_chunk();
        self.open_chunk = Some(OpenChunk {
            session: session.clone(),
            update: update.clone(),
            line_bytes: CHUNK_OVERHEAD_BYTES + session.len() + escaped_len(text),
        });
    }

    fn close_chunk(&mut self) {
        if let Some(chunk) = self.open_chunk.take() {
            self.lines.reserve(chunk.line_bytes);
            self.update(&chunk.session, &chunk.update);
        }
    }

    fn write_line(&mut self, write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>) {
        self.close_chunk();
        let start = self.lines.len();
        self.lines.reserve(256);
        if let Err(error) = write(&mut self.lines) {
            tracing::error!(%error, "dropped a message that is not JSON");
            return self.lines.truncate(start);
        }
        // Raw JSON keeps its own white space, and a newline in it would split the message.
        let mut unchecked = &mut self.lines[start..];
        while let Some(newline) = memchr::memchr(b'\n', unchecked) {
            unchecked[newline] = b' ';
            unchecked = &mut unchecked[newline..];
        }
        self.lines.push(b'\n');
    }
}

fn write_member(line: &mut Vec<u8>, before: &str, value: impl Serialize) -> serde_json::Result<()> {
    line.extend_from_slice(before.as_bytes());
    serde_json::to_writer(line, &value)
}

/// Counts the bytes that `text` takes inside a JSON string.
fn escaped_len(text: &str) -> usize {
    let width = |byte: u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.bytes().map(width).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn streamed(updates: impl IntoIterator<Item = Update>) -> Frames {
        let mut frames = Frames::default();
        for update in updates {
            frames.stream(&"s".into(), &update);
        }
        frames
    }

    fn updates_in(mut frames: Frames) -> Vec<Value> {
        let lines = String::from_utf8(frames.take()).unwrap();
        let update = |line| serde_json::from_str::<Value>(line).unwrap()["params"]["update"].take();
        lines.lines().map(update).collect()
    }

    #[test]
    fn chunks_merge_only_within_one_message_and_keep_its_id() {
        let frames = streamed([
            Update::message("a\"").in_message("1"),
            Update::message("\\b").in_message("1"),
            Update::message("c").in_message("2"),
            Update::thought("d").in_message("2"),
            Update::thought("e"),
        ]);
        let expected = [
            json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": "a\"\\b" }, "messageId": "1" }),
            json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": "c" }, "messageId": "2" }),
            json!({ "sessionUpdate": "agent_thought_chunk", "content": { "type": "text", "text": "d" }, "messageId": "2" }),
            json!({ "sessionUpdate": "agent_thought_chunk", "content": { "type": "text", "text": "e" } }),
        ];
        assert_eq!(updates_in(frames), expected);
    }

    #[test]
    fn another_message_keeps_its_place_between_two_chunks() {
        let updates =
            [Update::message("a"), Update::Plan { entries: Vec::new() }, Update::message("b")];
        let expected: Vec<_> = updates.iter().map(|update| json!(update)).collect();
        assert_eq!(updates_in(streamed(updates)), expected);
    }

    #[test]
    fn merged_lines_stay_short_even_if_every_byte_is_escaped() {
        let mut frames = streamed(vec![Update::message("\u{1}".repeat(100)); 1000]);
        let estimate = frames.len();
        let longest = frames.lines().split(|byte| *byte == b'\n').map(<[u8]>::len).max().unwrap();
        assert!((MERGED_CHUNK_BYTES / 2..MERGED_CHUNK_BYTES + 1000).contains(&longest));
        assert!(estimate.abs_diff(frames.len()) < CHUNK_OVERHEAD_BYTES);
        let text_len = |update: &Value| update["content"]["text"].as_str().unwrap().len();
        assert_eq!(updates_in(frames).iter().map(text_len).sum::<usize>(), 100_000);
    }

    #[test]
    fn discarding_leaves_whole_lines() {
        let mut frames = streamed([Update::message("old"), Update::thought("new")]);
        frames.discard(1);
        assert_eq!(updates_in(frames), [json!(Update::thought("new"))]);
    }

    #[test]
    fn raw_json_with_newlines_stays_on_one_line() {
        let mut frames = Frames::default();
        frames.push(&RawValue::from_string("{\n\n\"a\":1\n}".into()).unwrap());
        assert_eq!(frames.lines(), b"{  \"a\":1 }\n");
    }
}
