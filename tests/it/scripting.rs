//! `chatcli -p` and `chatcli doctor` as a script sees them.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::*;

fn write(file: &str) -> Reply {
    call("write_file", json!({"file": file, "content": "x\n"}))
}

fn run(line: &str) -> Reply {
    call("run_command", json!({"cmd": line}))
}

/// Runs `chatcli -p ARGUMENTS --json`, and gives the object, which must agree with the exit status.
#[track_caller]
fn summary(world: &World, arguments: &[&str]) -> Value {
    let output = world.run(&[&["-p"], arguments, &["--json"]].concat());
    let summary: Value =
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:#?}"));
    assert_eq!(summary["exitStatus"], output.code, "{output:#?}");
    summary
}

#[test]
fn piped_text_joins_the_prompt_however_it_is_encoded() {
    let utf16: Vec<u8> = "\u{feff}café\r\nlog".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for piped in ["café\nlog".into(), "\u{feff}café\r\nlog".into(), utf16] {
        let world = World::new();
        world.model.script([say("Read.")]);
        assert_eq!(world.run_with_input(&["-p", "explain"], piped).ok(), "Read.\n");
        assert_has(world.model.last().last_user(), "explain");
        assert_has(world.model.last().last_user(), "café\nlog");
    }
}

#[test]
fn a_dash_reads_the_prompt_and_other_piped_text_is_never_a_command() {
    let world = World::new();
    assert_has(world.run_with_input(&["-p", "-"], "\u{feff}/help\r\n").ok(), "/undo");
    assert_has(world.run_with_input(&["-p"], "/help").ok(), "/undo");
    world.model.script([say("A command.")]);
    assert_eq!(world.run_with_input(&["-p", "what is this"], "/help").ok(), "A command.\n");
}

#[test]
fn a_silent_stdin_is_given_up_and_a_slow_prompt_is_waited_for() {
    let world = World::new();
    world.model.script([say("One."), say("Two.")]);
    let start = |prompt| {
        let (stdin, writer) = std::io::pipe().unwrap();
        let mut command = world.command(&["-p", prompt]);
        command.stdin(stdin).stdout(Stdio::null());
        (Process::spawn(command), writer)
    };
    let (silent, _still_open) = start("hello");
    let (slow, mut writer) = start("-");
    silent.wait_stderr("so it is not read", 1);
    assert!(silent.wait().success());
    slow.wait_stderr("Reading stdin", 1);
    writer.write_all(b"at last").unwrap();
    drop(writer);
    assert!(slow.wait().success());
    assert_has(world.model.last().last_user(), "at last");
}

#[test]
fn a_prompt_may_look_like_a_flag_that_is_none_of_ours() {
    let world = World::new();
    world.model.script([say("It forces.")]);
    assert_has(world.run(&["-p", "--force-with-lease"]).ok(), "It forces.");
}

#[test]
fn wrong_flags_and_input_are_status_2_and_call_no_model() {
    let world = World::new();
    let too_much = vec![b'a'; (5 << 20) + 1];
    for (arguments, input, cause) in [
        (&["-p", " "][..], &b""[..], "empty"),
        (&["-p", "-"], b"\n", "empty"),
        (&["-p", "--json"], b"hello", "looks like a flag"),
        (&["-p", "hi"], b"\x89PNG\0\0\0", "binary"),
        (&["-p", "hi"], &too_much, "5 MiB"),
        (&["-p", "hi", "--mode", "fast"], b"", "coder, chat, agent"),
        (&["-p", "hi", "--approval", "all"], b"", "sandbox"),
        (&["-p", "hi", "--continue", "--resume", "a"], b"", "cannot be used with"),
        (&["-p", "hi", "--schema", "missing.json"], b"", "missing.json"),
        (&["--json"], b"", "--prompt"),
    ] {
        let output = world.run_with_input(arguments, input);
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{arguments:?}");
        assert_has(output.stderr, cause);
    }
    assert_eq!(world.model.count(), 0);
    world.model.script([say("Taken.")]);
    assert_eq!(world.run_with_input(&["-p", "- a list"], &too_much[..1000]).ok(), "Taken.\n");
}

