//! The official MCP servers.

mod conformance;

use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::mcp::login::approve;
use crate::mcp::{configure, use_tool, world};
use crate::support::*;

const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";
const FILESYSTEM: &str = "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js";
const OAUTH_EXAMPLE: &str =
    "node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js";

/// The HTTP servers bind every interface. So the test runs itself again in a network namespace,
/// and only there does this give true.
fn is_isolated() -> bool {
    const MARK: &str = "CHATCLI_TEST_ISOLATED";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net", "sh", "-ec", "ip link set lo up; exec \"$@\"", "sh"]);
    again.arg(std::env::current_exe().unwrap()).env(MARK, "1");
    again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let output = again.output().unwrap();
    assert_has(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "1 passed");
    false
}

fn stdio(script: &str, argument: &str) -> Value {
    json!({"command": outside("node/bin/node"), "args": [outside(script), argument], "initTimeout": 60})
}

fn listen(world: &World, script: &str, args: &[&str], ports: &[(&str, u16)]) -> Process {
    let mut command = world.program(outside("node/bin/node"));
    command.arg(outside(script)).args(args).stdout(Stdio::null());
    command.envs(ports.iter().map(|(name, port)| (name, port.to_string())));
    let process = Process::spawn(command);
    for (_, port) in ports {
        eventually("it listens", || TcpStream::connect(("localhost", *port)).is_ok());
    }
    process
}

#[test]
#[ignore = "needs the official MCP servers, and unshare"]
fn server_everything_answers_on_all_three_transports() {
    if !is_isolated() {
        return;
    }
    let world = world();
    let _http = listen(&world, EVERYTHING, &["streamableHttp"], &[("PORT", 3101)]);
    let _sse = listen(&world, EVERYTHING, &["sse"], &[("PORT", 3102)]);
    configure(
        &world,
        json!({
            "stdio": stdio(EVERYTHING, "stdio"),
            "http": {"type": "http", "url": "http://127.0.0.1:3101/mcp", "initTimeout": 60},
            "sse": {"type": "sse", "url": "http://127.0.0.1:3102/sse", "initTimeout": 60},
        }),
    );
    let session = world.session();
    for server in ["stdio", "http", "sse"] {
        let run = |tool, arguments| {
            use_tool(&world, &session, &format!("mcp_{server}_{tool}"), arguments)
        };
        assert_eq!(run("echo", json!({"message": server})).1, format!("Echo: {server}"));
        assert_has(run("get-tiny-image", json!({})).1, "[image 1]");
        assert_has(run("get-structured-content", json!({"location": "Chicago"})).1, "temperature");
        let (turn, _) = run("trigger-long-running-operation", json!({"duration": 0.6, "steps": 3}));
        assert_has(json!(turn.updates("tool_call_update")).to_string(), "/3");
    }
}

#[test]
#[ignore = "needs the official MCP servers"]
fn server_filesystem_runs_beside_the_built_in_tools() {
    let world = world();
    world.write("a.txt", "hello");
    configure(&world, json!({"files": stdio(FILESYSTEM, "${workspaceFolder}")}));
    let session = world.session();
    assert_eq!(
        use_tool(&world, &session, "mcp_read_file", json!({"path": world.abs("a.txt")})).1,
        "hello"
    );
    let (turn, result) = use_tool(&world, &session, "read_file", json!({"file": "a.txt"}));
    assert_has(result, "hello");
    assert_lacks(turn.call().title, "files:");
}

#[test]
#[ignore = "needs the MCP SDK's OAuth example, unshare and gnome-keyring"]
fn the_sdks_oauth_example_is_logged_in_to_with_the_token_in_a_keychain() {
    if !is_isolated() {
        return;
    }
    let world = world().env("BROWSER", "true");
    let _keychain = super::keychain::start(&world);
    let ports = [("MCP_PORT", 3103), ("MCP_AUTH_PORT", 3104)];
    let _server = listen(&world, OAUTH_EXAMPLE, &["--oauth", "--oauth-strict"], &ports);
    configure(&world, json!({"demo": {"url": "http://localhost:3103/mcp", "initTimeout": 60}}));
    let session = world.session();
    assert_has(session.ask("/mcp"), "run `chatcli mcp login demo`");

    let running = session.begin("/mcp login demo");
    let shown = running
        .wait_update("agent_message_chunk", |update| update.to_string().contains("/authorize?"));
    approve(string(&shown["content"]["text"]));
    assert_has(running.finish().text(), "The token is in the OS keychain.");
    let stored = || world.sh("secret-tool lookup service chatcli-acp username mcp:demo || true");
    let login: Value = serde_json::from_str(&stored()).unwrap();
    assert_lacks(world.read("~/.chatcli/credentials.json"), string(&login["access"]));
    assert_eq!(
        use_tool(&world, &world.session(), "mcp_greet", json!({"name": "Ada"})).1,
        "Hello, Ada!"
    );
    assert_has(world.run(&["mcp", "logout", "demo"]).ok(), "Logged out");
    assert_eq!(stored(), "");
}
