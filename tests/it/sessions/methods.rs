//! `session/load`, `list`, `resume`, `fork`, `close` and `delete`.

use super::*;

#[test]
fn a_restart_brings_back_the_thread_its_mode_model_and_binding() {
    let world = World::new();
    world.write("a.txt", "hello");
    let calls = say("Reading.").call("read_file", json!({"file": "a.txt"}));
    world.model.script([
        calls.call("read_file", json!({"file": "gone"})),
        say("Done."),
        say("Ok."),
    ]);
    let before = world.session();
    let live = before.prompt_blocks(with_image("Look"));
    assert_eq!(live.updates("session_info_update")[0]["title"], "Look");
    before.ask("/model gpt-4.1-mini");
    before.ask("/session save work");
    before.set_mode("chat");
    before.quit();

    let (after, replay) = world.agent().load(&before.id);
    let shown = |turn: &Turn| -> Vec<_> {
        let calls = turn.calls().into_iter();
        calls
            .map(|call| {
                (call.title, call.kind, call.status, call.text, call.json["rawInput"].clone())
            })
            .collect()
    };
    assert_eq!(shown(&replay), shown(&live));
    assert_eq!(replay.statuses(), ["completed", "failed"]);
    assert_eq!((replay.user_text(), replay.text()), ("Look".into(), "Reading.Done.".into()));
    assert_eq!(replay.updates("user_message_chunk")[1]["content"]["type"], "image");
    assert_eq!(after.wait_update("current_mode_update")["currentModeId"], "chat");
    after.wait_update("available_commands_update");
    after.ask("More");
    assert_eq!(world.model.last().model, "gpt-4.1-mini");
    assert_eq!(prompts(&world, &saved("work")), ["Look", "More"]);
}

#[test]
fn an_edit_replays_as_it_was_shown_whatever_its_arguments_were_called() {
    for (tool, arguments) in [
        ("patch_file", json!({"file": "a.txt", "search": "two", "replace": "2"})),
        ("Edit", json!({"file_path": "a.txt", "old_string": "two", "new_string": "2"})),
        ("write_file", json!({"file": "a.txt", "content": " three", "append": true})),
        ("write_file", json!({"file": "new.txt", "content": "fresh"})),
    ] {
        let world = echoing();
        world.write("a.txt", "one two");
        world.model.script([call(tool, arguments.clone())]);
        let session = world.session();
        let live = session.prompt("Edit it").call();
        let replayed = world.agent().load(&session.id).1.call();
        assert!(live.diff().is_some(), "{arguments}");
        assert_eq!((replayed.diff(), &replayed.text), (live.diff(), &live.text));
    }
}

#[test]
fn a_crash_before_the_first_reply_keeps_the_thread() {
    let world = echoing();
    world.model.script([say("Working").hang()]);
    let before = world.session();
    before.begin("Start").wait_text("Working");
    eventually("the autosave", || world.exists(autosave(&before.id)));
    before.process().kill();
    let (session, replay) = world.agent().load(&before.id);
    assert_eq!(replay.user_text(), "Start");
    assert_has(session.ask("Go on"), "Go on");
}

#[test]
fn the_originals_session_joins_a_directory_when_it_is_continued_there() {
    let world = echoing();
    world.write_json(autosave("x"), &original(&["q", "a"]));
    let (agent, here) = (world.agent(), json!({"cwd": world.project}));
    assert!(listed(&agent, here.clone()).is_empty());
    agent.load("x").0.ask("more");
    assert_eq!(listed(&agent, here), ["x"]);
}

#[test]
fn the_replay_can_follow_the_response() {
    let world = echoing().env("CHATCLI_ACP_LOAD_REPLAY", "after");
    world.write_json(autosave("x"), &original(&["question", "answer"]));
    let (session, before) = world.agent().load("x");
    assert!(before.kinds().is_empty());
    assert_eq!(session.wait_update("agent_message_chunk")["content"]["text"], "answer");
}

#[test]
fn a_live_session_loads_even_without_turns_and_an_unknown_one_does_not() {
    let session = echoing().session();
    assert_eq!(session.load(&session.id).1.user_text(), "");
    for method in ["session/load", "session/resume", "session/fork"] {
        let unknown = session.request(method, json!({"sessionId": "nobody"}));
        assert_eq!(unknown.unwrap_err().code, -32002);
    }
    for method in ["session/load", "session/resume", "session/fork", "session/close"] {
        assert_eq!(session.request(method, json!({})).unwrap_err().code, -32602);
    }
}

