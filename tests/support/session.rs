//! One session of a client, and a prompt in flight.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Client, Pending, RpcError, Turn, string};

/// It derefs to its client.
#[derive(Clone)]
pub struct Session {
    pub id: String,
    /// The result of `session/new` or `session/load`.
    pub opened: Value,
    pub client: Client,
}

impl Session {
    /// Runs one turn to its end.
    #[track_caller]
    pub fn prompt(&self, text: &str) -> Turn {
        self.begin(text).finish()
    }

    #[track_caller]
    pub fn prompt_blocks(&self, blocks: Value) -> Turn {
        self.begin_blocks(blocks).finish()
    }

    /// The text of a turn that must end normally; handy for slash commands.
    #[track_caller]
    pub fn ask(&self, text: &str) -> String {
        let turn = self.prompt(text);
        assert_eq!(turn.stop(), "end_turn", "{}", turn.text());
        turn.text()
    }

    /// Sends a prompt without waiting for its end.
    pub fn begin(&self, text: &str) -> Running {
        self.begin_blocks(json!([{"type": "text", "text": text}]))
    }

    pub fn begin_blocks(&self, blocks: Value) -> Running {
        let pending = self.send("session/prompt", json!({"sessionId": self.id, "prompt": blocks}));
        Running { session: self.clone(), pending }
    }

    pub fn cancel(&self) {
        self.notify("session/cancel", json!({"sessionId": self.id}));
    }

    /// A request whose params also name this session.
    #[track_caller]
    pub fn method(&self, method: &str, mut params: Value) -> Result<Value, RpcError> {
        params["sessionId"] = json!(self.id);
        self.request(method, params)
    }

    #[track_caller]
    pub fn set_mode(&self, mode: &str) {
        self.method("session/set_mode", json!({"modeId": mode})).expect("session/set_mode");
    }

    /// This session's first update of that kind, whether it has arrived or is yet to.
    #[track_caller]
    pub fn wait_update(&self, kind: &str) -> Value {
        self.wait_update_from(0, kind, |_| true)
    }

    /// This session's first matching update of that kind from `mark` (see `Client::mark`) on.
    #[track_caller]
    pub fn wait_update_from(
        &self,
        mark: usize,
        kind: &str,
        mut matches: impl FnMut(&Value) -> bool,
    ) -> Value {
        let (_, frame) = self.wait_from(mark, kind, |frame| {
            let update = &frame["params"]["update"];
            self.owns(frame) && update["sessionUpdate"] == kind && matches(update)
        });
        frame["params"]["update"].clone()
    }

    fn owns(&self, frame: &Value) -> bool {
        frame["params"]["sessionId"] == self.id
    }
}

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub struct Running {
    pub session: Session,
    pub pending: Pending,
}

impl Running {
    #[track_caller]
    pub fn finish(&self) -> Turn {
        let mut turn = self.session.finish(&self.pending);
        turn.frames
            .retain(|frame| self.session.owns(frame) || frame["method"] == "$/cancel_request");
        turn
    }

    /// Presses Stop and waits for the turn's end.
    #[track_caller]
    pub fn cancel(&self) -> Turn {
        self.session.cancel();
        self.finish()
    }

    /// Whether the response has arrived.
    pub fn is_finished(&self) -> bool {
        self.session.frames_from(self.pending.mark).iter().any(|frame| self.is_response(frame))
    }

    fn is_response(&self, frame: &Value) -> bool {
        frame["id"] == self.pending.id && frame.get("method").is_none()
    }

    #[track_caller]
    pub fn wait_update(&self, kind: &str, mut matches: impl FnMut(&Value) -> bool) -> Value {
        let frame = self.wait_frame(kind, |frame| {
            let update = &frame["params"]["update"];
            update["sessionUpdate"] == kind && matches(update)
        });
        frame["params"]["update"].clone()
    }

    /// Waits until the turn's message, however it is cut into chunks, contains `part`.
    #[track_caller]
    pub fn wait_text(&self, part: &str) {
        let mut text = String::new();
        self.wait_update("agent_message_chunk", |update| {
            text += string(&update["content"]["text"]);
            text.contains(part)
        });
    }

    /// Waits until one of the turn's tool calls is `in_progress`.
    #[track_caller]
    pub fn wait_call_started(&self) {
        self.wait_frame("a call in progress", |frame| {
            let update = &frame["params"]["update"];
            update["toolCallId"].is_string() && update["status"] == "in_progress"
        });
    }

    /// The turn's first request for `method`, as a whole frame for `Client::respond`.
    #[track_caller]
    pub fn wait_request(&self, method: &str) -> Value {
        self.wait_frame(method, |frame| frame["method"] == method)
    }

    #[track_caller]
    pub fn wait_dialog(&self) -> Value {
        self.wait_request("session/request_permission")
    }

    #[track_caller]
    fn wait_frame(&self, what: &str, mut matches: impl FnMut(&Value) -> bool) -> Value {
        let wanted =
            |frame: &Value| self.is_response(frame) || (self.session.owns(frame) && matches(frame));
        let (_, frame) = self.session.wait_from(self.pending.mark, what, wanted);
        assert!(
            !self.is_response(&frame),
            "the turn ended before {what}: {frame}\n{}",
            self.finish().text()
        );
        frame
    }
}
