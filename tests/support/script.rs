//! What the scripted model answers: `think("Hm.").text("Reading.").call("read_file", json!({..}))`.

use std::sync::Arc;

use serde_json::Value;

use super::{Gate, ModelRequest};

#[derive(Clone, Debug)]
pub enum Part {
    /// One block of text, in the pieces in which it is streamed.
    Text(Vec<String>),
    Reasoning(String),
    /// `arguments` is JSON text. The model fills in an empty `id`.
    Call {
        id: String,
        name: String,
        arguments: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Stop,
    ToolCalls,
    Length,
    Refusal,
}

/// Token counts. `input` includes `cached`, and `output` includes `reasoning`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

#[derive(Clone, Default)]
pub(super) enum Source {
    #[default]
    Parts,
    Failure {
        status: u16,
        message: String,
    },
    Raw {
        status: u16,
        body: Vec<u8>,
    },
    Computed(Arc<dyn Fn(&ModelRequest) -> Reply + Send + Sync>),
}

#[derive(Clone, Copy, Default)]
pub(super) enum Ending {
    #[default]
    Complete,
    Unfinished,
    Cut,
}

/// The answer to one model request. The default is a reply with nothing in it.
#[derive(Clone, Default)]
pub struct Reply {
    pub parts: Vec<Part>,
    pub(super) source: Source,
    pub(super) ending: Ending,
    pub(super) headers: Vec<(String, String)>,
    /// Each gate stands before the part of that index.
    pub(super) holds: Vec<(usize, Gate)>,
    pub(super) delay: Option<Gate>,
    finish: Option<Finish>,
    usage: Option<Usage>,
}

pub fn say(text: impl Into<String>) -> Reply {
    Reply::default().text(text)
}

pub fn think(text: impl Into<String>) -> Reply {
    Reply::default().think(text)
}

pub fn call(name: &str, arguments: Value) -> Reply {
    Reply::default().call(name, arguments)
}

/// An HTTP error, with `message` in the wire's own error shape.
pub fn fail(status: u16, message: &str) -> Reply {
    Reply { source: Source::Failure { status, message: message.into() }, ..Reply::default() }
}

/// Exactly these bytes as the body: a recorded stream, or a recorded error.
pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Reply {
    Reply { source: Source::Raw { status, body: body.into() }, ..Reply::default() }
}

/// A reply that is made when its request arrives.
pub fn from_request(make: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> Reply {
    Reply { source: Source::Computed(Arc::new(make)), ..Reply::default() }
}

impl Reply {
    pub fn part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.chunks([text])
    }

    /// Text streamed as one event for each piece.
    pub fn chunks(self, pieces: impl IntoIterator<Item: Into<String>>) -> Self {
        self.part(Part::Text(pieces.into_iter().map(Into::into).collect()))
    }

    pub fn think(self, text: impl Into<String>) -> Self {
        self.part(Part::Reasoning(text.into()))
    }

    /// Adds a tool call; several in one reply are parallel calls.
    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.raw_call("", name, &arguments.to_string())
    }

    /// A call with a chosen id ("" for a fresh one), whose arguments need not be JSON.
    pub fn raw_call(self, id: &str, name: &str, arguments: &str) -> Self {
        self.part(Part::Call { id: id.into(), name: name.into(), arguments: arguments.into() })
    }

    pub fn finish(self, finish: Finish) -> Self {
        Self { finish: Some(finish), ..self }
    }

    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Stops the stream after the parts so far, until `gate` is released.
    pub fn hold(mut self, gate: &Gate) -> Self {
        self.holds.push((self.parts.len(), gate.clone()));
        self
    }

    /// Goes silent after the parts so far, for good.
    pub fn hang(self) -> Self {
        self.hold(&Gate::new())
    }

    /// Sends nothing, not even the status line, until `gate` is released.
    pub fn after(self, gate: &Gate) -> Self {
        Self { delay: Some(gate.clone()), ..self }
    }

    /// Drops the connection in place of the closing events.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Ends the HTTP body cleanly, but without the closing events.
    pub fn unfinished(self) -> Self {
        Self { ending: Ending::Unfinished, ..self }
    }

    pub fn finish_reason(&self) -> Finish {
        let usual =
            if self.calls_before(self.parts.len()) > 0 { Finish::ToolCalls } else { Finish::Stop };
        self.finish.unwrap_or(usual)
    }

    pub fn tokens(&self) -> Usage {
        self.usage.unwrap_or(Usage { input: 100, output: 10, ..Usage::default() })
    }

    pub fn calls_before(&self, index: usize) -> usize {
        self.parts[..index].iter().filter(|part| matches!(part, Part::Call { .. })).count()
    }
}
