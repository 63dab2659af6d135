//! An ACP client. A thread reads, checks and keeps every frame, and answers the agent's requests.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::link::{Frames, Link, Sender};
use super::rules::Rules;
use super::wait::Watched;
use super::{Gate, PATIENCE, Process, Session, Turn, World, array, string};

#[derive(Clone, Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

impl RpcError {
    pub(super) fn split(response: &Value) -> Result<Value, Self> {
        match response.get("error") {
            None => Ok(response["result"].clone()),
            Some(error) => Err(Self {
                code: error["code"].as_i64().unwrap_or_default(),
                message: string(&error["message"]).into(),
            }),
        }
    }
}

/// What the client does with a request from the agent.
pub enum Answer {
    Result(Value),
    Error(i64, String),
    /// No answer. The test may send one with `Client::respond`.
    Silence,
    /// Worked out on a thread of its own, so it may block.
    Later(Box<dyn FnOnce() -> Answer + Send>),
}

impl Answer {
    /// Picks a dialog's option: `allow-once`, `allow-always`, `reject-once` or `reject-always`.
    pub fn choose(option: &str) -> Self {
        Self::Result(json!({"outcome": {"outcome": "selected", "optionId": option}}))
    }

    pub fn dismiss() -> Self {
        Self::Result(json!({"outcome": {"outcome": "cancelled"}}))
    }

    pub fn unsupported() -> Self {
        Self::Error(-32601, "Method not found".into())
    }

    pub fn later(work: impl FnOnce() -> Self + Send + 'static) -> Self {
        Self::Later(Box::new(work))
    }
}

/// A request that has been sent.
#[derive(Clone, Debug)]
pub struct Pending {
    pub id: Value,
    /// How many frames had arrived before it was sent.
    pub mark: usize,
}

type Handler = Box<dyn FnMut(&Value) -> Answer + Send>;

/// Clones share one connection, which closes with the last. Dialogs are allowed once by default;
/// any other request without a handler gets "method not found".
#[derive(Clone)]
pub struct Client(Arc<Connection>);

struct Connection {
    shared: Arc<Shared>,
    next_id: AtomicU64,
    token: OnceLock<String>,
    process: Arc<Process>,
    world: World,
}

struct Shared {
    sender: Mutex<Option<Sender>>,
    handlers: Mutex<HashMap<String, Handler>>,
    pause: Mutex<Option<Gate>>,
    log: Watched<Log>,
}

#[derive(Default)]
struct Log {
    frames: Vec<Value>,
    rules: Rules,
    closed: bool,
}

impl Client {
    pub fn over(world: &World, link: Link, process: Arc<Process>) -> Self {
        let shared = Arc::new(Shared {
            sender: Mutex::new(Some(link.sender)),
            handlers: Mutex::default(),
            pause: Mutex::default(),
            log: Watched::default(),
        });
        let reader = shared.clone();
        thread::spawn(move || reader.read(link.frames));
        let (next_id, token, world) = (AtomicU64::new(1), OnceLock::new(), world.clone());
        let client = Self(Arc::new(Connection { shared, next_id, token, process, world }));
        client.choose("allow-once");
        client
    }

    /// Makes `initialize` carry `token`, as TCP wants.
    pub fn with_token(self, token: &str) -> Self {
        self.0.token.get_or_init(|| token.into());
        self
    }

    pub fn process(&self) -> &Process {
        &self.0.process
    }

    /// Answers the agent's requests for `method`; the handler gets their params and must not block.
    pub fn on(&self, method: &str, handler: impl FnMut(&Value) -> Answer + Send + 'static) {
        self.0.shared.handlers.lock().insert(method.into(), Box::new(handler));
    }

    pub fn on_permission(&self, handler: impl FnMut(&Value) -> Answer + Send + 'static) {
        self.on("session/request_permission", handler);
    }

    /// Answers every dialog from now on with this option.
    pub fn choose(&self, option: &'static str) {
        self.on_permission(move |_| Answer::choose(option));
    }

    /// Answers a request frame that a handler met with `Answer::Silence`.
    pub fn respond(&self, request: &Value, answer: Answer) {
        self.0.shared.respond(request["id"].clone(), answer);
    }

    /// Sends bytes as they are; the caller ends each frame with a newline.
    pub fn send_bytes(&self, bytes: impl AsRef<[u8]>) {
        self.0.shared.write(bytes.as_ref());
    }

