//! Dialogs: their choices, what "always" saves, and how each outcome is told.

use super::*;

#[test]
fn a_dialog_shows_what_would_happen_and_why_under_the_announced_id() {
    let world = World::new();
    let session = world.session();
    let turn = attempt(&world, &session, write("a"));
    assert_eq!(options(&turn), ["allow-once", "allow-always", "reject-once", "reject-always"]);
    assert_eq!(
        turn.dialogs()[0]["options"][1]["name"],
        "Always allow “@coder write” in every project"
    );
    let shown = &turn.dialogs()[0]["toolCall"];
    assert_eq!((string(&shown["toolCallId"]), string(&shown["kind"])), (&*turn.call().id, "edit"));
    assert_eq!(shown["content"][0]["newText"], "written\n");

    world.write("old/file", "");
    session.choose("allow-always");
    let line = format!("echo {}; rm -r old", "long ".repeat(100));
    let turn = attempt(&world, &session, run(&line));
    assert_eq!((turn.dialogs().len(), options(&turn)), (1, vec!["allow-once", "reject-once"]));
    assert_has(turn.dialogs()[0]["toolCall"]["content"].to_string(), &line);
    assert_has(turn.dialog_reason(), "deletes a whole directory tree");
    assert!(!world.exists("old") && !world.exists(USER_FILE));
}

#[test]
fn a_dialog_repeats_only_what_its_title_may_not_show() {
    let world = World::new();
    let session = refusing(&world);
    let remember = |arguments| call("memory", arguments);
    for (call, words, is_repeated) in [
        (run("touch a"), "touch a", false),
        (run("touch a\ntouch b"), "touch b", true),
        (call("proc", json!({"cmd": "start", "command": "touch a"})), "touch a", true),
        (remember(json!({"cmd": "remember", "content": "Cats purr"})), "Cats purr", false),
        (
            remember(json!({"cmd": "remember", "content": "Cats purr".repeat(40)})),
            "Cats purr",
            true,
        ),
    ] {
        let turn = attempt(&world, &session, call);
        let shown = &turn.dialogs()[0]["toolCall"];
        assert_has(string(&shown["title"]), words);
        assert_eq!(shown["content"].to_string().contains(words), is_repeated, "{shown}");
    }
}

#[test]
fn a_reason_names_a_command_only_if_it_is_one_of_several() {
    let world = World::new();
    let session = refusing(&world);
    for (call, ending) in [
        (run("touch a"), "it may change things"),
        (run("ls && touch a"), "`touch a` may change things"),
        (write("a"), "needs your approval"),
    ] {
        let turn = attempt(&world, &session, call);
        assert_has(turn.dialog_reason(), ending);
    }
}

#[test]
fn the_first_always_creates_the_file_with_the_defaults() {
    let world = World::new();
    let session = world.session();
    session.choose("allow-always");
    assert_eq!(verdict(&world, &session, write("a")), "ask");
    assert_eq!(verdict(&world, &session, write("b")), "allow");
    let saved = world.read_json(USER_FILE);
    let rules = array(&saved["rules"]);
    assert_eq!(
        (rules.len(), &rules[8]),
        (9, &json!({"pattern": "@coder write", "action": "allow"}))
    );
    assert_eq!(world.mode(USER_FILE), 0o600);
    assert_verdicts(&world, "allow", &["ls"]);
}

#[test]
fn always_keeps_the_rest_of_the_file_and_stays_out_of_the_project() {
    let world = World::new();
    let file = |action| json!({"note": 1, "rules": [{"pattern": "@coder write", "action": action, "why": "x"}]});
    world.write_json(USER_FILE, &file("ask"));
    world.write("coder_policy.json", "{\"rules\": []}");
    let session = world.session();
    session.choose("reject-always");
    attempt(&world, &session, write("a"));
    assert_has(world.model.last().last_result(), "permanently");
    assert_eq!(world.read_json(USER_FILE), file("deny"));
    assert_eq!(world.read("coder_policy.json"), "{\"rules\": []}");
}

#[test]
fn processes_that_save_at_once_lose_no_rule() {
    let world = world_with(&[]);
    let sessions: Vec<_> = (0..3).map(|_| world.session()).collect();
    std::thread::scope(|scope| {
        for (process, session) in sessions.iter().enumerate() {
            let save = move |rule| {
                session.ask(&format!("/config security allow \"mcp_{process}_{rule}\""))
            };
            scope.spawn(move || (0..8).map(save).collect::<Vec<_>>());
        }
    });
    assert_eq!(array(&world.read_json(USER_FILE)["rules"]).len(), 24);
}

