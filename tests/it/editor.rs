//! The editor's buffers, terminals and questions.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::*;
use crate::tools::{fails, patch, succeeds, use_tool};

type Handler = fn(&Value) -> Answer;

/// An editor that never reloads a buffer by itself.
#[derive(Clone, Default)]
struct Buffers(Arc<Mutex<HashMap<String, String>>>);

impl Buffers {
    fn open(world: &World, saves: bool) -> (Self, Session) {
        let agent = world.agent_with(json!({"fs": {"readTextFile": true, "writeTextFile": true}}));
        let buffers = Self::default();
        let (read, written) = (buffers.clone(), buffers.clone());
        agent.on("fs/read_text_file", move |params| {
            let (path, mut buffers) = (string(&params["path"]), read.0.lock());
            match buffers.get(path).cloned().or_else(|| std::fs::read_to_string(path).ok()) {
                Some(text) => {
                    Answer::Result(json!({"content": buffers.entry(path.into()).or_insert(text)}))
                }
                None => Answer::Error(-32002, "Resource not found".into()),
            }
        });
        agent.on("fs/write_text_file", move |params| {
            let (path, text) = (string(&params["path"]), string(&params["content"]));
            written.0.lock().insert(path.into(), text.into());
            if saves {
                std::fs::write(path, text).unwrap();
            }
            Answer::Result(Value::Null)
        });
        (buffers, agent.session())
    }

    fn type_in(&self, world: &World, file: &str, text: &str) {
        self.0.lock().insert(world.abs(file), text.into());
    }

    fn text(&self, world: &World, file: &str) -> String {
        self.0.lock()[&world.abs(file)].clone()
    }
}

#[test]
fn unsaved_text_is_read_kept_by_an_edit_and_kept_by_its_undo() {
    for saves in [true, false] {
        let world = World::new();
        world.write("a.txt", "one\n");
        let (buffers, session) = Buffers::open(&world, saves);
        buffers.type_in(&world, "a.txt", "one\nunsaved\n");
        fails(&world, &session, "write_file", json!({"file": "a.txt", "content": "blind\n"}));
        assert_has(fails(&world, &session, "delete_file", json!({"file": "a.txt"})), "unsaved");
        assert_has(succeeds(&world, &session, "read_file", json!({"file": "a.txt"})), "2\tunsaved");
        succeeds(&world, &session, "patch_file", patch("a.txt", "one", "two"));
        assert_eq!(buffers.text(&world, "a.txt"), "two\nunsaved\n");
        assert_eq!(world.read("a.txt"), if saves { "two\nunsaved\n" } else { "one\n" });

        buffers.type_in(&world, "a.txt", "two\nunsaved\nmore\n");
        assert_has(session.ask("/undo"), "Cannot undo");
        buffers.type_in(&world, "a.txt", "two\nunsaved\n");
        assert_has(session.ask("/undo"), "Restored");
        assert_eq!(world.read("a.txt"), "one\nunsaved\n");
        assert_has(
            succeeds(&world, &session, "read_file", json!({"file": "a.txt"})),
            "1\tone\n2\tunsaved",
        );
    }
}

#[test]
fn a_stale_buffer_and_a_changed_disk_never_undo_each_other() {
    let (old, rewritten) = ("a\n-\nb\n-\nc\n", "A\n-\nb\n-\nc\n");
    for (read_first, buffer, expected) in [
        (true, old, Some("A\n-\nB\n-\nc\n")),
        (false, old, Some("A\n-\nB\n-\nc\n")),
        (true, "a\n-\nb\n-\ntyped\n", Some("A\n-\nB\n-\ntyped\n")),
        (true, "A\ntyped\n-\nb\n-\nc\n", Some("A\ntyped\n-\nB\n-\nc\n")),
        (true, "typed\n-\nb\n-\nc\n", None),
    ] {
        let world = World::new();
        world.write("f", old);
        let (buffers, session) = Buffers::open(&world, true);
        if read_first {
            succeeds(&world, &session, "read_file", json!({"file": "f"}));
        }
        buffers.type_in(&world, "f", buffer);
        succeeds(
            &world,
            &session,
            "run_command",
            json!({"cmd": format!("printf '{rewritten}' > f")}),
        );
        let (_, result) = use_tool(&world, &session, "patch_file", patch("f", "b", "B"));
        assert_eq!(world.read("f"), expected.unwrap_or(rewritten), "{result}");
        assert_eq!(buffers.text(&world, "f"), expected.unwrap_or(buffer));
    }
}

