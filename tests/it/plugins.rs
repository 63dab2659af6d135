//! Plugins: shell scripts in the home's plugin folder.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::mcp::use_tool;
use crate::support::*;

const SCHEMA: &str = r#"{"subcommands":[{"name":"greet","description":"Greets","flags":[{"name":"--loud","type":"bool"}]}]}"#;

/// A plugin that leaves `~/ran-FILE` behind whenever it is started.
fn install(world: &World, file: &str, name: &str, body: &str) {
    let metadata =
        json!({"name": name, "description": "Says hello", "usage": "@x greet", "version": "1.2"});
    let script = format!(
        "#!/bin/sh\n: >~/ran-{file}\necho noise >&2\ncase $1 in\n--metadata) echo '{metadata}';;\n--schema) echo '{SCHEMA}';;\n*) {body};;\nesac\n"
    );
    world.write_executable(format!("~/.chatcli/plugins/{file}"), script);
}

fn key(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn sign(world: &World, file: &str, seed: u8) {
    let path = format!("~/.chatcli/plugins/{file}");
    let signature = key(seed).sign(digest(&SHA256, &world.bytes(&path)).as_ref());
    world.write(
        path + ".sig",
        format!("\u{feff}{}\r\nsigned today\r\n", BASE64_STANDARD.encode(signature)),
    );
}

fn lenient() -> World {
    World::new().env("CHATCLI_ALLOW_UNSIGNED_PLUGINS", "true")
}

#[test]
fn only_a_file_that_a_trusted_key_signed_is_ever_run() {
    for (world, unsigned_runs) in [(World::new(), false), (lenient(), true)] {
        world
            .write("~/.chatcli/trusted-keys/bare.pub", BASE64_STANDARD.encode(key(1).public_key()));
        let der = BASE64_STANDARD.encode([&[0x30; 12], key(2).public_key().as_ref()].concat());
        world.write(
            "~/.chatcli/trusted-keys/pem.pub",
            format!("-----BEGIN PUBLIC KEY-----\r\n{der}\r\n-----END PUBLIC KEY-----\r\n"),
        );
        let files = [
            ("bare", 1, true),
            ("pem", 2, true),
            ("stranger", 3, false),
            ("changed", 1, false),
            ("unsigned", 0, unsigned_runs),
        ];
        for (file, seed, _) in files {
            install(&world, file, &format!("@{file}"), "echo hello");
            if seed > 0 {
                sign(&world, file, seed);
            }
        }
        install(&world, "changed", "@changed", "echo other");
        let session = world.session();
        let (turn, result) = use_tool(&world, &session, "pem", json!({"cmd": "greet"}));
        assert_has(result, "hello");
        assert_has(turn.text(), "verifies its signature");
        for (file, _, runs) in files {
            assert_eq!(
                (world.exists(format!("~/ran-{file}")), world.model.last().tool(file).is_some()),
                (runs, runs),
                "{file}"
            );
        }

        let swapping = world.clone();
        session.client.on_permission(move |_| {
            install(&swapping, "bare", "@bare", "echo swapped");
            Answer::choose("allow-once")
        });
        assert_has(
            use_tool(&world, &session, "bare", json!({"cmd": "greet"})).1,
            "The plugin was not run",
        );
    }
}

#[test]
fn arguments_arrive_as_argv_behind_a_dialog() {
    let world = lenient();
    install(&world, "x", "@x", r#"printf '<%s>' "$@" "$OPENAI_API_KEY" "${PWD##*/}""#);
    let session = world.session();
    for (arguments, argv) in [
        (
            json!({"positional": ["$(id); *"], "z": 1, "cmd": "greet", "loud": true, "off": false, "none": null}),
            "<greet><--loud><--z><1><$(id); *>",
        ),
        (
            json!({"cmd": "greet", "tag": ["a", "b"], "command": "ls", "data": {"k": 1}}),
            r#"<greet><--cmd><ls><--data><{"k":1}><--tag><a><--tag><b>"#,
        ),
        (json!({"cmd": "greet", "args": {"name": "é"}}), "<greet><--name><é>"),
        (json!({"name": "n"}), r#"<{"name":"n"}>"#),
    ] {
        let (turn, result) = use_tool(&world, &session, "x", arguments);
        assert_eq!((turn.dialogs().len(), result), (1, format!("noise\n{argv}<><project>")));
    }
    let schema = world.model.last().tool("x").unwrap().schema.clone();
    assert_eq!(
        [&schema["properties"]["cmd"]["enum"], &schema["properties"]["loud"]["type"]],
        [&json!(["greet"]), &json!("boolean")]
    );
    session.client.choose("reject-once");
    assert_lacks(use_tool(&world, &session, "x", json!({"cmd": "greet"})).1, "<greet>");
}

#[test]
fn one_that_fails_hangs_or_floods_is_bounded() {
    for (body, limit, said) in [
        ("exit 4", "0", "Exit code 4"),
        ("echo $$ >pid; exec sleep 600", "1s", "1s"),
        ("echo $$ >pid; exec yes", "1m", "over 64 MiB"),
    ] {
        let world = lenient().env("CHATCLI_AGENT_PLUGIN_TIMEOUT", limit);
        install(&world, "x", "@x", body);
        world.write_executable("~/.chatcli/plugins/broken", "#!/bin/sh\necho not json");
        world.write_executable("~/.chatcli/plugins/crlf", "#!/bin/sh\r\n");
        let session = world.session();
        let (turn, result) = use_tool(&world, &session, "x", json!({"cmd": "greet"}));
        assert_has(turn.text(), "broken is not loaded: --metadata did not print a JSON object");
        assert_has(turn.text(), "Windows line ends");
        assert_has(&result, said);
        assert!(turn.statuses() == ["failed"] && result.len() < 30_000);
        if world.exists("pid") {
            eventually("it ends", || !is_running(world.read("pid").trim().parse().unwrap()));
        }
    }
}

#[test]
fn a_new_plugin_loads_replaces_a_built_in_and_can_be_removed() {
    let world = lenient();
    let session = world.session();
    assert_has(session.ask("/plugin list"), "No plugins");
    install(&world, "finder", "@websearch", "echo mine");
    eventually("it loads", || session.ask("/plugin list").contains("`@websearch` 1.2: Says hello"));
    assert_has(use_tool(&world, &session, "web_search", json!({"cmd": "greet"})).1, "mine");
    for (command, answer) in [
        ("/plugin show websearch", "@x greet"),
        ("/plugin show @webfetch", "built in"),
        ("/plugin inspect finder", "Mode: 755"),
        ("/plugin reload", "@websearch"),
        ("/plugin install ./plugin.git", "Denied"),
        ("/plugin uninstall read_file", "is built in"),
        ("/plugin uninstall ../../ran-finder", "there is no plugin"),
        ("/plugin uninstall @websearch", "Deleted"),
        ("/plugin", "No plugins"),
    ] {
        assert_has(session.ask(command), answer);
    }
}