#[test]
fn stdout_has_the_final_answer_alone() {
    let world = World::new();
    world.write("a", "the contents");
    world.model.script([
        fail(500, "Busy"),
        think("Hm.").text("Reading it.").call("read_file", json!({"file": "a"})),
        say("First.\n\n  Second."),
    ]);
    let output = world.run(&["-p", "/coder look"]);
    assert_eq!((output.code, output.stdout.as_str()), (0, "First.\n\n  Second.\n"));
    for progress in ["Reading it.", "• Read", "500"] {
        assert_has(&output.stderr, progress);
    }
    assert_lacks(&output.stderr, "First.");
}

#[test]
fn flags_choose_the_model_and_the_mode() {
    let world = World::new();
    for (flag, name) in [("my-own", "my-own"), ("openai:other", "other"), ("gpt-4o", "gpt-4o")] {
        world.model.script([say("Hi.")]);
        world.run(&["-p", flag, "--model", flag, "--mode", "Chat"]).ok();
        let request = world.model.last();
        assert_eq!((request.model.as_str(), request.tools.len()), (name, 0));
    }
}

#[test]
fn json_gives_this_runs_answer_usage_cost_and_files() {
    let world = World::new().env("LLM_MODEL", "gpt-4o");
    world.write("old", "gone");
    let usage = Usage { input: 1000, cached: 400, output: 50, reasoning: 0 };
    world.model.script([write("src/a").usage(usage), run("rm old; touch b"), say("Done.")]);
    let first = summary(&world, &["go", "--approval", "auto"]);
    assert_eq!((string(&first["text"]), string(&first["stopReason"])), ("Done.", "end_turn"));
    assert_eq!(first["changedFiles"], json!(["b", "old", "src/a"]));
    assert_eq!((&first["skippedActions"], &first["error"]), (&json!([]), &Value::Null));
    let counts = ["inputTokens", "cachedReadTokens", "outputTokens", "requests"];
    assert_eq!(counts.map(|name| first["usage"][name].as_u64().unwrap()), [800, 400, 70, 3]);

    world.model.script([say("Nothing.")]);
    let second = summary(&world, &["more", "--resume", string(&first["sessionId"])]);
    assert_eq!(second["sessionId"], first["sessionId"]);
    assert_eq!((&second["changedFiles"], &second["usage"]["requests"]), (&json!([]), &json!(1)));
    let cost = second["cost"].as_f64().unwrap();
    assert!((cost - (100.0 * 2.5 + 10.0 * 10.0) / 1e6).abs() < 1e-9, "{cost}");
}

#[test]
fn json_reports_a_failure_with_what_was_done_before_it() {
    let world = World::new();
    world.model.script([write("a"), fail(401, "Bad key")]);
    let failed = summary(&world, &["go", "--approval", "edits"]);
    assert_eq!((&failed["exitStatus"], &failed["changedFiles"]), (&json!(1), &json!(["a"])));
    assert_has(string(&failed["error"]), "Bad key");
    assert_eq!((&failed["text"], &failed["cost"]), (&json!(""), &Value::Null));
}

#[test]
fn stream_json_gives_each_update_on_a_line() {
    let world = World::new();
    world.model.script([write("a"), say("Two\nlines.")]);
    let printed = world.run(&["-p", "go", "--approval", "edits", "--stream-json", "--json"]).ok();
    let mut lines: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines.pop().unwrap()["text"], "Two\nlines.");
    let kinds: Vec<_> = lines.iter().map(|line| line["sessionUpdate"].as_str().unwrap()).collect();
    for kind in ["tool_call", "tool_call_update", "agent_message_chunk", "usage_update"] {
        assert!(kinds.contains(&kind), "{kinds:?}");
    }
}

