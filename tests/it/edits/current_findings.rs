//! A language server's findings are about the files as they are now, however they came to be so.

use super::diagnostics::{PENDING, trusted_session, wait_until_told, world_with_server};
use crate::support::*;
use crate::tools::{fails, patch, succeeds};

fn ask(cmd: &str) -> Value {
    json!({"cmd": cmd, "file": "a.c", "line": 1, "symbol": "main"})
}

/// Makes an edit whose error is found only after the model was last asked.
fn leave_an_error_untold(world: &World, session: &Session) {
    succeeds(world, session, "lsp", ask("symbols"));
    world.write("notes/busy", "");
    assert_eq!(succeeds(world, session, "patch_file", patch("a.c", "one", "BAD2")), PENDING);
}

fn let_the_server_finish(world: &World) {
    std::fs::remove_file(world.path("notes/busy")).unwrap();
    // The old text is shown to the server, and after its verdict the new one again.
    eventually("the edit is judged", || world.read("notes/heard").matches("BAD2").count() >= 2);
}

#[test]
fn a_question_in_the_same_reply_hides_no_error_and_is_about_the_new_text() {
    let world = world_with_server("in-stages");
    let session = trusted_session(&world);
    let reply = call("patch_file", patch("a.c", "one", "BAD2"))
        .call("lsp", ask("hover"))
        .call("lsp", ask("references"));
    world.model.script([reply, say("Done.")]);
    session.ask("Go on");
    wait_until_told(&world, &session, "BAD2 is bad");
    for untrue in ["BAD1 is bad", "stale"] {
        assert_lacks(world.model.last().text(), untrue);
    }
    let heard = world.read("notes/heard");
    let (before_hover, _) = heard.split_once("textDocument/hover").unwrap();
    assert_has(before_hover.lines().rfind(|line| line.contains("BAD1")).unwrap(), "BAD2");
}

#[test]
fn an_early_empty_list_does_not_pass_for_clean() {
    let world = world_with_server("in-stages");
    let session = trusted_session(&world);
    assert_eq!(
        succeeds(&world, &session, "lsp", ask("diagnostics")),
        "a.c:1:3: error: BAD1 is bad"
    );
}

#[test]
fn an_error_that_is_gone_before_the_model_hears_of_it_is_never_told() {
    for change in [
        call("patch_file", patch("a.c", "BAD2", "BAD3")),
        call("run_command", json!({"cmd": "echo main BAD1 BAD3 > a.c"})),
    ] {
        let world = world_with_server("");
        let session = trusted_session(&world);
        session.choose("allow-once");
        leave_an_error_untold(&world, &session);
        let thinking = Gate::new();
        world.model.script([change.after(&thinking), say("Done.")]);
        finish_while_thinking(&world, &session, &thinking);
        wait_until_told(&world, &session, "BAD3 is bad");
        for untrue in ["BAD1 is bad", "BAD2 is bad"] {
            assert_lacks(world.model.last().text(), untrue);
        }
    }
}

/// Runs a turn, during whose first request the server comes to its verdict.
fn finish_while_thinking(world: &World, session: &Session, thinking: &Gate) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            thinking.wait_reached();
            let_the_server_finish(world);
            thinking.release();
        });
        session.ask("Go on");
    });
}

#[test]
fn no_note_repeats_what_the_lsp_tool_has_shown() {
    let world = world_with_server("");
    let session = trusted_session(&world);
    leave_an_error_untold(&world, &session);
    let thinking = Gate::new();
    world.model.script([call("lsp", ask("diagnostics")).after(&thinking), say("Done.")]);
    finish_while_thinking(&world, &session, &thinking);
    succeeds(&world, &session, "patch_file", patch("a.c", "two", "BAD3"));
    wait_until_told(&world, &session, "BAD3 is bad");
    assert_eq!(world.model.last().text().matches("BAD2 is bad").count(), 1);
}

#[test]
fn the_model_hears_when_an_edit_of_another_file_has_mended_an_error() {
    let world = world_with_server("");
    let session = trusted_session(&world);
    succeeds(&world, &session, "patch_file", patch("a.c", "one", "BAD2"));
    wait_until_told(&world, &session, "BAD2 is bad");
    succeeds(&world, &session, "write_file", json!({"file": "declared.c", "content": "BAD2\n"}));
    wait_until_told(&world, &session, "[The errors that cls reported in a.c are gone.]");

    world.write("declared.c", "BAD1\nBAD2\n");
    assert_eq!(
        succeeds(&world, &session, "lsp", ask("diagnostics")),
        "cls finds no error or warning."
    );
}

#[test]
fn a_server_hears_of_every_change_on_disk_before_the_next_question() {
    let world = world_with_server("");
    for name in ["open.c", "changed.c", "deleted.c", "same.c"] {
        world.write(name, "old\n");
    }
    let session = trusted_session(&world);
    succeeds(&world, &session, "lsp", json!({"cmd": "symbols", "file": "open.c"}));
    world.sh("echo more | tee -a open.c changed.c created.c; rm deleted.c");
    succeeds(&world, &session, "lsp", ask("references"));

    let heard = world.read("notes/heard");
    let (before, _) = heard.split_once("textDocument/references").unwrap();
    let told = |method: &str| -> Vec<Value> {
        let lines = before.lines().filter(|line| line.contains(method));
        lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["params"].clone()).collect()
    };
    let name = |file: &Value| file["uri"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let announced = told("didChangeWatchedFiles");
    let changes = announced.iter().flat_map(|params| params["changes"].as_array().unwrap());
    let mut changes: Vec<_> =
        changes.map(|file| format!("{} {}", name(file), file["type"])).collect();
    changes.sort();
    assert_eq!(changes, ["changed.c 2", "created.c 1", "deleted.c 3", "open.c 2"]);
    let names = |method| {
        told(method).iter().map(|params| name(&params["textDocument"])).collect::<Vec<_>>()
    };
    assert_eq!(names("didClose"), ["open.c"]);
    assert_eq!(names("didOpen"), ["open.c", "created.c", "a.c"]);
}

