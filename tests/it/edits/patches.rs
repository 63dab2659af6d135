//! `apply_patch` changes several files, all or none.

use crate::support::*;
use crate::tools::{fails, succeeds};

fn text(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch")
}

fn input(body: &str) -> Value {
    json!({"input": text(body)})
}

const OF_EACH_KIND: &str = "*** Add File: new/c.txt\n+c\n\
    *** Update File: a.txt\n@@\n one\n-two\n+2\n\
    *** Update File: b.txt\n*** Move to: moved/b.txt\n@@\n-b\n+B\n\
    *** Delete File: gone.txt";

fn project() -> World {
    let world = World::new();
    world.write("a.txt", "one\r\ntwo\r\n");
    world.write_executable("b.txt", "b\n");
    world.write("gone.txt", "gone\n");
    world
}

#[track_caller]
fn assert_unchanged(world: &World) {
    assert_eq!(
        world.sh("ls -A; cat a.txt b.txt gone.txt"),
        "a.txt\nb.txt\ngone.txt\none\r\ntwo\r\nb\ngone\n"
    );
}

#[test]
fn a_patch_of_several_files_has_one_dialog_and_one_undo() {
    let world = project();
    let session = world.session();
    world.model.script([call("apply_patch", input(OF_EACH_KIND)), say("Done.")]);
    let turn = session.prompt("Edit");
    assert_eq!((turn.statuses(), turn.dialogs().len()), (vec!["completed".to_owned()], 1));
    let shown = array(&turn.dialogs()[0]["toolCall"]["content"]);
    assert_eq!(shown.iter().filter(|part| part["type"] == "diff").count(), 4);
    assert_eq!(
        world.sh("ls -A; cat a.txt moved/b.txt new/c.txt"),
        "a.txt\nmoved\nnew\none\r\n2\r\nB\nc\n"
    );
    assert_eq!(world.mode("moved/b.txt"), 0o755);
    session.ask("/undo");
    assert_unchanged(&world);
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    let world = project();
    let session = world.session();
    let too_long = "n".repeat(300);
    for (more, cause) in [
        ("*** Update File: a.txt\n@@\n-three\n+3", "were not found"),
        ("*** Delete File: missing.txt", "does not exist"),
        ("*** Delete File: a.txt", "names a.txt twice"),
        (&format!("*** Add File: new/{too_long}\n+x"), "No file was changed"),
    ] {
        let result =
            fails(&world, &session, "apply_patch", input(&format!("{OF_EACH_KIND}\n{more}")));
        assert_has(result, cause);
        assert_unchanged(&world);
    }
}

#[test]
fn each_file_is_judged_as_the_write_patch_move_or_delete_that_it_is() {
    let rules = |rules: &[(&str, &str)]| {
        let rules: Vec<_> = rules
            .iter()
            .map(|(pattern, action)| json!({"pattern": pattern, "action": action}))
            .collect();
        json!({"rules": rules})
    };
    for denied in ["@coder write", "@coder patch", "@coder move", "@coder delete"] {
        let world = project();
        world.write_json("~/.chatcli/coder_policy.json", &rules(&[(denied, "deny")]));
        assert_has(fails(&world, &world.session(), "apply_patch", input(OF_EACH_KIND)), "Blocked");
        assert_unchanged(&world);
    }
    let world = project();
    world.write_json("~/.chatcli/coder_policy.json", &rules(&[("@coder patch", "allow")]));
    let session = world.session();
    for (body, dialogs) in [("*** Update File: b.txt\n-b\n+c", 0), ("*** Delete File: b.txt", 1)] {
        world.model.script([call("apply_patch", input(body)), say("Done.")]);
        assert_eq!(session.prompt("Edit").dialogs().len(), dialogs, "{body}");
    }
}

#[test]
fn adding_an_existing_file_needs_it_read_or_deleted_first() {
    let world = project();
    let session = world.session();
    let add = "*** Add File: b.txt\n+new";
    assert_has(fails(&world, &session, "apply_patch", input(add)), "have not read");
    succeeds(&world, &session, "apply_patch", input(&format!("*** Delete File: b.txt\n{add}")));
    assert_eq!(world.read("b.txt"), "new\n");
}

#[test]
fn a_here_document_in_a_command_is_a_patch() {
    let world = World::new();
    world.write("pkg/src/a.txt", "a\n");
    let session = world.session();
    let command =
        format!("cd src && apply_patch <<'EOF'\n{}\nEOF", text("*** Update File: a.txt\n-a\n+$b"));
    let longer = json!({"cmd": format!("{command}\ntouch ran"), "dir": "pkg"});
    assert_has(fails(&world, &session, "run_command", longer), "Nothing was run");
    succeeds(&world, &session, "run_command", json!({"cmd": command, "dir": "pkg"}));
    assert_eq!(world.read("pkg/src/a.txt"), "$b\n");
}

#[test]
fn a_model_is_offered_the_one_patch_tool_that_it_knows() {
    for (model, offered) in [("gpt-5.4", "apply_patch"), ("gpt-4o", "patch_file")] {
        let world = World::new().env("LLM_MODEL", model);
        world.model.script([say("Hello.")]);
        world.session().ask("Hello");
        let request = world.model.last();
        let mut names = request.tool_names();
        names.retain(|name| name.contains("patch"));
        assert_eq!(names, [offered]);
    }
}
