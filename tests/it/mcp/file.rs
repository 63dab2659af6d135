//! The file of servers: its forms, its faults and its changes.

use std::fs;

use super::*;

/// A fixture whose programs are `server.sh` and whose hosts are one loopback server.
fn with_fixture(name: &str, tools: &str) -> (World, Server) {
    let world = world().env("FIXTURE_TOKEN", "tok").env("FIXTURE_LABEL", "blue");
    let site = serve(["list_issues", "create_issue"].map(tool).into());
    let mut text = fs::read_to_string(fixture("mcp").join(name)).unwrap();
    for host in ["tracker", "web", "wiki", "docs", "events"] {
        text = text.replace(&format!("https://{host}.example.com"), &site.url(""));
    }
    for program in ["notes", "files", "tracker", "db", "b", "c", "second"] {
        let line = format!(
            "#!/bin/sh\nexec sh {:?} {:?} {tools} \"$@\"",
            fixture("mcp/server.sh"),
            world.path(program)
        );
        let path = world.write_executable(format!("{program}-mcp"), line);
        text = text.replace(&format!("\"{program}-mcp\""), &format!("{path:?}"));
    }
    world.write("~/projects/keep", "");
    world.write(FILE, text);
    (world, site)
}

fn states(session: &Session) -> Vec<String> {
    let row = |line: &str| {
        let (name, rest) = line.strip_prefix("- `")?.split_once("`: ")?;
        let mut parts = rest.split(" · ");
        let state = parts.next()?.split(':').next()?;
        let transport = parts.next().filter(|part| !part.starts_with("tools")).unwrap_or_default();
        Some(format!("{name} {transport} {state}"))
    };
    session.ask("/mcp").lines().filter_map(row).collect()
}

fn was_sent(site: &Server, name: &str, value: &str) -> bool {
    site.requests().iter().any(|request| request.header(name) == Some(value))
}

#[test]
fn every_key_of_the_array_form_counts() {
    let (world, site) =
        with_fixture("original-all-keys.json", "read_note list_notes delete_note other");
    let session = world.session();
    let all = [
        "files stdio connected",
        "tracker http connected",
        "web sse connected",
        "wiki http connected",
        "parked stdio disabled",
    ];
    assert_eq!(states(&session), all);
    for line in
        ["FILES_TOKEN=tok\n", "FILES_EMPTY=\n", &format!("FILES_HOME={}\n", world.abs("~/files"))]
    {
        assert_has(notes(&world, "files", "env"), line);
    }
    let start = notes(&world, "files", "start");
    assert!(
        start.starts_with(&world.abs("~/projects")) && start.ends_with("${FIXTURE_LABEL}\n"),
        "{start}"
    );
    for (name, value) in [
        ("authorization", "Bearer tok"),
        ("x-team", "blue"),
        ("x-api-key", "tok"),
        ("authorization", "Basic cmVhZGVyOnRvaw=="),
    ] {
        assert!(was_sent(&site, name, value), "{name}: {value}");
    }
    for (tool, dialogs) in [
        ("read_note", 0),
        ("list_notes", 0),
        ("other", 1),
        ("tracker_create_issue", 1),
        ("web_list_issues", 0),
        ("wiki_list_issues", 0),
    ] {
        let (turn, _) = use_tool(&world, &session, &format!("mcp_{tool}"), json!({}));
        assert_eq!(
            (turn.dialogs().len(), turn.call().status.as_str()),
            (dialogs, "completed"),
            "{tool}"
        );
    }
    for hidden in ["mcp_delete_note", "web_fetch", "web_search"] {
        assert!(world.model.last().tool(hidden).is_none(), "{hidden}");
    }
    use_tool(&world, &session, "mcp_delete_note", json!({}));
    assert_lacks(notes(&world, "files", "heard"), "delete_note");
    session.ask("/mcp stop web");
    offered(&world, &session);
    assert!(world.model.last().tool("web_fetch").is_some());
}

#[test]
fn a_tool_is_hidden_by_any_name_that_it_is_shown_under() {
    let world = world();
    let hidden = json!({"disabledTools": ["mcp_s_a", "mcp_b_c", "d"]});
    configure(&world, json!({"s": with(script(&world, "s", "a b.c d e"), hidden)}));
    assert_eq!(offered(&world, &world.session()).0, ["mcp_e"]);
}

