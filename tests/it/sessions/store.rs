//! Files: the original's, ours, damaged ones, and a disk that refuses.

use super::*;

fn load_error(world: &World, client: &Client, id: &str) -> RpcError {
    let params = json!({"sessionId": id, "cwd": world.project, "mcpServers": []});
    client.request("session/load", params).unwrap_err()
}

#[test]
fn the_originals_files_load_replay_and_continue() {
    let world = echoing();
    world.copy_fixture("chatcli-home/sessions", "~/.chatcli/sessions");
    let agent = world.agent();
    let cases: [(_, _, _, &[_]); 3] = [
        (
            "3f2b8c1e-7a54-4d09-9c6e-51d0a7b4e8f2",
            "Why does the invoice total come out one cent short for three equal shares?Thanks. What should it return?",
            "I will read the split function first.",
            &["Read src/split.py read completed", "Read src/missing.py read failed"],
        ),
        (
            "release-2.4",
            "Which migration is still open?",
            "São Paulo office & billing",
            &["List migrations read completed"],
        ),
        (
            "old_notes",
            "What does idempotent mean for a payment API?",
            "charges the customer once",
            &[],
        ),
    ];
    for (id, user, answer, calls) in cases {
        let (session, replay) = agent.load(id);
        assert_eq!(replay.user_text(), user);
        assert_has(replay.text(), answer);
        assert_lacks(replay.text(), "<");
        let shown = replay.calls().into_iter();
        let shown: Vec<_> =
            shown.map(|call| [call.title, call.kind, call.status].join(" ")).collect();
        assert_eq!(shown, calls);
        assert_eq!(session.ask("go on"), "re: go on");
        assert_has(world.model.last().text(), answer);
        assert_lacks(world.model.last().text(), "ACTIVE MODE");
    }
    // What we do not use is still there for the original.
    let named = world.read_json(saved("release-2.4"));
    assert_eq!(named["title"], "Release 2.4 planning");
    assert_eq!(array(&named["agent_history"]).len(), 2);
    assert_eq!(array(&named["chat_history"]).len(), 7);
    assert_eq!(world.read_json(autosave(cases[0].0))["chat_history"][4]["error_code"], "ENOENT");
}

#[test]
fn every_released_format_opens() {
    let world = echoing();
    world.copy_fixture("session-formats", "~/.chatcli/sessions");
    let (session, replay) = world.agent().load("format-1");
    assert_eq!(session.opened["modes"]["currentModeId"], "chat");
    assert_eq!(replay.user_text(), "Hello/review 42");
    assert_eq!(
        (replay.call().title, replay.thoughts()),
        ("Read a.txt".into(), "Look first.".into())
    );
    session.ask("next");
    let request = world.model.last();
    assert_eq!(request.model, "gpt-4.1");
    assert_has(request.user_texts()[0], "They greeted.");
    assert_lacks(request.text(), "Hello");
}

/// If this fails, a type that is stored has changed its shape, and released files would lose it.
#[test]
fn every_stored_fact_and_unknown_key_survives_a_load_and_a_save() {
    let world = echoing();
    world.copy_fixture("session-formats", "~/.chatcli/sessions");
    let mut old = world.read_json(autosave("format-1"));
    old["chat_history"][1]["acp"]["from_a_later_release"] = json!(true);
    let usage = json!({"input": 1, "cache_read": 2, "cache_write": 3, "output": 5, "reasoning": 4,
        "estimated": true, "charged": 0.5});
    let account = json!({"requests": 2, "usage": usage, "dollars": 0.5, "unpriced": 1});
    old["acp"]["spend"] =
        json!({"models": {"OPENAI:o3": account}, "since": "2026-01-02T03:04:05Z"});
    old["acp"]["choice"] =
        json!({"provider": "OPENAI", "model": "o3", "effort": "high", "max_tokens": 900});
    old["acp"]["approval"] = json!({"level": "plan", "allowed": ["make"], "hosts": []});
    old["acp"]["binding"] = json!({"name": "work", "stamp": null, "behind": true});
    world.write_json(autosave("format-1"), &old);
    world.agent().load("format-1").0.ask("/help");
    let new = world.read_json(autosave("format-1"));
    assert_eq!(new["acp"]["cwd"], json!(world.project));
    for key in [
        "/chat_history",
        "/acp_earlier",
        "/acp/mode",
        "/acp/choice",
        "/acp/approval",
        "/acp/spend",
        "/acp/binding/name",
    ] {
        assert_eq!(new.pointer(key), old.pointer(key), "{key}");
    }
}

