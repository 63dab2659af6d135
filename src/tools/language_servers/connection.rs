//! One server's process, and the JSON-RPC messages that go to and from it.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::framing::{self, Fault, FloodMeter};
use super::protocol::Notification;
use crate::sys::process::{Capture, Group};
use crate::{sys, text};

/// A server that takes this long over one request is taken to hang.
const MAX_REQUEST_TIME: Duration = Duration::from_secs(60);
/// A server that leaves this many messages unread is taken to hang.
const MAX_UNSENT: usize = 256;
const FLOODED: &str = "it sent far too much";

/// Why a server no longer runs.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Stopped {
    #[error("The language server {name} has failed: {cause}.")]
    Failed { name: String, cause: String },
    /// It was idle, or is no longer wanted. Another may be started.
    #[error("The language server was ended. Try again.")]
    Ended,
}

/// A response's result, or the message of its error.
pub(super) type Response = Result<Value, String>;

pub(super) struct Connection {
    name: String,
    outbox: mpsc::Sender<Vec<u8>>,
    last_id: AtomicU64,
    /// The requests that have no response yet, by their ids.
    unanswered: Mutex<HashMap<u64, oneshot::Sender<Response>>>,
    /// Whoever gave up waiting sets this, and the next response clears it.
    pub is_lagging: AtomicBool,
    stopped: watch::Sender<Option<Stopped>>,
}

#[derive(Deserialize)]
struct Incoming {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<ErrorObject>,
}

#[derive(Deserialize)]
struct ErrorObject {
    message: String,
}

impl Connection {
    /// Starts the process. If that fails, the connection is stopped and says why.
    pub fn open(
        name: &str,
        mut command: Command,
        on_notification: impl Fn(Notification) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (outbox, unsent) = mpsc::channel(MAX_UNSENT);
        let connection = Arc::new(Self {
            name: name.to_owned(),
            outbox,
            last_id: AtomicU64::new(0),
            unanswered: Mutex::default(),
            is_lagging: AtomicBool::new(false),
            stopped: watch::Sender::new(None),
        });
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let serving = connection.clone();
        sys::spawn(async move {
            match Group::spawn(command).await {
                Ok(group) => serving.serve(group, unsent, on_notification).await,
                Err(error) => drop(serving.fail(&format!("it cannot be started ({error})"))),
            }
        });
        connection
    }

    pub fn stopped(&self) -> Option<Stopped> {
        self.stopped.borrow().clone()
    }

    pub async fn until_stopped(&self) -> Stopped {
        let mut stopped = self.stopped.subscribe();
        let reason = stopped.wait_for(Option::is_some).await;
        reason.ok().and_then(|reason| reason.clone()).unwrap_or(Stopped::Ended)
    }

    /// Ends the process, and gives the first reason for which that was done.
    pub fn stop(&self, reason: Stopped) -> Stopped {
        self.stopped.send_modify(|stopped| _ = stopped.get_or_insert(reason));
        self.stopped().unwrap_or(Stopped::Ended)
    }

    pub fn fail(&self, cause: &str) -> Stopped {
        self.stop(Stopped::Failed { name: self.name.clone(), cause: cause.to_owned() })
    }