#[test]
fn continue_reaches_this_directorys_last_run() {
    let world = World::new();
    assert_has(world.run(&["-p", "go on", "--continue"]).stderr, "no saved thread");
    let unknown = summary(&world, &["go on", "--resume", "nothing"]);
    assert_eq!(unknown["exitStatus"], 1);
    assert_has(string(&unknown["error"]), "saved as `nothing`");
    world.model.script([write("a"), say("Done."), say("Elsewhere.")]);
    world.run(&["-p", "make a", "--approval", "edits"]).ok();
    let mut elsewhere = world.command(&["-p", "hello"]);
    elsewhere.current_dir(&world.home);
    Output::of(elsewhere, "").ok();

    world.run(&["-p", "/undo", "--continue"]).ok();
    assert!(!world.exists("a"));
    assert_lacks(world.run(&["-p", "/redo", "-c"]).ok(), "Done.");
    assert!(world.exists("a"));
    world.model.script([say("I made a.")]);
    assert_eq!(world.run(&["-p", "and?", "--continue"]).ok(), "I made a.\n");
    assert_eq!(world.model.last().assistant_texts().last(), Some(&"Done."));
}

#[test]
fn no_save_leaves_no_thread_and_does_not_change_an_earlier_one() {
    let world = World::new().env("CHATCLI_MCP_SESSION_AUTOSAVE", "on");
    world.model.script([write("a"), say("Done."), say("Kept."), say("Aside.")]);
    let unsaved = summary(&world, &["go", "--approval", "edits", "--no-save"]);
    assert_eq!(unsaved["changedFiles"], json!(["a"]));
    assert!(world.files("~/.chatcli/sessions").is_empty());

    world.run(&["-p", "keep this"]).ok();
    let saved =
        || Vec::from_iter(world.files("~/.chatcli/sessions").iter().map(|f| world.bytes(f)));
    let before = saved();
    assert_eq!(world.run(&["-p", "and this?", "--continue", "--no-save"]).ok(), "Aside.\n");
    assert!(!before.is_empty() && saved() == before);
}

#[test]
fn with_nobody_to_ask_the_model_is_told_so_and_stderr_names_the_flag() {
    let world = World::new();
    world.model.script([write("a"), say("I could not.")]);
    let output = world.run_with_input(&["-p", "go"], "y\n");
    assert_eq!((output.code, output.stdout.as_str()), (3, "I could not.\n"));
    assert!(!world.exists("a"));
    assert_has(output.stderr, "`--approval edits` would allow it");
    assert_has(world.model.last().last_result(), "nobody to ask");
    assert_lacks(world.model.last().last_result(), "refused");

    world.model.script([write("../outside"), say("Nor this.")]);
    assert_has(world.run(&["-p", "again", "--approval", "auto"]).stderr, "No `--approval` level");

    world.model.script([run("touch b"), say("Nor that.")]);
    let summary = summary(&world, &["once more"]);
    assert_eq!(summary["changedFilesIncomplete"], false);
    let skipped = &summary["skippedActions"];
    assert_eq!((array(skipped).len(), string(&skipped[0]["kind"])), (1, "execute"));
    assert_has(string(&skipped[0]["title"]), "touch b");
}

#[test]
fn a_call_that_ran_without_a_checkpoint_makes_the_changed_files_incomplete() {
    let world = World::new();
    let job = call("proc", json!({"cmd": "start", "command": "touch a"}));
    world.model.script([job, say("Started.")]);
    assert_eq!(summary(&world, &["go", "--approval", "auto"])["changedFilesIncomplete"], true);
}

#[test]
fn a_question_is_status_3_and_the_next_run_answers_it() {
    let world = World::new();
    let question = json!({"questions": [{"question": "Which port?", "options": ["80", "443"]}]});
    world.model.script([call("ask_user", question), say("Using 443.")]);
    let output = world.run(&["-p", "set it up"]);
    assert_eq!(output.code, 3);
    assert_has(output.stdout, "Which port?");
    assert_has(output.stderr, "--continue");
    assert_eq!(world.run(&["-p", "443", "--continue"]).ok(), "Using 443.\n");
}

#[test]
fn at_the_plan_level_the_plan_is_the_answer() {
    let world = World::new();
    world.model.script([say("1. Edit a.")]);
    let output = world.run(&["-p", "plan it", "--approval", "plan"]);
    assert_lacks(&output.stderr, "Edit a");
    assert_eq!(output.ok(), "1. Edit a.\n");
}

