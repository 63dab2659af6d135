//! Planted keys appear nowhere: in no log, saved file, frame, child's environment or request body.

use crate::support::*;

const IN_ENVIRONMENT: &str = "sk-planted-environment-7f3a91c2d4e5";
const IN_DOTENV: &str = "xai-planted-dotenv-1b8e44f0a9c7";
const IN_PROJECT_DOTENV: &str = "planted-project-dotenv-90ac55e1b2d3";
const IN_KEYCHAIN: &str = "sk-ant-planted-keychain-c6d20e7b83f1";
const PLANTED: [&str; 5] = [IN_ENVIRONMENT, IN_DOTENV, IN_PROJECT_DOTENV, IN_KEYCHAIN, TOKEN];

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    for secret in PLANTED {
        assert!(!text.contains(secret), "{secret} is in {place}");
    }
}

#[test]
fn planted_keys_go_only_into_their_providers_header() {
    let world = World::new().env("LOG_LEVEL", "debug").env("OPENAI_API_KEY", IN_ENVIRONMENT);
    world.set_env("ANTHROPIC_BASE_URL", world.model.url(""));
    world.write("~/.chatcli/.env", format!("XAI_API_KEY={IN_DOTENV}\n"));
    world.write(".env", format!("MOONSHOT_API_KEY={IN_PROJECT_DOTENV}\n"));
    let dump = format!("env > {}", world.abs("mcp.env"));
    world.write_json(
        "~/.chatcli/mcp_servers.json",
        &json!({"mcpServers": {"dump": {"command": "sh", "args": ["-c", dump]}}}),
    );
    assert_clean(
        "the login's output",
        &world.run_with_input(&["auth", "login", "claudeai", "--offline"], IN_KEYCHAIN).ok(),
    );
    let holds_key = |file: &std::path::PathBuf| {
        PLANTED.iter().any(|key| String::from_utf8_lossy(&world.bytes(file)).contains(key))
    };
    let planted_files: Vec<_> = world.files(&world.root).into_iter().filter(holds_key).collect();

    let server = world.listen(&["--listen", "ws://127.0.0.1:0"]);
    let session = server.agent().session();
    session.on_permission(|dialog| {
        let reads_a_secret_file = dialog["toolCall"]["kind"] != "execute";
        Answer::choose(if reads_a_secret_file { "reject-once" } else { "allow-once" })
    });
    world.model.script([
        call("run_command", json!({"cmd": "env | tee command.env"})),
        call("run_command", json!({"cmd": "cat .env"})),
        call("search_files", json!({"term": "API_KEY"})),
        call("read_file", json!({"file": ".env"})),
        call("read_file", json!({"file": world.abs("~/.chatcli/.env")})),
        say("Looked everywhere."),
        // Providers quote the key that they refuse.
        fail(401, &format!("Incorrect API key provided: {IN_ENVIRONMENT}")),
        say("Hello from the other provider."),
    ]);
    session.ask("look around");
    assert_eq!(session.prompt("again").error().code, -32000);
    for command in [
        "/provider CLAUDEAI",
        "hello",
        "/config",
        "/mcp status",
        "/cost",
        "/export",
        "/session save kept",
    ] {
        session.ask(command);
    }
    eventually("the MCP server has run", || world.exists("mcp.env"));
    server.signal(rustix::process::Signal::TERM);
    server.wait();

    assert_has(world.read("command.env"), "PATH=");
    assert_has(format!("{:?}", world.model.request(0).http.headers), IN_ENVIRONMENT);
    assert_has(format!("{:?}", world.model.last().http.headers), IN_KEYCHAIN);
    for request in world.model.requests() {
        assert_clean(
            "a request's body",
            &format!("{} {}", request.http.query, request.http.text()),
        );
    }
    assert_clean("a frame", &json!(session.frames()).to_string());
    assert_clean("stderr", &server.stderr());
    world.model.otherwise(|_| say("ok"));
    for args in [&["doctor"][..], &["auth", "status"], &["mcp", "list"]] {
        assert_clean(&args.join(" "), &world.run(args).all());
    }
    assert_eq!(
        world.files(&world.root).into_iter().filter(holds_key).collect::<Vec<_>>(),
        planted_files
    );
}
