//! How a turn's cost grows with the history, the project and what the agent knows.

use std::process::Stdio;
use std::time::Instant;

use crate::Options;
use crate::lockstep::give_way;
use crate::measure::{interleaved, median, ms_since, time};
use crate::report::{Section, Table, grouped};
use crate::support::http::Response;
use crate::support::{Reply, Session, Value, Wire, World, assert_has, call, json, say, wire};

/// A world whose model answers without reading the request, so that only the agent's work grows.
fn world_with_an_instant_model() -> World {
    let world = World::new().env("CHATCLI_CONTEXT_WINDOW", "10000000");
    let reply = say("An answer of ordinary length. ".repeat(10));
    let events =
        [wire::Chat.start(&reply), wire::Chat.part(&reply, 0), wire::Chat.end(&reply)].concat();
    world
        .model
        .route("/v1/chat/completions", move |_| Response::ok("text/event-stream", events.clone()));
    world
}

/// The time to the first chunk, and to the response.
fn timed_turn(session: &Session, prompt: &str) -> (f64, f64) {
    let (start, running) = (Instant::now(), session.begin(prompt));
    running.wait_text("An answer");
    let first_chunk = ms_since(start);
    assert_eq!(running.finish().stop(), "end_turn");
    (first_chunk, ms_since(start))
}

pub fn history(options: &Options) -> Section {
    let session = world_with_an_instant_model().session();
    let lengths = [10, 100, 1000].map(|turns| options.size(turns));
    let prompt = |turn| format!("Question {turn}: what does this function do, and why is it slow?");
    let turns: Vec<_> = (0..lengths[2] + options.rounds())
        .map(|turn| {
            give_way();
            timed_turn(&session, &prompt(turn))
        })
        .collect();
    let mut table = Table::new(
        "Turn overhead by length of history",
        &["History", "first chunk ms", "whole turn ms"],
    );
    for length in lengths {
        let turns = turns[length..length + options.rounds()].iter();
        let figures = [median(turns.clone().map(|turn| turn.0)), median(turns.map(|turn| turn.1))];
        table.row(format!("{} turns", grouped(length as i64)), figures);
    }
    let mut section = Section::default();
    section.table(table);
    section
}

/// Source files of about 2 kB, a hundred to a folder.
pub fn write_tree(world: &World, folder: &str, count: usize) {
    for file in 0..count {
        let function = |n| {
            format!(
                "pub fn handle_{file}_{n}(input: &str) -> usize {{\n    input.len() + {n}\n}}\n\n"
            )
        };
        world.write(
            format!("{folder}/module{}/file{file}.rs", file / 100),
            (0..28).map(function).collect::<String>(),
        );
    }
}

/// The time of a whole turn, two model requests included, that makes one call.
pub fn turn_with_a_call(world: &World, session: &Session, reply: Reply) -> f64 {
    world.model.script([reply, say("Done.")]);
    let (start, turn) = (Instant::now(), session.prompt("go"));
    let elapsed = ms_since(start);
    assert_eq!(turn.call().status, "completed", "{}", turn.call().text);
    elapsed
}

/// The time of another program; not a number if it is not installed.
pub fn time_program(world: &World, program: &str, args: &[&str]) -> f64 {
    let start = Instant::now();
    let output = world.program(program).args(args).stdin(Stdio::null()).output();
    if output.is_ok_and(|output| output.status.success()) { ms_since(start) } else { f64::NAN }
}

pub fn files(options: &Options) -> Section {
    let mut section = Section::default();
    let mut table = Table::new(
        "Search for a word that one file holds",
        &["Project", "whole turn ms", "ripgrep ms"],
    );
    let [_, large] = [2000, 20_000].map(|count| {
        let (world, name) =
            (World::new(), format!("{} files", grouped(options.size(count) as i64)));
        write_tree(&world, "src", options.size(count));
        world.write("src/needle.rs", "const NEEDLE_IN_HAYSTACK: u8 = 1;\n");
        world.sh("git init -q && git add . && git -c gc.auto=0 commit -qm start");
        let [ours, ripgrep] = search(&world, options);
        table.row(&name, [ours, ripgrep]);
        section.at_most(format!("A turn that searches {name}, times ripgrep"), ours / ripgrep, 1.5);
        world
    });
    section.table(table);
    checkpoints(&large, options, &mut section);
    section.table(edits(options));
    section
}

