//! Calls a model on a turn's behalf, shows the reply as it streams, and counts the cost.

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::arriving::ArrivingCalls;
use super::audience::Event;
use super::handle::Turn;
use crate::llm::{self, Delta, Listener, Model, Reply, Request};
use crate::text;

/// How a reply reaches the user.
#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    /// It streams as the answer.
    Answer,
    /// It streams as thoughts, since it is work towards an answer.
    Thought,
    /// It is shown as one thought when it is complete, so that replies which arrive at the same
    /// time do not interleave.
    WholeThought,
    /// It is not shown.
    Silent,
}

/// Passes replies on to a turn's audience. Keep it until the calls of its last reply have run.
pub struct Relay<'a> {
    turn: &'a Turn,
    voice: Voice,
    /// The answer as far as the user has seen it. The engine keeps it if Stop cuts the reply off.
    shown_text: Mutex<String>,
    arriving: ArrivingCalls,
}

impl<'a> Relay<'a> {
    pub fn new(turn: &'a Turn, voice: Voice) -> Self {
        let arriving = ArrivingCalls::new(turn.audience.clone());
        Self { turn, voice, shown_text: Mutex::default(), arriving }
    }

    /// Gets one reply. Dropping the future ends the call.
    pub async fn call(&self, model: &Model, request: &Request) -> Result<Reply, llm::Error> {
        self.turn.session.spend().check_budget(&self.turn.session.config())?;
        self.begin_reply();
        let reply = tokio::select! {
            biased;
            reply = model.call(request, self) => reply?,
            never = self.arriving.show_slow_ones(request) => match never {},
        };
        self.turn.session.record_usage(model, reply.usage);
        if self.voice == Voice::WholeThought {
            let reasoning = reply.message.reasoning.iter().map(|reasoning| &reasoning.text);
            for part in reasoning.chain([&reply.message.text]) {
                if !part.trim().is_empty() {
                    self.turn.audience.send(Event::Thought(&format!("{part}\n\n")));
                }
            }
        }
        Ok(reply)
    }

    fn begin_reply(&self) {
        if self.voice == Voice::Answer {
            let id = self.turn.conversation.expect_reply();
            self.arriving.restart(id);
            self.turn.audience.send(Event::Reply(id));
        }
    }

    pub fn into_shown_text(self) -> String {
        self.shown_text.into_inner()
    }
}

impl Listener for Relay<'_> {
    fn hear(&self, delta: Delta<'_>) {
        match (delta, self.voice) {
            (Delta::Retry { cause, wait }, _) => {
                let void_text = std::mem::take(&mut *self.shown_text.lock());
                let cause = cause.trim_end_matches('.');
                let mut warning = format!("{cause}. Retrying in {}.", text::spoken(wait));
                if !void_text.is_empty() {
                    warning += " The reply above was cut off and starts again.";
                }
                self.turn.warn(&warning);
                self.begin_reply();
            }
            (_, Voice::Silent | Voice::WholeThought) => {}
            (Delta::Text(piece), Voice::Answer) => {
                self.shown_text.lock().push_str(piece);
                self.turn.audience.send(Event::Text(piece));
            }
            (Delta::Text(piece) | Delta::Thought(piece), _) => {
                self.turn.audience.send(Event::Thought(piece));
            }
        }
    }

    fn hear_call(&self, position: usize, name: &str, arguments: &str) {
        if self.voice == Voice::Answer {
            self.arriving.hear(position, name, arguments);
        }
    }

    fn warn(&self, warning: &str) {
        self.turn.session.notify(warning);
        self.turn.show_notices();
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        self.turn.audience.room()
    }
}
