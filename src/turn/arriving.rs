//! Shows the calls of a reply while their arguments are still arriving, as a long file's do.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use super::audience::{Audience, Event};
use crate::llm::Request;
use crate::session::ShownCall;

/// A call that is whole sooner than this is shown only once, with its proper title.
const PATIENCE: Duration = Duration::from_millis(500);
/// This tool's calls show in the plan panel, and never as calls.
const PLAN_TOOL: &str = "todo";

/// The id by which the editor knows the call at this position of the reply with this id.
pub fn call_id(reply: u64, position: usize) -> String {
    format!("call-{:016x}", reply.wrapping_add(position as u64))
}

/// The calls of the reply that is streaming. Keep this until they have run: dropping it closes
/// those that were shown and never ran.
pub(super) struct ArrivingCalls {
    audience: Arc<dyn Audience>,
    reply: Mutex<StreamingReply>,
    /// `hear` wakes `show_slow_ones` with this.
    has_news: Notify,
}

#[derive(Default)]
struct StreamingReply {
    id: u64,
    calls: BTreeMap<usize, ArrivingCall>,
}

#[derive(Default)]
struct ArrivingCall {
    name: String,
    /// This is the start of a JSON object.
    arguments: String,
    shown_title: Option<String>,
}

impl ArrivingCalls {
    pub fn new(audience: Arc<dyn Audience>) -> Self {
        Self { audience, reply: Mutex::default(), has_news: Notify::new() }
    }

    /// Gives up the calls so far, and awaits those of the reply with this id.
    pub fn restart(&self, id: u64) {
        let next = StreamingReply { id, calls: BTreeMap::new() };
        let earlier = std::mem::replace(&mut *self.reply.lock(), next);
        for (position, call) in earlier.calls {
            if call.shown_title.is_some() {
                self.audience.send(Event::CallOver(&call_id(earlier.id, position)));
            }
        }
    }

    pub fn hear(&self, position: usize, name: &str, arguments: &str) {
        let mut reply = self.reply.lock();
        let call = reply.calls.entry(position).or_default();
        name.clone_into(&mut call.name);
        arguments.clone_into(&mut call.arguments);
        self.has_news.notify_one();
    }

    /// Runs beside the model's answer to `request`, and never ends.
    pub async fn show_slow_ones(&self, request: &Request) -> Infallible {
        loop {
            self.has_news.notified().await;
            tokio::time::sleep(PATIENCE).await;
            for guess in self.new_guesses(request) {
                self.audience.send(Event::CallArriving(guess));
            }
        }
    }

    fn new_guesses(&self, request: &Request) -> Vec<ShownCall> {
        let reply = &mut *self.reply.lock();
        let mut guesses = Vec::new();
        for (position, call) in &mut reply.calls {
            if call.name == PLAN_TOOL || request.tools.iter().all(|tool| tool.name != call.name) {
                continue;
            }
            let id = call_id(reply.id, *position);
            let guess = ShownCall::guessed(id, &call.name, members_so_far(&call.arguments), false);
            if call.shown_title.as_ref() != Some(&guess.title) {
                call.shown_title = Some(guess.title.clone());
                guesses.push(ShownCall { input: Value::Null, ..guess });
            }
        }
        guesses
    }
}

impl Drop for ArrivingCalls {
    fn drop(&mut self) {
        self.restart(0);
    }
}

/// Reads the start of a JSON object, up to the last of its strings that is whole.
fn members_so_far(start: &str) -> Value {
    let closed_at = |quote: usize| serde_json::from_str(&format!("{}}}", &start[..=quote])).ok();
    start.rmatch_indices('"').find_map(|(quote, _)| closed_at(quote)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_whole_members_are_read() {
        let start = r#"{"file": "a \"b\"", "content": "say \"hi"#;
        assert_eq!(members_so_far(start), json!({ "file": "a \"b\"" }));
        assert_eq!(members_so_far(r#"{"file": "a"#), Value::Null);
    }
}