#[test]
fn unreadable_settings_do_not_cost_the_conversation() {
    let world = echoing();
    let mut file = original(&["q", "a"]);
    file["acp"] = json!({"format": 1, "mode": "plan", "choice": {"effort": "extreme"},
        "spend": {"models": {"m": {"dollars": null}}}, "binding": 1, "additional_directories": null});
    world.write_json(autosave("x"), &file);
    let (session, replay) = world.agent().load("x");
    assert_eq!((replay.user_text(), session.ask("next")), ("q".into(), "re: next".into()));
}

#[test]
fn a_write_that_fails_half_way_leaves_the_last_save_whole() {
    let world = echoing();
    let mut limited = world.program("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 32; exec \"$0\" acp"]).arg(World::binary());
    let session = world.start_command(limited).initialized(json!({})).session();
    session.ask("one");
    assert_has(session.ask(&"long ".repeat(8000)), "could not be saved");
    assert_has(session.ask("three"), "re: three");
    assert_eq!(prompts(&world, &autosave(&session.id)), ["one"]);
    assert_eq!(world.files("~/.chatcli/sessions").len(), 1);
}

#[test]
fn an_autosave_is_private_and_in_the_originals_shape() {
    let world = World::new();
    world.write("a.txt", "hello");
    world.model.script([call("read_file", json!({"file": "a.txt"})), say("It greets.")]);
    let session = world.session();
    session.ask("  What is\n in a.txt?");
    let (path, file) = (autosave(&session.id), world.read_json(autosave(&session.id)));
    assert_eq!((world.mode(&path), world.mode("~/.chatcli/sessions")), (0o600, 0o700));
    assert_eq!((&file["version"], &file["title"]), (&json!(2), &json!("What is in a.txt?")));
    let call = &file["chat_history"][1]["tool_calls"][0];
    assert_eq!(
        (&call["name"], &call["arguments"]),
        (&json!("read_file"), &json!({"file": "a.txt"}))
    );
    assert_eq!(file["chat_history"][2]["tool_call_id"], call["id"]);
}

#[test]
fn a_broken_history_is_repaired_for_the_model() {
    let world = echoing();
    let call = |id: &str| json!({"id": id, "name": "@coder", "arguments": null});
    let result = |id: &str| json!({"role": "tool", "content": "", "tool_call_id": id});
    let history = json!([
        result("orphan"),
        {"role": "assistant", "content": " ", "tool_calls": [call("a"), call("a"), call("")]},
        {"role": "user", "content": "line\u{2028}separator", "images": null, "meta": null},
        result("a"),
        {"role": "assistant", "content": "", "tool_calls": null},
        result("a"),
        {"role": "user", "content": "SECURITY BLOCK: no"},
        {"role": "assistant", "tool_calls": [call("a"), call("functions.x:0")]},
    ]);
    world.write(autosave("x"), format!("\u{feff}{history:#}").replace('\n', "\r\n"));
    let (session, replay) = world.agent().load("x");
    assert_eq!(replay.user_text(), "line\u{2028}separator");
    session.ask("one");
    session.ask("two");
    let (first, second) = (world.model.request(0), world.model.request(1));
    assert_eq!(first.results().len(), 5);
    assert!(array(&second.body["messages"]).starts_with(array(&first.body["messages"])));
    session.set_mode("chat");
    assert_eq!(session.ask("three"), "re: three");
    assert!(world.model.last().results().is_empty());
}

