//! A reply while it streams.

use serde_json::{Value, json};

use super::layout::Layout;
use super::think_tags::{self, Span, ThinkTags};
use crate::llm::fault::{Fault, FaultKind};
use crate::llm::listener::{Delta, Listener};
use crate::llm::message::{Message, Reasoning, Reply, Stop, ToolCall, Usage};
use crate::text;

const MAX_PARTS: usize = 1024;
/// The listener hears this much of a call's arguments, which is enough to tell what it is about.
const HEARD_ARGUMENT_BYTES: usize = 1024;

/// A wire format's reader fills it event by event, and `finish` turns it into the reply.
pub struct Draft<'a> {
    listener: &'a dyn Listener,
    text: Streamed,
    thought: Streamed,
    think_tags: ThinkTags,
    calls: Vec<DraftCall>,
    layout: Layout,
    pub usage: Usage,
    /// Why the reply ended. The counts of tokens may still follow.
    pub stop: Option<Stop>,
    /// Whether nothing more will come.
    pub is_closed: bool,
    /// Whether the model declined, though the stream will end as usual.
    pub is_refusal: bool,
    /// Whether text has come, even if it was all a thought. A reader may clear this for each message.
    pub has_received_text: bool,
    /// Why no call of this reply may run, in words for the model.
    pub reason_not_to_run: Option<&'static str>,
}

/// Text that grows, of which the listener has heard the first `shown` bytes.
#[derive(Default)]
struct Streamed {
    all: String,
    shown: usize,
}

impl Streamed {
    fn take_new(&mut self) -> Option<&str> {
        let start = std::mem::replace(&mut self.shown, self.all.len());
        Some(&self.all[start..]).filter(|new| !new.is_empty())
    }
}

/// A tool call whose arguments are still text.
pub struct DraftCall {
    /// Its place in the stream, by which later pieces find it.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// The listener has heard this many bytes of the name and the arguments.
    heard: usize,
}

impl<'a> Draft<'a> {
    pub fn new(listener: &'a dyn Listener) -> Self {
        Self {
            listener,
            text: Streamed::default(),
            thought: Streamed::default(),
            think_tags: ThinkTags::default(),
            calls: Vec::new(),
            layout: Layout::default(),
            usage: Usage::default(),
            stop: None,
            is_closed: false,
            is_refusal: false,
            has_received_text: false,
            reason_not_to_run: None,
        }
    }

    /// Adds what the server sent as the answer. What stands between think tags is a thought.
    pub fn text(&mut self, piece: &str) {
        if piece.is_empty() {
            return;
        }
        self.has_received_text = true;
        let mut think_tags = std::mem::take(&mut self.think_tags);
        think_tags.split(piece, |span| self.add(span));
        self.think_tags = think_tags;
    }

    fn add(&mut self, span: Span) {
        match span {
            Span::Thought(piece) => self.thought(piece),
            Span::Answer(piece) => {
                // Claude may write a blank line before it thinks, which must not go back first.
                if !piece.trim_start().is_empty() {
                    self.layout.mark_text(self.text.all.len());
                }
                self.text.all += piece;
            }
        }
    }

    /// Adds the text that was held back because it might have been the start of a think tag.
    fn release_held_text(&mut self) {
        let mut think_tags = std::mem::take(&mut self.think_tags);
        think_tags.release(|span| self.add(span));
        self.think_tags = think_tags;
    }

    pub fn thought(&mut self, piece: &str) {
        if !piece.is_empty() && self.text.shown < self.text.all.len() {
            self.show();
        }
        self.thought.all += piece;
    }

    /// Passes on what is new. Pieces that came in one read from the network go as one.
    pub fn show(&mut self) {
        if let Some(new) = self.thought.take_new() {
            self.listener.hear(Delta::Thought(new));
        }
        if let Some(new) = self.text.take_new() {
            self.listener.hear(Delta::Text(new));
        }
        for (position, call) in self.calls.iter_mut().enumerate() {
            let arguments = text::head(&call.arguments, HEARD_ARGUMENT_BYTES);
            let known = call.name.len() + arguments.len();
            if known != call.heard {
                call.heard = known;
                self.listener.hear_call(position, &call.name, arguments);
            }
        }
    }

    pub fn open_call(&mut self, index: Option<u64>, id: &str, name: &str, arguments: &str) {
        self.release_held_text();
        self.layout.mark_call();
        self.calls.push(DraftCall {
            index,
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
            heard: 0,
        });
    }

    /// The latest call that fits.
    pub fn call(&mut self, fits: impl Fn(&DraftCall) -> bool) -> Option<&mut DraftCall> {
        self.calls.iter_mut().rfind(|call| fits(call))
    }

