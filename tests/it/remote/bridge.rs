//! `--connect`: an editor on stdio, a server, and a bad link between them.

use std::net::{Shutdown, TcpListener};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::*;

fn bridge(world: &World, url: &str, flags: &[&str]) -> Client {
    let mut command = world.command(&[&["acp", "--connect", url], flags].concat());
    command.env("CHATCLI_ACP_TOKEN", TOKEN);
    world.start_command(command)
}

/// A TCP relay whose sockets can be cut, and whose target can change.
struct Relay {
    url: String,
    state: Arc<Mutex<RelayState>>,
}

#[derive(Default)]
struct RelayState {
    target: String,
    /// If set, each socket is cut after a random number of bytes in either direction.
    random: Option<fastrand::Rng>,
    /// Sockets up to this number swallow what they get.
    deaf: usize,
    sockets: usize,
}

impl Relay {
    fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state =
            Arc::new(Mutex::new(RelayState { target: address(url).into(), ..Default::default() }));
        let url = url.replace(address(url), &listener.local_addr().unwrap().to_string());
        let shared = state.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut state = shared.lock();
                let Ok(far) = TcpStream::connect(&state.target) else { continue };
                state.sockets += 1;
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let budget = state.random.as_mut().map_or(u64::MAX, |rng| rng.u64(100..6000));
                    let (from, to) =
                        (from.try_clone().unwrap().take(budget), to.try_clone().unwrap());
                    let (state, number) = (shared.clone(), state.sockets);
                    thread::spawn(move || pump(from, to, || state.lock().deaf < number));
                }
            }
        });
        Self { url, state }
    }
}

fn pump(mut from: impl Read, mut to: TcpStream, hears: impl Fn() -> bool) {
    let mut buffer = [0; 4096];
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if hears() && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    if hears() {
        to.shutdown(Shutdown::Both).ok();
    }
}

#[test]
fn a_link_cut_at_random_bytes_loses_and_repeats_nothing() {
    for (seed, url) in BOTH.into_iter().enumerate() {
        let world = World::new();
        let server = world.listen(&["--listen", url]);
        let relay = Relay::to(&server.urls[0]);
        relay.state.lock().random = Some(fastrand::Rng::with_seed(seed as u64));
        let session = bridge(&world, &relay.url, &[]).initialized(json!({})).session();
        for round in 0..8 {
            let words: Vec<_> = (0..200).map(|word| format!("{round}é{word} ")).collect();
            let append = json!({"file": "log.txt", "content": round.to_string(), "append": true});
            let reply = say("").chunks(&words[..100]).call("write_file", append);
            world.model.script([reply, say("").chunks(&words[100..])]);
            let turn = session.prompt("Go on");
            assert_eq!(turn.text_without_level_hint().replace('\n', ""), words.concat());
            assert_eq!((turn.stop(), turn.dialogs().len()), ("end_turn", 1));
        }
        assert_eq!((world.read("log.txt").as_str(), world.model.count()), ("01234567", 16));
        assert!(relay.state.lock().sockets > 5, "the link was hardly cut");
    }
}

#[test]
fn a_link_that_goes_silent_is_noticed_and_replaced() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("One. ").hold(&gate).text("Two.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let relay = Relay::to(&server.urls[0]);
    world.set_env("CHATCLI_ACP_PING", "300ms");
    let turn = bridge(&world, &relay.url, &[]).initialized(json!({})).session().begin("Count");
    turn.wait_text("One. ");
    let sockets = relay.state.lock().sockets;
    relay.state.lock().deaf = sockets;
    gate.release();
    assert_eq!(turn.finish().text(), "One. Two.");
}

#[test]
fn after_a_crash_the_open_turn_fails_and_the_session_goes_on() {
    let world = World::new();
    world.model.script([say("Noted."), write_file(), say("It was 42.")]);
    let server = world.listen(&["--listen", BOTH[1]]);
    let relay = Relay::to(&server.urls[0]);
    let session = bridge(&world, &relay.url, &[]).initialized(json!({})).session();
    session.on_permission(|_| Answer::Silence);
    session.ask("Remember 42");
    let turn = session.begin("Write");
    turn.wait_dialog();
    let successor = world.listen(&["--listen", BOTH[1]]);
    relay.state.lock().target = address(&successor.urls[0]).into();
    server.kill();

    let failed = turn.finish();
    assert_has(&failed.error().message, "restarted");
    assert_eq!(
        (failed.statuses(), failed.requests("$/cancel_request").len()),
        (vec!["failed".into()], 1)
    );
    assert_eq!(session.ask("What was it?"), "It was 42.");
    session.quit();
}

