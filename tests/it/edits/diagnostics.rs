//! An edit's result tells of the errors that it caused, from a parser or a language server.

use crate::support::*;
use crate::tools::{fails, patch, succeeds};

pub const PENDING: &str = "Patched a.c.\n[cls has not checked a.c yet, and may be late with later edits too. You will be told of new errors.]";

#[test]
fn only_new_syntax_errors_are_reported() {
    let world = World::new();
    world.write("a.py", "def old(:\n    pass\n\n\nx = 1\nprint(x)\n");
    let session = world.session();
    let edit =
        |search, replace| succeeds(&world, &session, "patch_file", patch("a.py", search, replace));
    assert_eq!(edit("def old", "import os\ndef old"), "Patched a.py.");
    let result = edit("print(x)", "print(x");
    assert_has(&result, "new syntax errors:]\na.py:7:");
    assert_lacks(&result, "a.py:2:");

    let input = "*** Begin Patch\n*** Add File: a.json\n+{\"a\": 1,}\n*** Add File: b.toml\n+a = 1\n*** End Patch";
    let result = succeeds(&world, &session, "apply_patch", json!({"input": input}));
    assert_has(&result, "a.json:1:");
    assert_lacks(&result, "b.toml:");
}

#[test]
fn a_syntax_error_is_named_once_and_a_hint_is_true() {
    let world = World::new();
    let session = world.session();
    let write = |file: &str, content: &str| {
        let result =
            succeeds(&world, &session, "write_file", json!({"file": file, "content": content}));
        result.lines().skip(2).collect::<Vec<_>>().join("\n")
    };
    let test = |name: &str, colon: &str| {
        format!(
            "@mark(\"a\", [1])\ndef {name}(a, b){colon}  # note\n    \"\"\"Do it\n    if so\n    \"\"\"\n    @command()\n    def cli(c):\n        echo(c)\n\n    assert run(cli)\n\n\n"
        )
    };
    let tests = test("a", "") + &test("b", ":") + &test("c", ":");
    assert_eq!(write("a.py", &tests), "a.py:2:12: `:` is missing");
    assert_eq!(
        write("b.py", "if a[1:]\n    b\nfor c in (\n    d\n)\n    e\n"),
        "b.py:1:9: `:` is missing\nb.py:5:2: `:` is missing"
    );
    assert_has(write("c.py", "x = [1, 2\nif x:\n    y = 1\n"), "a bracket is not closed");
    let after_backslash = write("e.py", "y = 0  # C:\\temp\nif y\n    y = 1\n");
    assert_eq!(after_backslash, "e.py:2:5: `:` is missing");
    let no_comma = write("d.go", "package d\n\nvar x = [][]int{\n\t{1}\n\t{2},\n}\n");
    assert_has(&no_comma, "d.go:");
    assert_lacks(no_comma, "bracket");
}

#[test]
fn an_open_bracket_does_not_make_an_old_error_new() {
    let world = World::new();
    let functions = "function f() {\n  return 1;\n}\nfunction g() {\n  return 2;\n}\n";
    world.write("a.ts", format!("export type * as ns from \"x\";\n{functions}"));
    let session = world.session();
    let edit = |old, new| succeeds(&world, &session, "patch_file", patch("a.ts", old, new));
    let result = edit("  return 2;\n}\n", "  return 2;\n");
    assert_has(&result, "new syntax errors");
    assert_lacks(result, "a.ts:1:");
    assert_eq!(edit("  return 2;\n", "  return 2;\n}\n"), "Patched a.ts.");
}

#[test]
fn the_checks_can_be_turned_off() {
    let world = World::new().env("CHATCLI_CODER_AUTODIAG", "off");
    let write = json!({"file": "a.json", "content": "{"});
    assert_eq!(succeeds(&world, &world.session(), "write_file", write), "Created a.json.");
}

/// A project with a C file, for which the scripted server is set up but not yet trusted.
pub fn world_with_server(behaviour: &str) -> World {
    let world = World::new();
    world.write("notes/behaviour", behaviour);
    world.write("a.c", "é main BAD1 one two three\n");
    let server = world.write_executable("../cls", std::fs::read(fixture("lsp/server.sh")).unwrap());
    world.set_env("CHATCLI_LSP_C_CMD", format!("'{}' '{}'", server.display(), world.abs("notes")));
    world
}

pub fn trusted_session(world: &World) -> Session {
    let session = world.session();
    session.ask("/policy trust");
    session
}

/// Prompts until the model has been told something, in a result or in a later note.
#[track_caller]
pub fn wait_until_told(world: &World, session: &Session, words: &str) {
    eventually(words, || {
        if world.model.last().text().contains(words) {
            return true;
        }
        world.model.script([say("Waiting.")]);
        session.ask("Go on");
        std::thread::sleep(std::time::Duration::from_millis(200));
        false
    });
}

fn is_running(pid: &str) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    rustix::process::test_kill_process(pid).is_ok()
}

