//! What the bridge remembers of the messages that it passes, so that no request of the editor's
//! goes unanswered and nothing stays open in the editor when the server is lost.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{
    dial::MAX_AGENT_FRAME,
    message::{Address, Message, MessageKind},
    open_sessions::OpenSessions,
    paths::PathMap,
    resume::ACK,
};
use crate::{
    Frame, MAX_FRAME, Peer, codec,
    envelope::{self, Envelope},
    error,
    outbox::Outbox,
    schema::{CancelRequest, ToolCall, ToolStatus, Update, method},
};

/// The bridge's own requests have this id, and the editor must not see their responses.
const OWN_ID: &str = "acp-layers/bridge";
/// Requests are refused rather than held once this many bytes wait for the server.
const MAX_HELD_BYTES: usize = 2 * MAX_FRAME;

pub(super) struct Traffic {
    editor: Peer,
    paths: Option<PathMap>,
    /// The editor's first message fills this, and every socket is opened with it.
    initialize: Option<Message>,
    /// Messages for the server go here, while there is a socket.
    server: Option<Arc<Outbox>>,
    /// This many of the bridge's own requests are unanswered. The editor's wait until none is.
    own_unanswered: usize,
    /// These requests of the bridge's own are sent when those before them have been answered.
    own_deferred: Vec<Message>,
    /// These messages of the editor's wait for the server.
    held: Vec<EditorMessage>,
    held_bytes: usize,
    /// The server has been sent these requests of the editor's, and has not answered them. A request
    /// itself is kept only if it is needed again when its response comes.
    editor_requests: HashMap<Value, Option<EditorMessage>>,
    /// The editor has not answered the server's requests with these ids.
    server_requests: HashSet<Value>,
    /// The editor shows these tool calls as unfinished.
    open_calls: HashSet<ToolCallKey>,
    sessions: OpenSessions,
}

struct EditorMessage {
    message: Message,
    /// This is the `cwd` of its params as the editor wrote it, before it was mapped.
    local_cwd: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
struct ToolCallKey {
    session_id: String,
    call_id: String,
}

impl Traffic {
    pub fn new(editor: Peer, paths: Option<PathMap>) -> Self {
        Self {
            editor,
            paths,
            initialize: None,
            server: None,
            own_unanswered: 0,
            own_deferred: Vec::new(),
            held: Vec::new(),
            held_bytes: 0,
            editor_requests: HashMap::new(),
            server_requests: HashSet::new(),
            open_calls: HashSet::new(),
            sessions: OpenSessions::default(),
        }
    }

    /// Gives the message that opens a socket. It bears the editor's id until that has been answered.
    pub fn initialize(&self) -> Option<Message> {
        self.initialize.clone()
    }

    pub fn server(&self) -> Option<Arc<Outbox>> {
        self.server.clone()
    }

    /// Counts the editor's messages that are unsent or unanswered.
    pub fn unanswered(&self) -> usize {
        self.editor_requests.len() + self.held.len()
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn editor_sent(&mut self, frame: &Frame) {
        let Some(mut message) = self.parse_or_refuse(frame) else { return };
        let local_cwd = message.params::<Address>().and_then(|address| address.cwd);
        if let Some(paths) = &mut self.paths {
            paths.map_for_server(&mut message);
        }
        if self.initialize.is_none() {
            if let MessageKind::Request { id, method: method::INITIALIZE } = message.kind() {
                self.editor_requests.insert(id.clone(), None);
                self.initialize = Some(message);
                return;
            }
            self.initialize = Some(own_initialize());
        }
        if message.method() == Some(ACK) {
            return;
        }
        if let MessageKind::Response { id } = message.kind() {
            self.server_requests.remove(id);
        }
        self.sessions.note_sent(&message);
        self.held.push(EditorMessage { message, local_cwd });
        self.held_bytes += frame.bytes().len();
        self.send_held();
        if self.held_bytes > MAX_HELD_BYTES {
            self.refuse_held("too much is waiting for the link to the server");
        }
    }

    /// Reads a frame of the editor's. One that cannot be passed on is answered here.
    fn parse_or_refuse(&self, frame: &Frame) -> Option<Message> {
        let bytes = envelope::clean(frame.bytes())?;
        let (id, error) = match frame {
            Frame::Message(_) => match serde_json::from_slice(&bytes) {
                Ok(message) => return Some(message),
                Err(_) => (None, codec::unreadable_error(&bytes)),
            },
            Frame::Oversized(_) => {
                (Envelope::parse_head(&bytes).valid_id(), codec::oversized_error())
            }
        };
        codec::respond(&self.editor, id.unwrap_or(RawValue::NULL), Err(error));
        None
    }

    /// Reads a frame of the server's. Nobody may be left waiting for one that cannot be passed on.
    /// So such a request is failed here, and such a response becomes an error.
    fn parse_or_fail(&self, frame: &Frame) -> Option<Message> {
        let fault = match frame {
            Frame::Message(bytes) => match serde_json::from_slice(bytes) {
                Ok(message) => return Some(message),
                Err(error) => format!("cannot be read: {error}"),
            },
            Frame::Oversized(_) => format!("is over the limit of {} MiB", MAX_AGENT_FRAME >> 20),
        };
        let why = format!("the bridge dropped a message of the agent's that {fault}");
        tracing::warn!("{why}");
        let head = Envelope::parse_head(frame.bytes());
        let id: Value = serde_json::from_str(head.valid_id()?.get()).ok()?;
        let is_awaited = id == OWN_ID || self.editor_requests.contains_key(&id);
        let failure = Message::failure(id, &error::internal(why));
        if head.method.is_none() {
            return is_awaited.then_some(failure);
        }
        self.server.as_ref()?.push(|frames| frames.push(&failure));
        None
    }

    pub fn server_sent(&mut self, frame: &Frame) {
        let Some(mut message) = self.parse_or_fail(frame) else { return };
        match message.kind() {
            MessageKind::Response { id } if id == OWN_ID => return self.own_request_answered(),
            MessageKind::Response { id } => self.editor_request_answered(id, &message),
            MessageKind::Request { id, .. } => {
                self.server_requests.insert(id.clone());
            }
            MessageKind::Notification { method: method::UPDATE } => self.track_tool_call(&message),
            MessageKind::Notification { method: method::CANCEL_REQUEST } => {
                if let Some(CancelRequest::<Value> { request_id }) = message.params() {
                    self.server_requests.remove(&request_id);
                }
            }
            MessageKind::Notification { .. } | MessageKind::Invalid => {}
        }
        if let Some(paths) = &self.paths {
            paths.map_for_editor(&mut message);
        }
        self.editor.outbox().push(|frames| frames.push(&message));
    }

    fn own_request_answered(&mut self) {
        self.own_unanswered = self.own_unanswered.saturating_sub(1);
        self.send_held();
    }

    fn editor_request_answered(&mut self, id: &Value, response: &Message) {
        if self.initialize.as_ref().and_then(Message::id) == Some(id) {
            self.make_initialize_own();
        }
        let Some(Some(request)) = self.editor_requests.remove(id) else { return };
        let Some(result) = response.result() else { return };
        if let Some(session_id) = self.sessions.note_success(request.message, result)
            && let Some(paths) = &mut self.paths
            && let Some(local_cwd) = request.local_cwd
        {
            paths.set_local_folder(session_id, local_cwd);
        }
    }

    fn track_tool_call(&mut self, notification: &Message) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            session_id: &'a str,
            update: CallUpdate<'a>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct CallUpdate<'a> {
            session_update: &'a str,
            tool_call_id: &'a str,
            status: Option<ToolStatus>,
        }
        let Some(Params { session_id, update }) = notification.params() else { return };
        let key =
            ToolCallKey { session_id: session_id.into(), call_id: update.tool_call_id.into() };
        if matches!(update.status, Some(ToolStatus::Completed | ToolStatus::Failed)) {
            self.open_calls.remove(&key);
        } else if update.session_update == "tool_call" {
            self.open_calls.insert(key);
        }
    }