fn search(world: &World, options: &Options) -> [f64; 2] {
    let (session, term) = (world.session(), "needle_in_haystack");
    let times = interleaved(options.rounds(), &mut [true, false], |&mut ours| match ours {
        true => turn_with_a_call(world, &session, call("search_files", json!({"term": term}))),
        false => {
            time_program(world, "rg", &["--ignore-case", "--fixed-strings", "--line-number", term])
        }
    });
    assert_has(world.model.last().last_result(), "needle.rs");
    [times[0], times[1]]
}

/// A turn's checkpoint costs what the turn takes in a large project beyond an empty one. A command
/// makes the change, so the agent has to find it.
fn checkpoints(large: &World, options: &Options, section: &mut Section) {
    let (empty, mut version) = (World::new(), 0);
    let mut subjects = [Some((large, large.session())), Some((&empty, empty.session())), None];
    let times = interleaved(options.rounds(), &mut subjects, |subject| {
        let Some((world, session)) = subject else {
            return time_program(large, "git", &["status", "--porcelain"]);
        };
        version += 1;
        turn_with_a_call(
            world,
            session,
            call("run_command", json!({"cmd": format!("echo {version} > changed.txt")})),
        )
    });
    if let Some((_, session)) = &subjects[0] {
        assert_has(session.ask("/diff"), "changed.txt");
    }
    let mut table =
        Table::new("Checkpoints: a turn whose command changes one file", &["What", "ms"]);
    let names =
        ["in the larger project", "in an empty project", "git status in the larger project"];
    names.into_iter().zip(&times).for_each(|(name, &time)| table.row(name, [time]));
    section.table(table);
    section.at_most(
        "A command's two checkpoints (before and after), times git status",
        (times[0] - times[1]).max(0.0) / times[2],
        3.0,
    );
}

fn edits(options: &Options) -> Table {
    let mut table = Table::new(
        "An edit of one line, with its dialog and checkpoint",
        &["File", "whole turn ms"],
    );
    for bytes in [1_000_000, 10_000_000].map(|bytes| options.size(bytes)) {
        let (world, half) =
            (World::new(), "    let filler = compute(input) + 1;\n".repeat(bytes / 74));
        world.write("large.rs", format!("{half}version_0();\n{half}"));
        let (session, mut version) = (world.session(), 0);
        let times = interleaved(options.rounds(), &mut [()], |()| {
            version += 1;
            let [search, replace] =
                [version - 1, version].map(|version| format!("version_{version}();"));
            let patch = json!({"file": "large.rs", "search": search, "replace": replace});
            turn_with_a_call(&world, &session, call("patch_file", patch))
        });
        assert!(world.read("large.rs") == format!("{half}version_{version}();\n{half}"));
        table.row(format!("{} kB", grouped(bytes as i64 / 1000)), times);
    }
    table
}

pub fn knowledge(options: &Options) -> Section {
    let (plain, learned) = (world_with_an_instant_model(), world_with_an_instant_model());
    let (facts, skills, files) = (options.size(500), options.size(100), options.size(5000));
    let fact = |n| {
        let (id, content) =
            (format!("{n:024x}"), format!("Service {n} keeps its input in table t{n}"));
        let now = jiff::Timestamp::now();
        json!({"id": id, "content": content, "category": "architecture", "created_at": now, "last_accessed": now, "score": 1})
    };
    learned.write_json(
        "~/.chatcli/memory/memory_index.json",
        &(0..facts).map(fact).collect::<Value>(),
    );
    for n in 0..skills {
        let skill = format!(
            "---\nname: skill-{n}\ndescription: Does task {n}\ntriggers: [task{n}x]\n---\nDo task {n} with care.\n"
        );
        learned.write(format!("~/.chatcli/skills/skill-{n}/SKILL.md"), skill);
    }
    write_tree(&learned, "library", files);
    let mut sessions = [plain.session(), learned.session()];
    give_way();
    let prepare = time(|| {
        sessions[1].ask("/context create library library --mode knowledge");
        sessions[1].ask("/context attach library");
        timed_turn(&sessions[1], "Which service handles input?")
    });
    assert_has(sessions[1].ask("/context attached"), "library");
    let times = interleaved(options.rounds(), &mut sessions, |session| {
        timed_turn(session, "Where does handle_42_7 keep its input?").0
    });

    let mut table = Table::new("Warm prompt to first chunk", &["What the agent knows", "ms"]);
    table.row("nothing", [times[0]]);
    table.row(
        format!("{facts} facts, {skills} skills, a context of {} files", grouped(files as i64)),
        [times[1]],
    );
    table.row("(once: creating that context, and its first prompt)", [prepare]);
    let mut section = Section::default();
    section.table(table);
    // The fastest of the peers, with nothing attached, on two cores.
    section.at_most("Warm prompt with facts, skills and a context, ms", times[1], 10.9);
    section
}
