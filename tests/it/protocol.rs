//! The protocol. One suite runs over stdio, TCP and WebSocket.

use crate::support::*;

macro_rules! over_every_transport {
    ($($test:ident),* $(,)?) => {
        over_every_transport!(@one stdio Pipes $($test)*);
        over_every_transport!(@one tcp Tcp $($test)*);
        over_every_transport!(@one websocket WebSocket $($test)*);
    };
    (@one $module:ident $transport:ident $($test:ident)*) => {
        mod $module {
            use super::{Transport, World, json};
            $(#[test]
            fn $test() {
                let world = World::new();
                super::$test(&world, &world.start(Transport::$transport).initialized(json!({})));
            })*
        }
    };
}

over_every_transport![
    initialize_describes_the_agent,
    a_bad_frame_gets_its_error_and_the_connection_goes_on,
    bad_params_are_refused_by_name,
    ids_come_back_as_sent,
    harmless_noise_gets_no_reply,
    a_new_session_offers_modes_and_then_commands,
    pipelined_requests_are_answered_in_order,
    a_turn_streams_asks_and_edits,
    a_second_prompt_is_rejected_and_the_first_goes_on,
    a_cancel_in_the_same_write_as_its_prompt_is_not_lost,
    cancel_request_stops_a_prompt,
    a_dialog_answer_is_read_leniently,
    sessions_are_listed_loaded_resumed_closed_and_deleted,
    closing_a_busy_session_cancels_it,
    a_prompt_in_the_same_write_as_a_close_or_delete_does_not_run,
    a_load_in_the_same_write_as_a_close_finds_the_saved_session,
    an_unknown_session_is_not_found_and_closing_it_succeeds,
    a_session_that_cannot_be_read_is_an_internal_error,
    text_crosses_intact,
];

fn initialize_describes_the_agent(_: &World, client: &Client) {
    for params in [
        json!({}),
        json!({"protocolVersion": 65535}),
        json!({"protocolVersion": 1, "unknown": [1]}),
    ] {
        let agent = client.call("initialize", params);
        assert_eq!(agent["protocolVersion"], 1);
        assert_eq!(agent["agentInfo"]["name"], "chatcli");
        assert_eq!(agent["agentInfo"]["version"], env!("CARGO_PKG_VERSION"));
        let abilities = &agent["agentCapabilities"];
        assert_eq!(abilities["loadSession"], true);
        assert_eq!(abilities["promptCapabilities"]["embeddedContext"], true);
        // JetBrains parses strictly, and Zed sends one root unless several are advertised.
        let sessions = abilities["sessionCapabilities"].as_object().unwrap();
        assert!(sessions.values().all(Value::is_object), "{sessions:?}");
        assert!(sessions.contains_key("additionalDirectories"), "{sessions:?}");
        // The registry wants a way to log in; a terminal login is only for clients that offer one.
        let methods = array(&agent["authMethods"]);
        assert!(
            !methods.is_empty() && methods.iter().all(|method| method["type"] != "terminal"),
            "{methods:?}"
        );
    }
}

