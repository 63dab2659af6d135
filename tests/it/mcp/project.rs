//! A project's own MCP files, and entries as other tools spell them.

use super::*;

#[test]
fn a_projects_servers_start_with_trust_and_end_with_it() {
    let world = world();
    world.write_json(".mcp.json", &json!({"mcpServers": {"a": script(&world, "../a", "one"), "off": script(&world, "../off", "off")}}));
    world.write_json(".claude/settings.local.json", &json!({"disabledMcpjsonServers": ["off"]}));
    let with_file =
        with(script(&world, "../b", "two"), json!({"envFile": "${workspaceFolder}/server.env"}));
    world.write_json(".cursor/mcp.json", &json!({"mcpServers": {"b": with_file}}));
    world.write("server.env", "FROM_FILE=yes\n");
    let asking = json!({"command": "x", "env": {"KEY": "${input:key}"}});
    world.write(
        ".vscode/mcp.json",
        format!(
            "{{ // Mine\n\"servers\": {{\"c\": {},\n\"d\": {asking},}}}}",
            script(&world, "../c", "three")
        ),
    );

    let session = world.session();
    let (tools, told) = offered(&world, &session);
    assert!(tools.is_empty() && !world.exists("../a"));
    assert_has(&told, "The MCP server `a` (`sh ");
    assert_has(told, "line 3: `${input:…}` is asked for only by VS Code");

    session.ask("/policy trust");
    world.model.allow_new_beginning();
    assert_eq!(offered(&world, &session).0, ["mcp_one", "mcp_two", "mcp_three"]);
    assert_has(notes(&world, "../b", "env"), "FROM_FILE=yes");
    assert_has(world.run(&["mcp", "list"]).ok(), "connected");

    world.write_json(".mcp.json", &json!({"mcpServers": {"e": script(&world, "../e", "four")}}));
    world.model.allow_new_beginning();
    assert!(offered(&world, &session).0.is_empty());
    assert!(!world.exists("../e") && !world.exists("../off"));
}

#[test]
fn cursors_own_file_is_offered_once_and_used_on_request() {
    let world = world();
    world.write_json(
        "~/.cursor/mcp.json",
        &json!({"mcpServers": {"a": script(&world, "../a", "one")}}),
    );
    assert_has(offered(&world, &world.session()).1, "/mcp cursor on");
    let session = world.session();
    assert_eq!(offered(&world, &session), (Vec::new(), "Hello.".to_owned()));
    assert_has(session.ask("/mcp cursor on"), "connected");
}

#[test]
fn entries_of_gemini_windsurf_copilot_and_opencode_load() {
    let world = world();
    let [gemini, windsurf] =
        [["a", "hidden"], ["b", "b2"]].map(|names| serve(names.map(tool).into()));
    let words = json!(["sh", fixture("mcp/server.sh"), world.abs("../d"), "d"]);
    configure(
        &world,
        json!({
            "gemini": {"httpUrl": gemini.url("/mcp"), "excludeTools": ["hidden"]},
            "windsurf": {"serverUrl": windsurf.url("/mcp")},
            "copilot": with(script(&world, "../c", "c c2"), json!({"type": "local", "tools": ["c"]})),
            "opencode": {"type": "local", "command": words, "environment": {"MINE": "1"}},
        }),
    );
    let mut tools = offered(&world, &world.session()).0;
    tools.sort();
    assert_eq!(tools, ["mcp_a", "mcp_b", "mcp_b2", "mcp_c", "mcp_d"]);
    assert_has(notes(&world, "../d", "env"), "MINE=1");
}

#[test]
fn a_headers_helper_is_run_again_when_its_token_is_refused() {
    let world = world();
    let inner = remote(vec![tool("echo")]);
    let server = Server::start(move |request| match request.header("authorization") {
        Some("Bearer second-docs") => inner(request),
        _ => Response::status(401),
    });
    let helper = r#"[ -e used ] && n=second || n=first; touch used; echo "{\"Authorization\": \"Bearer $n-$CLAUDE_CODE_MCP_SERVER_NAME\"}""#;
    let entry = json!({"type": "http", "url": server.url("/mcp"), "headersHelper": helper});
    world.write_json(".mcp.json", &json!({"mcpServers": {"docs": entry}}));
    world.run(&["policy", "trust"]).ok();
    assert_eq!(offered(&world, &world.session()).0, ["mcp_echo"]);
}

#[test]
fn a_dialog_shows_the_calls_arguments() {
    let world = world();
    configure(&world, json!({"a": script(&world, "../a", "echo")}));
    let (turn, _) = use_tool(&world, &world.session(), "mcp_echo", json!({"table": "customers"}));
    assert_has(turn.dialogs()[0]["toolCall"]["content"].to_string(), "customers");
}