#[test]
fn listing_filters_by_directory_and_pages() {
    let world = echoing();
    (0..120).for_each(|n| drop(world.write_json(autosave(&n.to_string()), &original(&["q", "a"]))));
    let (agent, second_root) = (world.agent(), world.home.clone());
    let session = agent.session_with(json!({"additionalDirectories": [second_root]}));
    session.ask("Fix the bug");
    agent.session_in(&world.home).ask("Elsewhere");
    let here = agent.call("session/list", json!({"cwd": world.project}));
    let [info] = array(&here["sessions"]) else { panic!("{here}") };
    assert_eq!((string(&info["sessionId"]), string(&info["title"])), (&*session.id, "Fix the bug"));
    assert_eq!(info["additionalDirectories"], json!([second_root]));
    assert_eq!(world.model.count(), 2);

    let (mut ids, mut cursor) = (Vec::new(), Value::Null);
    for _ in 0..3 {
        ids.extend(listed(&agent, json!({"cursor": cursor})));
        cursor = agent.call("session/list", json!({"cursor": cursor}))["nextCursor"].clone();
    }
    let distinct = std::collections::HashSet::<_>::from_iter(&ids).len();
    assert_eq!((ids.len(), distinct, cursor), (122, 122, Value::Null));
    for bad in [json!({"cursor": "made up"}), json!({"cwd": "relative"})] {
        assert_eq!(agent.request("session/list", bad).unwrap_err().code, -32602);
    }
}

#[test]
fn close_ends_the_turn_and_resume_goes_on_in_the_new_roots_without_a_replay() {
    let world = World::new();
    world.write("~/other/b.txt", "second root");
    let read = call("read_file", json!({"file": world.abs("~/other/b.txt")}));
    world.model.script([say("Working").hang(), read, say("Read.")]);
    let session = world.session();
    let running = session.begin("Start");
    running.wait_text("Working");
    session.method("session/close", json!({})).unwrap();
    assert_eq!(running.finish().stop(), "cancelled");
    assert_eq!(session.prompt("Anyone?").error().code, -32002);

    let mark = session.mark();
    let place = json!({"cwd": world.project, "additionalDirectories": [world.path("~/other")]});
    session.method("session/resume", place).unwrap();
    assert_lacks(json!(session.frames_from(mark)).to_string(), "message_chunk");
    world.model.allow_new_beginning();
    assert!(session.prompt("Go on").dialogs().is_empty());
    assert_has(world.model.last().text(), "Working");
    assert_has(world.model.last().last_result(), "second root");
}

#[test]
fn a_fork_goes_its_own_way_and_a_deleted_session_stays_gone() {
    let world = echoing();
    let first = world.session();
    first.ask("shared");
    let opened = first.method("session/fork", json!({"cwd": world.project})).unwrap();
    let copy =
        Session { id: string(&opened["sessionId"]).into(), opened, client: first.client.clone() };
    first.ask("left");
    copy.ask("right");
    assert_eq!(world.model.last().user_texts(), ["shared", "right"]);

    world.model.script([say("Working").hang()]);
    first.begin("slow").wait_text("Working");
    for _ in 0..2 {
        first.method("session/delete", json!({})).unwrap();
    }
    first.quit();
    assert_eq!(listed(&world.agent(), json!({})), [copy.id.as_str()]);
}

#[test]
fn reasoning_returns_after_a_reload_to_its_own_model_only() {
    let world = World::with(&wire::Messages);
    let calling = think("Secret plan.").call("list_directory", json!({}));
    world.model.script([calling, say("One."), say("Two."), say("Three.")]);
    let before = world.session();
    before.ask("first");
    before.quit();
    let (session, _) = world.agent().load(&before.id);
    session.ask("second");
    let reply = |request: usize| world.model.request(request).body["messages"][1].clone();
    assert_has(reply(2).to_string(), "Secret plan.");
    assert_eq!(reply(2), reply(1));
    session.ask("/model claude-other");
    session.ask("third");
    assert_lacks(reply(3).to_string(), "Secret plan.");
}

#[test]
fn a_rejected_image_stays_out_after_a_reload() {
    let world = echoing();
    world.model.script([fail(400, "Invalid image: could not process image")]);
    let before = world.session();
    assert_eq!(before.prompt_blocks(with_image("Look")).stop(), "end_turn");
    world.agent().load(&before.id).0.ask("And now?");
    assert_lacks(world.model.last().body.to_string(), "base64");
    assert_has(world.model.last().text(), "An image was here");
}

#[test]
fn a_server_keeps_to_the_sessions_inside_its_root() {
    let world = echoing();
    let local = world.agent();
    let (inside, outside) = (local.session(), local.session_in(&world.home));
    inside.ask("in");
    outside.ask("out");
    let root = world.project.to_string_lossy();
    let server = world.listen(&["--listen", "tcp://127.0.0.1:0", "--root", &root]);
    let agent = server.agent();
    assert_eq!(listed(&agent, json!({})), [inside.id.as_str()]);
    for method in ["session/load", "session/resume", "session/fork", "session/delete"] {
        let params = json!({"sessionId": outside.id, "cwd": world.project});
        assert_has(agent.request(method, params).unwrap_err().message, "--root");
    }
}