#[test]
fn each_outcome_has_its_own_words() {
    type Answering = fn() -> Answer;
    let outcomes: [(Answering, &str); 5] = [
        (|| Answer::choose("reject-once"), "refused"),
        (Answer::dismiss, "dismissed"),
        (|| Answer::Silence, "unanswered"),
        (|| Answer::Result(json!({"outcome": 7})), "failed"),
        (Answer::unsupported, "does not support"),
    ];
    let world = World::new().env("CHATCLI_MCP_PERMISSION_TIMEOUT", "1s");
    world.write("old/file", "");
    let session = world.session();
    for (answer, words) in outcomes {
        session.on_permission(move |_| answer());
        let turn = attempt(&world, &session, run("rm -r old"));
        let told = world.model.last();
        for (_, other) in outcomes {
            assert_eq!(
                told.last_result().contains(other),
                other == words,
                "{}",
                told.last_result()
            );
        }
        assert_has(&turn.call().text, words);
    }
    assert!(world.exists("old/file"));
}

#[test]
fn after_one_unanswered_dialog_the_rest_fail_fast_and_are_listed() {
    let world = World::new().env("CHATCLI_MCP_PERMISSION_TIMEOUT", " 50ms ");
    let session = world.session();
    session.on_permission(|_| Answer::Silence);
    world.model.script([write("first.txt"), run("touch second"), say("Done.")]);
    let turn = session.prompt("Go on");
    assert_eq!(turn.dialogs().len(), 1);
    let text = turn.text();
    let list = text.split_once("Skipped").unwrap().1;
    assert_has(list, "first.txt");
    assert_has(list, "touch second");
    assert_eq!(verdict(&world, &session, write("third")), "ask");
}

#[test]
fn a_timeout_that_is_off_or_unreadable_does_not_end_a_dialog_at_once() {
    for spelling in ["OFF", "0", "0s", "-5", "1d", "1.5", "1h30m", "90"] {
        let world = World::new().env("CHATCLI_MCP_PERMISSION_TIMEOUT", spelling);
        let session = world.session();
        session.on_permission(|_| Answer::Silence);
        world.model.script([write("a"), say("Done.")]);
        let running = session.begin("Go on");
        let dialog = running.wait_dialog();
        session.client.session();
        session.respond(&dialog, Answer::choose("allow-once"));
        assert_eq!(running.finish().statuses(), ["completed"], "{spelling}");
    }
}

#[test]
fn a_template_has_its_own_rules_and_may_narrow_the_tools() {
    let world = world_with(&["allow exec touch", "allow @coder write"]);
    world.write(
        ".chatcli/commands/note.md",
        "---\nallowed-tools: Read, Bash\n---\n!touch made\nGo on",
    );
    let session = refusing(&world);
    world.model.script([write("a"), say("Done.")]);
    let turn = session.prompt("/note");
    assert!(world.exists("made") && !world.exists("a"));
    assert_has(turn.dialog_reason(), "allowed-tools");
    assert_verdicts(&world, "ask", &["touch other"]);
}

#[test]
fn a_template_may_list_the_subagents_tool_by_claude_codes_name() {
    let world = world_with(&[]);
    world.write(".chatcli/commands/look.md", "---\nallowed-tools: Task\n---\nLook around");
    let session = refusing(&world);
    let delegation = call("delegate_subagent", json!({"prompt": "Look"}));
    world.model.script([delegation, say("Nothing there."), say("Done.")]);
    assert_eq!(session.prompt("/look").call().status, "completed");
}

#[test]
fn without_dialogs_plain_asks_run_and_the_rest_are_refused() {
    let world = world_with(&["deny @coder write --file no"]);
    let session = world.session();
    session.on_permission(|_| Answer::unsupported());
    world.model.script([
        write("a"),
        run("touch b"),
        write(".env"),
        write("no"),
        run("rm -r a"),
        say("Done."),
    ]);
    let turn = session.prompt("Go on");
    assert_eq!(turn.statuses(), ["completed", "completed", "failed", "failed", "failed"]);
    assert_eq!(turn.text().matches("cannot show permission dialogs").count(), 1);
}

#[test]
fn agent_mode_and_subagents_take_the_same_gate() {
    let world = world_with(&["deny @coder exec --cmd touch", "deny @coder read --file a"]);
    world.write("a", "hidden-value");
    let session = world.session();
    world.model.script([
        call("delegate_subagent", json!({"prompt": "Read a"})),
        read("a"),
        say("No."),
        say("Done."),
    ]);
    session.prompt("Go on");
    assert_has(world.model.request(2).last_result(), "Blocked by policy");

    session.set_mode("agent");
    let turn = attempt(&world, &session, say("```execute:shell\ntouch made\n```"));
    assert_has(&turn.call().text, "Blocked by policy");
    assert!(!world.exists("made"));
}

#[test]
fn always_on_a_safety_immune_dialog_saves_that_path_alone() {
    let world = World::new();
    world.write(".env", "A=1\n");
    world.write("main.py", "");
    let session = world.session();
    session.choose("reject-always");
    assert_eq!(verdict(&world, &session, read(".env")), "ask");
    assert_eq!(verdict(&world, &session, read(".env")), "deny");
    assert_eq!(verdict(&world, &session, read("main.py")), "allow");
}
