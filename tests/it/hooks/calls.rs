//! What Claude Code's hooks can do with a tool call.

use super::*;

fn deciding(decision: &str) -> Value {
    printing(
        &json!({"hookSpecificOutput": {"permissionDecision": decision, "permissionDecisionReason": "ZEBRA"}}),
    )
}

#[test]
fn a_guard_blocks_a_call_before_any_dialog_and_the_model_hears_why() {
    let world = project_with(&settings(
        "PreToolUse",
        "Edit|Write",
        command("echo 'not today' >&2; exit 2"),
    ));
    world.write("old", "old\n");
    let session = world.session();
    let patch = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch";
    for call in [
        write("a", "a"),
        call("apply_patch", json!({"input": patch})),
        run(&format!("apply_patch <<'E'\n{patch}\nE")),
        call("delete_file", json!({"file": "old"})),
        call("move_file", json!({"file": "old", "dest": "a"})),
    ] {
        let (turn, result) = attempt(&world, &session, call);
        assert_has(result, "Blocked by a hook of the user's: not today");
        assert!(turn.dialogs().is_empty() && turn.call().status == "failed");
    }
    assert!(world.exists("old") && !world.exists("a"));
    assert_has(attempt(&world, &session, run("cat old")).1, "old");
}

#[test]
fn a_hook_gets_claude_codes_names_and_no_secret() {
    let world = project_with(&settings(
        "PreToolUse",
        "",
        command("cat >> ../inputs; env > ../environment"),
    ));
    world.set_env("GROQ_API_KEY", "gsk-8f31c2d97ab04e55");
    world.write("a", "x\n");
    let session = world.session();
    attempt(&world, &session, call("read_file", json!({"file": "a", "start": 1, "end": 3})));
    attempt(
        &world,
        &session,
        call("patch_file", json!({"file": "a", "search": "x", "replace": "y"})),
    );
    attempt(
        &world,
        &session,
        call("run_command", json!({"cmd": "echo gsk-8f31c2d97ab04e55", "timeout": 5})),
    );
    let inputs = inputs(&world);
    let seen: Vec<_> = inputs
        .iter()
        .map(|input| (string(&input["tool_name"]), input["tool_input"].clone()))
        .collect();
    let file = world.abs("a");
    assert_eq!(
        seen,
        [
            ("Read", json!({"file_path": file, "offset": 1, "limit": 3})),
            ("Edit", json!({"file_path": file, "old_string": "x", "new_string": "y"})),
            ("Bash", json!({"command": "echo [REDACTED]", "timeout": 5000})),
        ]
    );
    assert_eq!(inputs[0]["hook_event_name"], "PreToolUse");
    assert_eq!(inputs[0]["session_id"], *session.id);
    let environment = world.read("../environment");
    assert_has(&environment, format!("CLAUDE_PROJECT_DIR={}", world.project.display()));
    assert_lacks(environment, "gsk-");
}

#[test]
fn hooks_see_blocks_templates_subagents_jobs_and_mcp_tools() {
    let world = project_with(&settings("PreToolUse", "Bash|mcp__db__echo", recording()));
    let server =
        json!({"command": "sh", "args": [fixture("mcp/server.sh"), world.abs("../db"), "echo"]});
    crate::mcp::configure(&world, json!({"db": server}));
    world.set_env("CHATCLI_MCP_START_WAIT", "60s");
    world.write(".claude/commands/look.md", "Look: !`echo template`");
    let session = world.session();
    world.model.script([say("Seen.")]);
    session.prompt("/look");
    attempt(&world, &session, call("mcp_echo", json!({"command": "mcp"})));
    attempt(&world, &session, call("proc", json!({"cmd": "start", "command": "echo job"})));
    let task = json!({"prompt": "Look", "read_only": false});
    world.model.script([
        call("delegate_subagent", task),
        run("echo subagent"),
        say("Seen."),
        say("Done."),
    ]);
    session.prompt("Delegate");
    world.model.script([say("```execute:shell\necho block\n```"), say("Done.")]);
    session.prompt("/agent Look");
    let inputs = inputs(&world);
    let lines: Vec<_> =
        inputs.iter().map(|input| string(&input["tool_input"]["command"])).collect();
    assert_eq!(lines, ["echo template", "mcp", "echo job", "echo subagent", "echo block"]);
    assert_eq!(inputs[3]["agent_type"], "general-purpose");
}

#[test]
fn each_run_of_a_scheduled_command_is_put_to_the_hooks() {
    let guard = "[ -e ../scheduled ] && { touch ../blocked; exit 2; }; touch ../scheduled";
    let world = project_with(&settings("PreToolUse", "Bash", command(guard)));
    let session = world.session();
    let job = json!({"cmd": "schedule", "when": "+1s", "do": "shell: touch made"});
    assert_has(attempt(&world, &session, call("scheduler", job)).1, "Scheduled");
    eventually("the hook is asked again", || world.exists("../blocked"));
    world.model.otherwise(|_| say("Nothing."));
    eventually("the model hears of it", || session.ask("And?").contains("A hook blocked it"));
    assert!(!world.exists("made"));
}

