//! One model call on a turn's behalf: shown, counted and cancellable.

use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::llm::{self, Delta, Listener, Model, Reply, Request};
use crate::text;
use crate::turn::{Event, Turn};

/// How a reply reaches the user.
#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    Answer,
    /// Work towards an answer, shown as thoughts.
    Thought,
    Silent,
}

/// Calls the model and counts the cost. Dropping the future ends the call.
pub async fn consult(
    turn: &Turn,
    model: &Model,
    request: &Request,
    voice: Voice,
) -> Result<Reply, llm::Error> {
    Relay::new(turn, voice).call(model, request).await
}

/// Passes a reply on as it streams, and remembers what the user has seen of it.
pub(super) struct Relay<'a> {
    turn: &'a Turn,
    voice: Voice,
    heard: Mutex<String>,
}

impl<'a> Relay<'a> {
    pub fn new(turn: &'a Turn, voice: Voice) -> Self {
        Self { turn, voice, heard: Mutex::default() }
    }

    pub async fn call(&self, model: &Model, request: &Request) -> Result<Reply, llm::Error> {
        let reply = model.call(request, self).await?;
        self.turn.session.record_usage(model, reply.usage);
        Ok(reply)
    }

    /// The text of a reply that was cut off.
    pub fn into_heard(self) -> String {
        self.heard.into_inner()
    }
}

impl Listener for Relay<'_> {
    fn hear(&self, delta: Delta<'_>) {
        match (delta, self.voice) {
            (Delta::Retry { cause, wait }, _) => {
                let cut = !std::mem::take(&mut *self.heard.lock()).is_empty();
                let restart =
                    if cut { " The reply above was cut off and starts again." } else { "" };
                let cause = cause.trim_end_matches('.');
                self.turn.say(&format!("⚠️ {cause}. Retrying in {}.{restart}", text::spoken(wait)));
            }
            (_, Voice::Silent) => {}
            (Delta::Text(piece), Voice::Answer) => {
                self.heard.lock().push_str(piece);
                self.turn.audience.send(Event::Text(piece));
            }
            (Delta::Text(piece) | Delta::Thought(piece), _) => {
                self.turn.audience.send(Event::Thought(piece))
            }
        }
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        self.turn.audience.room()
    }
}
