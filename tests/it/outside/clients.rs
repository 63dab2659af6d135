//! Real ACP clients: the TypeScript SDK and acpx.

use std::process::Command;

use crate::support::*;

/// A project with a bug, and a model that reads, plans, edits, runs and answers.
fn world_with_a_task() -> World {
    let world = World::new();
    world.write("add.sh", "echo $(($1 - $2))\n");
    let plan = json!({"todos": [{"description": "Fix add", "status": "in_progress"}]});
    world.model.script([
        think("Look first.").call("todo", plan).call("read_file", json!({"file": "add.sh"})),
        call("patch_file", json!({"file": "add.sh", "search": "$1 - $2", "replace": "$1 + $2"})),
        call("run_command", json!({"cmd": "sh add.sh 40 2"})),
        say("Fixed."),
    ]);
    world
}

#[track_caller]
fn assert_task_done(world: &World) {
    assert_eq!(world.read("add.sh"), "echo $(($1 + $2))\n");
    assert_has(world.model.request(3).last_result(), "42");
}

fn acpx(world: &World, args: &[&str]) -> Command {
    let mut command = world.program(outside("node/bin/node"));
    command.arg(outside("node_modules/.bin/acpx"));
    command
        .args(["--agent", &format!("'{}' acp", World::binary().display()), "--format", "json"])
        .args(args);
    command
}

#[test]
#[ignore = "needs Node.js and the TypeScript SDK"]
fn the_typescript_sdk_runs_a_session_and_every_frame_fits_its_schema() {
    let world = world_with_a_task();
    world.model.script([say("Stop me").hang(), fail(401, "bad key")]);
    std::os::unix::fs::symlink(outside("node_modules"), world.root.join("node_modules")).unwrap();
    let mut node = world.program(outside("node/bin/node"));
    node.arg(world.write("../sdk_client.mts", include_str!("sdk_client.mts")))
        .arg(World::binary())
        .arg("acp");

    let summary: Value = Output::of(node, "").ok().parse().unwrap();
    assert_eq!(summary["faults"], json!([]), "{:#}", summary["faults"]);
    assert_eq!(
        summary["stopReasons"],
        json!(["end_turn", "cancelled", "error -32000", "end_turn"])
    );
    let expected = "RequestPermissionRequest ReadTextFileRequest WriteTextFileRequest LoadSessionResponse \
        agent_thought_chunk user_message_chunk plan tool_call tool_call_update usage_update \
        available_commands_update current_mode_update session_info_update";
    for kind in expected.split(' ') {
        assert!(array(&summary["seen"]).contains(&json!(kind)), "no {kind} in {}", summary["seen"]);
    }
    assert_task_done(&world);
}

#[test]
#[ignore = "needs Node.js and acpx"]
fn acpx_drives_a_task_with_and_without_its_own_files_and_terminal() {
    for abilities in [&[][..], &["--no-fs", "--no-terminal"]] {
        let world = world_with_a_task();
        let traffic = Output::of(
            acpx(&world, &[abilities, &["--approve-all", "exec", "Fix add.sh"]].concat()),
            "",
        )
        .ok();
        for part in ["session/request_permission", r#""plan""#, r#""diff""#, "Fixed.", "end_turn"] {
            assert_has(&traffic, part);
        }
        assert_task_done(&world);
    }
}

#[test]
#[ignore = "needs Node.js and acpx"]
fn acpx_can_refuse() {
    let world = world_with_a_task();
    assert_has(
        Output::of(acpx(&world, &["--deny-all", "--no-fs", "exec", "Fix add.sh"]), "").stdout,
        "end_turn",
    );
    assert_eq!(world.read("add.sh"), "echo $(($1 - $2))\n");
}

#[test]
#[ignore = "needs Node.js and acpx"]
fn interrupting_acpx_stops_the_turn() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("Thinking").hold(&gate)]);
    let mut command = acpx(&world, &["exec", "Think"]);
    command.stdout(std::fs::File::create(world.path("traffic")).unwrap());
    let acpx = Process::spawn(command);
    gate.wait_reached();
    acpx.signal(rustix::process::Signal::INT);
    acpx.wait();
    gate.wait_abandoned();
    assert_has(world.read("traffic"), r#""stopReason":"cancelled""#);
}