    /// The editor expects one answer to its `initialize`, so later sockets send it as the bridge's.
    fn make_initialize_own(&mut self) {
        if let Some(initialize) = &mut self.initialize {
            initialize.set_id(OWN_ID);
        }
    }

    /// Notes that a socket is up and carries on the connection that the server knows.
    pub fn reconnected(&mut self, server: Arc<Outbox>) {
        self.server = Some(server);
        self.send_held();
    }

    /// Notes that a socket is up for a connection that is new to the server. The editor's sessions
    /// are opened again before anything else is sent.
    pub fn connected_afresh(&mut self, server: Arc<Outbox>) {
        let initialize_id = self.initialize.as_ref().and_then(Message::id);
        self.own_unanswered = usize::from(initialize_id.is_some_and(|id| id == OWN_ID));
        self.send_own(&server, self.sessions.resume_requests(OWN_ID));
        self.own_deferred = self.sessions.setting_requests(OWN_ID);
        self.reconnected(server);
    }

    pub fn disconnected(&mut self) {
        self.server = None;
    }

    fn send_own(&mut self, server: &Outbox, requests: Vec<Message>) {
        self.own_unanswered += requests.len();
        for request in requests {
            server.push(|frames| frames.push(&request));
        }
    }

    /// Sends what waits, if there is a socket and the sessions have been restored.
    fn send_held(&mut self) {
        let Some(server) = self.server() else { return };
        if self.own_unanswered == 0 {
            let deferred = std::mem::take(&mut self.own_deferred);
            self.send_own(&server, deferred);
        }
        if self.own_unanswered > 0 {
            return;
        }
        self.held_bytes = 0;
        for held in self.held.drain(..) {
            server.push(|frames| frames.push(&held.message));
            if let MessageKind::Request { id, method } = held.message.kind() {
                let id = id.clone();
                let kept = OpenSessions::needs_request(method).then_some(held);
                self.editor_requests.insert(id, kept);
            }
        }
    }

    /// Fails the requests that have not left yet. Answers and cancels go on waiting.
    pub fn refuse_held(&mut self, why: &str) {
        self.held_bytes = 0;
        for held in std::mem::take(&mut self.held) {
            match held.message.kind() {
                MessageKind::Request { id, .. } => fail(&self.editor, id, why),
                _ => self.held.push(held),
            }
        }
    }

    /// Ends all that was open on a connection that is gone for good.
    pub fn abandon(&mut self, why: &str) {
        self.make_initialize_own();
        for request_id in self.server_requests.drain() {
            self.editor.notify(method::CANCEL_REQUEST, CancelRequest { request_id });
        }
        for ToolCallKey { session_id, call_id } in self.open_calls.drain() {
            let failed = ToolCall { status: Some(ToolStatus::Failed), ..ToolCall::new(call_id) };
            self.editor.update(&session_id, &Update::ToolCallUpdate(failed));
        }
        for (id, _) in self.editor_requests.drain() {
            fail(&self.editor, &id, why);
        }
    }
}

/// Makes the `initialize` for an editor that has started without one.
fn own_initialize() -> Message {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        protocol_version: u16,
    }
    Message::request(OWN_ID, method::INITIALIZE, Params { protocol_version: 1 })
}

fn fail(editor: &Peer, id: &Value, why: &str) {
    if let Ok(id) = serde_json::value::to_raw_value(id) {
        codec::respond(editor, &id, Err(error::internal(why)));
    }
}