    /// Sends frames in one write.
    pub fn send_all(&self, frames: &[Value]) {
        if frames.iter().any(may_change_the_set_up) {
            self.0.world.model.allow_new_beginning();
        }
        self.0.shared.log.update(|log| frames.iter().for_each(|frame| log.rules.sent(frame)));
        self.send_bytes(frames.iter().map(|frame| format!("{frame}\n")).collect::<String>());
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send_all(&[json!({"jsonrpc": "2.0", "method": method, "params": params})]);
    }

    /// A request's frame with a fresh id, for `send_all`.
    pub fn prepare(&self, method: &str, mut params: Value) -> (Value, Pending) {
        if let ("initialize", Some(token)) = (method, self.0.token.get()) {
            params["_meta"]["token"] = json!(token);
        }
        let id = json!(self.0.next_id.fetch_add(1, Ordering::Relaxed));
        (
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
            Pending { id, mark: self.mark() },
        )
    }

    /// Sends a request without waiting for its response.
    pub fn send(&self, method: &str, params: Value) -> Pending {
        let (frame, pending) = self.prepare(method, params);
        self.send_all(&[frame]);
        pending
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.finish(&self.send(method, params)).outcome
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.request(method, params).expect(method)
    }

    /// Waits for the response, and gives it with every frame that came since the request was sent.
    #[track_caller]
    pub fn finish(&self, pending: &Pending) -> Turn {
        let is_response =
            |frame: &Value| frame.get("id") == Some(&pending.id) && frame.get("method").is_none();
        let (end, response) =
            self.wait_from(pending.mark, &format!("response {}", pending.id), is_response);
        self.assert_no_faults();
        let frames = self.0.shared.log.read(|log| log.frames[pending.mark..end].to_vec());
        Turn { frames, outcome: RpcError::split(&response) }
    }

    #[track_caller]
    pub fn initialize(&self, client_capabilities: Value) -> Value {
        self.call(
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": client_capabilities}),
        )
    }

    #[track_caller]
    pub fn initialized(self, client_capabilities: Value) -> Self {
        self.initialize(client_capabilities);
        self
    }

    /// A new session in the project.
    #[track_caller]
    pub fn session(&self) -> Session {
        self.session_in(".")
    }

    #[track_caller]
    pub fn session_in(&self, cwd: impl AsRef<Path>) -> Session {
        self.session_with(json!({"cwd": self.0.world.abs(cwd)}))
    }

    /// `session/new` with these params; `cwd` and `mcpServers` may be left out.
    #[track_caller]
    pub fn session_with(&self, params: Value) -> Session {
        let opened = self.call("session/new", self.session_params(params));
        Session { id: string(&opened["sessionId"]).into(), opened, client: self.clone() }
    }

    /// `session/load` in the project: the session, and what was replayed before the response.
    #[track_caller]
    pub fn load(&self, id: &str) -> (Session, Turn) {
        let replay =
            self.finish(&self.send("session/load", self.session_params(json!({"sessionId": id}))));
        let opened = replay.outcome.clone().expect("session/load");
        (Session { id: id.into(), opened, client: self.clone() }, replay)
    }

    fn session_params(&self, mut params: Value) -> Value {
        let fields = params.as_object_mut().unwrap();
        fields.entry("cwd").or_insert(json!(self.0.world.project));
        fields.entry("mcpServers").or_insert(json!([]));
        params
    }

    /// How many frames have arrived.
    pub fn mark(&self) -> usize {
        self.0.shared.log.read(|log| log.frames.len())
    }

    pub fn frames(&self) -> Vec<Value> {
        self.frames_from(0)
    }

    pub fn frames_from(&self, mark: usize) -> Vec<Value> {
        self.0.shared.log.read(|log| log.frames[mark..].to_vec())
    }

    /// The first frame that matches, whether it has arrived or is yet to.
    #[track_caller]
    pub fn wait(&self, what: &str, matches: impl FnMut(&Value) -> bool) -> Value {
        self.wait_from(0, what, matches).1
    }

