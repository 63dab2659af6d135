//! A guard, a formatter and a test gate as Claude Code's users write them, with `jq` and Python.

use super::*;

fn project() -> World {
    let world = World::new();
    world.copy_fixture("hooks/claude", ".claude");
    world.sh("chmod +x .claude/hooks/*");
    world.write("check.sh", "true\n");
    world.run(&["policy", "trust"]).ok();
    world
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_guard_in_python_denies_by_json() {
    let world = project();
    let session = world.session();
    assert_has(attempt(&world, &session, run("npm install left-pad")).1, "This project uses pnpm");
    assert_has(attempt(&world, &session, run("echo fine")).1, "fine");
}

#[test]
#[ignore = "needs jq and gofmt; .ci/run runs it"]
fn a_formatter_finds_the_file_with_jq() {
    let world = project();
    let session = world.session();
    let patch = "*** Begin Patch\n*** Add File: b.go\n+package   b\n*** Add File: c.txt\n+a   b\n*** End Patch";
    attempt(&world, &session, write("my file.go", "package   a\n"));
    attempt(&world, &session, call("apply_patch", json!({"input": patch})));
    assert_eq!(
        ["my file.go", "b.go", "c.txt"].map(|file| world.read(file)),
        ["package a\n", "package b\n", "a   b\n"]
    );
}

#[test]
#[ignore = "needs jq; .ci/run runs it"]
fn a_test_gate_sends_the_model_back_once() {
    let world = project();
    world.write("check.sh", "echo 'expected 2, got 3'; exit 1\n");
    world.model.script([say("Done."), say("I cannot mend it.")]);
    assert_eq!(world.session().prompt("Fix it").stop(), "end_turn");
    assert_has(world.model.last().last_user(), "expected 2, got 3");
}
