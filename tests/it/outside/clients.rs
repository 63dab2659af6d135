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

/// Has the SDK play a scenario of `sdk_client.mts`, and asserts that every frame fitted its schema
/// and that the `expected` kinds were among them. Gives how each prompt ended.
#[track_caller]
fn run_sdk(world: &World, scenario: &str, expected: &str) -> Value {
    std::os::unix::fs::symlink(outside("node_modules"), world.root.join("node_modules")).unwrap();
    let mut node = world.program(outside("node/bin/node"));
    node.arg(world.write("../sdk_client.mts", include_str!("sdk_client.mts")))
        .arg(scenario)
        .arg(World::binary())
        .arg("acp");
    let mut summary: Value = Output::of(node, "").ok().parse().unwrap();
    assert_eq!(summary["faults"], json!([]), "{:#}", summary["faults"]);
    for kind in expected.split(' ') {
        assert!(array(&summary["seen"]).contains(&json!(kind)), "no {kind} in {}", summary["seen"]);
    }
    assert_task_done(world);
    summary["stopReasons"].take()
}

#[test]
#[ignore = "needs Node.js and the TypeScript SDK"]
fn the_typescript_sdk_runs_a_session_and_every_frame_fits_its_schema() {
    let world = world_with_a_task();
    world.model.script([say("Stop me").hang(), fail(401, "bad key")]);
    let expected = "RequestPermissionRequest ReadTextFileRequest WriteTextFileRequest LoadSessionResponse \
        agent_thought_chunk user_message_chunk plan tool_call tool_call_update usage_update \
        available_commands_update current_mode_update session_info_update";
    let endings = run_sdk(&world, "basic", expected);
    assert_eq!(endings, json!(["end_turn", "cancelled", "error -32000", "end_turn"]));
}

#[test]
#[ignore = "needs Node.js, the TypeScript SDK and the official MCP servers"]
fn every_frame_of_a_session_with_all_the_additions_fits_the_sdks_schema() {
    let world = world_with_a_task();
    let everything = outside("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    let server = json!({"command": outside("node/bin/node"), "args": [everything, "stdio"]});
    world.write_json("~/.chatcli/mcp_servers.json", &json!({"mcpServers": {"all": server}}));
    world.set_env("CHATCLI_MCP_START_WAIT", "60s");
    world.set_env("OPENROUTER_API_URL", world.model.url("/api/v1/chat/completions"));
    world.model.route("/api/v1/auth/keys", |_| http::Response::json(200, &json!({"key": "k-123"})));
    let delegate = || call("delegate_subagent", json!({"prompt": "Help", "read_only": false}));
    world.model.script([
        delegate(),
        call("write_file", json!({"file": "notes", "content": "x"})),
        say("Written."),
        delegate(),
        say("Stop me").hang(),
        delegate(),
        fail(404, "no such model"),
        say("One of three helped."),
        call("mcp_trigger-elicitation-request", json!({})),
        say("Asked."),
        call("list_mcp_resources", json!({})),
        call("read_mcp_resource", json!({"uri": "demo://resource/dynamic/text/1"})),
        call("mcp_get-sum", json!({"a": "40", "b": "2"})),
        call("mcp_get-tiny-image", json!({})),
        say("Sunny."),
        say("The gist."),
        say("1. Do more."),
    ]);
    let expected = "notice compaction_update plan:items plan:markdown session_message child:running \
        child:requires_action child:idle user:resource_link elicitation:form elicitation:url \
        CompleteElicitationNotification AuthStatusResponse SetSessionTitleResponse \
        /mcp:all:args-prompt";
    let mut endings = vec!["end_turn"; 7];
    endings.push("error -32002");
    assert_eq!(run_sdk(&world, "additions", expected), json!(endings));
    assert_has(&world.model.last().system, "ZEBRA");

    let after_prompt = world.model.request(14);
    assert_has(after_prompt.last_user(), "weather in Lisbon");
    assert_has(after_prompt.body.to_string(), "Everything Server");
    for (index, result) in [(15, "demo://resource/static"), (16, "Resource 1"), (17, "is 42")] {
        assert_has(world.model.request(index).last_result(), result);
    }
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
