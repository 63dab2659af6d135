//! A real model behind llama.cpp and Ollama. `$CHATCLI_TEST_TOOLS` must hold `llama/bin/llama-server`
//! and `ollama/bin/ollama` (both are on conda-forge), a small instruct model as `smol.gguf`
//! (SmolLM2-135M will do), a chat template with tools as `tools.jinja`, and a `Modelfile` for it.
//!
//! Such a model proves the wire, and is too small to do a task. The test of a task needs
//! SmolLM2-1.7B-Instruct as `smol-1.7b.gguf` too.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use crate::support::*;

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

fn serve(mut command: Command, address: &str, ready: &str) -> Process {
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let server = Process::spawn(command);
    let answers = || http::get(&format!("http://{address}{ready}")).starts_with("HTTP/1.1 200");
    eventually("the server is ready", || TcpStream::connect(address).is_ok() && answers());
    server
}

/// The scripted model makes a history with a tool call, and the real one goes on from it.
fn converse(wire: &dyn Wire, address: &str) -> Session {
    let world = World::with(wire).env("LLM_MODEL", "smol");
    world.write("a.txt", "The sky is green.");
    world.model.script([say("Reading.").call("read_file", json!({"file": "a.txt"})), say("Read.")]);
    let session = world.session();
    session.ask("Read a.txt");
    session.ask("/max-tokens 12");
    session.quit();

    for (name, value) in wire.env(&format!("http://{address}")) {
        world.set_env(name, value);
    }
    world.set_env("MAX_RETRIES", "0");
    let (session, _) = world.agent().load(&session.id);
    let running = session.begin("What colour is the sky?");
    // Reading the tools takes a slow machine longer than any other wait may.
    while !running.is_finished() {
        std::thread::park_timeout(std::time::Duration::from_millis(200));
    }
    let turn = running.finish();
    println!("{wire:?}: {:?}", turn.text());
    assert!(["end_turn", "max_tokens"].contains(&turn.stop()));
    assert!(turn.updates("usage_update")[0]["used"].as_u64().unwrap() > 500);
    assert_lacks(session.ask("/cost"), "estimated");
    assert_has(session.ask("/model"), "`smol");

    session.set_mode("chat");
    let overflow = session.prompt(&"one two three ".repeat(3500));
    assert_has(&overflow.error().message, "context");
    session
}

#[test]
#[ignore = "needs llama.cpp and a model"]
fn llama_cpp_answers_in_three_formats() {
    let (world, address) = (World::bare(), free_address());
    let mut server = world.program(outside("llama/bin/llama-server"));
    server
        .arg("-m")
        .arg(outside("smol.gguf"))
        .arg("--chat-template-file")
        .arg(outside("tools.jinja"));
    server.args(["--alias", "smol", "-c", "8192", "-np", "1", "-t", "1", "--jinja"]);
    server.args(["--api-key", wire::KEY, "--port", address.rsplit(':').next().unwrap()]);
    let _server = serve(server, &address, "/health");
    for wire in [&wire::Chat as &dyn Wire, &wire::Responses, &wire::Messages] {
        assert_has(converse(wire, &address).ask("/metrics"), "of 8192");
    }
    let world = World::new().env("OPENAI_API_URL", format!("http://{address}"));
    assert_eq!(world.env("OPENAI_API_KEY", "wrong").session().prompt("Hi").error().code, -32000);
}

/// No dialog is approved, so whatever the model writes runs in the sandbox or not at all.
///
/// This fails with SmolLM2-1.7B-Instruct at Q4_0: it writes the right command, but never in a fence.
#[test]
#[ignore = "needs llama.cpp and a model of 1.7B parameters"]
fn a_small_model_renames_a_file_in_agent_mode() {
    let address = free_address();
    let world = World::bare().env("OPENAI_API_URL", format!("http://{address}/v1"));
    let mut server = world.program(outside("llama/bin/llama-server"));
    server.arg("-m").arg(outside("smol-1.7b.gguf"));
    server.args(["--alias", "smol", "-c", "8192", "-np", "1", "--temp", "0", "--jinja"]);
    server.args(["--port", address.rsplit(':').next().unwrap()]);
    let _server = serve(server, &address, "/health");
    world.write("old.txt", "kept");
    world.set_env("OPENAI_MAX_TOKENS", "80");
    let session = world.session();
    session.choose("reject-once");
    assert_has(session.ask("/policy mode sandbox"), "sandbox");
    let running = session.begin("/agent Rename the file old.txt to new.txt.");
    // The model writes a token or two a second, which is slower than any other wait allows.
    while !running.is_finished() && !world.exists("new.txt") {
        std::thread::park_timeout(std::time::Duration::from_millis(200));
    }
    println!("{}", running.cancel().text());
    assert_eq!(world.read("new.txt"), "kept");
    assert!(!world.exists("old.txt"));
}

#[test]
#[ignore = "needs Ollama and a model"]
fn ollama_answers_within_its_real_window() {
    let address = free_address();
    let world = World::bare().env("OLLAMA_HOST", &address).env("OLLAMA_NO_CLOUD", "1");
    let ollama = |arguments: &[&str]| {
        let mut command = world.program(outside("ollama/bin/ollama"));
        command.args(arguments).current_dir(outside(""));
        command
    };
    let _server = serve(ollama(&["serve"]), &address, "/api/version");
    Output::of(ollama(&["create", "smol", "-f", "Modelfile"]), "").ok();
    let session = converse(&wire::Ollama, &address);
    assert_has(session.ask("/metrics"), "of 8192");
    session.ask("/model missing");
    assert_has(&session.prompt("Hi").error().message, "ollama pull missing");
}