    /// The first matching frame from `mark` on, and its position.
    #[track_caller]
    pub fn wait_from(
        &self,
        mark: usize,
        what: &str,
        mut matches: impl FnMut(&Value) -> bool,
    ) -> (usize, Value) {
        let mut next = mark;
        let found = self.0.shared.log.wait(PATIENCE, |log| {
            let position = (next..log.frames.len()).find(|&index| matches(&log.frames[index]));
            next = next.max(log.frames.len());
            (position.is_some() || log.closed)
                .then(|| position.map(|index| (index, log.frames[index].clone())))
        });
        match found {
            Some(Some(found)) => found,
            Some(None) => panic!("the connection closed before {what}{}", self.evidence()),
            None => panic!("timed out waiting for {what}{}", self.evidence()),
        }
    }

    /// Stops reading, after at most one more frame, until the gate is released.
    pub fn stop_reading(&self) -> Gate {
        self.0.shared.pause.lock().insert(Gate::new()).clone()
    }

    /// Ends the agent's stdin, or drops the socket.
    pub fn close(&self) {
        self.0.shared.sender.lock().take();
    }

    /// Waits until the agent has closed its side, so that `frames` is complete.
    #[track_caller]
    pub fn wait_closed(&self) {
        let closed = self.0.shared.log.wait(PATIENCE, |log| log.closed.then_some(()));
        assert!(closed.is_some(), "the connection stayed open{}", self.evidence());
    }

    /// Quits as an editor does, and asserts a clean exit.
    #[track_caller]
    pub fn quit(&self) {
        self.close();
        assert_eq!(self.process().wait().code(), Some(0), "{}", self.evidence());
        self.wait_closed();
        self.assert_no_faults();
    }

    /// Takes the broken protocol rules found so far, so that they do not fail the test.
    pub fn take_faults(&self) -> Vec<String> {
        self.0.shared.log.update(|log| std::mem::take(&mut log.rules.faults))
    }

    #[track_caller]
    fn assert_no_faults(&self) {
        self.0.world.model.assert_no_faults();
        let faults = self.take_faults();
        assert!(faults.is_empty(), "the agent broke the protocol: {faults:#?}{}", self.evidence());
    }

    fn evidence(&self) -> String {
        let frames = self.frames_from(self.mark().saturating_sub(10));
        let frames: String =
            frames.iter().map(|frame| format!("  {:.400}\n", frame.to_string())).collect();
        format!("\nlast frames:\n{frames}stderr:\n{}", self.process().stderr())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.sender.lock().take();
        if !thread::panicking() {
            self.world.model.assert_no_faults();
            let faults = self.shared.log.read(|log| log.rules.faults.clone());
            assert!(faults.is_empty(), "the agent broke the protocol: {faults:#?}");
        }
    }
}

impl Shared {
    fn read(self: Arc<Self>, frames: Frames) {
        for bytes in frames {
            let parsed = serde_json::from_slice::<Value>(&bytes);
            let frame = parsed.unwrap_or_else(|_| json!(String::from_utf8_lossy(&bytes)));
            // Decided before the frame shows, so a test that has seen it cannot change its answer.
            let answer = frame["method"].as_str().zip(frame.get("id")).map(|(method, id)| {
                let answer =
                    self.handlers.lock().get_mut(method).map(|handler| handler(&frame["params"]));
                (id.clone(), answer.unwrap_or_else(Answer::unsupported))
            });
            self.log.update(|log| {
                log.rules.received(&frame);
                log.frames.push(frame);
            });
            if let Some((id, answer)) = answer {
                self.respond(id, answer);
            }
            let pause = self.pause.lock().take();
            if pause.is_some_and(|gate| !gate.pass(|| Arc::strong_count(&self) == 1)) {
                break;
            }
        }
        self.log.update(|log| log.closed = true);
    }

    fn respond(self: &Arc<Self>, id: Value, answer: Answer) {
        let frame = match answer {
            Answer::Result(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Answer::Error(code, message) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
            Answer::Silence => return,
            Answer::Later(work) => {
                let shared = self.clone();
                thread::spawn(move || shared.respond(id, work()));
                return;
            }
        };
        self.write(format!("{frame}\n").as_bytes());
    }

    /// A failed write shows as a closed connection in whatever the test waits for next.
    fn write(&self, bytes: &[u8]) {
        if let Some(send) = &mut *self.sender.lock() {
            send(bytes).ok();
        }
    }
}

/// Whether the frame is a slash command, or a choice of mode or model.
fn may_change_the_set_up(frame: &Value) -> bool {
    let is_command = super::string(&frame["params"]["prompt"][0]["text"]).trim().starts_with('/');
    is_command || super::string(&frame["method"]).starts_with("session/set_")
}
