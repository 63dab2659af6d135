//! File, search and command tools.

mod commands;
mod files;
mod git;
mod reading;

use crate::support::*;

pub const PDF: &[u8] = include_bytes!("../../fixtures/two-lines.pdf");

/// One turn with one tool call: the call as the editor shows it, and its result for the model.
#[track_caller]
pub fn use_tool(
    world: &World,
    session: &Session,
    name: &str,
    arguments: Value,
) -> (ToolCall, String) {
    world.model.script([call(name, arguments), say("Done.")]);
    let turn = session.prompt(&format!("Use {name}"));
    assert_eq!(turn.stop(), "end_turn");
    (turn.call(), world.model.last().last_result().to_owned())
}

/// The result of a call that must succeed.
#[track_caller]
pub fn succeeds(world: &World, session: &Session, name: &str, arguments: Value) -> String {
    let (shown, result) = use_tool(world, session, name, arguments.clone());
    assert_eq!(shown.status, "completed", "{name} {arguments}: {result}");
    result
}

/// The result of a call that must fail.
#[track_caller]
pub fn fails(world: &World, session: &Session, name: &str, arguments: Value) -> String {
    let (shown, result) = use_tool(world, session, name, arguments.clone());
    assert_eq!(shown.status, "failed", "{name} {arguments}: {result}");
    result
}

pub fn patch(file: &str, search: &str, replace: &str) -> Value {
    json!({"file": file, "search": search, "replace": replace})
}

#[test]
fn the_first_request_stays_under_11_kb_with_every_tool() {
    for model in ["gpt-4o", "gpt-5.4"] {
        let world = World::new().env("LLM_MODEL", model).env("CHATCLI_LSP_PYTHON_CMD", "cat");
        world.write("src/a.py", "x = 1\n");
        world.write(
            ".agent/skills/demo/SKILL.md",
            "---\nname: demo\ndescription: A demo.\n---\nDo it.\n",
        );
        world.sh("git init -q");
        let session = world.session();
        session.ask("/policy trust");
        session.ask("/context create code src");
        session.ask("/context attach code");
        world.model.script([say("Hello.")]);
        session.ask("Hello");
        let request = world.model.last();
        for name in ["skill", "knowledge", "memory", "scheduler", "lsp"] {
            assert!(request.tool(name).is_some(), "{name} is not offered");
        }
        let size = request.body.to_string().len();
        assert!(size < 11_000, "the request to {model} has {size} bytes");
    }
}

#[test]
fn a_bad_call_says_what_to_do() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    world.write("dir/b.txt", "b\n");
    world.write("data.bin", b"\x00\x01\x02");
    world.sh("mkfifo pipe; echo x > locked; chmod 444 locked");
    std::fs::File::create(world.path("huge")).unwrap().set_len(33 << 20).unwrap();
    let session = world.session();
    for (name, arguments, expected) in [
        ("read_file", json!({}), "`file`"),
        ("read_file", json!({"file": "a.txt", "start": "soon"}), "`start` must be"),
        ("read_file", json!({"file": "a.txt", "start": 9}), "only 2 lines"),
        ("read_file", json!({"file": "gone.txt"}), "does not exist"),
        ("read_file", json!({"file": "dir"}), "list_directory"),
        ("read_file", json!({"file": "data.bin"}), "binary"),
        ("read_file", json!({"file": "pipe"}), "not a regular file"),
        ("read_file", json!({"file": "a\0b"}), "not a valid path"),
        ("list_directory", json!({"dir": "gone"}), "does not exist"),
        ("search_files", json!({"term": "(", "regex": true}), "Invalid search term"),
        ("search_files", json!({"term": "a", "glob": "{a"}), "Invalid glob"),
        ("write_file", json!({"file": "a.txt", "content": null}), "`content`"),
        ("write_file", json!({"file": "locked", "content": "y"}), "read-only"),
        ("patch_file", patch("a.txt", "", "x"), "`search` is empty"),
        ("patch_file", patch("a.txt", "o", "x"), "occurs 2 times"),
        ("patch_file", patch("a.txt", "two three", "x"), "nearest text is:\n2\ttwo"),
        ("patch_file", patch("huge", "a", "b"), "too large"),
        ("delete_file", json!({"file": "dir"}), "not empty"),
        ("move_file", json!({"file": "a.txt", "dest": "dir/b.txt"}), "already exists"),
        ("run_command", json!({"cmd": " "}), "empty"),
        ("run_command", json!({"cmd": "true", "dir": "gone"}), "does not exist"),
        ("run_command", json!({"cmd": "ls".to_owned() + &" ".repeat(128_000)}), "in a script"),
        ("proc", json!({"cmd": "logs", "id": "p9"}), "no job"),
        ("git", json!({"cmd": "push"}), "must be one of status"),
        ("ask_user", json!({"questions": []}), "1 to 6"),
    ] {
        assert_has(fails(&world, &session, name, arguments), expected);
    }
    assert_eq!((world.read("a.txt"), world.read("dir/b.txt")), ("one\ntwo\n".into(), "b\n".into()));
}

