//! What the bridge remembers of the messages that it passes, so that no request of the editor's
//! goes unanswered and its sessions can be opened again on a server that has forgotten them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Value, json, value::RawValue};

use super::{paths::Paths, resume::ACK};
use crate::{
    Frame, Peer, codec,
    envelope::{self, Envelope},
    error,
    outbox::Outbox,
    schema::{ToolCall, ToolStatus, Update, method},
};

/// The id of the bridge's own requests, whose responses the editor must not see.
const OWN_ID: &str = "acp-layers/bridge";
const OPENING: [&str; 4] = ["session/new", "session/load", "session/resume", "session/fork"];

pub(super) struct Traffic {
    editor: Peer,
    paths: Option<Paths>,
    /// The editor's `initialize`, once it has sent a message.
    initialize: Option<Value>,
    /// The way to the server, while there is a socket.
    wire: Option<Arc<Outbox>>,
    /// How many of the bridge's own requests are unanswered.
    restoring: usize,
    /// Messages that wait for the wire, and the size of their frames.
    held: Vec<Message>,
    held_bytes: usize,
    /// The editor's requests that the server has been sent.
    pending: HashMap<Value, Option<Opening>>,
    /// The server's requests that the editor has not answered.
    asked: HashSet<Value>,
    /// The tool calls that the editor shows as unfinished, by session and id.
    calls: HashSet<(String, String)>,
    /// For each open session, the params that opened it.
    sessions: HashMap<String, Value>,
}

struct Message {
    json: Value,
    opening: Option<Opening>,
}

struct Opening {
    params: Value,
    local: Value,
}

impl Traffic {
    pub fn new(editor: Peer, paths: Option<Paths>) -> Self {
        Self {
            editor,
            paths,
            initialize: None,
            wire: None,
            restoring: 0,
            held: Vec::new(),
            held_bytes: 0,
            pending: HashMap::new(),
            asked: HashSet::new(),
            calls: HashSet::new(),
            sessions: HashMap::new(),
        }
    }

    /// The message that opens a socket. It bears the editor's id until that has been answered.
    pub fn initialize(&self) -> Option<Value> {
        self.initialize.clone()
    }

    pub fn wire(&self) -> Option<Arc<Outbox>> {
        self.wire.clone()
    }

