//! Servers start, fail, restart and end, and the others go on.

use super::*;

#[test]
fn a_hung_and_a_broken_server_cost_the_good_one_nothing() {
    let world = world().env("CHATCLI_MCP_START_WAIT", "100ms");
    world.write("late/hold", "");
    configure(
        &world,
        json!({
            "late": script(&world, "late", "later"),
            "missing": {"command": "no-such-program"},
            "silent": {"command": "sleep", "args": ["600"], "initTimeout": "0.2"},
            "good": script(&world, "good", "echo"),
        }),
    );
    let session = world.session();
    eventually("the servers settle", || {
        let status = session.ask("/mcp");
        status.contains("connected") && status.matches("failed").count() == 2
    });
    let (turn, result) = use_tool(&world, &session, "mcp_echo", json!({}));
    assert_eq!(result, "answer of good");
    for told in [
        "`late` is still starting",
        "`no-such-program` cannot be started",
        "`silent` failed: it did not answer",
    ] {
        assert_eq!(turn.text().matches(told).count(), 1, "{told} in {}", turn.text());
    }
    std::fs::remove_file(world.path("late/hold")).unwrap();
    eventually("the late one joins", || {
        let (tools, told) = offered(&world, &session);
        assert_eq!(told, "Hello.");
        tools == ["mcp_echo", "mcp_later"]
    });
}

#[test]
fn a_crashed_server_restarts() {
    let world = world();
    configure(&world, json!({"s": script(&world, "s", "crash echo")}));
    let session = world.session();
    let (crash, _) = use_tool(&world, &session, "mcp_crash", json!({}));
    assert_eq!(crash.statuses(), ["failed"]);
    eventually("a second process", || pids(&world, "s").len() == 2);
    let (next, result) = use_tool(&world, &session, "mcp_echo", json!({}));
    assert_eq!(result, "answer of s");
    assert_eq!((crash.text() + &next.text()).matches("out of memory").count(), 1);
}

#[test]
fn a_server_that_asks_without_reading_is_restarted() {
    let world = world();
    configure(&world, json!({"s": script(&world, "s", "pester")}));
    let session = world.session();
    assert_eq!(use_tool(&world, &session, "mcp_pester", json!({})).0.statuses(), ["failed"]);
    eventually("a second process", || pids(&world, "s").len() == 2);
    assert_has(session.ask("/mcp logs s"), "it has stopped reading");
}

#[test]
fn stop_and_the_timeout_reach_the_server() {
    let world = world();
    configure(
        &world,
        json!({
            "a": script(&world, "a", "hang"),
            "b": with(script(&world, "b", "hang"), json!({"timeout": 0.3})),
        }),
    );
    let session = world.session();
    world.model.script([call("mcp_a_hang", json!({}))]);
    let running = session.begin("Go.");
    eventually("the call arrives", || notes(&world, "a", "heard").contains("tools/call"));
    assert_eq!(running.cancel().stop(), "cancelled");
    assert_eq!(use_tool(&world, &session, "mcp_b_hang", json!({})).0.statuses(), ["failed"]);
    for server in ["a", "b"] {
        eventually("the cancellation arrives", || {
            notes(&world, server, "heard").contains("notifications/cancelled")
        });
    }
}

#[test]
fn progress_shows_and_a_call_outlives_a_reload() {
    let world = world();
    let steady = script(&world, "steady", "echo");
    configure(&world, json!({"old": script(&world, "old", "slow"), "steady": steady}));
    let session = world.session();
    world.model.script([call("mcp_slow", json!({})), say("Done.")]);
    let running = session.begin("Go.");
    running.wait_update("tool_call_update", |update| update.to_string().contains("1/2 halfway"));
    configure(&world, json!({"old": script(&world, "new", "slow"), "steady": steady}));
    eventually("the successor starts", || pids(&world, "new").len() == 1);
    world.write("old/go", "");
    assert_eq!(running.finish().statuses(), ["completed"]);
    assert_eq!(world.model.last().last_result(), "finished");
    eventually("the old one ends", || !is_running(pids(&world, "old")[0]));
    assert_eq!(pids(&world, "steady").len(), 1);
}

