//! Commands and background jobs, run locally.

use super::*;

fn pid(world: &World, file: &str) -> u32 {
    eventually("the process has started", || {
        world.exists(file) && world.read(file).ends_with('\n')
    });
    world.read(file).trim().parse().unwrap()
}

#[test]
fn a_command_gives_its_plain_output_and_waits_for_nobody() {
    let world = World::new().env("GIT_EDITOR", "sleep 600 #").env("GIT_PAGER", "sleep 600");
    world.write("sub/file", "");
    let session = world.session();
    for (arguments, expected) in [
        (json!({"cmd": "echo a; echo b >&2; echo c; exit 3"}), "a\nb\nc\n[exit code 3]"),
        (json!({"cmd": "ls", "dir": "sub", "timeout": "30"}), "file"),
        (json!({"cmd": r"printf '1%%\r\033[32m100%%\033[0m\r\nok\n'"}), "100%\nok"),
        (json!({"cmd": r"printf '+line\033[41m\r\033[m\nnext'"}), "+line\nnext"),
        (json!({"cmd": "cat; (: </dev/tty) 2>/dev/null || echo no tty"}), "no tty"),
        (json!({"cmd": "git var GIT_EDITOR; git var GIT_PAGER"}), "true\ncat"),
        (json!({"cmd": "kill -9 $$"}), "[exit code 137]"),
    ] {
        let (shown, result) = use_tool(&world, &session, "run_command", arguments);
        assert_eq!((&*result, shown.text), (expected, format!("```\n{expected}\n```")));
    }
    let long = format!("echo a{}", "語".repeat(30));
    let (shown, _) = use_tool(&world, &session, "run_command", json!({"cmd": long}));
    assert_eq!(shown.title, long);
}

#[test]
fn what_a_command_leaves_running_ends_with_the_agent_however_that_ends() {
    for crash in [false, true] {
        let world = World::new();
        let (session, cmd) = (world.session(), "sleep 600 & echo $! > pid; echo ok");
        assert_eq!(succeeds(&world, &session, "run_command", json!({"cmd": cmd})), "ok");
        let pid = pid(&world, "pid");
        assert!(is_running(pid));
        if crash {
            session.process().kill()
        } else {
            session.quit()
        }
        eventually("the child has ended", || !is_running(pid));
    }
}

#[test]
fn stop_and_timeout_end_the_whole_group_and_keep_the_output() {
    let cmd = "echo so far; sh -c 'trap \"\" TERM; echo $$ > pid; sleep 600' | cat";
    let world = World::new();
    let session = world.session();
    world.model.script([call("run_command", json!({"cmd": cmd}))]);
    let running = session.begin("Run it");
    running.wait_update("tool_call_update", |update| {
        update["content"].to_string().contains("```\\nso far")
    });
    let stubborn = pid(&world, "pid");
    assert_has(running.cancel().call().text, "so far");
    eventually("the child has ended", || !is_running(stubborn));

    let result = fails(&world, &session, "run_command", json!({"cmd": cmd, "timeout": 1}));
    assert_has(result, "Timed out");
    let stubborn = pid(&world, "pid");
    eventually("the child has ended", || !is_running(stubborn));
}

#[test]
fn stop_ends_a_child_in_another_group_and_completes_the_output_file() {
    let world = World::new();
    let session = world.session();
    let cmd = "seq 100000; set -m; sh -c 'echo $$ > pid; exec sleep 600' | cat; true";
    world.model.script([call("run_command", json!({"cmd": cmd}))]);
    let running = session.begin("Run it");
    running.wait_update("tool_call_update", |update| update.to_string().contains("\\n100000"));
    let apart = pid(&world, "pid");
    running.cancel();
    eventually("the child has ended", || !is_running(apart));
    eventually("the file is whole", || {
        let files = world.files("~/.chatcli/tool-output");
        files.iter().any(|file| world.read(file).ends_with("\n100000\n"))
    });
}

