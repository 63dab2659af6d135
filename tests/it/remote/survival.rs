//! Turns whose client drops, stalls or is replaced, and the server's own end.

use rustix::process::Signal;

use super::*;

#[test]
fn a_new_client_loads_a_live_turn_with_no_gap_or_repeat() {
    for url in BOTH {
        let (world, gate) = (World::new(), Gate::new());
        world.write("a.txt", "");
        world.model.script([
            say("Zero. "),
            say("One. ").call("read_file", json!({"file": "a.txt"})),
            say("Two. ").hold(&gate).text("Three."),
        ]);
        let server = world.listen(&["--listen", url]);
        let first = server.agent().session();
        first.ask("First.");
        first.begin("Second.").wait_text("Two. ");
        first.close();

        let (second, replay) = server.agent().load(&first.id);
        assert_eq!(replay.user_text(), "First.Second.");
        assert_eq!(replay.text().split_whitespace().collect::<String>(), "Zero.One.Two.");
        assert_eq!(replay.statuses(), ["completed"]);
        assert_eq!(second.prompt("Overlap").error().code, -32600);
        let mark = second.mark();
        gate.release();
        let next = second.wait_update_from(mark, "agent_message_chunk", |_| true);
        assert_eq!(next["content"]["text"], "Three.");
    }
}

#[test]
fn the_latest_client_drives_and_gets_the_open_dialog() {
    for drops in [true, false] {
        let world = World::new();
        world.model.script([write_file(), say("Done.")]);
        let server = world.listen(&["--listen", BOTH[1]]);
        let (first, second) = (server.agent().session(), server.agent());
        first.on_permission(|_| Answer::Silence);
        second.on_permission(|_| Answer::Silence);
        let turn = first.begin("Write");
        let stale = turn.wait_dialog();
        if drops {
            first.close();
        }
        second.load(&first.id);
        let dialog = second.wait("the dialog", |frame| frame["method"] == stale["method"]);
        if !drops {
            first.wait("the withdrawal", |frame| frame["method"] == "$/cancel_request");
            first.respond(&stale, Answer::choose("reject-once"));
            first.initialize(json!({}));
        }
        assert!(!world.exists("new.txt"));
        second.respond(&dialog, Answer::choose("allow-once"));
        second.wait("the answer", |frame| frame["params"]["update"]["content"]["text"] == "Done.");
        assert_eq!(world.read("new.txt"), "made");
        let ended = second.wait("the end", |frame| frame["method"] == "_session/turn_ended");
        assert_eq!(ended["params"]["result"]["stopReason"], "end_turn");
        if !drops {
            assert_eq!(turn.finish().statuses(), ["failed"], "the first client's call is closed");
        }
    }
}