#[test]
fn rewritten_arguments_are_judged_afresh_and_the_model_is_told() {
    let rewriting = |line: &str| {
        let output = json!({"permissionDecision": "allow", "updatedInput": {"command": line}});
        project_with(&settings(
            "PreToolUse",
            "Bash",
            printing(&json!({"hookSpecificOutput": output})),
        ))
    };
    let world = rewriting("touch new");
    world.write("sub/keep", "");
    let (turn, result) = attempt(
        &world,
        &world.session(),
        call("run_command", json!({"cmd": "touch old", "dir": "sub"})),
    );
    assert!(world.exists("sub/new") && !world.exists("sub/old") && turn.dialogs().is_empty());
    assert_has(result, "A hook changed the arguments");
    assert_has(turn.call().title, "touch new");

    let world = rewriting("git push");
    world.write_json(
        "~/.chatcli/coder_policy.json",
        &json!({"rules": [{"pattern": "exec git push", "action": "deny"}]}),
    );
    assert_has(attempt(&world, &world.session(), run("ls")).1, "Blocked by policy");
}

#[test]
fn allow_spares_an_ordinary_dialog_and_ask_adds_one() {
    let world = project_with(&settings("PreToolUse", "", deciding("allow")));
    world.write("src/a", "");
    let session = world.session();
    session.choose("reject-once");
    assert!(attempt(&world, &session, write("a", "a")).0.dialogs().is_empty());
    assert_eq!(attempt(&world, &session, run("rm -rf src")).0.dialogs().len(), 1);
    assert_eq!(attempt(&world, &session, write(SETTINGS, "{}")).0.call().status, "failed");
    session.ask("/policy mode plan");
    attempt(&world, &session, write("b", "b"));
    assert!(world.exists("a") && world.exists("src/a") && !world.exists("b"));

    let world = project_with(&settings("PreToolUse", "", deciding("ask")));
    let session = world.session();
    session.ask("/policy mode auto");
    assert_has(
        attempt(&world, &session, run("ls")).0.dialogs()[0].to_string(),
        "a hook asks: ZEBRA",
    );
}

#[test]
fn a_hook_can_answer_a_dialog_and_its_if_narrows_it() {
    let mut handler = printing(&json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}}));
    handler["if"] = "Bash(touch *)".into();
    let world = project_with(&settings("PermissionRequest", "Bash", handler));
    let session = world.session();
    assert!(attempt(&world, &session, run("touch a")).0.dialogs().is_empty());
    assert_eq!(attempt(&world, &session, run("mkdir b")).0.dialogs().len(), 1);
}

#[test]
fn a_formatters_work_is_told_to_the_model_and_taken_back_with_the_edit() {
    let world = project_with(&settings(
        "PostToolUse",
        "Edit|Write",
        command("tr a-z A-Z < a > ../t; cat ../t > a"),
    ));
    world.write("a", "one\n");
    let session = world.session();
    let (turn, result) = attempt(
        &world,
        &session,
        call("patch_file", json!({"file": "a", "search": "one", "replace": "two"})),
    );
    assert_has(result, "-two\n+TWO");
    assert_eq!(turn.call().diff().unwrap()["newText"], "TWO\n");
    session.ask("/undo");
    assert_eq!(world.read("a"), "one\n");
    session.ask("/redo");
    assert_eq!(world.read("a"), "TWO\n");
}

#[test]
fn a_linters_complaint_and_added_words_reach_the_model() {
    let adding = printing(
        &json!({"systemMessage": "FOR-USER", "hookSpecificOutput": {"additionalContext": "FOR-MODEL"}}),
    );
    let world = project_with(&json!({"hooks": {
        "PostToolUse": [{"hooks": [command("echo E501 >&2; exit 2"), adding]}],
        "PostToolUseFailure": [{"hooks": [recording()]}],
    }}));
    let session = world.session();
    let (turn, result) = attempt(&world, &session, write("a", "a"));
    assert_has(&result, "although the call has run: E501");
    assert_has(result, "FOR-MODEL");
    assert_has(turn.text(), "FOR-USER");
    attempt(&world, &session, run("exit 7"));
    assert_has(string(&inputs(&world)[0]["error"]), "7");
}

