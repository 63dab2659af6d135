//! A long run with faults, over which resources stay flat.
//!
//! `CHATCLI_SOAK_TURNS` sets its length and `CHATCLI_SOAK_SEED` its choices. Every other session
//! is at the sandbox level, and all have hooks and a language server.

#![cfg(target_os = "linux")]

use std::time::Duration;

use fastrand::Rng;

use crate::support::*;

const TURNS_PER_SESSION: u64 = 20;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[derive(Debug)]
struct Resources {
    memory_kb: u64,
    descriptors: usize,
    threads: u64,
    children: usize,
}

impl Resources {
    fn of(agent: &Process) -> Self {
        let entries = |folder| {
            std::fs::read_dir(format!("/proc/{}/{folder}", agent.pid())).unwrap().flatten()
        };
        let children = |task: std::fs::DirEntry| {
            std::fs::read_to_string(task.path().join("children")).unwrap_or_default()
        };
        Self {
            memory_kb: agent.figure("RssAnon").unwrap(),
            descriptors: entries("fd").count(),
            threads: agent.figure("Threads").unwrap(),
            children: entries("task").map(|task| children(task).split_whitespace().count()).sum(),
        }
    }

    /// Pools of connections, threads and heap come and go, so flat means within a fixed margin.
    fn is_level_with(&self, earlier: &Self) -> bool {
        self.memory_kb <= earlier.memory_kb + 8 * 1024
            && self.descriptors <= earlier.descriptors + 8
            && self.threads <= earlier.threads + 16
            && self.children == 0
    }
}

/// A model that answers, calls tools or fails at random.
fn erratic_model(world: &World, seed: u64) {
    let rng = parking_lot::Mutex::new(Rng::with_seed(seed));
    world.model.keep_only_last();
    world.model.otherwise(move |_| {
        let mut rng = rng.lock();
        let word = rng.u32(..).to_string();
        match rng.u8(..24) {
            0 => fail(500, "broken"),
            1 => fail(429, "slow down"),
            2 => fail(400, "refused"),
            3 => say("cut sh").cut(),
            4 => call("read_file", json!({"file": "notes.txt"})).unfinished(),
            5 => call("run_command", json!({"cmd": format!("echo {word}")})),
            6 => call(
                "write_file",
                json!({"file": "out.c", "content": format!("BAD{word}"), "append": true}),
            ),
            7..=9 => think("Hm.")
                .call("read_file", json!({"file": "notes.txt"}))
                .call("search_files", json!({"term": word})),
            _ => Reply::default().chunks(vec![word + " "; 20]),
        }
    });
}

/// Makes the project a trusted one with hooks, one of which fails, and with a language server.
fn set_up_project(world: &World) {
    let hook = |line: &str| json!([{"matcher": "Bash|Write", "hooks": [{"type": "command", "command": line}]}]);
    let hooks = json!({"PreToolUse": hook("cat >/dev/null"), "PostToolUse": hook("exit 1"), "SessionEnd": [{"hooks": [{"type": "command", "command": "true"}]}]});
    world.write_json(".claude/settings.json", &json!({"hooks": hooks}));
    world.write("server/behaviour", "");
    let server =
        world.write_executable("server/run", std::fs::read(fixture("lsp/server.sh")).unwrap());
    world.set_env("CHATCLI_LSP_C_CMD", format!("'{}' '{}'", server.display(), world.abs("server")));
    world.run(&["policy", "trust"]).ok();
}

/// One session's life on a connection of its own. The client asserts one response to each request.
fn one_session(server: &Listener, rng: &mut Rng) {
    let connect =
        |rng: &mut Rng| server.connect(&server.urls[rng.usize(..2)]).initialized(json!({}));
    let mut session = connect(rng).session();
    if rng.bool() {
        assert_has(session.ask("/policy mode sandbox"), "**sandbox**. ");
    }
    for _ in 0..TURNS_PER_SESSION {
        let running = session.begin("go on");
        let event = rng.u8(..20);
        if event < 4 {
            // Not a wait for anything: it picks the moment of the interruption.
            std::thread::sleep(Duration::from_micros(rng.u64(..4000)));
        }
        match event {
            0 => {
                session.close();
                session = connect(rng).load(&session.id).0;
                session.cancel();
                eventually("the orphaned turn has ended", || {
                    session.prompt("/help").outcome.is_ok()
                });
            }
            1..4 => drop(running.cancel()),
            _ => drop(running.finish()),
        }
    }
    session.method("session/close", json!({})).unwrap();
}

#[test]
fn resources_stay_flat_through_cancels_faults_and_reconnects() {
    let (turns, seed) = (setting("CHATCLI_SOAK_TURNS", 120), setting("CHATCLI_SOAK_SEED", 1));
    let world = World::new().env("MAX_RETRIES", "1").env("INITIAL_BACKOFF", "1ms");
    world.write("notes.txt", "a line\n".repeat(50));
    set_up_project(&world);
    erratic_model(&world, seed);
    let server = world.listen(&["--listen", "tcp://127.0.0.1:0", "--listen", "ws://127.0.0.1:0"]);
    let (mut rng, sessions) = (Rng::with_seed(seed), turns / TURNS_PER_SESSION);
    let warm_up = (sessions / 5).max(2);

    (0..warm_up).for_each(|_| one_session(&server, &mut rng));
    let warm = Resources::of(&server);
    (warm_up..sessions).for_each(|_| one_session(&server, &mut rng));
    println!("warm: {warm:?}\nafter {turns} turns: {:?}", Resources::of(&server));
    eventually("resources are back to their warm level", || {
        Resources::of(&server).is_level_with(&warm)
    });
    assert!(turns < 1000 || world.exists("server/pids"), "no language server was started");
    server.signal(rustix::process::Signal::TERM);
    assert_eq!(server.wait().code(), Some(0));
    assert_lacks(server.stderr(), "panicked");
}