#[test]
fn a_flood_of_output_is_bounded_and_kept_in_a_file() {
    let world = World::new().env("SHOP_API_KEY", "sk-0123456789abcdefghij");
    world.write("key", "sk-0123456789abcdefghij\n");
    let session = world.session();
    let result = succeeds(&world, &session, "run_command", json!({"cmd": "seq 5000000; cat key"}));
    assert!(result.starts_with("1\n2\n") && result.len() < 20_000);
    assert_has(&result, "\n5000000\n");
    assert!(Value::from(session.frames()).to_string().len() < 1_000_000);

    let file = result.rsplit_once(" are in ").unwrap().1.split(" (").next().unwrap();
    assert!(world.read(file).ends_with("5000000\n[REDACTED]\n"));
    let middle = json!({"file": file, "start": 123_456, "end": 123_456});
    assert!(succeeds(&world, &session, "read_file", middle).starts_with("123456\t123456\n["));
}

#[test]
fn commands_find_the_login_shells_tools_and_a_stuck_profile_is_given_up() {
    let world = World::new();
    world.write_executable("~/tools/only-here", "#!/bin/sh\necho found\n");
    world.write("~/.profile", "echo Welcome; read answer; sleep 0.3; PATH=$HOME/tools:/bin");
    let result =
        succeeds(&world, &world.session(), "run_command", json!({"cmd": "sh -c only-here"}));
    assert_eq!(result, "found");

    world.write("~/.profile", "echo $$ > ~/stuck; sleep 600");
    let session = world.session();
    assert_eq!(succeeds(&world, &session, "run_command", json!({"cmd": "echo quick"})), "quick");
    let stuck = pid(&world, "~/stuck");
    session.quit();
    eventually("the profile has ended", || !is_running(stuck));
}

