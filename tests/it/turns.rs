//! The engine: turns, cancels, the run lock and shutdown.

use rustix::process::Signal;

use crate::support::*;

fn read(file: &str) -> Reply {
    call("read_file", json!({"file": file}))
}

fn write(file: &str) -> Reply {
    call("write_file", json!({"file": file, "content": "written\n"}))
}

/// A command that writes its process id to `pid` and then runs for a long time.
fn long_command() -> Reply {
    call("run_command", json!({"cmd": "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"}))
}

fn pid_of_long_command(world: &World) -> u32 {
    eventually("the command has started", || world.exists("pid"));
    world.read("pid").trim().parse().unwrap()
}

#[test]
fn a_coding_task_runs_from_plan_to_answer() {
    for wire in [&wire::Chat as &dyn Wire, &wire::Messages] {
        let world = World::with(wire);
        world.write("add.sh", "echo $(($1 - $2))\n");
        let plan = |status| json!({"todos": [{"description": "Fix add", "status": status}]});
        world.model.script([
            think("Look first.")
                .call("todo", plan("in_progress"))
                .call("read_file", json!({"file": "add.sh"})),
            say("The sign is wrong.").call(
                "patch_file",
                json!({"file": "add.sh", "search": "$1 - $2", "replace": "$1 + $2"}),
            ),
            call("run_command", json!({"cmd": "sh add.sh 40 2"})),
            call("todo", plan("completed")),
            say("Fixed."),
        ]);
        let turn = world.session().prompt("Fix add.sh");
        assert_eq!((turn.stop(), turn.thoughts().trim()), ("end_turn", "Look first."));
        assert_eq!(turn.text().split("\n\n").collect::<Vec<_>>(), ["The sign is wrong.", "Fixed."]);
        let plans: Vec<_> =
            turn.updates("plan").iter().map(|plan| plan["entries"].clone()).collect();
        let entries =
            |status| json!([{"content": "Fix add", "priority": "medium", "status": status}]);
        assert_eq!(plans, [entries("in_progress"), entries("completed")]);

        let shown = |kind| turn.calls().into_iter().find(|call| call.kind == kind).unwrap();
        let (read, edit, run) = (shown("read"), shown("edit"), shown("execute"));
        assert_eq!((read.text.as_str(), &read.paths[..]), ("", &[world.abs("add.sh")][..]));
        assert_eq!(read.json["rawInput"]["file"], "add.sh");
        assert_has(string(&edit.diff().unwrap()["newText"]), "$1 + $2");
        assert_has(&run.text, "42");
        assert!(turn.statuses().iter().all(|status| status == "completed"), "{:?}", turn.calls());
        assert_has(world.model.request(3).last_result(), "42");

        let dialogs = turn.dialogs();
        assert_eq!(
            dialogs
                .iter()
                .map(|dialog| string(&dialog["toolCall"]["toolCallId"]))
                .collect::<Vec<_>>(),
            [&edit.id, &run.id]
        );
        assert_has(dialogs[0]["toolCall"]["content"].to_string(), "$1 + $2");
        assert_has(dialogs[1]["toolCall"].to_string(), "sh add.sh 40 2");
    }
}

#[test]
fn the_first_request_is_small() {
    let world = World::new();
    world.model.script([say("Hi.")]);
    world.session().ask("hello there, agent");
    let size = world.model.last().http.body.len();
    assert!(size < 10_000, "{size} bytes");
}

#[test]
fn mode_words_switch_the_mode_and_chat_has_no_tools() {
    let world = World::new();
    world.model.script([say("a"), say("b"), say("c")]);
    let session = world.session();
    let switched = session.prompt("/chat");
    assert_eq!(switched.updates("current_mode_update")[0]["currentModeId"], "chat");
    assert_eq!((switched.stop(), world.model.count()), ("end_turn", 0));
    session.ask("a question");
    assert_eq!(world.model.last().tool_names(), [""; 0]);

    assert!(session.ask("/coder\nfix it").ends_with('b'));
    assert_has(world.model.last().last_user(), "fix it");
    session.ask("/usr/local/bin explain this");
    let request = world.model.last();
    assert!(request.tool("patch_file").is_some(), "the mode did not stay");
    assert_has(request.last_user(), "/usr/local/bin explain this");
    assert_eq!(
        request.assistant_texts(),
        ["a", "b"],
        "modes share one history, without the commands"
    );
}

