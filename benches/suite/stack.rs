//! The request stack in memory, with one more layer in each row, and the codec on large frames.

use std::time::{Duration, Instant};

use layers::schema::{ContentBlock, StopReason};
use layers::testing::Client;
use layers::{
    Call, CallService, CancellationLayer, CatchPanicLayer, CodecLayer, LoggingLayer,
    PermissionGateLayer, Reply, Router, Run, RunLockLayer, SessionLimitLayer, Turns,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tower::{Layer, ServiceBuilder};

use crate::Options;
use crate::measure::{interleaved, ms_since};
use crate::report::{Section, Table};
use crate::support::{Value, json};

const BATCH: usize = 200;

#[derive(Deserialize)]
struct Prompt {
    prompt: Vec<ContentBlock>,
}

/// Handlers that parse their params and answer at once.
fn router() -> Router<()> {
    let prompt = |(): &(), _, Prompt { prompt }| {
        Reply::stop(if prompt.is_empty() { StopReason::Refusal } else { StopReason::EndTurn })
    };
    Router::new(())
        .sync("session/set_mode", |_, _, _: IgnoredAny| Reply::empty())
        .sync("session/prompt", prompt)
}

fn mark_runs(mut call: Call) -> Call {
    if call.is_prompt() {
        call.extensions.insert(Run::global());
    }
    call
}

fn connect(stack: impl CallService + Send + 'static) -> Client {
    Client::connect(move |peer| CodecLayer::new(peer).layer(stack))
}

fn stacks() -> Vec<(&'static str, Client)> {
    let turns = Turns::default();
    let logged = ServiceBuilder::new().layer(LoggingLayer::default());
    let caught = logged.clone().layer(CatchPanicLayer);
    let limited = caught.clone().layer(SessionLimitLayer::new(turns.clone()));
    let locked = limited.clone().map_request(mark_runs).layer(RunLockLayer::default());
    let gated = locked.clone().layer(PermissionGateLayer::new(|_| Duration::from_secs(600)));
    let whole = gated.clone().layer(CancellationLayer::new(turns));
    vec![
        ("codec and router", connect(router())),
        ("+ logging", connect(logged.service(router()))),
        ("+ panic catching", connect(caught.service(router()))),
        ("+ session limit", connect(limited.service(router()))),
        ("+ run lock", connect(locked.service(router()))),
        ("+ permission gate", connect(gated.service(router()))),
        ("+ cancellation", connect(whole.service(router()))),
    ]
}

/// Requests to be written at once, and what each response must hold.
struct Batch {
    frames: String,
    count: usize,
    result: &'static str,
}

impl Batch {
    fn new(count: usize, method: &str, params: &Value, result: &'static str) -> Self {
        let frame = |id: usize| {
            let mut frame = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            frame["params"]["sessionId"] = json!(format!("{id:036}"));
            format!("{frame}\n")
        };
        Self { frames: (0..count).map(frame).collect(), count, result }
    }

    fn prompts(count: usize, text: &str) -> Self {
        Self::new(
            count,
            "session/prompt",
            &json!({"prompt": [{"type": "text", "text": text}]}),
            "end_turn",
        )
    }

    /// Nanoseconds for each request, the client's own work included.
    async fn time(&self, client: &mut Client, repeats: usize) -> f64 {
        let (start, mut line) = (Instant::now(), String::new());
        for _ in 0..repeats {
            client.writer.write_all(self.frames.as_bytes()).await.unwrap();
            for _ in 0..self.count {
                line.clear();
                client.reader.read_line(&mut line).await.unwrap();
                assert!(line.contains(self.result), "wrong reply: {line}");
            }
        }
        ms_since(start) * 1e6 / (repeats * self.count) as f64
    }
}

pub fn layers(options: &Options) -> Section {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let mut stacks = runtime.block_on(async { stacks() });
    let measure = |stacks: &mut [(&str, Client)], batch: Batch, repeats| {
        interleaved(options.rounds(), stacks, |(_, client)| {
            runtime.block_on(batch.time(client, options.size(repeats)))
        })
    };
    let mut section = Section::default();

    let set_mode =
        Batch::new(BATCH, "session/set_mode", &json!({"modeId": "coder"}), r#""result":{}"#);
    let (cheap, prompts) = (
        measure(&mut stacks, set_mode, 100),
        measure(&mut stacks, Batch::prompts(BATCH, "hi"), 100),
    );
    let columns = ["Stack", "ns a prompt", "added", "ns a cheap request", "added"];
    let mut table = Table::new("Layers in memory, added one at a time", &columns).charted();
    for (row, (name, _)) in stacks.iter().enumerate() {
        let added = |times: &[f64]| {
            row.checked_sub(1).map_or(f64::NAN, |before| times[row] - times[before])
        };
        table.row(*name, [prompts[row], added(&prompts), cheap[row], added(&cheap)]);
    }
    section.table(table);

    let mut table =
        Table::new("Codec: framing and parsing one prompt", &["Size", "µs", "MB a second"]);
    for (name, bytes) in [("1 kB", 1000), ("100 kB", 100_000), ("10 MB", 10_000_000)] {
        let line = "    let name = \"a line of code, with ünïcode\";\n";
        let batch = Batch::prompts(1, &line.repeat(bytes / line.len()));
        let size = batch.frames.len() as f64;
        let nanoseconds = measure(&mut stacks[..1], batch, 10_000_000 / bytes)[0];
        table.row(name, [nanoseconds / 1e3, size * 1e3 / nanoseconds]);
    }
    section.table(table);
    section
}
