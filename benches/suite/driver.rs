//! Loads any ACP agent over one connection, and checks every reply.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::measure::ms_since;
use crate::support::link::{Frames, Link, Sender};
use crate::support::{Value, json, string};
use crate::workload::Workload;

/// Requests in one write when pipelining; as many as a pipe holds with room to spare.
const BATCH: usize = 200;

pub struct Driver {
    sender: Mutex<Sender>,
    inbox: Inbox,
    last_id: u64,
}

pub struct Session {
    id: String,
    mode: String,
}

/// The latency of each request, and the time that all took together.
#[derive(Default)]
pub struct Run {
    pub latencies: Vec<f64>,
    pub elapsed: Duration,
}

impl Run {
    pub fn add(&mut self, later: Self) {
        self.latencies.extend(later.latencies);
        self.elapsed += later.elapsed;
    }

    pub fn per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }
}

impl Driver {
    pub fn connect(link: Link, token: Option<&str>) -> Self {
        let mut driver = Self::over(link, false);
        let mut params =
            json!({"protocolVersion": 1, "clientCapabilities": {"session": {"notices": {}}}});
        if let Some(token) = token {
            params["_meta"] = json!({"token": token});
        }
        driver.call("initialize", &params);
        driver
    }

    /// For `cat`: the floor that the pipe and this driver set.
    pub fn echo(link: Link) -> Self {
        Self::over(link, true)
    }

    fn over(Link { sender, frames }: Link, echo: bool) -> Self {
        let inbox = Inbox { frames, echo, flights: HashMap::new(), turns: HashMap::new() };
        Self { sender: Mutex::new(sender), inbox, last_id: 0 }
    }

    /// New sessions, switched to `mode` if one is given.
    pub fn open(&mut self, count: usize, cwd: &Path, mode: Option<&str>) -> Vec<Session> {
        let open = |_| {
            let opened = self.call("session/new", &json!({"cwd": cwd, "mcpServers": []}));
            let id = opened["sessionId"].as_str().map_or_else(|| "0".repeat(36), Into::into);
            if let Some(mode) = mode {
                self.call("session/set_mode", &json!({"sessionId": id, "modeId": mode}));
            }
            Session {
                id,
                mode: mode
                    .or(opened["modes"]["currentModeId"].as_str())
                    .unwrap_or("default")
                    .into(),
            }
        };
        (0..count).map(open).collect()
    }

    /// Closing is optional in ACP, so an error is no fault.
    pub fn close(&mut self, sessions: &[Session]) {
        for session in sessions {
            self.request("session/close", &json!({"sessionId": session.id}));
        }
    }

    /// Each session sends its next request when the last is answered, up to `limit` in all or for `period`.
    pub fn closed_loop(
        &mut self,
        workload: Workload,
        sessions: &[Session],
        limit: usize,
        period: Duration,
    ) -> Run {
        let (start, mut latencies) = (Instant::now(), Vec::new());
        let first: String =
            (0..sessions.len()).map(|slot| self.board(workload, sessions, slot, start)).collect();
        send(&self.sender, &first);
        while !self.inbox.flights.is_empty() {
            let (slot, latency) = self.inbox.next_answer(&self.sender);
            latencies.push(latency);
            if latencies.len() + self.inbox.flights.len() < limit && start.elapsed() < period {
                let next = self.board(workload, sessions, slot, Instant::now());
                send(&self.sender, &next);
            }
        }
        Run { latencies, elapsed: start.elapsed() }
    }

    /// Cheap requests in batches, each written at once and awaited whole.
    pub fn pipelined(&mut self, sessions: &[Session], period: Duration) -> Run {
        let (start, mut latencies) = (Instant::now(), Vec::new());
        while start.elapsed() < period {
            let now = Instant::now();
            let batch: String = (0..BATCH)
                .map(|n| self.board(Workload::Cheap, sessions, n % sessions.len(), now))
                .collect();
            send(&self.sender, &batch);
            latencies.extend((0..BATCH).map(|_| self.inbox.next_answer(&self.sender).1));
        }
        Run { latencies, elapsed: start.elapsed() }
    }

    /// `count` requests on a timetable, whatever the agent does. Latency counts from the planned
    /// moment, so a stall is charged to every request that it delays. A prompt needs its own session.
    pub fn fixed_rate(
        &mut self,
        workload: Workload,
        sessions: &[Session],
        per_second: u32,
        count: usize,
    ) -> Run {
        let start = Instant::now() + Duration::from_millis(100);
        let plan = |n: usize| {
            let due = start + Duration::from_secs(n as u64) / per_second;
            (due, self.board(workload, sessions, n % sessions.len(), due))
        };
        let timetable: Vec<_> = (0..count).map(plan).collect();
        let (sender, inbox) = (&self.sender, &mut self.inbox);
        let latencies = std::thread::scope(|scope| {
            scope.spawn(|| {
                for (due, frame) in &timetable {
                    std::thread::sleep(due.saturating_duration_since(Instant::now()));
                    send(sender, frame);
                }
            });
            (0..count).map(|_| inbox.next_answer(sender).1).collect()
        });
        Run { latencies, elapsed: start.elapsed() }
    }