#[test]
fn a_question_waits_for_the_load_or_says_that_the_answer_may_be_partial() {
    let world = world_with_server("");
    world.write("notes/loading", "");
    let session = trusted_session(&world);
    assert_has(succeeds(&world, &session, "lsp", ask("references")), "this may be partial");
    std::fs::remove_file(world.path("notes/loading")).unwrap();
    assert_lacks(succeeds(&world, &session, "lsp", ask("references")), "partial");
}

#[test]
fn a_name_is_found_without_its_exact_line_unless_that_would_be_a_guess() {
    let world = world_with_server("");
    world.write("b.c", format!("// once\nint once, twice;\n{}  twice = 2;\n", "\n".repeat(20)));
    let session = trusted_session(&world);
    let hover = |line: Option<u32>, symbol| json!({"cmd": "hover", "file": "b.c", "line": line, "symbol": symbol});
    for (question, answer) in [
        (hover(None, "once"), "at 4\n[This is about the one on line 2.]"),
        (
            hover(Some(99), "once"),
            "at 4\n[Line 99 does not have `once`. This is about the one on line 2.]",
        ),
        (
            hover(Some(21), "twice"),
            "at 2\n[Line 21 does not have `twice`. This is about the one on line 23.]",
        ),
    ] {
        assert_eq!(succeeds(&world, &session, "lsp", question), answer);
    }
    for line in [None, Some(12)] {
        let error = fails(&world, &session, "lsp", hover(line, "twice"));
        assert_has(error, "have the name:\n2\tint once, twice;\n23\ttwice = 2;");
    }
    assert_has(
        fails(&world, &session, "lsp", hover(Some(2), "onc")),
        "No line of the file has `onc`.",
    );
}

#[test]
fn pyright_is_asked_and_an_edit_is_measured_from_before_a_syntax_error() {
    let world = world_with_server("pyright");
    let script = std::fs::read(fixture("lsp/server.sh")).unwrap();
    let server = world.write_executable("../pyright", script);
    let command = format!("'{}' '{}'", server.display(), world.abs("notes"));
    world.set_env("CHATCLI_LSP_PYTHON_CMD", command);
    world.write("a.py", "if BAD1:\n    pass\n");
    let session = trusted_session(&world);
    let edit = |old, new| succeeds(&world, &session, "patch_file", patch("a.py", old, new));
    assert_has(edit("if BAD1:", "if BAD1 or BAD2"), "`:` is missing");
    edit("or BAD2", "or BAD2:");
    wait_until_told(&world, &session, "BAD2 is bad");
    for untrue in ["BAD1 is bad", "stale"] {
        assert_lacks(world.model.last().text(), untrue);
    }
}

#[test]
fn an_error_that_a_command_mends_in_another_file_is_not_told_or_is_taken_back() {
    let world = world_with_server("");
    let session = trusted_session(&world);
    session.choose("allow-once");
    leave_an_error_untold(&world, &session);
    let thinking = Gate::new();
    let mend = call("run_command", json!({"cmd": "echo BAD2 > declared.c"}));
    world.model.script([mend.after(&thinking), say("Done.")]);
    finish_while_thinking(&world, &session, &thinking);

    succeeds(&world, &session, "patch_file", patch("a.c", "two", "BAD3"));
    wait_until_told(&world, &session, "BAD3 is bad");
    assert_lacks(
        world.model.last().text(),
        "in it. Unedited files are not checked.]\na.c:1:3: BAD2",
    );
    world.write("declared.c", "BAD2\nBAD3\n");
    wait_until_told(&world, &session, "[The errors that cls reported in a.c are gone.]");
}

#[test]
fn an_error_of_the_user_is_not_laid_to_the_edit() {
    let world = world_with_server("");
    let session = trusted_session(&world);
    succeeds(&world, &session, "patch_file", patch("a.c", "one", "BAD2"));
    wait_until_told(&world, &session, "BAD2 is bad");
    world.write("a.c", "main BAD1 BAD2 BAD7\n");
    let note =
        "other changes than your edit of it. Unedited files are not checked.]\na.c:1:3: BAD7";
    wait_until_told(&world, &session, note);
}

#[test]
fn a_reply_is_told_once_that_checks_are_pending() {
    let world = world_with_server("");
    let session = trusted_session(&world);
    succeeds(&world, &session, "lsp", ask("symbols"));
    // It answers requests, so it does not count as hanging.
    world.write("notes/silent", "");
    let reply =
        call("patch_file", patch("a.c", "one", "1")).call("patch_file", patch("a.c", "two", "2"));
    world.model.script([reply, say("Done.")]);
    session.ask("Go on");
    assert_eq!(world.model.last().text().matches("has not checked").count(), 1);
    assert_eq!(succeeds(&world, &session, "patch_file", patch("a.c", "three", "3")), PENDING);
}

#[test]
fn references_name_the_files_that_the_server_may_have_missed() {
    let world = world_with_server("");
    world.write("a.c", "import main as other\n");
    world.write("tests/b.c", "x = main();\n");
    world.write("c.c", "domain mainly\n");
    let session = trusted_session(&world);
    let answer = succeeds(&world, &session, "lsp", ask("references"));
    assert_has(
        &answer,
        "the word `main` too, and may have uses that the server missed: tests/b.c.]",
    );
    assert_has(answer, "a name given with `as` may be missing");
}