#[test]
fn a_buffer_counts_before_its_file_is_saved_but_not_after_it_is_removed() {
    let world = World::new();
    let (buffers, session) = Buffers::open(&world, true);
    buffers.type_in(&world, "draft", "typed\n");
    assert_has(succeeds(&world, &session, "read_file", json!({"file": "draft"})), "typed");

    succeeds(&world, &session, "write_file", json!({"file": "new", "content": "text\n"}));
    succeeds(&world, &session, "delete_file", json!({"file": "new"}));
    assert_has(fails(&world, &session, "read_file", json!({"file": "new"})), "does not exist");
    session.ask("/rewind 2");
    assert_eq!(world.read("new"), "text\n");
    session.ask("/undo");
    assert!(!world.exists("new"));
}

#[test]
fn line_ends_survive_an_editor_that_evens_them_out() {
    let world = World::new();
    world.write("f", "\u{feff}a\r\nb\r\n");
    let (buffers, session) = Buffers::open(&world, true);
    buffers.type_in(&world, "f", "a\nb\n");
    succeeds(&world, &session, "patch_file", patch("f", "a\nb", "c\nd"));
    assert_eq!((&*buffers.text(&world, "f"), &*world.read("f")), ("c\nd\n", "\u{feff}c\r\nd\r\n"));
}

#[test]
fn a_faulty_editor_loses_no_edit() {
    let faults: [Handler; 3] = [
        |_| Answer::Error(-32603, "broken".into()),
        |_| Answer::Result(json!({"content": ""})),
        |_| Answer::Result(json!([42])),
    ];
    for fault in faults {
        let world = World::new();
        world.write("old.txt", "one\n");
        let (_, session) = Buffers::open(&world, true);
        session.on("fs/read_text_file", fault);
        session.on("fs/write_text_file", fault);
        world.model.script([
            call("patch_file", patch("old.txt", "one", "two")),
            call("write_file", json!({"file": "new/dir/file.txt", "content": "new\n"})),
            say("Done."),
        ]);
        assert_eq!(session.prompt("Edit").statuses(), ["completed", "completed"]);
        assert_eq!((&*world.read("old.txt"), &*world.read("new/dir/file.txt")), ("two\n", "new\n"));
    }
}

#[test]
fn a_permitted_file_that_the_editor_refuses_is_used_on_disk() {
    let world = World::new();
    world.write("../outside/old", "one\n");
    world.write("../added/old", "one\n");
    let agent = world.agent_with(json!({"fs": {"readTextFile": true, "writeTextFile": true}}));
    for method in ["fs/read_text_file", "fs/write_text_file"] {
        agent.on(method, |_| Answer::Error(-32602, "Path is outside the project".into()));
    }
    let session = agent.session_with(json!({"additionalDirectories": [world.root.join("added")]}));
    for (dir, is_a_root) in [("../outside", false), ("../added", true)] {
        let (old, new) = (format!("{dir}/old"), format!("{dir}/deep/er/new"));
        world.model.script([
            call("read_file", json!({"file": old})),
            call("patch_file", patch(&old, "one", "two")),
            call("write_file", json!({"file": new, "content": "new\n"})),
            say("Done."),
        ]);
        let turn = session.prompt("Edit");
        assert_eq!(turn.statuses(), ["completed"; 3]);
        assert_eq!(world.model.last().results()[0], "1\tone\n");
        assert_eq!((&*world.read(&old), &*world.read(&new)), ("two\n", "new\n"));
        assert_eq!(turn.dialogs().len(), if is_a_root { 2 } else { 3 });
        for method in ["fs/read_text_file", "fs/write_text_file"] {
            assert_eq!(!turn.requests(method).is_empty(), is_a_root, "{method} in {dir}");
        }
        assert_has(session.ask("/undo"), "Restored");
        assert_eq!((&*world.read(&old), world.exists(format!("{dir}/deep"))), ("one\n", false));
    }
}