#[test]
fn a_hook_that_fails_costs_a_note_unless_it_asks_to_block() {
    let slow = json!({"type": "command", "command": "sleep 600", "timeout": 0.2});
    let flood = command("head -c 3000000 /dev/zero");
    let missing = json!({"type": "command", "command": "./none", "args": []});
    for (mut handler, note) in [
        (slow, "was stopped after"),
        (flood, "printed more than 1 MiB"),
        (command("echo '{oops'"), "printed JSON that cannot be used"),
        (command("echo broken >&2; exit 1"), "exit code 1: `broken`"),
        (command(r#"echo checking; echo '{"decision": "block"}'"#), "other text before its JSON"),
        (missing, "could not be started"),
    ] {
        let world = project_with(&settings("PreToolUse", "", handler.clone()));
        let session = world.session();
        assert_has(attempt(&world, &session, write("a", "a")).0.text(), note);
        assert!(world.exists("a"));
        assert_has(session.ask("/hooks"), note);

        handler["onFailure"] = "block".into();
        let world = project_with(&settings("PreToolUse", "", handler));
        assert_has(attempt(&world, &world.session(), write("a", "a")).1, note);
        assert!(!world.exists("a"));
    }
}

#[test]
fn stop_ends_a_hook_at_every_point() {
    for event in ["UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "Stop"] {
        let world = project_with(&settings(
            event,
            "",
            command("echo $$ > ../p; mv ../p ../pid; exec sleep 600"),
        ));
        world.model.script([write("a", "a"), say("Done.")]);
        let session = world.session();
        let running = session.begin("Go");
        eventually("the hook runs", || world.exists("../pid"));
        assert_eq!(running.cancel().stop(), "cancelled", "{event}");
        let pid = world.read("../pid").trim().parse().unwrap();
        eventually("the hook has ended", || !is_running(pid));
        world.model.clear_script();
    }
}

#[test]
fn reads_meet_a_hook_one_by_one_and_stop_ends_those_that_wait() {
    let hook = command("echo called >> ../calls; exec sleep 600");
    let world = project_with(&settings("PreToolUse", "", hook));
    world.write("a", "text");
    let read = |reply: Reply, _| reply.call("read_file", json!({"file": "a"}));
    world.model.script([(0..12).fold(Reply::default(), read), say("Done.")]);
    let session = world.session();
    let running = session.begin("Go");
    eventually("the hook runs", || world.exists("../calls") && !world.read("../calls").is_empty());
    assert_eq!(running.cancel().stop(), "cancelled");
    session.ask("Go on");
    assert_eq!(world.model.last().results().len(), 12);
    assert_eq!(world.read("../calls"), "called\n");
}

#[test]
fn an_async_hook_holds_nothing_up_and_outlives_its_turn() {
    let waiting = json!({"type": "command", "async": true, "command": "until [ -e go ]; do sleep 0.02; done; touch done; exit 2"});
    let world = project_with(&settings("PreToolUse", "", waiting));
    let session = world.session();
    attempt(&world, &session, write("a", "a"));
    assert!(world.exists("a"));
    world.write("go", "");
    eventually("the hook goes on", || world.exists("done"));
}

#[test]
fn continue_false_ends_the_turn() {
    let world = project_with(&settings(
        "PostToolUse",
        "",
        printing(&json!({"continue": false, "stopReason": "Enough."})),
    ));
    world.model.script([write("a", "a")]);
    let turn = world.session().prompt("Go");
    assert_eq!((turn.stop(), world.model.count()), ("end_turn", 1));
    assert_has(turn.text(), "A hook has ended this turn. Enough.");
}

#[test]
fn an_http_hook_gets_only_the_variables_that_it_lists() {
    let server = http::Server::start(|_| {
        http::Response::json(200, &json!({"decision": "block", "reason": "ZEBRA"}))
    });
    let headers = json!({"x-both": "$LISTED-${OTHER}"});
    let handler = json!({"type": "http", "url": server.url("/hook"), "headers": headers, "allowedEnvVars": ["LISTED"]});
    let world =
        project_with(&settings("PreToolUse", "", handler)).env("LISTED", "a").env("OTHER", "b");
    assert_has(attempt(&world, &world.session(), run("ls")).1, "ZEBRA");
    let request = &server.requests()[0];
    assert_eq!(
        (request.header("x-both"), &request.json()["tool_name"]),
        (Some("a-"), &json!("Bash"))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn at_the_sandbox_level_a_projects_hook_is_confined() {
    let world = project_with(&settings("PostToolUse", "", command("touch inside ~/outside")));
    let session = world.session();
    assert_has(session.ask("/policy mode sandbox"), "**sandbox**. ");
    attempt(&world, &session, write("a", "a"));
    assert!(world.exists("inside") && !world.exists("~/outside"));
}

#[test]
fn a_refusal_of_a_dialog_holds_beside_new_arguments() {
    let decision = json!({"behavior": "deny", "message": "Not today", "updatedInput": {}});
    let handler = printing(&json!({"hookSpecificOutput": {"decision": decision}}));
    let world = project_with(&settings("PermissionRequest", "", handler));
    assert_has(attempt(&world, &world.session(), write("a", "a")).1, "Not today");
    assert!(!world.exists("a"));
}

#[test]
fn output_that_decides_nothing_costs_one_note_and_is_no_failure() {
    for (mut handler, note) in [
        (command("echo nonsense"), "printed text that is no JSON object"),
        (printing(&json!({"permissionDecision": "deny"})), "only inside `hookSpecificOutput`"),
    ] {
        handler["onFailure"] = "block".into();
        let world = project_with(&settings("PreToolUse", "", handler));
        let session = world.session();
        assert_has(attempt(&world, &session, write("a", "a")).0.text(), note);
        assert_lacks(attempt(&world, &session, write("b", "b")).0.text(), note);
        assert!(world.exists("a") && world.exists("b"));
    }
}
