//! A reply while it streams.

use serde_json::{Value, json};

use crate::llm::fault::{Fault, Kind};
use crate::llm::{Delta, Listener, Message, Reasoning, Reply, Stop, ToolCall, Usage};

/// Marks in a layout.
pub const TEXT: &str = "text";
const CALL: &str = "call";
const MAX_PARTS: usize = 1024;

pub struct Draft<'a> {
    listener: &'a dyn Listener,
    text: Growing,
    thought: Growing,
    calls: Vec<Call>,
    /// The order of the turn: marks for its text and calls, between the blocks that the model
    /// must get back. Each block is kept with its index in the stream.
    layout: Vec<(Option<u64>, Value)>,
    pub usage: Usage,
    pub stop: Option<Stop>,
    /// Nothing more will come.
    pub closed: bool,
    /// Why no call of this reply may run.
    pub distrust: Option<&'static str>,
    /// The model declined, though the stream will end as usual.
    pub refused: bool,
}

#[derive(Default)]
struct Growing {
    all: String,
    shown: usize,
}

impl Growing {
    fn take_new(&mut self) -> Option<&str> {
        let start = std::mem::replace(&mut self.shown, self.all.len());
        Some(&self.all[start..]).filter(|new| !new.is_empty())
    }
}

#[derive(Default)]
pub struct Call {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl<'a> Draft<'a> {
    pub fn new(listener: &'a dyn Listener) -> Self {
        Self {
            listener,
            text: Growing::default(),
            thought: Growing::default(),
            calls: Vec::new(),
            layout: Vec::new(),
            usage: Usage::default(),
            stop: None,
            closed: false,
            distrust: None,
            refused: false,
        }
    }

    pub fn text(&mut self, piece: &str) {
        if self.text.all.is_empty() && !piece.is_empty() {
            self.layout.push((None, TEXT.into()));
        }
        self.text.all += piece;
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
    }

    pub fn open_call(&mut self, index: Option<u64>, id: &str, name: &str, arguments: &str) {
        self.layout.push((None, CALL.into()));
        self.calls.push(Call {
            index,
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
        });
    }

    /// The latest call that fits.
    pub fn call(&mut self, fits: impl Fn(&Call) -> bool) -> Option<&mut Call> {
        self.calls.iter_mut().rfind(|call| fits(call))
    }

    /// Keeps a block that the model must get back.
    pub fn keep(&mut self, index: Option<u64>, block: Value) {
        self.layout.push((index, block));
    }

    pub fn block(&mut self, index: Option<u64>) -> Option<&mut Value> {
        let mut blocks = self.layout.iter_mut();
        blocks.rfind(|(at, block)| *at == index && block.is_object()).map(|(_, block)| block)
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
        self.closed = true;
    }

    pub fn has_thought(&self) -> bool {
        !self.thought.all.is_empty()
    }

    /// The bytes that the model wrote.
    pub fn size(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        self.text.all.len() + self.thought.all.len() + calls.sum::<usize>()
    }

    pub fn is_overfull(&self) -> bool {
        self.layout.len() > MAX_PARTS
    }

    pub fn finish(self, model: &str) -> Result<Reply, Fault> {
        let cut = || Fault::new(Kind::Passing, "ended the stream before the reply was finished");
        let stop = self.stop.ok_or_else(cut)?;
        let (mut calls, last) = (Vec::<ToolCall>::new(), self.calls.len());
        for call in self.calls {
            let was_cut = stop == Stop::OutputLimit && calls.len() + 1 == last;
            let arguments = match self.distrust {
                Some(why) => Err(why.to_owned()),
                None => arguments(&call.arguments, was_cut),
            };
            let usable = !call.id.is_empty() && calls.iter().all(|other| other.id != call.id);
            calls.push(ToolCall {
                id: if usable { call.id } else { format!("call_{:016x}", fastrand::u64(..)) },
                name: call.name,
                fault: arguments.as_ref().err().cloned(),
                arguments: arguments.unwrap_or_else(|_| json!({})),
            });
        }
        let signed = self.layout.iter().any(|(_, item)| item.is_object());
        let layout = self.layout.into_iter().map(|(_, item)| item);
        let reasoning = (signed || !self.thought.all.is_empty()).then(|| Reasoning {
            model: model.to_owned(),
            text: self.thought.all,
            signed: if signed { layout.collect() } else { Value::Null },
        });
        let message = Message { calls, reasoning, ..Message::assistant(self.text.all) };
        Ok(Reply { message, stop, usage: self.usage })
    }
}

fn arguments(text: &str, was_cut: bool) -> Result<Value, String> {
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