#[test]
fn a_failed_command_and_an_unfinished_answer_are_status_1() {
    let world = World::new();
    let output = world.run(&["-p", "/session load missing"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, ""));
    assert_has(output.stderr, "missing");

    world.model.script([say("Half of").finish(Finish::Length)]);
    let output = world.run(&["-p", "go"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, "Half of\n"));
}

#[test]
fn an_undo_that_cannot_be_done_is_status_1() {
    let world = World::new();
    world.model.script([write("a"), say("Done.")]);
    world.run(&["-p", "make a", "--approval", "edits"]).ok();
    world.write("a", "the user's own");
    let output = world.run(&["-p", "/undo", "--continue"]);
    assert_eq!((output.code, world.read("a").as_str()), (1, "the user's own"));
    assert_has(output.stderr, "`/undo keep`");
}

#[test]
fn a_signal_stops_the_command_and_the_run_can_be_undone() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = World::new();
        world.model.script([write("a"), run("echo $$ > ../pid; exec sleep 600")]);
        let mut command = world.command(&["-p", "go", "--approval", "auto", "--json"]);
        command.stdin(Stdio::null()).stdout(std::fs::File::create(world.path("../out")).unwrap());
        let process = Process::spawn(command);
        eventually("the command runs", || {
            world.exists("../pid") && !world.read("../pid").is_empty()
        });
        process.signal(signal);
        assert_eq!(process.wait().code(), Some(130));
        let summary = world.read_json("../out");
        assert_eq!(
            (string(&summary["stopReason"]), &summary["changedFiles"]),
            ("cancelled", &json!(["a"]))
        );
        let pid = world.read("../pid").trim().parse().unwrap();
        eventually("the command has ended", || !is_running(pid));
        world.run(&["-p", "/undo", "--continue"]).ok();
        assert!(!world.exists("a"));
    }
}

fn world_with_schema() -> World {
    let schema = json!({
        "type": "object",
        "properties": {"count": {"$ref": "#/$defs/count"}, "day": {"format": "date"}},
        "required": ["count"],
        "additionalProperties": false,
        "$defs": {"count": {"type": "integer", "minimum": 1}},
    });
    let world = World::new();
    world.write("../schema.json", format!("\u{feff}{schema:#}").replace('\n', "\r\n"));
    world
}

#[test]
fn an_answer_that_fits_the_schema_is_printed_as_bare_json() {
    let world = world_with_schema();
    world.model.script([say("```json\n{\"count\": 2}\n```")]);
    assert_eq!(world.run(&["-p", "count", "--schema", "../schema.json"]).ok(), "{\"count\": 2}\n");
    assert_has(world.model.last().text(), "additionalProperties");
}

