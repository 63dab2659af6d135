//! Start-up, and the cost of saved, idle and long sessions.

use std::time::Instant;

use crate::Options;
use crate::driver::Driver;
use crate::lockstep::give_way;
use crate::measure::{SETTLE, interleaved, median, ms_since, resident_kb, time};
use crate::report::{Section, Table, grouped};
use crate::support::link::Link;
use crate::support::{Client, Transport, Value, World, array, json, string};

pub fn all(options: &Options) -> Section {
    let (mut section, crowded) = (Section::default(), World::new());
    for number in 0..options.size(600) {
        save(&crowded, number, 40);
    }
    start_up(&crowded, options, &mut section);
    section.table(listing(&crowded, options));
    loading(options, &mut section);
    idle_memory(options, &mut section);
    section
}

/// Writes a saved session, and gives its id.
fn save(world: &World, number: usize, messages: usize) -> String {
    let id = uuid::Uuid::from_u128(number as u128).to_string();
    let message = |n: usize| json!({"role": (["user", "assistant"][n % 2]), "content": format!("Message {n} of some length. ").repeat(12)});
    let history: Value = (0..messages).map(message).collect();
    let file = json!({"version": 2, "title": format!("Thread {number}"), "chat_history": history});
    world.write_json(format!("~/.chatcli/sessions/mcp-{id}.json"), &file);
    id
}

fn start_up(crowded: &World, options: &Options, section: &mut Section) {
    let (empty, with_servers) = (World::new(), World::new());
    // Servers that never answer, the worst case for anything that waited for them.
    let server = |n| json!({"name": format!("server{n}"), "transport": "stdio", "command": "sleep", "args": ["60"], "enabled": true});
    with_servers.write_json(
        "~/.chatcli/mcp_servers.json",
        &json!({"mcpServers": (0..10).map(server).collect::<Value>()}),
    );

    let saved = format!("{} saved sessions", options.size(600));
    let mut homes = [("empty", &empty), (&saved, crowded), ("10 MCP servers", &with_servers)]
        .map(|home| (home, Vec::new()));
    let opened = interleaved(options.rounds() * 3, &mut homes, |((_, world), initialized)| {
        let start = Instant::now();
        let client = world.start(Transport::Pipes).initialized(json!({}));
        initialized.push(ms_since(start));
        client.session();
        ms_since(start)
    });
    let initialized = homes.each_ref().map(|(_, samples)| median(samples[1..].iter().copied()));
    let mut table =
        Table::new("From spawn to response", &["Home", "initialize ms", "session/new ms"]);
    for (row, ((name, _), _)) in homes.iter().enumerate() {
        table.row(*name, [initialized[row], opened[row]]);
    }
    section.table(table);
    section.at_most(
        format!("`session/new` with {saved}, times with none"),
        opened[1] / opened[0],
        1.2,
    );
    section.at_most(
        "`initialize` with 10 MCP servers, times with none",
        initialized[2] / initialized[0],
        1.5,
    );
    section.at_most(
        "`session/new` with 10 MCP servers, times with none",
        opened[2] / opened[0],
        1.5,
    );
}

fn listing(crowded: &World, options: &Options) -> Table {
    let list = |client: &Client| {
        give_way();
        time(|| assert!(!array(&client.call("session/list", json!({}))["sessions"]).is_empty()))
    };
    let client = crowded.agent();
    let mut table =
        Table::new(format!("Listing {} saved sessions", options.size(600)), &["When", "ms"]);
    table.row("the first time", [list(&client)]);
    table.row("again", [median((0..options.rounds()).map(|_| list(&client)))]);
    table.row("after a restart", [list(&crowded.agent())]);
    table
}

fn loading(options: &Options, section: &mut Section) {
    let world = World::new();
    let mut saved = [1000, 10_000]
        .map(|messages| (options.size(messages), save(&world, messages, options.size(messages))));
    let times = interleaved(options.rounds(), &mut saved, |(messages, id)| {
        let (client, last) = (world.agent(), format!("Message {} ", *messages - 1));
        let start = Instant::now();
        let pending = client
            .send("session/load", json!({"sessionId": id, "cwd": world.project, "mcpServers": []}));
        client.wait("the response", |frame| frame["id"] == pending.id);
        let elapsed = ms_since(start);
        client.wait("the last message", |frame| {
            string(&frame["params"]["update"]["content"]["text"]).contains(&last)
        });
        elapsed
    });
    let mut table = Table::new("Loading and replaying a session", &["History", "ms"]);
    for ((messages, _), &time) in saved.iter().zip(&times) {
        table.row(format!("{} messages", grouped(*messages as i64)), [time]);
    }
    section.table(table);
    section.at_most("Load time of ten times the messages, times", times[1] / times[0], 12.0);
}

fn idle_memory(options: &Options, section: &mut Section) {
    let (world, count) = (World::new(), options.size(2000));
    let (link, process) = Link::pipes(world.command(&["acp"]));
    let mut driver = Driver::connect(link, None);
    let mut resident_with = |more| {
        driver.open(more, &world.project, None);
        std::thread::sleep(SETTLE);
        // Reads what the sessions have sent meanwhile, which would count as theirs.
        driver.open(1, &world.project, None);
        resident_kb(&process)
    };
    let one = resident_with(1);
    let each = (resident_with(count - 1) - one) / count as f64;
    let mut table = Table::new("Idle memory", &["What", "kB"]);
    table.row("the process with two sessions", [one]);
    table.row(format!("each of {} more sessions", grouped(count as i64)), [each]);
    section.table(table);
    section.at_most("An idle session, kB", each, 50.0);
}