#[test]
fn an_editor_that_answers_late_loses_neither_the_edit_nor_unsaved_text() {
    let world = World::new();
    world.write("f", "a\n-\nb\n-\n");
    let (_, session) = Buffers::open(&world, true);
    session.on("fs/read_text_file", |_| Answer::Silence);
    let (gate, buffer) =
        (Gate::new(), || Answer::Result(json!({"content": "a\n-\nb\n-\ntyped\n"})));
    world.model.script([
        call("patch_file", patch("f", "a", "A")),
        call("patch_file", patch("f", "b", "B")).after(&gate),
        say("Done."),
    ]);
    let running = session.begin("Edit");
    let overdue = running.wait_request("fs/read_text_file");
    gate.wait_reached();
    assert_eq!(world.read("f"), "A\n-\nb\n-\n");
    session.on("fs/read_text_file", move |_| buffer());
    session.respond(&overdue, buffer());
    // Its answer shows that the agent has read ours.
    session.call("session/list", json!({}));
    gate.release();
    assert_has(running.finish().text(), "did not answer in time");
    assert_eq!(world.read("f"), "A\n-\nB\n-\ntyped\n");
}

fn terminal(world: &World, wait: Handler) -> Session {
    let agent = world.agent_with(json!({"terminal": true}));
    agent.on("terminal/create", |_| Answer::Result(json!({"terminalId": "t1"})));
    agent.on("terminal/wait_for_exit", wait);
    agent.on("terminal/output", |_| {
        Answer::Result(json!({"output": "printed\r\n\n\n", "truncated": false}))
    });
    agent.on("terminal/kill", |_| Answer::Result(json!({})));
    agent.on("terminal/release", |_| Answer::Result(json!({})));
    agent.session()
}

#[test]
fn a_command_runs_in_the_editors_terminal() {
    let world = World::new();
    let session = terminal(&world, |_| Answer::Result(json!({"exitCode": 2})));
    world.model.script([call("run_command", json!({"cmd": "touch a && touch b"})), say("Done.")]);
    let turn = session.prompt("Run");
    let created = turn.requests("terminal/create")[0];
    assert!(string(&created["command"]).ends_with("sh") && !world.exists("a"));
    assert_eq!(
        (&created["args"], &created["cwd"]),
        (&json!(["-c", "touch a && touch b"]), &json!(world.project))
    );
    for (name, value) in [("GIT_PAGER", "cat"), ("GIT_EDITOR", "true"), ("OPENAI_API_KEY", "")] {
        assert!(array(&created["env"]).contains(&json!({"name": name, "value": value})), "{name}");
    }
    assert_eq!(turn.call().json["content"], json!([{"type": "terminal", "terminalId": "t1"}]));
    assert_eq!((turn.requests("terminal/release").len(), turn.dialogs().len()), (1, 1));
    assert_eq!(world.model.last().last_result(), "printed\n[exit code 2]");
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_command_or_job_is_confined_though_a_terminal_is_offered() {
    let world = World::new();
    let session = terminal(&world, |_| Answer::Silence);
    session.ask("/policy mode sandbox");
    session.choose("reject-once");
    world.write("build.sh", "touch ~/outside; touch $1\n");
    let (ran, _) = use_tool(&world, &session, "run_command", json!({"cmd": "sh build.sh ran"}));
    use_tool(&world, &session, "proc", json!({"cmd": "start", "command": "sh build.sh job"}));
    // A kernel with no sandbox asks instead, and that was refused.
    if ran.status == "completed" {
        eventually("both have run", || world.exists("ran") && world.exists("job"));
    }
    assert!(!world.exists("~/outside"));
    assert!(session.frames().iter().all(|frame| frame["method"] != "terminal/create"));
}

#[test]
fn stop_kills_and_releases_the_terminal() {
    let world = World::new();
    let session = terminal(&world, |_| Answer::Silence);
    world.model.script([call("run_command", json!({"cmd": "make"}))]);
    let running = session.begin("Run");
    running.wait_request("terminal/wait_for_exit");
    let turn = running.cancel();
    assert_eq!(
        [turn.requests("terminal/kill").len(), turn.requests("terminal/release").len()],
        [1, 1]
    );
}

#[test]
fn a_terminal_that_comes_just_after_stop_is_ended_within_the_turn() {
    let world = World::new();
    let session = terminal(&world, |_| Answer::Silence);
    session.on("terminal/create", |_| Answer::Silence);
    world.model.script([call("run_command", json!({"cmd": "make"}))]);
    let running = session.begin("Run");
    let create = running.wait_request("terminal/create");
    session.send_all(&[
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session.id}}),
        json!({"jsonrpc": "2.0", "id": create["id"], "result": {"terminalId": "t1"}}),
    ]);
    let turn = running.finish();
    assert_eq!((turn.stop(), turn.requests("terminal/release").len()), ("cancelled", 1));
}