#[test]
fn no_argument_is_dropped_in_silence() {
    let world = World::new();
    world.write("a.txt", "keep\n");
    world.write("pkg/a.txt", "remove\n");
    let session = world.session();
    let refused =
        fails(&world, &session, "run_command", json!({"cmd": "rm a.txt", "folder": "pkg"}));
    assert_eq!(
        refused,
        "Nothing was done. There is no argument `folder`. This tool takes cmd, dir, timeout."
    );
    for (name, arguments, expected) in [
        ("read_file", json!({"file": "a.txt", "lines": "1-2"}), "no argument `lines`"),
        (
            "proc",
            json!({"cmd": "list", "command": "ls", "id": ""}),
            "no effect in this call: `command`.",
        ),
        ("Bash", json!({"command": "cat a.txt", "description": "Look"}), "`description`.]\nkeep"),
        ("shell", json!({"command": ["bash", "-lc", "cat *"], "workdir": "pkg"}), "remove"),
        ("shell", json!({"command": ["echo", "a  *"]}), "a  *"),
        ("Bash", json!({"command": "sleep 600", "run_in_background": true}), "Job p1"),
    ] {
        assert_has(succeeds(&world, &session, name, arguments), expected);
    }
    assert_has(
        fails(&world, &session, "Bash", json!({"command": "sleep 50", "timeout": 200})),
        "Timed out",
    );
    succeeds(&world, &session, "run_command", json!({"cmd": "rm a.txt", "workdir": "pkg"}));
    assert!(world.exists("a.txt") && !world.exists("pkg/a.txt"));
}

#[test]
fn a_wrong_path_is_answered_with_the_similar_ones_that_may_be_read() {
    let world = World::new();
    for file in ["src/click/core.py", "core.py", "private/core.py", "out/core.py", "a/.env"] {
        world.write(file, "x\n");
    }
    for file in ["site/docs/_index.md", "site/docs/other.md", "index.md", "src/app.ts", "a.txt"] {
        world.write(file, "x\n");
    }
    world.sh("git init -q; echo out > .gitignore");
    let rule = json!({"pattern": "@coder read --file private", "action": "deny"});
    world.write_json("~/.chatcli/coder_policy.json", &json!({"rules": [rule]}));
    let session = world.session();
    let cores = Some("src/click/core.py, core.py");
    let update = "*** Begin Patch\n*** Add File: new\n+x\n*** Update File: click/core.py\n@@\n-x\n+y\n\
                  *** End Patch";
    for (name, arguments, expected) in [
        ("read_file", json!({"file": "click/core.py"}), cores),
        ("patch_file", patch("click/core.py", "x", "y"), cores),
        ("apply_patch", json!({"input": update}), cores),
        ("delete_file", json!({"file": "click/core.py"}), cores),
        ("move_file", json!({"file": "click/core.py", "dest": "b"}), cores),
        ("list_directory", json!({"dir": "click"}), Some("src/click/")),
        ("search_files", json!({"term": "x", "dir": "Docs"}), Some("site/docs/")),
        ("read_file", json!({"file": "site/docs/index.md"}), Some("site/docs/_index.md, index.md")),
        ("read_file", json!({"file": "src/app.js"}), Some("src/app.ts")),
        ("read_file", json!({"file": "b.txt"}), None),
        ("read_file", json!({"file": "a/.envy"}), None),
    ] {
        let result = fails(&world, &session, name, arguments);
        assert_has(&result, "does not exist");
        assert_eq!(
            result.split_once("\nSimilar paths: ").map(|(_, paths)| paths),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_plan_that_follows_a_refused_step_is_not_shown_and_can_be_sent_again() {
    let world = World::new();
    let session = world.session();
    session.choose("reject-once");
    let plan = json!({"todos": [{"description": "Build", "status": "completed"}]});
    world
        .model
        .script([call("run_command", json!({"cmd": "make"})).call("todo", plan), say("No.")]);
    assert!(session.prompt("Build").updates("plan").is_empty());
    assert_has(world.model.last().last_result(), "This one was not refused: make it again");
}