#[test]
fn an_empty_prompt_ends_at_once() {
    let world = World::new();
    let session = world.session();
    for blocks in [json!([]), json!([{"type": "text", "text": " \n"}])] {
        let turn = session.prompt_blocks(blocks);
        assert_eq!((turn.stop(), turn.text().as_str()), ("end_turn", ""));
    }
    assert_eq!(world.model.count(), 0);
}

#[test]
fn attachments_reach_the_model_under_their_real_paths() {
    let world = World::new();
    world.model.script([say("ok")]);
    let turn = world.session().prompt_blocks(json!([
        {"type": "text", "text": "compare"},
        {"type": "resource_link", "uri": "file:///p/a%20b/caf%C3%A9.rs", "name": "café.rs"},
        {"type": "resource_link", "uri": "file:///p/100%.txt"},
        {"type": "resource", "resource": {"uri": "file:///p/open%20file.rs", "text": "fn unsaved() {}"}},
        {"type": "hologram"},
    ]));
    assert_eq!(turn.stop(), "end_turn");
    for part in ["compare", "/p/a b/café.rs", "/p/100%.txt", "/p/open file.rs", "fn unsaved() {}"]
    {
        assert_has(world.model.last().text(), part);
    }
}

#[test]
fn each_session_has_its_own_roots_instructions_and_history() {
    let world = World::new();
    for name in ["one", "two", "extra"] {
        world.write(format!("{name}/AGENTS.md"), format!("rule-of-{name}"));
        world.write(format!("{name}/name.txt"), format!("file-of-{name}"));
    }
    let client = world.agent();
    let two = client.session_with(
        json!({"cwd": world.abs("two"), "additionalDirectories": [world.abs("extra")]}),
    );
    let one = client.session_in("one");
    world.model.script([
        read("name.txt"),
        say("ok"),
        read("name.txt"),
        read(&world.abs("extra/name.txt")),
        say("ok"),
    ]);
    one.ask("asked-in-one");
    let seen_by_one = world.model.last().text();
    assert!(two.prompt("asked-in-two").dialogs().is_empty());
    let seen_by_two = world.model.last().text();
    for part in ["rule-of-one", "file-of-one", "asked-in-one"] {
        assert_has(&seen_by_one, part);
        assert_lacks(&seen_by_two, part);
    }
    for part in ["rule-of-two", "file-of-two", "rule-of-extra", "file-of-extra"] {
        assert_has(&seen_by_two, part);
        assert_lacks(&seen_by_one, part);
    }
}

#[test]
fn reads_of_one_reply_run_together() {
    let world = World::new();
    world.write("a", "disk");
    world.write("b", "disk");
    world.model.script([read("a").call("read_file", json!({"file": "b"})), say("ok")]);
    let session = world.agent_with(json!({"fs": {"readTextFile": true}})).session();
    session.on("fs/read_text_file", |_| Answer::Silence);
    let running = session.begin("read both");
    let asked = ["a", "b"]
        .map(|file| session.wait("a read", |frame| frame["params"]["path"] == world.abs(file)));
    session.respond(&asked[1], Answer::Result(json!({"content": "second"})));
    session.respond(&asked[0], Answer::Result(json!({"content": "first"})));
    assert_eq!(running.finish().statuses(), ["completed"; 2]);
    let request = world.model.last();
    assert_has(request.results()[0], "first");
    assert_has(request.results()[1], "second");
}

#[test]
fn edits_keep_their_order_among_reads() {
    let world = World::new();
    let patch = |from, to| json!({"file": "a", "search": from, "replace": to});
    let reply = write("a")
        .call("patch_file", patch("written", "second"))
        .call("read_file", json!({"file": "a"}));
    world.model.script([reply.call("patch_file", patch("second", "third")), say("ok")]);
    assert_eq!(world.session().prompt("edit").statuses(), ["completed"; 4]);
    assert_has(world.model.last().results()[2], "second");
    assert_eq!(world.read("a"), "third\n");
}

#[test]
fn a_refusal_skips_the_rest_of_its_reply() {
    let world = World::new();
    world.model.script([
        write("a").call("write_file", json!({"file": "b", "content": "x"})),
        say("I stopped."),
    ]);
    let session = world.session();
    session.choose("reject-once");
    let turn = session.prompt("write");
    assert_eq!(
        (turn.stop(), turn.dialogs().len(), world.model.last().results().len()),
        ("end_turn", 1, 2)
    );
    assert!(!world.exists("a") && !world.exists("b"));
}

