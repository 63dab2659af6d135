//! Who gets in, and what the server refuses to start with.

use std::io::{BufRead, BufReader};

use super::*;

#[test]
fn http_without_the_token_or_from_a_web_page_is_refused() {
    let world = World::new();
    let server = world.listen(&["--listen", BOTH[1], "--allow-origin", "https://ide.example"]);
    let bearer = format!("Authorization: Bearer {TOKEN}\r\n");
    for (request, status) in [
        (upgrade(""), "401"),
        (upgrade("Authorization: Bearer \r\n"), "401"),
        (upgrade(&format!("Authorization: Bearer {}\r\n", &TOKEN[1..])), "401"),
        (upgrade(&format!("Authorization: Basic {TOKEN}\r\n")), "401"),
        (upgrade("").replace("/acp", &format!("/acp?token={TOKEN}")), "401"),
        (upgrade("Origin: https://ide.example\r\n"), "401"),
        (upgrade(&format!("{bearer}Origin: https://ide.example.org\r\n")), "403"),
        (upgrade(&format!("{bearer}Origin: null\r\n")), "403"),
        (upgrade(&bearer).replace("/acp", "/other"), "404"),
        (format!("POST /acp HTTP/1.1\r\n{bearer}\r\n"), "426"),
        (upgrade(&format!("Cookie: {}\r\n", "x".repeat(100_000))), "431"),
        ("{\"jsonrpc\":\"2.0\"}\n".into(), "400"),
        ("GET /healthz HTTP/1.1\r\n\r\n".into(), "200"),
    ] {
        assert_has(exchange(&server.urls[0], &request), format!("HTTP/1.1 {status} "));
    }

    let mut socket = socket(&server.urls[0]);
    socket
        .write_all(upgrade(&format!("{bearer}Origin: https://ide.example\r\n")).as_bytes())
        .unwrap();
    let lines = BufReader::new(socket).lines().map(Result::unwrap);
    let head: String = lines.take_while(|line| !line.is_empty()).collect();
    for part in ["101", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=", "Acp-Connection-Id: "] {
        assert_has(&head, part);
    }
}

#[test]
fn tcp_without_the_token_gets_one_error_and_nothing_runs() {
    let world = World::new().env("LOG_LEVEL", "debug");
    let server = world.listen(&["--listen", BOTH[0]]);
    let request = |method: &str, token: Value| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": {"token": token}}});
    let then = request("initialize", json!(TOKEN));
    for first in [
        request("initialize", Value::Null).to_string(),
        request("initialize", json!("")).to_string(),
        request("initialize", json!([TOKEN])).to_string(),
        request("initialize", json!(format!("{TOKEN}x"))).to_string(),
        request("session/new", json!(TOKEN)).to_string(),
        "POST / HTTP/1.1\r\n\r".into(),
        "x".repeat(100_000),
    ] {
        let response: Value =
            exchange(&server.urls[0], format!("{first}\n{then}\n")).parse().unwrap();
        assert_eq!(response["error"]["code"], -32000, "{first:.100}");
    }
    world.model.script([call("run_command", json!({"cmd": "env"})), say("Done.")]);
    server.agent().session().ask("Show the environment");
    assert_has(world.model.last().last_result(), "HOME=");
    assert_lacks(world.model.last().last_result(), "CHATCLI_ACP_TOKEN");
    assert_lacks(world.read("~/.chatcli/app.log") + &server.stderr(), TOKEN);
}

#[test]
fn a_generated_token_is_private_lasts_and_serves_the_bridge() {
    let world = World::new();
    let tokens = [(); 2].map(|()| {
        let server = Process::spawn(world.command(&["acp", "--listen", BOTH[1]]));
        let url = server.wait_stderr("listening on ", 1).remove(0);
        let token =
            world.read("~/.chatcli/acp_token").trim_matches(['\u{feff}', '\r', '\n']).to_owned();
        assert_eq!((token.len(), world.mode("~/.chatcli/acp_token")), (64, 0o600));
        assert_lacks(server.stderr(), &token);
        world.start_command(world.command(&["acp", "--connect", &url])).initialize(json!({}));
        world.write("~/.chatcli/acp_token", format!("\u{feff}{token}\r\n\r\n"));
        token
    });
    assert_eq!(tokens[0], tokens[1]);
}

#[test]
fn unsafe_or_broken_flags_are_refused_with_the_fix() {
    let world = World::new();
    let (cert, key) = certificate(&world);
    world.write("empty", "\n");
    let wss = "--listen wss://127.0.0.1:0";
    for (flags, message) in [
        ("--listen ws://0.0.0.0:0".to_owned(), "--allow-insecure"),
        ("--listen tcp://[::]:0".into(), "--allow-insecure"),
        ("--listen http://127.0.0.1:0".into(), "ws://HOST:PORT"),
        ("--listen ws://127.0.0.1:0/other".into(), "/acp"),
        ("--listen ws://127.0.0.1:0 --token-file empty".into(), "it is empty"),
        ("--listen ws://127.0.0.1:0 --root missing".into(), "--root"),
        ("--listen ws://127.0.0.1:0 --rot .".into(), "--rot"),
        (wss.into(), "--tls-cert"),
        (format!("{wss} --tls-cert {key} --tls-key {key}"), "no certificate"),
        (format!("{wss} --tls-cert {cert} --tls-key {cert}"), "private key"),
        (format!("--listen ws://127.0.0.1:0 --tls-cert {cert} --tls-key {key}"), "wss://"),
        ("--cwd /srv".into(), "--connect"),
    ] {
        let output = world.run(&["acp"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
        assert_ne!(output.code, 0, "{flags}");
        assert_has(output.stderr, message);
    }
}

#[test]
fn sessions_stay_inside_the_root() {
    let world = World::new();
    world.write("inside/a.txt", "");
    world.write("../project-2/a.txt", "");
    std::os::unix::fs::symlink(&world.home, world.path("way-out")).unwrap();
    let server = world.listen(&["--listen", BOTH[1], "--root", &world.abs(".")]);
    let client = server.agent();
    let id = client.session_in("inside").id;
    for outside in ["~/", "way-out", "inside/../..", "../project-2"].map(|path| world.abs(path)) {
        for (method, params) in [
            ("session/new", json!({"cwd": outside})),
            ("session/new", json!({"cwd": world.project, "additionalDirectories": [outside]})),
            ("session/load", json!({"cwd": outside, "sessionId": id})),
            ("session/resume", json!({"cwd": outside, "sessionId": id})),
        ] {
            assert_has(client.request(method, params).unwrap_err().message, "--root");
        }
    }
    assert!(client.request("session/new", json!({})).is_err());
}

#[test]
fn a_full_server_refuses_at_once_and_strangers_take_no_place() {
    let world = World::new().env("CHATCLI_ACP_MAX_CONNECTIONS", "1");
    let server = world.listen(&["--listen", BOTH[0], "--listen", BOTH[1]]);
    let mut strangers: Vec<_> = (0..100).map(|_| socket(&server.urls[0])).collect();
    let client = server.agent();
    assert_eq!(strangers[0].read(&mut [0]).unwrap(), 0);

    let refused = server.connect(&server.urls[0]).request("initialize", json!({})).unwrap_err();
    assert_has(refused.message, "too many connections");
    let bearer = format!("Authorization: Bearer {TOKEN}\r\n");
    assert_has(exchange(&server.urls[1], upgrade(&bearer)), "503");
    client.close();
    eventually("the place is free", || link::Link::connect(&server.urls[1], TOKEN).is_ok());
}