#[test]
fn edge_cases_and_pasted_files_read_as_meant() {
    let cases: [(&str, &[&str]); 4] = [
        ("original-minimal.json", &["notes stdio connected"]),
        (
            "original-edge-cases.json",
            &[
                "no-enabled stdio disabled",
                "no-transport stdio connected",
                "twice stdio connected",
                "odd-transport  failed",
                "zero-timeouts stdio connected",
            ],
        ),
        ("pasted-claude-desktop.json", &["files stdio connected", "tracker stdio connected"]),
        (
            "pasted-cursor.json",
            &[
                "docs http connected",
                "events sse connected",
                "old stdio disabled",
                "db stdio connected",
            ],
        ),
    ];
    for (name, expected) in cases {
        let (world, site) = with_fixture(name, "echo");
        // As Notepad saves it.
        world.write(FILE, format!("\u{feff}\r\n{}", world.read(FILE).replace('\n', "\r\n")));
        assert_eq!(states(&world.session()), expected, "{name}");
        if name == "pasted-cursor.json" {
            assert_has(notes(&world, "db", "start"), format!("--project\n{}\n", world.abs(".")));
            assert_has(notes(&world, "db", "env"), "DB_TOKEN=tok\n");
            assert!(was_sent(&site, "authorization", "Bearer tok"));
        }
    }
}

#[test]
fn a_fault_names_the_file_the_line_and_the_cause() {
    let world = world();
    let session = world.session();
    for (text, cause) in [
        (
            "{\"mcpServers\": {\n\"a\": {},\n}}",
            "not valid JSON: key must be a string at line 3 column 1 (JSON has no comments or trailing commas)",
        ),
        (
            "{\"mcpServers\": {\"a\": {\n\"command\": \"x\",\n\"args\": \"-y\"}}}",
            "line 3: `args` must be a list of strings",
        ),
        (
            "{\"mcpServers\": {\n\"a\": {\"command\": \"x\", \"env\": \"KEY=hunter2\"}}}",
            "line 2: `env` must be an object of strings",
        ),
        ("{\"mcpServers\": {\"a\": {\"url\": \"example\"}}}", "line 1: `url` must be an http"),
        ("{\n\"mcpServers\": 7}", "line 2: `mcpServers` must be a list or an object"),
        ("[]", "line 1: it must be an object with the key `mcpServers`"),
    ] {
        world.write(FILE, text);
        let expected = format!("{}: {cause}", world.abs(FILE));
        assert_has(session.ask("/mcp reload"), &expected);
        assert_has(offered(&world, &session).1, &expected);
        assert_has(world.run(&["mcp", "list"]).all(), &expected);
    }
}

#[test]
fn the_file_is_followed_however_it_is_saved() {
    let world = world();
    let file = world.path("~/later/on/servers.json");
    world.set_env("CHATCLI_MCP_CONFIG", &file);
    let session = world.session();
    let naming = |tool: &str| json!({"mcpServers": {"s": script(&world, tool, tool)}}).to_string();
    let offers =
        |tools: &[&str]| eventually(&format!("{tools:?}"), || offered(&world, &session).0 == tools);
    offers(&[]);

    world.write(&file, naming("created"));
    offers(&["mcp_created"]);
    for tool in ["renamed", "again"] {
        fs::rename(world.write("~/later/on/.swap", naming(tool)), &file).unwrap();
        offers(&[&format!("mcp_{tool}")]);
    }
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(world.write("~/dotfiles/mcp.json", naming("linked")), &file)
        .unwrap();
    offers(&["mcp_linked"]);
    fs::rename(
        world.write("~/dotfiles/.swap", naming("target")),
        world.path("~/dotfiles/mcp.json"),
    )
    .unwrap();
    offers(&["mcp_target"]);

    for half_saved in ["", "{\"mcpServers\": {"] {
        world.write(&file, half_saved);
        assert_has(session.ask("/mcp reload"), "connected");
    }
    assert_eq!(pids(&world, "target").len(), 1);
    fs::remove_dir_all(world.path("~/later")).unwrap();
    offers(&[]);
    world.write(&file, naming("back"));
    offers(&["mcp_back"]);
}

#[test]
fn a_pasted_command_may_be_a_whole_line() {
    let world = world();
    let line = format!("sh '{}' '{}'", fixture("mcp/server.sh").display(), world.abs("a b"));
    configure(&world, json!({"s": {"command": line, "args": ["echo"], "initTimeout": 60}}));
    assert_eq!(use_tool(&world, &world.session(), "mcp_echo", json!({})).1, "answer of a b");
}