#[test]
fn a_bad_call_goes_back_to_the_model_as_advice() {
    let cases = [
        ("no_such_tool", "{}", "no_such_tool"),
        ("functions.read file", "{}", "read_file"),
        ("read_file", "{}", "file"),
        ("read_file", r#"{"file": 7}"#, "string"),
        ("read_file", r#"{"file": "a"#, "JSON"),
        ("read_file", "[1]", "object"),
    ];
    for wire in [&wire::Chat as &dyn Wire, &wire::Messages] {
        let world = World::with(wire);
        let session = world.session();
        for (name, arguments, advice) in cases {
            world.model.script([Reply::default().raw_call("", name, arguments), say("Sorry.")]);
            let turn = session.prompt("go");
            assert_eq!(turn.stop(), "end_turn");
            assert!(turn.statuses().iter().all(|status| status == "failed"), "{:?}", turn.calls());
            assert_has(world.model.last().last_result(), advice);
        }
    }
}

#[test]
fn call_ids_are_unique_whatever_the_model_repeats() {
    let world = World::new();
    world.write("a", "text");
    let repeat = || Reply::default().raw_call("call_0", "read_file", r#"{"file":"a"}"#);
    let twice = repeat().raw_call("call_0", "list_directory", "{}");
    world.model.script([twice, say("ok"), repeat(), say("ok")]);
    let session = world.session();
    let calls = [session.prompt("one").calls(), session.prompt("two").calls()].concat();
    assert_eq!(
        calls.iter().map(|call| &call.id).collect::<std::collections::HashSet<_>>().len(),
        3,
        "{calls:?}"
    );
}

#[test]
fn the_turn_limit_has_its_own_stop_reason() {
    let world = World::new().env("CHATCLI_AGENT_PLUGIN_MAX_TURNS", "4");
    world.model.otherwise(|request| {
        call("search_files", json!({"term": format!("x{}", request.items.len())}))
    });
    let session = world.session();
    assert_eq!((session.prompt("go").stop(), world.model.count()), ("max_turn_requests", 4));
    world.model.script([say("Done.")]);
    assert_eq!(session.ask("continue"), "Done.");
}

#[test]
fn a_model_that_repeats_itself_is_stopped_and_the_user_told() {
    let world = World::new();
    world.model.otherwise(|_| read("missing"));
    let turn = world.session().prompt("go");
    assert!(turn.outcome.is_ok() && !turn.text().is_empty(), "{turn:?}");
    assert!((3..=5).contains(&world.model.count()), "{} requests", world.model.count());
}

#[test]
fn the_models_reason_for_stopping_is_passed_on() {
    for (finish, stop) in [(Finish::Length, "max_tokens"), (Finish::Refusal, "refusal")] {
        for mode in ["coder", "chat"] {
            let world = World::new();
            world.model.otherwise(move |_| say("Part").finish(finish));
            let session = world.session();
            session.set_mode(mode);
            assert_eq!(session.prompt("the-first-prompt").stop(), stop, "{mode}");
            world.model.script([say("ok")]);
            session.ask("another");
            // The spec leaves a refused prompt out of later turns.
            assert_eq!(
                world.model.last().text().contains("the-first-prompt"),
                stop != "refusal",
                "{mode} {stop}"
            );
        }
    }
}

#[test]
fn an_empty_answer_is_never_a_silent_success() {
    let world = World::new();
    world.model.otherwise(|_| Reply::default());
    let session = world.session();
    let turn = session.prompt("go");
    assert!(turn.outcome.is_err() || !turn.text().is_empty(), "{turn:?}");
    world.model.script([say("Back.")]);
    assert_eq!(session.ask("again"), "Back.");
}

#[test]
fn a_fault_fails_one_request_only() {
    let world = World::new().env("MAX_RETRIES", "0");
    let (gate, client) = (Gate::new(), world.agent());
    world.model.script([
        say("steady").hold(&gate),
        raw(200, b"data: {\"choices\": \xff[\n\n".to_vec()),
        say("mended"),
    ]);
    let (steady, broken) = (client.session(), client.session());
    let running = steady.begin("/chat go");
    gate.wait_reached();
    assert_eq!(broken.prompt("go").error().code, -32603);
    gate.release();
    assert_eq!((running.finish().stop(), broken.ask("again").as_str()), ("end_turn", "mended"));
}

#[test]
fn without_a_provider_the_error_says_what_to_set() {
    let turn = World::bare().session().prompt("hello");
    assert_eq!(turn.error().code, -32000);
    assert_has(&turn.error().message, "_API_KEY");
}

#[test]
fn broken_configuration_is_explained_by_the_first_turn() {
    for file in [".env", "coder_policy.json", "mcp_servers.json"] {
        let world = World::new();
        world.write(format!("~/.chatcli/{file}"), "{ \"this is broken");
        world.model.script([say("ok")]);
        assert_has(world.session().ask("hello"), file);
    }
}

#[test]
fn stop_works_at_any_moment_and_the_session_goes_on() {
    type Moment = fn(&World, &Running);
    let moments: [(Reply, Moment); 5] = [
        (say("never").after(&Gate::new()), |world, _| drop(world.model.request(0))),
        (say("half a sen").hang(), |_, running| running.wait_text("sen")),
        (say("calling").call("read_file", json!({"file": "a"})).hang(), |_, running| {
            running.wait_text("calling")
        }),
        (fail(429, "slow down").header("retry-after", "50"), |world, _| {
            drop(world.model.request(0))
        }),
        (long_command().call("read_file", json!({"file": "a"})), |world, _| {
            _ = pid_of_long_command(world)
        }),
    ];
    for (reply, reach) in moments {
        let world = World::new();
        world.model.script([reply, say("In full.")]);
        let session = world.session();
        session.cancel();
        let running = session.begin("go");
        reach(&world, &running);
        session.cancel();
        assert_eq!(running.cancel().stop(), "cancelled");
        if world.exists("pid") {
            eventually("the command has ended", || !is_running(pid_of_long_command(&world)));
        }
        session.cancel();
        assert_eq!(session.ask("again"), "In full.");
    }
}

#[test]
fn stop_withdraws_a_dialog_and_a_late_allow_does_nothing() {
    let world = World::new();
    world.model.script([write("a"), say("ok")]);
    let session = world.session();
    session.on_permission(|_| Answer::Silence);
    let running = session.begin("write");
    let dialog = running.wait_dialog();
    let turn = running.cancel();
    assert_eq!((turn.stop(), turn.call().status.as_str()), ("cancelled", "failed"));
    assert_eq!(turn.requests("$/cancel_request"), [&json!({"requestId": dialog["id"]})]);
    session.respond(&dialog, Answer::choose("allow-once"));
    session.ask("again");
    assert!(!world.exists("a"));
}

#[test]
fn a_client_that_stops_reading_can_still_cancel() {
    let world = World::new();
    let gate = Gate::new();
    world.model.script([Reply::default().chunks(vec!["word ".repeat(200); 400]).hold(&gate)]);
    let session = world.session();
    let reading = session.stop_reading();
    let running = session.begin("flood me");
    gate.wait_reached();
    session.cancel();
    gate.wait_abandoned();
    reading.release();
    assert_eq!(running.finish().stop(), "cancelled");
}

/// An agent in which one session's run is held open at the gate. The model echoes other prompts.
fn with_a_run_in_progress(world: &World, gate: &Gate) -> (Client, Running) {
    world.model.script([say("held").hold(gate)]);
    world.model.otherwise(|request| say(request.last_user()));
    let client = world.agent();
    let running = client.session().begin("hold");
    gate.wait_reached();
    (client, running)
}

/// A chat turn and a command, neither of which waits for the lock. Runs sent earlier would have started.
fn let_others_pass(client: &Client) {
    let session = client.session();
    session.set_mode("chat");
    assert_has(session.ask("passing"), "passing");
    session.ask("/help");
}

#[test]
fn runs_queue_in_order_and_a_cancelled_waiter_leaves_at_once() {
    let (world, gate) = (World::new(), Gate::new());
    let (client, first) = with_a_run_in_progress(&world, &gate);
    let sessions = [(); 4].map(|()| client.session());
    sessions[2].set_mode("chat");
    let prompts = ["run-a", "run-b", "/coder run-c", "run-d"];
    let waiting: Vec<_> =
        sessions.iter().zip(prompts).map(|(session, text)| session.begin(text)).collect();
    let_others_pass(&client);
    assert_eq!((waiting[1].cancel().stop(), world.model.count()), ("cancelled", 2));
    gate.release();
    for running in [&first, &waiting[0], &waiting[2], &waiting[3]] {
        assert_eq!(running.finish().stop(), "end_turn");
    }
    for (index, prompt) in [(2, "run-a"), (3, "run-c"), (4, "run-d")] {
        assert_has(world.model.request(index).last_user(), prompt);
    }
}

#[test]
fn the_run_lock_has_three_scopes() {
    let cases = [
        ("global", "other", true),
        ("workspace", ".", true),
        ("Workspace", "../elsewhere", false),
        ("off", ".", false),
    ];
    for (scope, cwd, waits) in cases {
        let (world, gate) = (World::new().env("CHATCLI_ACP_RUN_LOCK", scope), Gate::new());
        let folder =
            world.write(format!("{cwd}/file"), "").parent().unwrap().canonicalize().unwrap();
        let (client, _first) = with_a_run_in_progress(&world, &gate);
        let second = client.session_in(folder).begin("second");
        if waits {
            let_others_pass(&client);
            assert_eq!(world.model.count(), 2, "{scope}: the second run did not wait");
            gate.release();
        }
        assert_eq!(second.finish().stop(), "end_turn", "{scope}");
    }
}

#[test]
fn the_agent_ends_cleanly_with_its_children_and_keeps_the_thread() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT)] {
        let world = World::new();
        world.model.script([long_command(), say("Resumed.")]);
        let session = world.session();
        let running = session.begin("start the long job");
        let pid = pid_of_long_command(&world);
        match signal {
            Some(signal) => session.process().signal(signal),
            None => session.close(),
        }
        assert_eq!(
            (running.finish().stop(), session.process().wait().code()),
            ("cancelled", Some(0)),
            "{signal:?}"
        );
        eventually("the command has ended", || !is_running(pid));

        let (session, replay) = world.agent().load(&session.id);
        assert_eq!(
            (replay.user_text().trim(), replay.call().status.as_str()),
            ("start the long job", "failed")
        );
        assert_eq!(session.ask("go on"), "Resumed.");
    }
}