#[test]
fn a_background_job_is_started_read_stopped_and_heard_of() {
    let world = World::new();
    let session = world.session();
    let proc = |arguments| succeeds(&world, &session, "proc", arguments);
    let start = |command: &str| proc(json!({"cmd": "start", "command": command}));
    assert_has(start("seq 3; echo $$ > server; exec sleep 600"), "Job p1");
    let server = pid(&world, "server");
    eventually("the log has come", || {
        proc(json!({"cmd": "logs", "id": "p1", "tail": 2})).ends_with("left out: 1]\n2\n3")
    });
    assert_has(proc(json!({"cmd": "stop", "id": "1"})), "was stopped");
    eventually("the server has ended", || !is_running(server));

    start("until [ -e go ]; do sleep 0.05; done; echo broke; exit 4");
    world.write("go", "");
    eventually("the model has heard", || {
        world.model.script([say("Noted.")]);
        session.ask("Any news?");
        world.model.last().text().contains("exited with code 4.\nbroke")
    });

    start("sleep 600 & echo $! > last");
    let last = pid(&world, "last");
    assert!(is_running(last));
    session.method("session/close", json!({})).unwrap();
    eventually("the job has ended", || !is_running(last));
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_in_another_session_does_not_hold_back_the_result() {
    let world = World::new();
    let cmd = "setsid sh -c 'echo $$ > pid; exec sleep 600' & echo ok";
    let session = world.session();
    assert_eq!(succeeds(&world, &session, "run_command", json!({"cmd": cmd})), "ok");
    world.sh(&format!("kill {} || true", pid(&world, "pid")));
}

#[test]
fn a_job_is_waited_for_and_stopped_without_a_dialog() {
    let world = World::new();
    let session = world.session();
    let proc = |arguments| succeeds(&world, &session, "proc", arguments);
    proc(
        json!({"cmd": "start", "command": "sleep 1; echo 'Ready (v2)'; until [ -e go ]; do sleep 0.05; done; exit 3"}),
    );
    assert_has(proc(json!({"cmd": "wait", "until": "ready (v2)"})), "A line matched: Ready (v2)");
    assert_has(proc(json!({"cmd": "wait", "until": "ready", "timeout": 1})), "timed out");
    world.write("go", "");
    assert_has(proc(json!({"cmd": "wait"})), "exited with code 3");
    assert_has(proc(json!({"cmd": "wait", "until": "never"})), "ended with no new matching line");

    proc(json!({"cmd": "start", "command": "sleep 600"}));
    world.model.script([call("proc", json!({"cmd": "stop", "id": "p2"})), say("Done.")]);
    assert!(session.prompt("Stop it").dialogs().is_empty());
    assert_has(world.model.last().last_result(), "was stopped");
}

#[test]
fn the_end_of_a_job_is_told_once() {
    let world = World::new();
    let session = world.session();
    let proc = |arguments| succeeds(&world, &session, "proc", arguments);
    proc(json!({"cmd": "start", "command": "until [ -e go ]; do sleep 0.05; done; exit 3"}));
    let go = call("run_command", json!({"cmd": "touch go"}));
    world.model.script([go.call("proc", json!({"cmd": "wait"})), say("Done.")]);
    session.ask("Wait for it");
    world.model.script([say("None.")]);
    session.ask("Any news?");
    assert_eq!(world.model.last().text().matches("exited with code 3").count(), 1);
}

#[test]
fn cut_output_keeps_the_first_errors_with_their_numbers_in_the_saved_file() {
    let world = World::new();
    let session = world.session();
    let errors = [
        "E       assert not AttributeError('kyes')",
        "\x1b[31merror[E0308]\x1b[0m: mismatched types",
        "a.c:3:1: fatal error: b.h: No such file",
        "src/a.ts(3,1): error TS2304: Cannot find name 'b'.",
        "json.decoder.JSONDecodeError: Expecting value",
        "thread 'a' panicked at src/a.rs:3:1:",
    ];
    // The shorter output is cut as any result is, and the longer one as it streams.
    for (error, rows) in errors.into_iter().zip([600, 5000].into_iter().cycle()) {
        let verdicts: String = (1..=rows).map(|row| format!("test_{row} FAILED\n")).collect();
        let source = "    error: String,\nexcept ValueError:\n--- PASS: TestError\n\n".repeat(20);
        let detail = format!("the line before\n{error}\nthe line after\n\n").repeat(5);
        world.write("out", [&*verdicts, &source, &detail, &"all is over\n".repeat(1500)].concat());
        let result = succeeds(&world, &session, "run_command", json!({"cmd": "cat out"}));
        let error = error.replace("\x1b[31m", "").replace("\x1b[0m", "");
        let [before, number, after] = [81, 82, 83].map(|offset| rows + offset);
        let expected = format!(
            "\n{before}\tthe line before\n{number}\t{error}\n{after}\tthe line after\n[The end:]\n"
        );
        assert_has(&result, expected);
        assert_lacks(&result, "String");
        let (shown, note) = result.split_once(" lines are in ").unwrap();
        assert!(shown.len() < 6050, "{}", shown.len());
        let saved = world.read(note.split(' ').next().unwrap());
        assert_eq!(saved.lines().nth(before - 1), Some("the line before"));
    }
}

#[test]
fn no_cut_of_coloured_output_leaves_a_part_of_a_secret() {
    let key = "sk-proj-Zq81mXv0Lr7TbN4cWy6HdJ2uPe9AfG3s";
    let world = World::new().env("OTHER_API_KEY", key);
    let coloured = key.replace("sk-proj", "\x1b[31msk-proj\x1b[m");
    let filler = "a line that says nothing much at all\n".repeat(1500);
    let error = |padding: String| format!("error: {padding} key is {coloured} rejected\n");
    let errors = error("x".repeat(110)) + "\n\n" + &error("\x1b[m".repeat(320));
    let session = world.session();
    for output in [format!("{filler}{errors}{filler}"), coloured.repeat(9000)] {
        world.write("o.txt", &output);
        let result = succeeds(&world, &session, "run_command", json!({"cmd": "cat o.txt"}));
        assert_has(&result, "[REDACTED]");
        for part in ["sk-", "Zq81", "G3s"] {
            assert_lacks(&result, part);
        }
        let file = result.split_once("lines are in ").unwrap().1.split_once(" (").unwrap().0;
        assert_lacks(std::fs::read_to_string(file).unwrap(), "Zq81");
    }
}

#[test]
fn an_error_that_other_errors_push_out_of_the_last_end_is_still_shown() {
    let world = World::new();
    let session = world.session();
    for late in 2898..2912 {
        let mut lines = vec!["a line of forty bytes that says nothing".to_owned(); 3000];
        for early in [500, 900] {
            lines[early] = format!("error: {early} {}", "x".repeat(120));
        }
        lines[late] = "error: the real cause".to_owned();
        world.write("o.txt", lines.join("\n"));
        let result = succeeds(&world, &session, "run_command", json!({"cmd": "cat o.txt"}));
        assert_eq!(result.matches("the real cause").count(), 1, "{result}");
    }
}