#[test]
fn cwd_maps_paths_both_ways_and_withholds_what_is_local() {
    let world = World::new();
    world.write("a b.txt", "old");
    let patch = json!({"file": "a b.txt", "search": "old", "replace": "new"});
    world.model.script([
        call("read_file", json!({"file": "a b.txt"})),
        call("patch_file", patch),
        call("run_command", json!({"cmd": "touch ran"})),
        say("Done."),
    ]);
    let server = world.listen(&["--listen", BOTH[1]]);
    let offers = json!({"fs": {"readTextFile": true, "writeTextFile": true}, "terminal": true});
    let client = bridge(&world, &server.urls[0], &["--cwd", &world.abs(".")]).initialized(offers);
    let local =
        json!({"name": "local", "command": "touch", "args": [world.abs("started")], "env": []});
    let session = client.session_with(json!({
        "cwd": "/laptop/my code", "additionalDirectories": ["/laptop/other"], "mcpServers": [local],
    }));
    let turn = session.prompt_blocks(json!([
        {"type": "resource_link", "name": "a", "uri": "file:///laptop/my%20code/a%20b.txt"},
    ]));

    assert_has(world.model.request(0).text(), "a b.txt");
    assert_lacks(world.model.request(0).text(), "/laptop");
    assert_eq!(turn.calls()[1].diff().unwrap()["path"], "/laptop/my code/a b.txt");
    assert_eq!(turn.dialogs()[0]["toolCall"]["locations"][0]["path"], "/laptop/my code/a b.txt");
    assert!(turn.frames.iter().all(|frame| string(&frame["method"]).starts_with("session/")));
    assert_eq!(
        (world.read("a b.txt").as_str(), world.exists("ran"), world.exists("started")),
        ("new", true, false)
    );
    let listed = client.call("session/list", json!({"cwd": "/laptop/my code"}));
    assert_eq!(listed["sessions"][0]["cwd"], "/laptop/my code");
}

#[test]
fn tls_works_with_a_trusted_certificate_only() {
    let (world, stranger) = (World::new(), World::new());
    world.model.script([say("Hello.")]);
    let (cert, key) = certificate(&world);
    let server =
        world.listen(&["--listen", "wss://127.0.0.1:0", "--tls-cert", &cert, "--tls-key", &key]);
    let connect = |trusted: &str| bridge(&world, &server.urls[0], &["--tls-ca", trusted]);
    assert_eq!(connect(&cert).initialized(json!({})).session().ask("Hi"), "Hello.");
    let refused = connect(&certificate(&stranger).0).request("initialize", json!({}));
    assert_has(refused.unwrap_err().message, "certificate");
}

#[test]
fn a_wrong_token_reaches_the_editor_as_an_error() {
    for url in BOTH {
        let world = World::new().env("CHATCLI_ACP_TOKEN", "wrong");
        let server = world.listen(&["--listen", url]);
        let client = world.start_command(world.command(&["acp", "--connect", &server.urls[0]]));
        assert_has(
            client.request("initialize", json!({})).unwrap_err().message,
            "refused the token",
        );
        assert_eq!(client.process().wait().code(), Some(1));
    }
}

#[test]
fn piped_input_is_answered_bad_frames_included() {
    for url in BOTH {
        let world = World::new().env("CHATCLI_ACP_TOKEN", TOKEN);
        let server = world.listen(&["--listen", url]);
        let input: &[u8] = b"\xff\n\n[]\n{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"nope\"}\n\
            {\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"initialize\",\"params\":{}}";
        let output = world.run_with_input(&["acp", "--connect", &server.urls[0]], input).ok();
        let codes =
            output.lines().map(|line| line.parse::<Value>().unwrap()["error"]["code"].as_i64());
        assert_eq!(codes.collect::<Vec<_>>(), [Some(-32700), Some(-32600), Some(-32601), None]);
    }
}

#[test]
fn threads_with_nothing_saved_outlast_a_crash_and_only_a_used_one_is_warned() {
    let world = World::new().env("CHATCLI_SESSION_AUTOSAVE", "off");
    world.model.otherwise(|_| say("Hello."));
    let server = world.listen(&["--listen", BOTH[1]]);
    let relay = Relay::to(&server.urls[0]);
    let client = bridge(&world, &relay.url, &[]).initialized(json!({}));
    let unused = client.session();
    unused.set_mode("chat");
    let used = client.session();
    used.ask("Remember 42");
    let successor = world.listen(&["--listen", BOTH[1]]);
    relay.state.lock().target = address(&successor.urls[0]).into();
    server.kill();
    server.wait();
    eventually("the bridge is back", || client.request("session/list", json!({})).is_ok());

    assert_eq!(unused.ask("Hi"), "Hello.");
    assert!(world.model.last().tool_names().is_empty(), "chat mode offers no tools");
    assert_has(used.ask("What was it?"), "nothing saved for this thread");
}