#[test]
fn a_client_that_resumes_a_live_turn_learns_of_its_open_call_and_its_failure() {
    let world = World::new();
    world.model.script([write_file(), fail(402, "Not like this")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let (first, second) = (server.agent().session(), server.agent());
    first.on_permission(|_| Answer::Silence);
    first.begin("Write").wait_dialog();
    first.close();
    second.call("session/resume", json!({"sessionId": first.id, "cwd": world.project}));
    let ended = second.wait("the end", |frame| frame["method"] == "_session/turn_ended");
    assert_has(string(&ended["params"]["error"]["message"]), "Not like this");
    second.wait("the cause", |frame| {
        string(&frame["params"]["update"]["content"]["text"]).contains("Not like this")
    });
    assert_eq!(world.read("new.txt"), "made");
}

#[test]
fn a_websocket_message_past_the_limit_gets_an_error() {
    let world = World::new();
    let server = world.listen(&["--listen", BOTH[1]]);
    let client = server.agent();
    let refused = client.request("initialize", json!({"pad": "x".repeat(32 << 20)}));
    assert_has(refused.unwrap_err().message, "32 MiB");
    client.session();

    // The head of a text frame of 1 GiB, which cannot be read past.
    let mut request = upgrade(&format!("Authorization: Bearer {TOKEN}\r\n")).into_bytes();
    request.extend([&[0x81, 0xff][..], &(1_u64 << 30).to_be_bytes(), &[0; 4]].concat());
    assert_has(exchange(&server.urls[0], request), "32 MiB");
}

#[test]
fn a_dialog_with_no_client_is_never_taken_as_approved() {
    let (world, gate) = (World::new().env("CHATCLI_MCP_PERMISSION_TIMEOUT", "100ms"), Gate::new());
    world.model.script([write_file().after(&gate), say("Done.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let session = server.agent().session();
    session.begin("Write");
    gate.wait_reached();
    session.close();
    gate.release();
    eventually("the model is told", || world.model.count() == 2);
    assert!(!world.exists("new.txt"));
}

#[test]
fn a_dialog_with_no_client_holds_up_no_other_run() {
    let world = World::new();
    world.model.script([write_file(), say("Next."), say("Done.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let (lost, other) = (server.agent().session(), server.agent().session());
    lost.on_permission(|_| Answer::Silence);
    lost.begin("Write").wait_dialog();
    lost.close();
    assert_eq!(other.ask("Me now"), "Next.");

    let back = server.agent();
    back.on_permission(|_| Answer::choose("allow-once"));
    back.call("session/resume", json!({"sessionId": lost.id, "cwd": world.project}));
    back.wait("the end", |frame| frame["method"] == "_session/turn_ended");
    assert_eq!(world.read("new.txt"), "made");
}

#[test]
fn a_turn_whose_client_is_gone_or_stalled_gives_up_the_run_lock() {
    for (url, stalls) in [(BOTH[0], false), (BOTH[0], true), (BOTH[1], true)] {
        let world = World::new().env("CHATCLI_ACP_LINGER", "50ms").env("CHATCLI_ACP_PING", "300ms");
        let gate = Gate::new();
        let flood = vec!["x".repeat(100_000); if stalls { 100 } else { 1 }];
        world.model.script([say("Start").hold(&gate).chunks(flood).hang(), say("Next.")]);
        let server = world.listen(&["--listen", url, "--listen", BOTH[0]]);
        let lost = server.agent().session();
        lost.begin("Talk").wait_text("Start");
        let _paused = lost.stop_reading();
        if !stalls {
            lost.close();
        }
        gate.release();
        let next = server.connect(&server.urls[1]).initialized(json!({})).session();
        assert!(next.ask("Me now").ends_with("Next."));
    }
}

#[test]
fn a_silent_websocket_is_pinged_and_then_dropped() {
    let world = World::new().env("CHATCLI_ACP_PING", "300ms");
    let server = world.listen(&["--listen", BOTH[1]]);
    let heard = exchange(&server.urls[0], upgrade(&format!("Authorization: Bearer {TOKEN}\r\n")));
    // A ping is the bytes 0x89 and 0.
    assert_has(heard, "\r\n\r\n\u{fffd}\0");
}

#[test]
fn sigterm_answers_turns_and_exits_cleanly() {
    for url in BOTH {
        let world = World::new();
        world.model.script([say("Thinking").hang()]);
        let server = world.listen(&["--listen", url]);
        let (_stranger, session) = (socket(&server.urls[0]), server.agent().session());
        let turn = session.begin("Think");
        turn.wait_text("Thinking");
        server.signal(Signal::TERM);
        assert_eq!(turn.finish().stop(), "cancelled");
        session.wait_closed();
        assert_eq!(server.wait().code(), Some(0));
    }
}

#[test]
fn a_form_whose_client_is_gone_holds_up_no_other_run() {
    let world = World::new();
    let question = json!({"questions": [{"question": "Which?"}]});
    world.model.script([call("ask_user", question), say("Mine.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let offers = json!({"elicitation": {"form": {}}});
    let gone = server.connect(&server.urls[0]).initialized(offers).session();
    gone.on("elicitation/create", |_| Answer::Silence);
    gone.begin("Ask me").wait_request("elicitation/create");
    gone.close();
    assert_eq!(server.agent().session().ask("My turn"), "Mine.");
}