    /// Keeps a block that the model must get back. `index` is its place in the stream.
    pub fn keep(&mut self, index: Option<u64>, block: Value) {
        self.layout.keep(index, block);
    }

    /// The latest kept block that had this place in the stream.
    pub fn block(&mut self, index: Option<u64>) -> Option<&mut Value> {
        self.layout.latest_block(|at, _| at == index)
    }

    /// The latest kept block that fits.
    pub fn find_block(&mut self, fits: impl Fn(&Value) -> bool) -> Option<&mut Value> {
        self.layout.latest_block(|_, block| fits(block))
    }

    pub fn forget_blocks(&mut self, is_useless: impl Fn(&Value) -> bool) {
        self.layout.forget_blocks(is_useless);
    }

    /// Adds to a string in a kept block.
    pub fn extend(&mut self, index: Option<u64>, field: &str, piece: &str) {
        match self.block(index).map(|block| &mut block[field]) {
            Some(Value::String(text)) => *text += piece,
            Some(other) => *other = piece.into(),
            None => {}
        }
    }

    pub fn end(&mut self, stop: Stop) {
        self.stop = Some(stop);
        self.is_closed = true;
    }

    pub fn has_text(&self) -> bool {
        !self.text.all.is_empty()
    }

    pub fn has_thought(&self) -> bool {
        !self.thought.all.is_empty()
    }

    /// The number of bytes that the model wrote.
    pub fn size(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        self.text.all.len() + self.thought.all.len() + calls.sum::<usize>()
    }

    pub fn is_overfull(&self) -> bool {
        self.layout.len() > MAX_PARTS
    }

    /// Makes the reply. `model` is the `Model::id` that its reasoning belongs to.
    pub fn finish(mut self, model: &str) -> Result<Reply, Fault> {
        let cut =
            || Fault::new(FaultKind::Passing, "ended the stream before the reply was finished");
        let stop = self.stop.ok_or_else(cut)?;
        self.release_held_text();
        self.show();
        think_tags::move_shown_thoughts(&mut self.text.all, &mut self.thought.all);
        let calls = finish_calls(self.calls, stop, self.reason_not_to_run);
        let signed = self.layout.into_signed();
        // Some models need their ids back however they spell them, so the speller is recorded.
        let has_odd_ids = calls.iter().any(|call| !is_plain_id(&call.id));
        let has_reasoning = !signed.is_null() || !self.thought.all.is_empty() || has_odd_ids;
        let reasoning = Reasoning { model: model.to_owned(), text: self.thought.all, signed };
        let reasoning = has_reasoning.then_some(reasoning);
        let message = Message { calls, reasoning, ..Message::assistant(self.text.all) };
        Ok(Reply { message, stop, usage: self.usage })
    }
}

fn is_plain_id(id: &str) -> bool {
    id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

/// Parses each call's arguments, and gives each an id of its own.
fn finish_calls(
    drafts: Vec<DraftCall>,
    stop: Stop,
    reason_not_to_run: Option<&str>,
) -> Vec<ToolCall> {
    let count = drafts.len();
    let mut calls: Vec<ToolCall> = Vec::with_capacity(count);
    for call in drafts {
        let was_cut = stop == Stop::OutputLimit && calls.len() + 1 == count;
        let arguments = match reason_not_to_run {
            Some(reason) => Err(reason.to_owned()),
            None => parse_arguments(&call.arguments, was_cut),
        };
        let has_own_id = !call.id.is_empty() && calls.iter().all(|other| other.id != call.id);
        calls.push(ToolCall {
            id: if has_own_id { call.id } else { format!("call_{:016x}", fastrand::u64(..)) },
            name: call.name,
            fault: arguments.as_ref().err().cloned(),
            arguments: arguments.unwrap_or_else(|_| json!({})),
        });
    }
    calls
}

/// Reads a call's arguments. The error tells the model why the call was not run.
fn parse_arguments(text: &str, was_cut: bool) -> Result<Value, String> {
    let mut parsed = serde_json::from_str(if text.trim().is_empty() { "{}" } else { text });
    // Some models encode their arguments twice.
    if let Ok(Value::String(inner)) = &parsed {
        parsed = serde_json::from_str(inner);
    }
    match parsed {
        _ if was_cut => Err("The output token limit cut this call off, so it was not run. Send \
                             less at once, such as a large file in several parts."
            .into()),
        Ok(Value::Null) => Ok(json!({})),
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err("The arguments must be a JSON object. The call was not run.".into()),
        Err(error) => {
            Err(format!("The arguments are invalid JSON ({error}). The call was not run."))
        }
    }
}