#[test]
fn a_crash_between_a_call_and_its_result_leaves_a_valid_history() {
    let world = World::new();
    world.model.script([say("Hello."), write("a"), say("Resumed.")]);
    let session = world.session();
    session.ask("hi");
    session.on_permission(|_| Answer::Silence);
    session.begin("write").wait_dialog();
    session.process().kill();
    assert_eq!(world.agent().load(&session.id).0.ask("go on"), "Resumed.");
    assert_eq!(world.model.last().assistant_texts()[0], "Hello.");
}

#[test]
fn closing_a_session_ends_its_command() {
    let world = World::new();
    world.model.script([long_command()]);
    let session = world.session();
    let running = session.begin("go");
    let pid = pid_of_long_command(&world);
    session.method("session/close", json!({})).unwrap();
    assert_eq!(running.finish().stop(), "cancelled");
    eventually("the command has ended", || !is_running(pid));
}

#[test]
fn one_shot_fails_with_the_reason() {
    let output = World::bare().run(&["-p", "hello"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, ""));
    assert_has(output.stderr, "_API_KEY");
}

#[test]
fn the_command_line_names_its_version_and_teaches() {
    let world = World::bare();
    assert_eq!(
        world.run(&["--version"]).ok(),
        concat!("chatcli ", env!("CARGO_PKG_VERSION"), "\n")
    );
    for word in ["acp", "auth", "doctor", "-p"] {
        assert_has(world.run(&["--help"]).ok(), word);
    }
    assert_eq!(world.run(&["no-such-command"]).code, 2);
}

