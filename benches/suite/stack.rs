//! The request stack in memory, with one more layer in each row, and the codec on large frames.

use std::time::Duration;

use layers::schema::{ContentBlock, StopReason};
use layers::testing::Client;
use layers::{
    Call, CallService, CancellationLayer, CatchPanicLayer, CodecLayer, LoggingLayer,
    PermissionGateLayer, Reply, Router, Run, RunLockLayer, SessionLimitLayer, Turns,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;
use tower::{Layer, ServiceBuilder};

use crate::measure::{interleaved, time};
use crate::report::{Section, Table};
use crate::support::{Value, json};
use crate::{Options, instructions};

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

    async fn send(&self, client: &mut Client, repeats: usize) {
        let mut line = String::new();
        for _ in 0..repeats {
            client.writer.write_all(self.frames.as_bytes()).await.unwrap();
            for _ in 0..self.count {
                line.clear();
                client.reader.read_line(&mut line).await.unwrap();
                assert!(line.contains(self.result), "wrong reply: {line}");
            }
        }
    }
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

pub fn layers(options: &Options) -> Section {
    let mut section = Section::default();
    match layer_costs(options) {
        Some(table) => section.table(table),
        None => println!("The cost of each layer is left out: it needs `valgrind` on PATH.\n"),
    }
    section.table(codec_speed(options));
    section
}

/// What runs under Valgrind: for each stack, a stretch of prompts and one of cheap requests.
pub fn send_counted(batches: usize) {
    let runtime = runtime();
    let prompts = Batch::prompts(BATCH, "hi");
    let cheap =
        Batch::new(BATCH, "session/set_mode", &json!({"modeId": "coder"}), r#""result":{}"#);
    for (_, mut client) in runtime.block_on(async { stacks() }) {
        for batch in [&prompts, &cheap] {
            // Buffers and tables grow during the first batch, so it is not counted.
            runtime.block_on(batch.send(&mut client, 1));
            instructions::stretch(|| runtime.block_on(batch.send(&mut client, batches)));
        }
    }
}

/// Instructions for each request, the client's own work included.
fn layer_costs(options: &Options) -> Option<Table> {
    let batches = options.size(20);
    let counts = instructions::count(&["--counted-batches", &batches.to_string()])?;
    let costs: Vec<f64> = counts.iter().map(|count| count / (batches * BATCH) as f64).collect();
    let stacks = runtime().block_on(async { stacks() });
    assert_eq!(costs.len(), 2 * stacks.len(), "Valgrind did not see every stretch");

    let columns = ["Stack", "instructions a prompt", "added", "a cheap request", "added"];
    let mut table = Table::new("Layers in memory, added one at a time", &columns).charted();
    let mut before = [f64::NAN; 2];
    for ((name, _), &[prompt, cheap]) in stacks.iter().zip(costs.as_chunks().0) {
        table.row(*name, [prompt, prompt - before[0], cheap, cheap - before[1]]);
        before = [prompt, cheap];
    }
    Some(table)
}

fn codec_speed(options: &Options) -> Table {
    let runtime = runtime();
    let mut client = [runtime.block_on(async { connect(router()) })];
    let mut table =
        Table::new("Codec: framing and parsing one prompt", &["Size", "µs", "MB a second"]);
    for (name, bytes) in [("1 kB", 1000), ("100 kB", 100_000), ("10 MB", 10_000_000)] {
        let line = "    let name = \"a line of code, with ünïcode\";\n";
        let batch = Batch::prompts(1, &line.repeat(bytes / line.len()));
        let size = batch.frames.len() as f64;
        let repeats = options.size(10_000_000 / bytes);
        let sample = |client: &mut Client| time(|| runtime.block_on(batch.send(client, repeats)));
        let micros = interleaved(options.rounds(), &mut client, sample)[0] * 1e3 / repeats as f64;
        table.row(name, [micros, size / micros]);
    }
    table
}