#[test]
fn a_changed_tool_list_is_followed() {
    let world = world();
    configure(&world, json!({"s": script(&world, "s", "grow")}));
    let session = world.session();
    use_tool(&world, &session, "mcp_grow", json!({}));
    assert!(world.model.last().tool("mcp_grown").is_some(), "in the step right after the call");
}

#[test]
fn the_editors_servers_belong_to_their_session() {
    let world = world();
    let entry = json!({"name": "ide", "env": [{"name": "LABEL", "value": "$HOME"}]});
    let agent = world.agent();
    let own = agent.session_with(
        json!({"mcpServers": [with(script(&world, "ide", "echo"), entry), {"name": "odd"}]}),
    );
    let (turn, result) = use_tool(&world, &own, "mcp_echo", json!({}));
    assert_eq!(result, "answer of ide");
    assert_has(turn.text(), "`odd` failed: in the editor's settings, `command` is missing");
    assert_has(notes(&world, "ide", "env"), "LABEL=$HOME\n");
    assert_has(notes(&world, "ide", "start"), world.abs(".") + "\n");
    assert_eq!(offered(&world, &agent.session()).0, [""; 0]);
    own.method("session/close", json!({})).unwrap();
    eventually("its server ends", || !is_running(pids(&world, "ide")[0]));
}

#[test]
fn no_server_outlives_the_agent() {
    for end in [Client::quit, |agent: &Client| agent.process().kill()] {
        let world = world();
        let stubborn =
            format!("trap '' TERM; echo $$ > {}; while :; do sleep 1; done", world.abs("pids"));
        configure(
            &world,
            json!({"s": {"command": "sh", "args": ["-c", stubborn], "initTimeout": 60}}),
        );
        let agent = world.agent();
        eventually("it starts with no session", || pids(&world, ".").len() == 1);
        end(&agent);
        eventually("it ends", || !is_running(pids(&world, ".")[0]));
    }
}

#[test]
fn a_server_gets_only_the_keys_that_it_names_and_its_log_shows_none() {
    let world = world().env("GROQ_API_KEY", "groq-key-1").env("XAI_API_KEY", "xai-key-2");
    let env = json!({"env": {"NAMED": "${env:XAI_API_KEY}", "SERVER_SECRET": "hunter2"}, "channels": ["alerts"]});
    configure(&world, json!({"s": with(script(&world, "s", "push"), env)}));
    let session = world.session();
    use_tool(&world, &session, "mcp_push", json!({}));
    assert_has(notes(&world, "s", "env"), "NAMED=xai-key-2");
    assert_lacks(notes(&world, "s", "env"), "_API_KEY");
    eventually("the push is logged", || session.ask("/mcp logs s").contains("disk full"));
    let log = session.ask("/mcp logs s");
    assert_has(&log, "starting with ***");
    assert_lacks(&log, "rumour");
}

#[test]
fn commands_show_and_control_servers() {
    let world = world();
    configure(
        &world,
        json!({
            "my notes": with(script(&world, "s", "echo"), json!({"description": "Notes", "tags": ["local"]})),
            "off": with(script(&world, "off", "spare"), json!({"disabled": true})),
        }),
    );
    let session = world.session();
    for (command, answer) in [
        ("/mcp", "`my notes`: connected · stdio · tools: 1 · Notes · #local"),
        ("/mcp status off", ": disabled"),
        ("/mcp tools", "`mcp_echo` of my notes:"),
        ("/mcp restart", ": disabled"),
        ("/mcp stop my notes", ": stopped"),
        ("/mcp reload", ": stopped"),
        ("/mcp start off", ": connected"),
        ("/mcp logs nobody", "there is no MCP server `nobody`"),
        ("/mcp login off", "is a program"),
        ("/mcp stop", "Usage"),
    ] {
        assert_has(session.ask(command), answer);
    }
    assert_eq!(offered(&world, &session).0, ["mcp_spare"]);
    assert_eq!(pids(&world, "s").len(), 2);
    eventually("both have ended", || !pids(&world, "s").into_iter().any(is_running));
    let listed = world.run(&["mcp", "list"]).ok();
    assert_has(&listed, "1 tools  connected");
    assert_has(&listed, "disabled");
}