    pub fn unanswered(&self) -> usize {
        self.pending.len() + self.held.len()
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn editor_sent(&mut self, frame: &Frame) {
        let Some(mut json) = self.parse(frame) else { return };
        let method = json["method"].as_str().unwrap_or_default().to_owned();
        let local = json["params"]["cwd"].clone();
        if let (Some(paths), Some(params)) = (&mut self.paths, json.get_mut("params")) {
            paths.outbound(&method, params);
        }
        if self.initialize.is_none() {
            if method == method::INITIALIZE && json.get("id").is_some() {
                self.pending.insert(json["id"].clone(), None);
                return self.initialize = Some(json);
            }
            let params = json!({ "protocolVersion": 1 });
            self.initialize = Some(request(method::INITIALIZE, &params));
        }
        match &*method {
            ACK => return,
            "" => _ = self.asked.remove(&json["id"]),
            "session/close" | "session/delete" => {
                self.sessions.remove(json["params"]["sessionId"].as_str().unwrap_or_default());
            }
            _ => {}
        }
        let opening =
            OPENING.contains(&&*method).then(|| Opening { params: json["params"].clone(), local });
        self.held.push(Message { json, opening });
        self.held_bytes += frame.bytes().len();
        self.release();
        if self.held_bytes > 2 * crate::MAX_FRAME {
            self.refuse_held("too much is waiting for the link to the server");
        }
    }

    /// A frame that cannot be passed on is answered here.
    fn parse(&self, frame: &Frame) -> Option<Value> {
        let bytes = envelope::clean(frame.bytes())?;
        let (id, error) = match (frame, serde_json::from_slice(&bytes)) {
            (Frame::Message(_), Ok(message @ Value::Object(_))) => return Some(message),
            (Frame::Message(_), _) => (None, codec::unreadable(&bytes)),
            (Frame::Oversized(_), _) => {
                (Envelope::parse_head(&bytes).valid_id(), codec::oversized())
            }
        };
        codec::respond(&self.editor, id.unwrap_or(RawValue::NULL), Err(error));
        None
    }

    pub fn server_sent(&mut self, frame: &Frame) {
        let Ok(mut json @ Value::Object(_)) = serde_json::from_slice(frame.bytes()) else {
            return tracing::warn!("dropped an unreadable message from the server");
        };
        match (json["method"].as_str(), json.get("id")) {
            (None, Some(id)) if id == OWN_ID => {
                self.restoring = self.restoring.saturating_sub(1);
                return self.release();
            }
            (None, Some(id)) => {
                self.own_initialize(|editors| editors == id);
                if let Some(Some(opening)) = self.pending.remove(id) {
                    self.opened(opening, &json["result"]);
                }
            }
            (Some(_), Some(id)) => _ = self.asked.insert(id.clone()),
            (Some(method::UPDATE), _) => self.follow_call(&json["params"]),
            (Some(method::CANCEL_REQUEST), _) => {
                _ = self.asked.remove(&json["params"]["requestId"])
            }
            _ => {}
        }
        for member in ["params", "result"] {
            if let (Some(paths), Some(body)) = (&self.paths, json.get_mut(member)) {
                paths.inbound(body);
            }
        }
        self.editor.outbox().push(|frames| frames.push(&json));
    }

    fn follow_call(&mut self, params: &Value) {
        let update = &params["update"];
        let Some((session, id)) = params["sessionId"].as_str().zip(update["toolCallId"].as_str())
        else {
            return;
        };
        if matches!(update["status"].as_str(), Some("completed" | "failed")) {
            self.calls.remove(&(session.into(), id.into()));
        } else if update["sessionUpdate"] == "tool_call" {
            self.calls.insert((session.into(), id.into()));
        }
    }

    /// Makes later greetings the bridge's own, if the editor's id is `settled`.
    fn own_initialize(&mut self, settled: impl FnOnce(&Value) -> bool) {
        if let Some(initialize) = self.initialize.as_mut().filter(|message| settled(&message["id"]))
        {
            initialize["id"] = OWN_ID.into();
        }
    }

    fn opened(&mut self, Opening { mut params, local }: Opening, result: &Value) {
        let session = result["sessionId"].as_str().or(params["sessionId"].as_str());
        let Some(session) = session.filter(|_| result.is_object() && params.is_object()) else {
            return;
        };
        let session = session.to_owned();
        if let (Some(paths), Some(local)) = (&mut self.paths, local.as_str()) {
            paths.opened(&session, local);
        }
        params["sessionId"] = session.as_str().into();
        self.sessions.insert(session, params);
    }

    /// A socket is up. On a `fresh` connection the sessions are opened again before anything else.
    pub fn connected(&mut self, wire: Arc<Outbox>, fresh: bool) {
        if fresh {
            let own_initialize = self.initialize().is_some_and(|message| message["id"] == OWN_ID);
            self.restoring = usize::from(own_initialize) + self.sessions.len();
            for params in self.sessions.values() {
                wire.push(|frames| frames.push(&request("session/resume", params)));
            }
        }
        self.wire = Some(wire);
        self.release();
    }

    pub fn disconnected(&mut self) {
        self.wire = None;
    }

    fn release(&mut self) {
        let Some(wire) = self.wire.as_ref().filter(|_| self.restoring == 0) else { return };
        self.held_bytes = 0;
        for Message { json, opening } in self.held.drain(..) {
            if let Some(id) = request_id(&json) {
                self.pending.insert(id.clone(), opening);
            }
            wire.push(|frames| frames.push(&json));
        }
    }

    /// Fails the requests that have not left yet. Answers and cancels go on waiting.
    pub fn refuse_held(&mut self, why: &str) {
        self.held_bytes = 0;
        self.held.retain(|Message { json, .. }| {
            request_id(json).inspect(|id| fail(&self.editor, id, why)).is_none()
        });
    }

    /// Ends all that was open on a connection that is gone for good.
    pub fn abandon(&mut self, why: &str) {
        self.own_initialize(|_| true);
        for id in self.asked.drain() {
            self.editor.notify(method::CANCEL_REQUEST, json!({ "requestId": id }));
        }
        for (session, id) in self.calls.drain() {
            let failed = ToolCall { status: Some(ToolStatus::Failed), ..ToolCall::new(id) };
            self.editor.update(&session, &Update::ToolCallUpdate(failed));
        }
        self.pending.drain().for_each(|(id, _)| fail(&self.editor, &id, why));
    }
}

fn request(method: &str, params: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": OWN_ID, "method": method, "params": params })
}

fn request_id(message: &Value) -> Option<&Value> {
    message.get("method").and(message.get("id"))
}

fn fail(editor: &Peer, id: &Value, why: &str) {
    let response = json!({ "jsonrpc": "2.0", "id": id, "error": error::internal(why) });
    editor.outbox().push(|frames| frames.push(&response));
}
