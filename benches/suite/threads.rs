//! What a turn writes, and what memory it takes, as its thread grows past many compactions.

use crate::Options;
use crate::measure::{SETTLE, resident_kb};
use crate::report::{Section, Table, grouped};
use crate::support::{Process, World, json, say};

/// The size of the model's window in tokens. The thread fills it about every forty turns.
const WINDOW: usize = 32_000;

/// The bytes that a process has sent to the disk; not a number where there is no `/proc`.
fn bytes_written(process: &Process) -> f64 {
    let counters = std::fs::read_to_string(format!("/proc/{}/io", process.pid()));
    let count = counters.ok().and_then(|counters| {
        counters.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok())
    });
    count.unwrap_or(f64::NAN)
}

pub fn growth(options: &Options) -> Section {
    // A quick run has fewer turns, so they are made longer to be compacted as often.
    let scale = 200 / options.size(200);
    let world = World::new()
        .env("CHATCLI_CONTEXT_WINDOW", WINDOW.to_string())
        .env("OPENAI_MAX_TOKENS", "4000");
    world.model.keep_only_last();
    world.model.otherwise(move |request| {
        if request.system.starts_with("You summarise") {
            say("A summary. ".repeat(100))
        } else {
            say("An answer of ordinary length. ".repeat(50 * scale.min(8)))
        }
    });
    let session = world.session();
    let mut table = Table::new(
        "A turn in a long thread, with a window of 32,000 tokens",
        &["Thread", "written kB", "memory kB"],
    );
    // The cost rises and falls with each compaction, so it is averaged over a few of them.
    let span = options.size(120);
    let mut done = 0;
    let mut ask_until = |turns: usize| {
        for turn in done..turns {
            session
                .ask(&format!("Question {turn}: what does this function do, and why is it slow?"));
        }
        done = turns;
    };
    let [short, long] = [200, 2000].map(|turns| {
        let turns = options.size(turns);
        ask_until(turns - span);
        let before = bytes_written(session.process());
        ask_until(turns);
        let written = (bytes_written(session.process()) - before) / span as f64 / 1e3;
        std::thread::sleep(SETTLE);
        let memory = resident_kb(session.process());
        table.row(format!("{} turns", grouped(turns as i64)), [written, memory]);
        (written, memory)
    });
    session.method("session/close", json!({})).unwrap();
    std::thread::sleep(SETTLE);
    table.row("after it is closed", [0.0, resident_kb(session.process())]);

    let mut section = Section::default();
    section.table(table);
    section.at_most(
        "Bytes written by a turn in a thread ten times as long, times",
        long.0 / short.0,
        2.0,
    );
    section.at_most("Memory with a thread ten times as long, times", long.1 / short.1, 2.0);
    section
}