#[test]
fn a_server_starts_only_in_a_trusted_project_and_reports_only_new_errors() {
    let world = world_with_server("");
    let session = world.session();
    succeeds(&world, &session, "patch_file", patch("a.c", "one", "1"));
    assert!(!world.exists("notes/pids") && world.model.last().tool("lsp").is_none());

    session.ask("/policy trust");
    succeeds(&world, &session, "patch_file", patch("a.c", "two", "BAD2"));
    wait_until_told(&world, &session, "Unedited files are not checked.]\na.c:1:3: BAD2 is bad");
    assert!(world.model.last().tool("lsp").is_some());
    for old_news in ["BAD1 is bad", "a hint"] {
        assert_lacks(world.model.last().text(), old_news);
    }
    session.method("session/close", json!({})).unwrap();
    eventually("the server has ended", || !is_running(&world.read("notes/pids")));
}

#[test]
fn a_slow_server_holds_up_no_edit_and_its_errors_come_later() {
    let world = world_with_server("");
    world.write("notes/hold", "");
    let session = trusted_session(&world);
    let result = succeeds(&world, &session, "patch_file", patch("a.c", "one", "BAD2"));
    assert_eq!(result, PENDING);
    assert_eq!(succeeds(&world, &session, "patch_file", patch("a.c", "two", "2")), "Patched a.c.");
    std::fs::remove_file(world.path("notes/hold")).unwrap();
    wait_until_told(&world, &session, "[After your edit of a.c, cls finds new errors in it.");
    assert_has(world.model.last().text(), "BAD2 is bad");
}

#[test]
fn a_server_that_hangs_costs_one_note_which_also_warns_of_later_edits() {
    let world = world_with_server("hang");
    let session = trusted_session(&world);
    assert_eq!(succeeds(&world, &session, "patch_file", patch("a.c", "one", "1")), PENDING);
    for word in ["two", "three"] {
        let result = succeeds(&world, &session, "patch_file", patch("a.c", word, "n"));
        assert_eq!(result, "Patched a.c.");
    }
}

#[test]
fn a_server_that_crashes_or_floods_costs_one_note() {
    for (behaviour, note) in [
        ("crash", "it has exited, and said `out of memory`"),
        ("flood", "it sent far too much"),
        ("flood-errors", "it sent far too much"),
        ("huge", "it sent far too much"),
    ] {
        let world = world_with_server(behaviour);
        let session = trusted_session(&world);
        succeeds(&world, &session, "patch_file", patch("a.c", "one", "1"));
        wait_until_told(&world, &session, note);
        for word in ["two", "three"] {
            let result = succeeds(&world, &session, "patch_file", patch("a.c", word, "n"));
            assert_eq!(result, "Patched a.c.", "{behaviour}");
        }
        assert_eq!(world.model.last().text().matches(note).count(), 1, "{behaviour}");
        assert_eq!(world.read("notes/pids").lines().count(), 1, "{behaviour}");
    }
}

#[test]
fn an_idle_server_ends_and_is_started_again_when_needed() {
    let world = world_with_server("").env("CHATCLI_LSP_IDLE_TIMEOUT", "2s");
    let session = trusted_session(&world);
    let symbols = json!({"cmd": "symbols", "file": "a.c"});
    succeeds(&world, &session, "lsp", symbols.clone());
    eventually("the server has ended", || !is_running(&world.read("notes/pids")));
    succeeds(&world, &session, "lsp", symbols);
    assert_eq!(world.read("notes/pids").lines().count(), 2);
}

#[test]
fn the_lsp_tool_answers_each_question_and_quotes_no_secret_file() {
    let world = world_with_server("");
    world.write(".env", "DOOR=hunter2\n");
    let session = trusted_session(&world);
    let ask = |cmd| json!({"cmd": cmd, "file": "a.c", "line": 1, "symbol": "main"});
    let line = "a.c:1:3 é main BAD1 one two three";
    for (cmd, answer) in [
        ("definition", line),
        ("references", &format!(".env:1:3 \n{line}")),
        ("symbols", "1:3 function main"),
        ("hover", "at 2"),
        ("diagnostics", "a.c:1:3: error: BAD1 is bad"),
    ] {
        assert_eq!(succeeds(&world, &session, "lsp", ask(cmd)), answer);
    }
    assert_has(fails(&world, &session, "lsp", json!({"cmd": "hover", "file": "a.c"})), "`line`");
    let other = json!({"cmd": "symbols", "file": "notes/behaviour"});
    assert_has(fails(&world, &session, "lsp", other), "no language server");
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_is_confined_at_the_sandbox_level() {
    let world = world_with_server("escape");
    let session = trusted_session(&world);
    let symbols = json!({"cmd": "symbols", "file": "a.c"});
    succeeds(&world, &session, "lsp", symbols.clone());
    std::fs::remove_file(world.path("~/outside")).unwrap();

    session.ask("/policy mode sandbox");
    // Where there is no sandbox, the server is not started at all.
    let (shown, _) = crate::tools::use_tool(&world, &session, "lsp", symbols);
    let starts = if shown.status == "completed" { 2 } else { 1 };
    assert_eq!(world.read("notes/pids").lines().count(), starts);
    assert!(!world.exists("~/outside"));
}