fn a_bad_frame_gets_its_error_and_the_connection_goes_on(_: &World, client: &Client) {
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":"deep","method":"session/prompt","params":{}{}}}"#,
        "[".repeat(50_000),
        "]".repeat(50_000)
    );
    let cases: [(&[u8], &[i64], Value); 10] = [
        (b"{not json", &[-32700], Value::Null),
        (br#"{"jsonrpc":"2.0","id":1,"method":"initialize""#, &[-32700], Value::Null),
        (
            br#"[{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}]"#,
            &[-32600],
            Value::Null,
        ),
        (br#"["2.0",1,"initialize",{}]"#, &[-32600], Value::Null),
        (b"42", &[-32600, -32700], Value::Null),
        (br#"{"jsonrpc":"2.0","id":"no-method"}"#, &[-32600], json!("no-method")),
        (
            br#"{"id":"no-version","method":"initialize","params":{}}"#,
            &[-32600],
            json!("no-version"),
        ),
        (br#"{"jsonrpc":"2.0","id":"a","method":"no/such"}"#, &[-32601], json!("a")),
        (br#"{"jsonrpc":"2.0","id":"b","method":"_vendor/x","params":{}}"#, &[-32601], json!("b")),
        (deep.as_bytes(), &[-32602], json!("deep")),
    ];
    for (frame, codes, id) in cases {
        let (mark, shown) = (client.mark(), format!("{:.80}", String::from_utf8_lossy(frame)));
        client.send_bytes([frame, b"\n"].concat());
        client.initialize(json!({}));
        let (_, reply) = client.wait_from(mark, &shown, |frame| frame.get("error").is_some());
        assert!(codes.contains(&reply["error"]["code"].as_i64().unwrap()), "{shown} got {reply}");
        assert_eq!(reply["id"], id, "{shown}");
    }
}

fn bad_params_are_refused_by_name(world: &World, client: &Client) {
    let (id, hello) = (client.session().id, json!([{"type": "text", "text": "hello"}]));
    let cases = [
        ("session/prompt", json!({"prompt": hello}), "sessionId"),
        ("session/prompt", json!({"sessionId": 7, "prompt": hello}), ""),
        ("session/prompt", json!({"sessionId": id, "prompt": "hello"}), ""),
        ("session/prompt", json!({"sessionId": id}), "prompt"),
        ("session/prompt", json!([1, 2]), ""),
        ("session/set_mode", json!({"sessionId": id, "modeId": "turbo"}), "turbo"),
        (
            "session/set_config_option",
            json!({"sessionId": id, "configId": "volume", "value": "11"}),
            "volume",
        ),
        ("session/new", json!({"cwd": "relative/path", "mcpServers": []}), "relative/path"),
        ("session/new", json!({"cwd": world.abs("missing"), "mcpServers": []}), "missing"),
        ("session/new", json!({"cwd": 5}), ""),
        ("session/new", json!({"cwd": "é/".repeat(9000)}), "is not the absolute path"),
        ("session/new", json!({"additionalDirectories": vec![&world.project; 257]}), "256"),
    ];
    for (method, params, named) in cases {
        let error = client.request(method, params.clone()).expect_err(&params.to_string());
        assert_eq!(error.code, -32602, "{method} {params}: {error:?}");
        assert_has(error.message, named);
    }
    assert_eq!(world.model.count(), 0);
}

fn ids_come_back_as_sent(_: &World, client: &Client) {
    for id in [
        json!(0),
        json!(-1),
        json!(u64::MAX),
        json!(""),
        json!("a\"b\\é\n"),
        json!(1.5),
        Value::Null,
    ] {
        let pending = Pending { id: id.clone(), mark: client.mark() };
        client
            .send_all(&[json!({"jsonrpc": "2.0", "id": id, "method": "initialize", "params": {}})]);
        assert!(client.finish(&pending).outcome.is_ok(), "{id}");
    }
}

fn harmless_noise_gets_no_reply(_: &World, client: &Client) {
    let pending = Pending { id: json!("crlf"), mark: client.mark() };
    client.send_bytes("\n\r\n   \n");
    client.notify("no/such", json!({}));
    client.notify("session/cancel", json!({"sessionId": "nope"}));
    client.notify("session/cancel", json!("ill-typed"));
    client.notify("$/cancel_request", json!({"requestId": 12345}));
    client.send_all(&[json!({"jsonrpc": "2.0", "id": "never-asked", "result": {}})]);
    // JetBrains adds a top-level `type`.
    client.send_bytes("{\"type\":\"x\",\"jsonrpc\":\"2.0\",\"id\":\"crlf\",\"method\":\"initialize\",\"params\":{}}\r\n");
    let seen = client.finish(&pending);
    assert!(seen.outcome.is_ok() && seen.frames.is_empty(), "{seen:?}");
}

fn a_new_session_offers_modes_and_then_commands(world: &World, client: &Client) {
    let created = client.finish(&client.send("session/new", json!({"cwd": world.project})));
    assert_eq!(created.kinds(), [""; 0], "Zed drops an update that precedes the response");
    let opened = created.outcome.unwrap();
    let session = Session {
        id: string(&opened["sessionId"]).into(),
        opened: opened.clone(),
        client: client.clone(),
    };
    let modes: Vec<_> =
        array(&opened["modes"]["availableModes"]).iter().map(|mode| string(&mode["id"])).collect();
    assert_eq!(
        (modes, string(&opened["modes"]["currentModeId"])),
        (vec!["coder", "chat", "agent"], "coder")
    );

    let mut sent = 0;
    let commands = session.wait_update_from(0, "available_commands_update", |_| {
        sent += 1;
        sent == 2 // Zed also drops one that comes hard upon the response.
    });
    let names: Vec<_> = array(&commands["availableCommands"])
        .iter()
        .map(|command| string(&command["name"]))
        .collect();
    assert!(
        ["coder", "chat", "agent", "run", "help"].iter().all(|name| names.contains(name)),
        "{names:?}"
    );

    assert_eq!(session.method("session/set_mode", json!({"modeId": "chat"})), Ok(json!({})));
    assert_eq!(session.wait_update("current_mode_update")["currentModeId"], "chat");
    let set = session
        .method("session/set_config_option", json!({"configId": "mode", "value": "agent"}))
        .unwrap();
    assert_eq!(array(&set["configOptions"]).len(), array(&opened["configOptions"]).len());
    for option in array(&set["configOptions"]) {
        assert_has(option["options"].to_string(), option["currentValue"].to_string());
    }
    session.wait_update_from(0, "current_mode_update", |update| update["currentModeId"] == "agent");
}

fn pipelined_requests_are_answered_in_order(_: &World, client: &Client) {
    let session = client.session();
    let request = |n: usize| {
        client.prepare(
            "session/set_mode",
            json!({"sessionId": session.id, "modeId": (["chat", "coder"][n % 2])}),
        )
    };
    let (frames, pending): (Vec<_>, Vec<_>) = (0..200).map(request).unzip();
    client.send_all(&frames);
    let seen = client.finish(&pending[199]);
    let answered: Vec<_> = seen.frames.iter().filter_map(|frame| frame.get("id")).collect();
    assert_eq!(answered, pending[..199].iter().map(|request| &request.id).collect::<Vec<_>>());
}

fn a_turn_streams_asks_and_edits(world: &World, client: &Client) {
    let gate = Gate::new();
    let write = json!({"file": "a.txt", "content": "new\n"});
    world.model.script([
        think("Simple.").text("Writing").hold(&gate).call("write_file", write),
        say("Done."),
    ]);
    let running = client.session().begin("make a.txt");
    running.wait_text("Writing");
    gate.release();
    let turn = running.finish();
    assert_eq!(
        (turn.stop(), turn.thoughts().trim(), turn.dialogs().len()),
        ("end_turn", "Simple.", 1)
    );
    assert!(turn.text().ends_with("Done."), "{}", turn.text());
    assert_eq!(turn.call().statuses, ["pending", "in_progress", "completed"]);
    assert_eq!(world.read("a.txt"), "new\n");
}

fn a_second_prompt_is_rejected_and_the_first_goes_on(world: &World, client: &Client) {
    let (gate, session) = (Gate::new(), client.session());
    world.model.script([say("one").hold(&gate), say("two")]);
    let first = session.begin("first");
    let overlap = session.prompt("overlap");
    assert_eq!(overlap.error().code, -32600);
    assert_has(&overlap.error().message, &session.id);
    gate.release();
    assert_eq!((first.finish().text(), session.ask("next")), ("one".into(), "two".into()));
    assert_lacks(world.model.last().text(), "overlap");
}

fn a_cancel_in_the_same_write_as_its_prompt_is_not_lost(world: &World, client: &Client) {
    world.model.otherwise(|_| say("thinking").hang());
    let session = client.session().id;
    for _ in 0..10 {
        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": "go"}]});
        let (prompt, pending) = client.prepare("session/prompt", params);
        client.send_all(&[
            prompt,
            json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}),
        ]);
        assert_eq!(client.finish(&pending).stop(), "cancelled");
    }
}

fn cancel_request_stops_a_prompt(world: &World, client: &Client) {
    let gate = Gate::new();
    world.model.script([say("thinking").hold(&gate)]);
    let running = client.session().begin("go");
    gate.wait_reached();
    client.notify("$/cancel_request", json!({"requestId": running.pending.id}));
    assert_eq!(running.finish().stop(), "cancelled");
    gate.wait_abandoned();
}

fn a_dialog_answer_is_read_leniently(world: &World, client: &Client) {
    client.on_permission(|_| Answer::Silence);
    let allow = json!({"outcome": {"outcome": "selected", "optionId": "allow-once"}});
    let answers = [
        ("a.txt", json!({"result": allow, "error": null, "type": "x"}), true),
        ("b.txt", json!({"error": {"code": 1, "message": "broke", "stack": "..."}}), false),
        (
            "c.txt",
            json!({"result": {"outcome": {"outcome": "selected", "optionId": "maybe"}}}),
            false,
        ),
        ("d.txt", json!({"result": "yes"}), false),
    ];
    let session = client.session();
    for (file, mut answer, allowed) in answers {
        world.model.script([call("write_file", json!({"file": file, "content": "x"})), say("ok")]);
        let running = session.begin("write");
        (answer["jsonrpc"], answer["id"]) = (json!("2.0"), running.wait_dialog()["id"].clone());
        client.send_bytes(format!("{answer}\n"));
        assert_eq!(
            (running.finish().stop(), world.exists(file)),
            ("end_turn", allowed),
            "{answer}"
        );
    }
}

fn sessions_are_listed_loaded_resumed_closed_and_deleted(world: &World, client: &Client) {
    world.model.script([say("Hello.")]);
    let session = client.session();
    session.ask("Greet me");
    let listed = client.call("session/list", json!({}));
    assert_eq!(
        (&listed["sessions"][0]["sessionId"], &listed["sessions"][0]["cwd"]),
        (&json!(session.id), &json!(world.project))
    );
    assert_eq!(
        client.call("session/list", json!({"cwd": "/no/such/project"}))["sessions"],
        json!([])
    );

    assert_eq!(session.method("session/close", json!({})), Ok(json!({})));
    let (loaded, replay) = client.load(&session.id);
    assert!(loaded.opened.is_object());
    assert_eq!((replay.user_text().trim(), replay.text().trim()), ("Greet me", "Hello."));
    let resumed = client.finish(
        &client.send("session/resume", json!({"sessionId": session.id, "cwd": world.project})),
    );
    assert!(resumed.outcome.is_ok() && resumed.text().is_empty(), "{resumed:?}");

    assert_eq!(session.method("session/delete", json!({})), Ok(json!({})));
    assert_eq!(client.call("session/delete", json!({"sessionId": "never-existed"})), json!({}));
    assert_eq!(client.call("session/list", json!({}))["sessions"], json!([]));
}

fn closing_a_busy_session_cancels_it(world: &World, client: &Client) {
    world.model.script([say("thinking").hang()]);
    let session = client.session();
    let running = session.begin("go");
    running.wait_text("thinking");
    session.method("session/close", json!({})).unwrap();
    assert_eq!(running.finish().stop(), "cancelled");
}

fn text_crosses_intact(world: &World, client: &Client) {
    let odd = "quote\" slash\\ tab\t nul\0 line\u{2028}sep 日本語 🦀";
    let pieces: Vec<_> = (0..2000).map(|n| format!("{n}{odd}\n")).collect();
    world.model.script([Reply::default().chunks(&pieces), say("ok")]);
    let session = client.session();
    assert!(session.ask(odd) == pieces.concat(), "the relayed text differs");
    assert_has(world.model.last().last_user(), odd);

    // JavaScript editors cut strings in the middle of an emoji.
    let session = client.session();
    let (prompt, pending) = client.prepare(
        "session/prompt",
        json!({"sessionId": session.id, "prompt": [{"type": "text", "text": "half HALF"}]}),
    );
    client.send_bytes(prompt.to_string().replace("HALF", r"\ud83d") + "\n");
    assert_eq!(client.finish(&pending).stop(), "end_turn");
}

/// Not over WebSocket, where RFC 6455 has the endpoint close the connection for either.
#[test]
fn a_line_that_is_too_long_or_not_utf8_gets_an_error_and_the_connection_goes_on() {
    for transport in [Transport::Pipes, Transport::Tcp] {
        let client = World::new().start(transport).initialized(json!({}));
        client.send_bytes([&vec![b'x'; (32 << 20) + 1][..], b"\n"].concat());
        let refusal = client.wait("the refusal", |frame| frame.get("error").is_some());
        assert_has(string(&refusal["error"]["message"]), "32");
        client.send_bytes(b"{\"jsonrpc\":\"2.0\",\"id\":\"x\",\"method\":\"\xff\xfe\"}\n");
        client.wait("a parse error", |frame| frame["error"]["code"] == -32700 && *frame != refusal);
        client.session();
    }
}

#[test]
fn stdio_may_be_sockets_as_node_gives_them() {
    let world = World::new();
    world.model.script([say("Hello.")]);
    let client = world.start(Transport::SocketPair).initialized(json!({}));
    assert_eq!(client.session().ask("hi"), "Hello.");
    client.quit();
}

const SMOKE_TEST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}"#;

#[test]
fn a_piped_request_is_answered_before_exit() {
    let world = World::bare().env("CHATCLI_ENV", "dev").env("LOG_LEVEL", "debug");
    for input in [format!("{SMOKE_TEST}\n"), SMOKE_TEST.into(), format!("\u{feff}{SMOKE_TEST}\r\n")]
    {
        let reply: Value =
            serde_json::from_str(&world.run_with_input(&["acp"], &*input).ok()).unwrap();
        assert_eq!(reply["result"]["protocolVersion"], 1, "{input:?} got {reply}");
    }
}

#[test]
fn stdio_may_be_files() {
    let world = World::bare();
    world.write("in", format!("{SMOKE_TEST}\n"));
    world.sh(&format!("'{}' acp <in >out", World::binary().display()));
    assert_eq!(world.read_json("out")["result"]["protocolVersion"], 1);
}

#[test]
fn a_terminal_login_is_offered_only_to_a_client_that_can_run_one() {
    let client = World::bare().start(Transport::Pipes);
    let methods = client.initialize(json!({"auth": {"terminal": true}}))["authMethods"].clone();
    assert!(array(&methods).iter().any(|method| method["type"] == "terminal"), "{methods}");
    assert!(array(&methods).iter().any(|method| method.get("type").is_none()), "{methods}");
}

fn a_prompt_in_the_same_write_as_a_close_or_delete_does_not_run(world: &World, client: &Client) {
    for method in ["session/close", "session/delete"] {
        let id = client.session().id;
        let (ending, ended) = client.prepare(method, json!({"sessionId": id}));
        let words = json!([{"type": "text", "text": "late"}]);
        let (prompt, answered) =
            client.prepare("session/prompt", json!({"sessionId": id, "prompt": words}));
        client.send_all(&[ending, prompt]);
        assert_eq!(client.finish(&answered).error().code, -32002);
        assert_eq!(client.finish(&ended).outcome, Ok(json!({})));
    }
    assert_eq!(world.model.count(), 0);
}

fn a_load_in_the_same_write_as_a_close_finds_the_saved_session(world: &World, client: &Client) {
    world.model.script([say("One."), say("Two.")]);
    let session = client.session();
    session.ask("first");
    let params = json!({"sessionId": session.id, "cwd": world.project});
    let (close, _) = client.prepare("session/close", params.clone());
    let (load, loaded) = client.prepare("session/load", params);
    client.send_all(&[close, load]);
    assert_eq!(client.finish(&loaded).text(), "One.");
    assert_eq!(session.ask("second"), "Two.");
}

fn an_unknown_session_is_not_found_and_closing_it_succeeds(world: &World, client: &Client) {
    let params = json!({
        "sessionId": "nope", "cwd": world.project, "prompt": [],
        "modeId": "chat", "configId": "mode", "value": "chat",
    });
    for method in ["prompt", "set_mode", "set_config_option", "load", "resume", "fork"] {
        let pending = client.send(&format!("session/{method}"), params.clone());
        let (_, response) =
            client.wait_from(pending.mark, method, |frame| frame["id"] == pending.id);
        assert_eq!(response["error"]["code"], -32002, "{response}");
        assert_eq!(response["error"]["data"], json!({"sessionId": "nope"}));
    }
    let open = client.session().id;
    for id in [&open, &open, "nope"] {
        assert_eq!(client.call("session/close", json!({"sessionId": id})), json!({}));
    }
}

fn a_session_that_cannot_be_read_is_an_internal_error(world: &World, client: &Client) {
    world.write("~/.chatcli/sessions/mcp-cut.json", r#"{"version": 2, "chat_history": ["#);
    for method in ["session/load", "session/resume", "session/fork"] {
        let params = json!({"sessionId": "cut", "cwd": world.project});
        let error = client.request(method, params).unwrap_err();
        assert_eq!(error.code, -32603);
        assert_has(error.message, "mcp-cut.json");
    }
}

#[test]
fn a_log_that_stalls_holds_up_nothing_and_is_complete_once_it_is_read() {
    let world = World::new().env("LOG_LEVEL", "debug");
    world.sh("mkfifo log");
    world.set_env("LOG_FILE", world.path("log"));
    world.model.script([say("ok")]);
    // Opening a FIFO to write blocks until someone opens it to read.
    let session = world.session();
    assert_eq!(session.ask("hello"), "ok");
    let log = std::fs::File::open(world.path("log")).unwrap();
    session.quit();
    let log = std::io::read_to_string(log).unwrap();
    for method in ["initialize", "session/new", "session/prompt"] {
        assert_has(&log, method);
    }
}