#[test]
fn an_answer_that_does_not_fit_twice_fails_the_run() {
    for (answer, fault) in [
        ("Two.", "not JSON"),
        ("{}", "count"),
        (r#"{"count": 0}"#, "/count"),
        (r#"{"count": 1, "more": 1}"#, "more"),
        (r#"{"count": 1, "day": "Monday"}"#, "/day"),
    ] {
        let world = world_with_schema();
        world.model.script([say(answer), say(answer)]);
        let output = world.run(&["-p", "count", "--schema", "../schema.json"]);
        assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{answer}");
        assert_has(output.stderr.lines().last().unwrap(), fault);
        assert_has(world.model.last().last_user(), fault);
    }
}

#[test]
fn a_corrected_answer_is_part_of_the_run_that_undo_takes_back() {
    let world = world_with_schema();
    world.model.script([write("a"), say("One."), say(r#"{"count":1}"#)]);
    let summary = summary(&world, &["go", "--approval", "edits", "--schema", "../schema.json"]);
    assert_eq!(
        (string(&summary["text"]), &summary["changedFiles"]),
        (r#"{"count":1}"#, &json!(["a"]))
    );
    world.run(&["-p", "/undo", "--continue"]).ok();
    assert!(!world.exists("a"));
}

#[test]
fn a_schema_with_a_part_that_would_go_unchecked_is_refused() {
    let world = World::new();
    let draft7 = "http://json-schema.org/draft-07/schema#";
    for (schema, cause) in [
        (json!({"properties": {"type": {"requried": ["a"]}}}), "#/properties/type/requried"),
        (json!({"anyOf": [{"format": "colour"}]}), "#/anyOf/0/format"),
        (json!({"$schema": draft7, "prefixItems": []}), "newer"),
        (json!({"$schema": draft7, "$ref": "#", "type": "string"}), "beside"),
        (json!({"$ref": "other.json"}), "other.json"),
        (json!({"$ref": world.model.url("/schema")}), "not fetched"),
        (json!({"type": "text"}), "/type"),
        (json!({"pattern": "("}), "pattern"),
        (json!([1]), "array"),
    ] {
        world.write_json("schema.json", &schema);
        let output = world.run(&["-p", "go", "--schema", "schema.json"]);
        assert_eq!(output.code, 2, "{schema}");
        assert_has(output.stderr, cause);
    }
    assert_eq!(world.model.count(), 0);
}

/// Runs the shell steps of one of the manual's CI jobs, on a change to `origin/main` that breaks a test.
fn run_job_of_manual(name: &str, replies: impl IntoIterator<Item = Reply>) -> World {
    let world = World::new();
    let folder = World::binary().parent().unwrap().display().to_string();
    world.set_env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    world.set_env("RUNNER_TEMP", &world.root);
    world.set_env("GITHUB_STEP_SUMMARY", world.root.join("summary.md"));
    world.write("add.sh", "echo $(($1 + $2))\n");
    world.write_executable("test.sh", "#!/bin/sh\ntest \"$(sh add.sh 40 2)\" = 42\n");
    world.sh("git init -q . && git add -A && git commit -qm Add
              git update-ref refs/remotes/origin/main HEAD && git checkout -q --detach");
    world.write("add.sh", "echo $(($1 - $2))\n");
    world.sh("git commit -qam Change");
    world.model.script(replies);

    let manual = include_str!("../../docs/scripting.md");
    let (_, rest) = manual.split_once(&format!("```yaml\n{name}:\n")).unwrap();
    let (job, _) = rest.split_once("```").unwrap();
    for (_, line) in job.lines().filter_map(|line| line.split_once(" run: ")) {
        world.sh(line);
    }
    assert_eq!(world.model.take_faults(), [""; 0]);
    world
}

#[test]
fn the_manuals_job_reviews_a_change() {
    let world = run_job_of_manual("review", [say("add.sh:1 subtracts.")]);
    assert_has(world.model.request(0).text(), "+echo $(($1 - $2))");
    assert_eq!(world.read("../summary.md"), "add.sh:1 subtracts.\n");
}

#[test]
fn the_manuals_job_fixes_a_test_in_the_sandbox() {
    let patch = json!({"file": "add.sh", "search": "$1 - $2", "replace": "$1 + $2"});
    let check = run("./test.sh && echo PASSED; echo x > \"$HOME/outside\"");
    let world = run_job_of_manual("fix", [call("patch_file", patch), check, say("Fixed.")]);
    assert_has(world.model.last().last_result(), "PASSED");
    assert!(!world.exists("~/outside"));
    assert_eq!(world.read_json("../fix.json")["changedFiles"], json!(["add.sh"]));
    assert_has(world.read("../fix.patch"), "+echo $(($1 + $2))");
}

#[test]
fn doctor_names_the_log_and_gives_its_checks_as_json() {
    let world = World::new().env("LOG_FILE", "~/agent.log");
    let text = world.run(&["doctor", "--offline"]).ok();
    assert_has(&text, world.abs("~/agent.log"));
    assert_lacks(&text, "reply limit");
    world.model.script([fail(401, &format!("Bad key {}", wire::KEY))]);
    let output = world.run(&["doctor", "--json"]);
    assert_lacks(&output.stdout, wire::KEY);
    let report: Value = output.stdout.parse().unwrap();
    assert_eq!((output.code, &report["faults"]), (1, &json!(1)));
    assert_eq!(report["log"], world.abs("~/agent.log"));
    let failed = array(&report["checks"]).iter().find(|check| check["status"] == "fail").unwrap();
    assert_eq!(failed["section"], "Provider");
    assert_has(string(&failed["text"]), "Bad key");
    assert_eq!(report["editors"]["zed"]["agent_servers"]["ChatCLI"]["command"], report["program"]);
}

#[test]
fn doctor_lists_what_is_in_force_what_is_broken_and_what_waits_for_trust() {
    let world = World::new();
    world.write("CLAUDE.md", "Be brief.");
    for number in 0..20 {
        world.write(format!(".claude/commands/c{number}.md"), "Do it.");
    }
    world.write("~/.chatcli/skills/torn/SKILL.md", b"---\nname: torn\n\xff\0");
    let hook = json!({"hooks": [{"type": "command", "command": "touch ran"}]});
    world.write_json(".claude/settings.json", &json!({"hooks": {"SessionStart": [hook]}}));
    let server = json!({"command": "touch", "args": [world.abs("ran")]});
    world.write_json(".mcp.json", &json!({"mcpServers": {"own": server}}));
    let output = world.run(&["doctor", "--offline"]);
    assert_has(&output.stdout, "waits for trust; see `chatcli policy trust`");
    assert_has(&output.stdout, "20 are in force");
    assert_lacks(&output.stdout, "no configuration file has a fault");
    assert_eq!(output.code, 1);

    let report: Value = world.run(&["doctor", "--offline", "--json"]).stdout.parse().unwrap();
    let standing = |file: &str| {
        let entry = array(&report["setup"]).iter().find(|entry| entry["file"] == world.abs(file));
        string(&entry.unwrap_or_else(|| panic!("no {file} in {report:#}"))["standing"]).to_owned()
    };
    assert_eq!(standing("CLAUDE.md"), "in_force");
    assert_eq!(standing(".claude/commands/c19.md"), "in_force");
    assert_eq!(standing("~/.chatcli/skills/torn/SKILL.md"), "broken");
    assert_eq!(standing(".claude/settings.json"), "waits_for_trust");
    assert_eq!(standing(".mcp.json"), "waits_for_trust");

    world.run(&["policy", "trust"]).ok();
    assert_lacks(world.run(&["doctor", "--offline"]).stdout, "waits for trust");
    assert!(!world.exists("ran"));
}

#[test]
fn a_hook_that_keeps_the_model_from_answering_fails_the_run() {
    let halt = r#"echo '{"continue": false, "stopReason": "NOT_NOW"}'"#;
    for (event, command, status, answer) in [
        ("UserPromptSubmit", "echo NOT_NOW >&2; exit 2", 1, ""),
        ("PreToolUse", halt, 1, ""),
        ("Stop", halt, 0, "Done.\n"),
    ] {
        let world = World::new();
        let hook = json!({"hooks": [{"type": "command", "command": command}]});
        world.write_json("~/.chatcli/hooks.json", &json!({"hooks": {event: [hook]}}));
        world.model.script([write("a"), say("Done.")]);
        let output = world.run(&["-p", "go", "--approval", "edits"]);
        assert_eq!((output.code, output.stdout.as_str()), (status, answer), "{output:#?}");
        assert_has(&output.stderr, "NOT_NOW");
    }
}

#[test]
fn an_undo_without_a_thread_fails_and_names_the_flag() {
    let failed = summary(&World::new(), &["/undo"]);
    assert_eq!(failed["exitStatus"], 1);
    assert_has(string(&failed["error"]), "--continue");
}

#[test]
fn a_job_that_the_end_of_the_run_cuts_short_is_named() {
    let world = World::new();
    let start = call("proc", json!({"cmd": "start", "command": "sleep 60"}));
    world.model.script([start, say("Started.")]);
    let output = world.run(&["-p", "go", "--approval", "auto"]);
    assert_has(&output.stderr, "Job p1 (sleep 60) had not finished");
    assert_eq!(output.ok(), "Started.\n");
}