#[test]
fn damaged_and_newer_files_are_named_skipped_and_left_alone() {
    let world = echoing();
    let session = world.session();
    session.ask("hello");
    let whole = world.read(autosave(&session.id));
    let cases = [
        ("cut", &whole[..whole.len() - 20], "damaged"),
        ("empty", "", "damaged"),
        ("unversioned", r#"{"chat_history": []}"#, "damaged"),
        ("numbers", "[1]", "damaged"),
        ("newer", &whole.replace(r#""format":1"#, r#""format":3"#), "newer format"),
    ];
    for (id, content, cause) in cases {
        world.write(autosave(id), content);
        let error = load_error(&world, &session, id);
        assert_has(&error.message, format!("mcp-{id}.json"));
        assert_has(&error.message, cause);
        assert_has(session.ask(&format!("/session save mcp-{id}")), cause);
        assert_eq!(world.read(autosave(id)), content);
    }
    let sparse = std::fs::File::create(world.path(autosave("huge"))).unwrap();
    sparse.set_len((1 << 30) + 1).unwrap();
    assert_has(load_error(&world, &session, "huge").message, "over the limit of 1 GiB");
    assert_eq!(listed(&session, json!({})), [session.id.as_str()]);

    world.write(autosave(&session.id), "edited by hand");
    assert_has(session.ask("again"), "could not be saved");
    assert_eq!(world.read(autosave(&session.id)), "edited by hand");
}

#[test]
fn no_id_or_name_leaves_the_directory() {
    let world = echoing();
    world.write_json("~/.chatcli/outside.json", &original(&["a", "b"]));
    let session = world.session();
    session.ask("hello");
    for name in
        ["../outside", "x/../../outside", &world.abs("~/.chatcli/outside"), ".x", &"n".repeat(300)]
    {
        assert_eq!(load_error(&world, &session, name).code, -32602);
        assert!(session.request("session/delete", json!({"sessionId": name})).is_err());
        for verb in ["save", "load", "attach", "delete", "fork"] {
            assert_has(session.ask(&format!("/session {verb} {name}")), "not a session name");
        }
    }
    assert_eq!(world.read_json("~/.chatcli/outside.json"), original(&["a", "b"]));
}

#[test]
fn a_name_that_would_expire_is_refused() {
    let world = echoing();
    let session = world.session();
    session.ask("hello");
    for command in ["save mcp-notes", "fork autosave-1", "attach mcp-notes"] {
        assert_has(session.ask(&format!("/session {command}")), "which expire");
    }
}

#[test]
fn saving_over_another_conversation_keeps_that_one() {
    let world = echoing();
    let session = world.session();
    for line in ["precious", "/session save x", "/newsession", "other"] {
        session.ask(line);
    }
    let answer = session.ask("/session save x");
    assert_eq!(prompts(&world, &saved(answer.rsplit('`').nth(1).unwrap())), ["precious"]);
    assert_lacks(session.ask("/session save x"), "kept as");
}

#[test]
fn saving_over_a_conversation_that_began_alike_keeps_it_even_without_autosaves() {
    let world = echoing().env("CHATCLI_SESSION_AUTOSAVE", "off");
    let session = world.session();
    for line in ["hi", "precious", "/session save x", "/newsession", "hi", "other"] {
        session.ask(line);
    }
    let answer = session.ask("/session save x");
    assert_eq!(prompts(&world, &saved(answer.rsplit('`').nth(1).unwrap())), ["hi", "precious"]);
}

#[test]
fn starting_afresh_keeps_a_conversation_whose_named_file_was_replaced() {
    let world = echoing();
    let session = world.session();
    session.ask("precious");
    session.ask("/session save x");
    world.write_json(saved("x"), &original(&["other", "reply"]));
    let answer = session.ask("/newsession");
    assert_eq!(prompts(&world, &saved(answer.rsplit('`').nth(1).unwrap())), ["precious"]);
}

#[test]
fn an_open_thread_outlasts_the_quota_and_the_loss_of_its_file() {
    let world = echoing().env("CHATCLI_SESSION_AUTOSAVE_KEEP", "1");
    let agent = world.agent();
    let first = agent.session();
    first.ask("precious");
    agent.session().ask("other");
    std::fs::remove_file(world.path(autosave(&first.id))).expect("the quota spares an open thread");
    agent.call("session/close", json!({"sessionId": first.id}));
    assert_eq!(prompts(&world, &autosave(&first.id)), ["precious"]);
}

#[test]
fn a_redo_that_cannot_be_saved_can_be_done_again_after_a_restart() {
    let world = echoing();
    let session = world.session();
    for line in ["one", "precious", "/undo"] {
        session.ask(line);
    }
    world.sh("mv ~/.chatcli/sessions ~/away && touch ~/.chatcli/sessions");
    assert_has(session.ask("/redo"), "could not be saved");
    world.sh("rm ~/.chatcli/sessions && mv ~/away ~/.chatcli/sessions");
    let (loaded, _) = world.agent().load(&session.id);
    loaded.ask("/redo");
    assert_eq!(prompts(&world, &autosave(&session.id)), ["one", "precious"]);
}

#[test]
fn every_turn_warns_while_the_disk_refuses_and_turns_go_on() {
    let world = echoing();
    world.write("~/.chatcli/sessions", "a file in the directory's place");
    let session = world.session();
    assert_has(session.ask("one"), "could not be saved");
    let second = session.ask("two");
    assert_has(&second, "re: two");
    assert_eq!(second.matches("could not be saved").count(), 1);
    // The conversation has no other copy, so it is not cleared.
    assert_lacks(session.ask("/newsession"), "Started a new");
    std::fs::remove_file(world.path("~/.chatcli/sessions")).unwrap();
    assert_eq!(session.ask("three"), "re: three");
    assert_eq!(prompts(&world, &autosave(&session.id)), ["one", "two", "three"]);
}

#[test]
fn autosave_can_be_off_and_the_history_capped() {
    let world =
        echoing().env("CHATCLI_MCP_SESSION_AUTOSAVE", "OFF").env("CHATCLI_MCP_MAX_HISTORY", "2");
    let session = world.session();
    for prompt in ["one", "two", "three"] {
        session.ask(prompt);
    }
    assert_eq!(world.model.last().user_texts(), ["two", "three"]);
    assert!(world.files("~/.chatcli/sessions").is_empty());
}