    pub fn notify(&self, method: &str, params: &Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub async fn request(&self, method: &str, params: &Value) -> Result<Response, Stopped> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, response) = oneshot::channel();
        self.unanswered.lock().insert(id, sender);
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        tokio::select! {
            reason = self.until_stopped() => Err(reason),
            response = timeout(MAX_REQUEST_TIME, response) => match response {
                Ok(response) => response.map_err(|_| Stopped::Ended),
                Err(_) => Err(self.fail(&format!("it did not answer in {}", text::spoken(MAX_REQUEST_TIME)))),
            },
        }
    }

    /// Whether a request is still waiting for its response.
    pub fn is_busy(&self) -> bool {
        !self.unanswered.lock().is_empty()
    }

    fn send(&self, message: &Value) {
        if let Err(mpsc::error::TrySendError::Full(_)) =
            self.outbox.try_send(framing::frame(message))
        {
            self.fail("it does not read what it is sent");
        }
    }

    /// Moves messages until the connection is stopped. Dropping the group then ends the process.
    async fn serve(
        self: Arc<Self>,
        mut group: Group,
        unsent: mpsc::Receiver<Vec<u8>>,
        on_notification: impl Fn(Notification),
    ) {
        let child = &mut group.child;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return;
        };
        let mut last_words = Capture::new(400);
        let mut cause = tokio::select! {
            _ = self.until_stopped() => return,
            cause = self.receive(output, on_notification) => cause,
            cause = write_all(input, unsent) => cause,
            cause = read_errors(errors, &mut last_words) => cause,
        }
        .to_owned();
        let said = text::one_line(&last_words.ends(400), 500);
        if !said.is_empty() && cause != FLOODED {
            cause += &format!(", and said `{said}`");
        }
        self.fail(&cause);
    }

    /// Handles the server's messages, and gives the cause for which it can no longer do so.
    async fn receive(
        &self,
        output: ChildStdout,
        on_notification: impl Fn(Notification),
    ) -> &'static str {
        const GARBLED: &str = "what it sent is not the language server protocol";
        let mut output = BufReader::new(output);
        let mut meter = FloodMeter::new();
        loop {
            let body = match framing::read(&mut output).await {
                Ok(body) if meter.is_flooded_by(body.len()) => return FLOODED,
                Ok(body) => body,
                Err(Fault::TooLarge) => return FLOODED,
                Err(Fault::NoMessage) => return GARBLED,
                Err(Fault::Closed) => {
                    // What it wrote to its error stream before it exited may still be on the way.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    return "it has exited";
                }
            };
            let is_large = body.len() > 64 << 10;
            let parse = move || serde_json::from_slice::<Incoming>(&body);
            let message = if is_large { sys::blocking(parse).await } else { parse() };
            let Ok(message) = message else { return GARBLED };
            self.handle(message, &on_notification);
            tokio::task::yield_now().await;
        }
    }

    fn handle(&self, message: Incoming, on_notification: &impl Fn(Notification)) {
        match (message.id, message.method.as_deref()) {
            (None, method) => {
                let parsed = method.and_then(|method| Notification::parse(method, message.params));
                if let Some(notification) = parsed {
                    on_notification(notification);
                }
            }
            (Some(id), None) => {
                self.is_lagging.store(false, Ordering::Relaxed);
                let waiting = id.as_u64().and_then(|id| self.unanswered.lock().remove(&id));
                if let Some(waiting) = waiting {
                    _ = waiting
                        .send(message.error.map_or(Ok(message.result), |error| Err(error.message)));
                }
            }
            // A server waits for its requests to be answered. It gets no settings, and no edits.
            (Some(id), Some(method)) => {
                let result = match (method, message.params["items"].as_array()) {
                    ("workspace/configuration", Some(items)) => {
                        json!(vec![Value::Null; items.len()])
                    }
                    ("workspace/applyEdit", _) => json!({"applied": false}),
                    _ => Value::Null,
                };
                self.send(&json!({"jsonrpc": "2.0", "id": id, "result": result}));
            }
        }
    }
}

/// A write fails when the server has exited, which the reader notices and reports.
async fn write_all(mut input: ChildStdin, mut unsent: mpsc::Receiver<Vec<u8>>) -> &'static str {
    while let Some(frame) = unsent.recv().await {
        _ = input.write_all(&frame).await;
    }
    std::future::pending().await
}

/// Keeps the ends of the error stream, and returns only if that is flooded.
async fn read_errors(mut errors: ChildStderr, kept: &mut Capture) -> &'static str {
    let mut meter = FloodMeter::new();
    let mut buffer = vec![0; 16 << 10];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        kept.push(&buffer[..length]);
        if meter.is_flooded_by(length) {
            return FLOODED;
        }
    }
    std::future::pending().await
}
