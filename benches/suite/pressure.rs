//! Many connections, a flood of requests, and a client that stops reading.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::Options;
use crate::driver::Driver;
use crate::load::idle_mb_on_stdio;
use crate::lockstep::give_way;
use crate::measure::{IDLE, PEAK, SETTLE, ms_since, peak_mb, resident_kb};
use crate::report::{Section, Table, grouped};
use crate::support::http::Response;
use crate::support::link::Link;
use crate::support::{TOKEN, Wire, World, json, say, wire};
use crate::workload::{self, Workload};

const THREADS: usize = 50;

pub fn connections(options: &Options) -> Section {
    let count = options.size(1000);
    let title = format!("{} connections with a session each", grouped(count as i64));
    let mut table =
        Table::new(title, &["Transport", "idle kB each", "chat turns a second", PEAK, IDLE]);
    let mut section = Section::default();
    for (name, scheme) in [("TCP", "tcp"), ("WebSocket", "ws")] {
        let world = workload::world();
        let server = world.listen(&["--listen", &format!("{scheme}://127.0.0.1:0")]);
        let connect = || {
            let mut driver =
                Driver::connect(Link::connect(&server.urls[0], TOKEN).unwrap(), Some(TOKEN));
            (driver.open(1, &world.project, Some("chat")), driver)
        };
        let mut clients = vec![connect()];
        std::thread::sleep(SETTLE);
        let before = resident_kb(&server);
        clients.extend((1..count).map(|_| connect()));
        std::thread::sleep(SETTLE);
        let each = (resident_kb(&server) - before) / (count - 1) as f64;

        give_way();
        // The driver checks that each turn gets its own text, whole, on its own connection.
        let (start, turns_each) = (Instant::now(), 3);
        std::thread::scope(|scope| {
            for share in clients.chunks_mut(count.div_ceil(THREADS)) {
                scope.spawn(move || {
                    for (sessions, driver) in share {
                        driver.closed_loop(Workload::Chat, sessions, turns_each, Duration::MAX);
                    }
                });
            }
        });
        let rate = (count * turns_each) as f64 / start.elapsed().as_secs_f64();
        table.row(name, [each, rate, peak_mb(&server), before / 1e3]);
        section.at_most(format!("An idle {name} connection with its session, kB"), each, 100.0);
    }
    section.table(table);
    section
}

pub fn flood(options: &Options) -> Section {
    let columns = ["Case", "MB sent to the agent", PEAK, "cancel ms", IDLE];
    let mut table = Table::new("Under pressure", &columns);
    let idle_mb = idle_mb_on_stdio();
    let with_idle = |figures: [f64; 3]| figures.into_iter().chain([idle_mb]).collect::<Vec<_>>();
    table.row("requests without pause", with_idle(requests_without_pause(options)));
    table.row("a client that stops reading an endless stream", with_idle(unread_stream(options)));
    let mut section = Section::default();
    for (case, figures) in &table.rows {
        section.at_most(format!("Peak memory with {case}, MB"), figures[1], 64.0);
    }
    section.table(table);
    section
}

/// One thread writes requests as fast as the agent takes them, then cancels a turn begun before.
fn requests_without_pause(options: &Options) -> [f64; 3] {
    let world = World::new();
    world.model.script([say("thinking").hang()]);
    let (Link { mut sender, mut frames }, process) = Link::pipes(world.command(&["acp"]));
    let frame = |id, method, params| {
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    };
    let mut read_until = |part: &str| {
        let mut frames = frames.by_ref().map(|bytes| String::from_utf8(bytes).unwrap());
        frames.find(|frame| frame.contains(part)).expect("the agent closed the connection")
    };
    sender(frame(1, "session/new", json!({"cwd": world.project})).as_bytes()).unwrap();
    let id = read_until("sessionId").parse::<serde_json::Value>().unwrap()["result"]["sessionId"]
        .clone();
    sender(
        frame(
            2,
            "session/prompt",
            json!({"sessionId": id, "prompt": [{"type": "text", "text": "go"}]}),
        )
        .as_bytes(),
    )
    .unwrap();
    world.model.request(0);

    let batch =
        frame(3, "session/set_mode", json!({"sessionId": id, "modeId": "coder"})).repeat(1000);
    let (cancel, batches) =
        (frame(4, "session/cancel", json!({"sessionId": id})), options.size(1000));
    give_way();
    let cancel_ms = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..batches).for_each(|_| sender(batch.as_bytes()).unwrap());
            let sent = Instant::now();
            sender(cancel.as_bytes()).unwrap();
            sent
        });
        read_until(r#""stopReason":"cancelled""#);
        ms_since(writer.join().unwrap())
    });
    [(batch.len() * batches) as f64 / 1e6, peak_mb(&process), cancel_ms]
}

/// The cancel counts as through when the agent drops its connection to the model.
fn unread_stream(options: &Options) -> [f64; 3] {
    static SENT: AtomicUsize = AtomicUsize::new(0);
    let (world, (dropped, on_drop)) = (World::new(), mpsc::channel());
    let event = wire::Chat.part(&say("word ".repeat(200)), 0);
    world.model.route("/v1/chat/completions", move |_| {
        let (event, dropped) = (event.clone(), dropped.clone());
        Response::stream("text/event-stream", move |body| {
            while body.send(&event).is_ok() {
                SENT.fetch_add(event.len(), Ordering::Relaxed);
            }
            dropped.send(Instant::now()).ok();
            body.cut()
        })
    });
    let session = world.session();
    let running = session.begin("go");
    running.wait_text("word");
    let reading = session.stop_reading();
    std::thread::sleep(options.period() * 2);
    let cancelled = Instant::now();
    session.cancel();
    let cancel_ms = (on_drop.recv().unwrap() - cancelled).as_secs_f64() * 1e3;
    reading.release();
    assert_eq!(running.finish().stop(), "cancelled");
    [SENT.load(Ordering::Relaxed) as f64 / 1e6, peak_mb(session.process()), cancel_ms]
}