fn log_of_one_turn(world: &World) -> Vec<Value> {
    world.model.script([say("ok")]);
    let session = world.session();
    session.ask("a private prompt");
    session.quit();
    let log = std::fs::read_to_string(world.path("~/.chatcli/app.log")).unwrap_or_default();
    assert_lacks(&log, "a private prompt");
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_log_is_json_lines_at_the_chosen_level() {
    let count = |level| log_of_one_turn(&World::new().env("LOG_LEVEL", level)).len();
    let [error, info, unknown, debug] = ["error", "info", "loud", "DEBUG"].map(count);
    assert!(
        error == 0 && info > 0 && unknown == info && debug > info,
        "{error} {info} {unknown} {debug}"
    );
}

#[test]
fn the_log_is_private_and_rotates() {
    let world = World::new().env("LOG_MAX_SIZE", "1MB");
    world.write("~/.chatcli/app.log", "{}\n".repeat(400_000));
    assert!(log_of_one_turn(&world).len() < 1000);
    let logs = world
        .files("~/.chatcli")
        .into_iter()
        .filter(|file| file.to_string_lossy().contains("/app"));
    assert_eq!((logs.count(), world.mode("~/.chatcli/app.log")), (2, 0o600));
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let world = World::new();
    world.set_env("LOG_FILE", world.write("a-file", "").join("app.log"));
    world.model.script([say("ok")]);
    assert_has(world.session().ask("hello"), "ok");
}