    /// Registers a request and gives its frame.
    fn board(
        &mut self,
        workload: Workload,
        sessions: &[Session],
        slot: usize,
        since: Instant,
    ) -> String {
        self.last_id += 1;
        let (id, Session { id: session, mode }) = (self.last_id, &sessions[slot]);
        let mut flight =
            Flight { workload, slot, since, session: String::new(), text: String::new(), calls: 0 };
        let (method, rest) = if workload == Workload::Cheap {
            ("session/set_mode", format!(r#""modeId":"{mode}""#))
        } else {
            flight.session.clone_from(session);
            self.inbox.turns.insert(session.clone(), id);
            (
                "session/prompt",
                format!(r#""prompt":[{{"type":"text","text":"{}"}}]"#, workload.prompt(id)),
            )
        };
        self.inbox.flights.insert(id, flight);
        format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{{\"sessionId\":\"{session}\",{rest}}}}}\n"
        )
    }

    fn call(&mut self, method: &str, params: &Value) -> Value {
        let response = self.request(method, params);
        assert!(response["error"].is_null(), "{method} failed: {response}");
        response["result"].clone()
    }

    fn request(&mut self, method: &str, params: &Value) -> Value {
        send(
            &self.sender,
            &format!(
                "{}\n",
                json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params})
            ),
        );
        let mut frames = self
            .inbox
            .frames
            .by_ref()
            .map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap());
        let response =
            frames.find(|frame| frame["id"] == 0 && (self.inbox.echo || frame["method"].is_null()));
        response.unwrap_or_else(|| panic!("the agent closed the connection during {method}"))
    }
}

fn send(sender: &Mutex<Sender>, frames: &str) {
    sender.lock()(frames.as_bytes()).expect("the agent stopped reading");
}

struct Flight {
    workload: Workload,
    slot: usize,
    since: Instant,
    session: String,
    text: String,
    calls: usize,
}

struct Inbox {
    frames: Frames,
    echo: bool,
    flights: HashMap<u64, Flight>,
    /// The prompt in flight of each session.
    turns: HashMap<String, u64>,
}

#[derive(Deserialize)]
struct Frame<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification<'a> {
    #[serde(borrow)]
    session_id: Cow<'a, str>,
    update: Value,
}

impl Inbox {
    /// Reads up to the next response, and gives its session's slot and its latency.
    fn next_answer(&mut self, sender: &Mutex<Sender>) -> (usize, f64) {
        loop {
            let bytes = self.frames.next().expect("the agent closed the connection");
            let shown = || String::from_utf8_lossy(&bytes);
            let frame: Frame =
                serde_json::from_slice(&bytes).unwrap_or_else(|_| panic!("no frame: {}", shown()));
            let Some(id) = frame.id else {
                if let Some(params) = frame.params.filter(|_| !self.turns.is_empty()) {
                    self.update(params, sender);
                }
                continue;
            };
            let id = id.get().parse().ok().filter(|_| self.echo || frame.method.is_none());
            let flight = id.and_then(|id| self.flights.remove_entry(&id));
            let (id, flight) = flight.unwrap_or_else(|| panic!("answers no request: {}", shown()));
            let latency = ms_since(flight.since);
            assert!(self.echo || frame.result.is_some(), "a request failed: {}", shown());
            if let Some(result) = frame.result.filter(|_| flight.workload != Workload::Cheap) {
                self.turns.remove(&flight.session);
                flight.check(id, &serde_json::from_str(result.get()).unwrap());
            }
            return (flight.slot, latency);
        }
    }

    fn update(&mut self, params: &RawValue, sender: &Mutex<Sender>) {
        let Ok(Notification { session_id, update }) = serde_json::from_str(params.get()) else {
            return;
        };
        let is_text = update["sessionUpdate"] == "agent_message_chunk";
        let Some(flight) = self.turns.get(&*session_id).and_then(|id| self.flights.get_mut(id))
        else {
            return assert!(!is_text, "text outside a turn: {params}");
        };
        flight.calls += usize::from(update["status"] == "completed");
        if !is_text {
            return;
        }
        let text = string(&update["content"]["text"]);
        flight.text += text;
        if flight.workload == Workload::Cancel && text.ends_with('>') {
            let cancel = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session_id}});
            flight.since = Instant::now();
            send(sender, &format!("{cancel}\n"));
        }
    }
}

impl Flight {
    fn check(&self, id: u64, result: &Value) {
        assert_eq!(result["stopReason"], self.workload.stop_reason());
        assert_eq!(self.calls, self.workload.calls(), "completed tool calls");
        assert!(
            self.text.trim() == self.workload.pieces(id).concat(),
            "wrong text: {:.300}",
            self.text
        );
    }
}
