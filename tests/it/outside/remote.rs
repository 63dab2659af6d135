//! The official SDKs' WebSocket clients and the bridge, directly and through nginx with TLS.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::remote::{address, certificate};
use crate::support::*;

fn server(world: &World) -> Listener {
    let write = call("write_file", json!({"file": "new.txt", "content": "made"}));
    world.model.script([write, say("Done.")]);
    world.listen(&["--listen", "ws://127.0.0.1:0"])
}

/// Starts nginx with the manual's `location` block, and gives its URL.
fn nginx(world: &World, upstream: &str) -> (Process, String) {
    let manual = include_str!("../../../docs/remote.md");
    let location = manual.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
    let location = location.replace("127.0.0.1:7700", address(upstream));
    let (cert, key) = certificate(world);
    let at = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders}
           server {{ listen {at} ssl; ssl_certificate {cert}; ssl_certificate_key {key}; {location} }} }}"
    );
    let mut command = world.program("/usr/sbin/nginx");
    command
        .args(["-e", "stderr", "-p", &world.abs("~/"), "-c"])
        .arg(world.write("~/nginx.conf", config));
    let nginx = Process::spawn(command);
    eventually("nginx listens", || TcpStream::connect(at).is_ok());
    world.set_env("NODE_EXTRA_CA_CERTS", &cert);
    world.set_env("SSL_CERT_FILE", &cert);
    (nginx, format!("wss://{at}/acp"))
}

fn completes_a_turn(client: impl Fn(&World) -> Command) {
    for proxied in [false, true] {
        let world = World::new();
        let server = server(&world);
        let proxy = proxied.then(|| nginx(&world, &server.urls[0]));
        let mut command = client(&world);
        command.args([proxy.as_ref().map_or(&server.urls[0], |(_, url)| url), TOKEN]);
        assert_eq!(Output::of(command, "").ok(), "dialog\nDone.\nend_turn\n");
        assert_eq!(world.read("new.txt"), "made");
    }
}

#[test]
#[ignore = "needs Node.js, the TypeScript SDK and nginx"]
fn the_typescript_sdk_completes_a_turn_over_websocket() {
    completes_a_turn(|world| {
        std::os::unix::fs::symlink(outside("node_modules"), world.root.join("node_modules"))
            .unwrap();
        let mut node = world.program(outside("node/bin/node"));
        node.arg(world.write("../ws_client.mts", include_str!("ws_client.mts")));
        node
    });
}

#[test]
#[ignore = "needs the Python SDK and nginx"]
fn the_python_sdk_completes_a_turn_over_websocket() {
    completes_a_turn(|world| {
        let mut python = world.program(outside("venv/bin/python"));
        python.arg(world.write("../ws_client.py", include_str!("ws_client.py")));
        python
    });
}

#[test]
#[ignore = "needs nginx"]
fn the_bridge_completes_a_turn_through_nginx() {
    let world = World::new().env("CHATCLI_ACP_TOKEN", TOKEN);
    let server = server(&world);
    let (_nginx, url) = nginx(&world, &server.urls[0]);
    let client = world.start_command(world.command(&["acp", "--connect", &url]));
    assert_eq!(client.initialized(json!({})).session().ask("Write the file"), "Done.");
}