#[test]
fn a_terminals_long_output_gives_both_ends_and_a_way_to_the_rest() {
    let world = World::new();
    let session = terminal(&world, |_| Answer::Silence);
    let lines: String = (1..=100_000).map(|n| format!("{n}\n")).collect();
    let mut screens = vec![
        json!({"output": lines, "truncated": true, "exitStatus": {"exitCode": 0}}),
        json!({"output": "the start\n", "truncated": false}),
    ];
    session.on("terminal/output", move |_| Answer::Result(screens.pop().unwrap()));
    let result = succeeds(&world, &session, "run_command", json!({"cmd": "make"}));
    assert!(result.starts_with("the start\n") && result.len() < 20_000);
    assert_has(&result, "\n100000\n");
    assert_has(&result, "redirect it to a file");
    let file = result.rsplit_once(" are in ").unwrap().1.split(" (").next().unwrap();
    assert_has(world.read(file), "\n50000\n");
}

#[test]
fn a_faulty_terminal_costs_at_most_one_call_and_nothing_runs_twice() {
    let cases: [(&str, Handler, &str); 4] = [
        ("terminal/create", |_| Answer::Error(-32603, "no".into()), "1\n2\n"),
        ("terminal/create", |_| Answer::Result(json!({"terminalId": 7})), "2\n"),
        ("terminal/wait_for_exit", |_| Answer::Result(json!({})), "2\n"),
        ("terminal/output", |_| Answer::Result(json!("nonsense")), "2\n"),
    ];
    for (method, fault, ran_here) in cases {
        let world = World::new();
        let session = terminal(&world, |_| Answer::Result(json!({"exitCode": 0})));
        session.on(method, fault);
        let run = |n| call("run_command", json!({"cmd": format!("echo {n} >> ran")}));
        world.model.script([run(1), run(2), say("Done.")]);
        session.ask("Run");
        assert_eq!(world.read("ran"), ran_here, "{method}");
    }
}

#[test]
fn questions_may_be_bare_text() {
    let world = World::new();
    world.model.script([call("ask_user", json!({"questions": ["Which one?"]}))]);
    assert_eq!(world.session().ask("Choose"), "Which one?");
}

#[test]
fn an_attached_picture_that_no_model_takes_is_named_instead() {
    let world = World::new();
    world.model.script([say("A logo.")]);
    let logo = json!({"uri": "file:///logo.svg", "mimeType": "image/svg+xml", "blob": "PHN2Zy8+"});
    let prompt = json!({"prompt": [{"type": "resource", "resource": logo}]});
    world.session().method("session/prompt", prompt).unwrap();
    assert_has(world.model.last().text(), "Referenced file: /logo.svg");
}

#[test]
fn a_question_gets_the_users_answer_or_ends_the_turn() {
    let question =
        json!({"questions": [{"question": "Which one?", "options": ["Red", {"label": "Blue"}]}]});
    for (answer, heard) in [
        (Some(json!({"action": "accept", "content": {"q1": "Blue"}})), Some("Answer: Blue")),
        (Some(json!({"action": "decline"})), Some("declined")),
        (Some(json!({"action": "accept", "content": {}})), None),
        (Some(json!({"action": "cancel"})), None),
        (None, None),
    ] {
        let world = World::new();
        let offered = answer.is_some();
        let agent = world.agent_with(if offered {
            json!({"elicitation": {"form": {}}})
        } else {
            json!({})
        });
        agent.on("elicitation/create", move |_| Answer::Result(json!(answer)));
        world.model.script([call("ask_user", question.clone())]);
        world.model.script(heard.map(|_| say("Thanks.")));
        let turn = agent.session().prompt("Choose");
        assert_eq!(
            (turn.stop(), turn.requests("elicitation/create").len()),
            ("end_turn", offered.into())
        );
        match heard {
            Some(heard) => assert_has(world.model.last().last_result(), heard),
            None => assert_has(turn.text(), "Which one?\n\n1. Red\n2. Blue"),
        }
    }
}
