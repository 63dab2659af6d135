//! The server and the bridge, on loopback sockets and the real clock.

use std::{sync::Arc, time::Duration};

use layers::{schema::*, transport::remote::*, *};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{agent::gist, forms::asking_router};

const TOKEN: &str = "the-secret";
/// No test waits this long unless it is about to fail.
const PATIENCE: Duration = Duration::from_secs(30);

/// A server whose agent asks what each prompt tells it to, and lists the session requests it gets.
struct TestServer {
    endpoint: Endpoint,
    seen: Arc<Mutex<Vec<String>>>,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

impl TestServer {
    async fn start(address: &str) -> Self {
        let listener = Listener::bind(address.parse().unwrap(), None).await.unwrap();
        let endpoint = listener.endpoint().clone();
        let seen = Arc::<Mutex<Vec<String>>>::default();
        let list = seen.clone();
        let note = move |(): &(), call: Call, params: Value| {
            let detail = match Reopening::of(&call) {
                Some(reopening) => format!("unused {}", reopening.unused),
                None => params["modeId"].as_str().unwrap_or_default().to_owned(),
            };
            list.lock().push(format!("{} {detail}", call.method));
            Reply::empty()
        };
        let stack = StandardStack::default();
        let build = move |peer| {
            let router = asking_router()
                .sync(method::INITIALIZE, |(), _, _: IgnoredAny| Reply::empty())
                .sync(method::NEW_SESSION, |(), _, _: IgnoredAny| {
                    Reply::json(NewSessionResponse::new("a"))
                })
                .sync(method::RESUME, note.clone())
                .sync(method::SET_MODE, note.clone())
                .sync("echo", |(), _, params: Value| {
                    Reply::json(json!({ "text": params.to_string(), "path": "/srv/b.rs" }))
                });
            stack.build(peer, router)
        };
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(Server::new(TOKEN).serve(vec![listener], build, shutdown.clone()));
        Self { endpoint, seen, shutdown, task }
    }

    async fn restart(self) -> Self {
        self.shutdown.cancel();
        self.task.await.unwrap();
        Self::start(&self.endpoint.to_string()).await
    }

    async fn connect(&self) -> TcpStream {
        TcpStream::connect(socket_address(&self.endpoint)).await.unwrap()
    }
}

fn socket_address(endpoint: &Endpoint) -> String {
    endpoint.to_string().split('/').nth(2).unwrap().to_owned()
}

/// The editor's end of a socket or of a bridge.
struct Editor<T>(BufReader<T>);

impl<T: AsyncRead + AsyncWrite + Unpin> Editor<T> {
    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        let mut line = String::new();
        timeout(PATIENCE, self.0.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap_or_default()
    }

    /// Sends a request, and gives the next message, whatever it is.
    async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "id": 1, "method": method, "params": params })).await;
        self.next().await
    }

    /// Repeats a request until it succeeds, since one that crosses a restart fails.
    async fn wait_for_server(&mut self) {
        while self.ask("echo", json!({})).await.get("result").is_none() {}
    }
}

async fn greet(server: &TestServer, token: &str) -> (Editor<TcpStream>, Value) {
    let mut editor = Editor(BufReader::new(server.connect().await));
    let response = editor.ask(method::INITIALIZE, json!({ "_meta": { "token": token } })).await;
    (editor, response)
}

type BridgeTask = JoinHandle<Result<(), ConnectError>>;

fn run(bridge: Bridge) -> (Editor<tokio::io::DuplexStream>, BridgeTask) {
    let (editor, stdio) = tokio::io::duplex(1 << 16);
    let (reader, writer) = tokio::io::split(stdio);
    let task =
        tokio::spawn(async move { bridge.run(reader, writer, CancellationToken::new()).await });
    (Editor(BufReader::new(editor)), task)
}

#[tokio::test]
async fn a_tcp_client_gets_in_only_with_the_token() {
    let server = TestServer::start("tcp://127.0.0.1:0").await;
    let (mut refused, response) = greet(&server, "wrong").await;
    assert_eq!(gist(&response), "1 -32000");
    assert_eq!(refused.next().await, Value::Null);
    assert_eq!(gist(&greet(&server, TOKEN).await.1), "1 {}");
}

#[tokio::test]
async fn an_http_request_that_is_no_admitted_upgrade_is_told_why() {
    let server = TestServer::start("ws://127.0.0.1:0").await;
    let bearer = format!("Authorization: Bearer {TOKEN}\r\n");
    for (path, headers, status) in [
        ("/healthz", "", "200"),
        ("/other", "", "404"),
        ("/acp", "", "401"),
        ("/acp", "Origin: http://localhost\r\n", "403"),
        ("/acp", &bearer, "426"),
    ] {
        let mut socket = server.connect().await;
        socket.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{response}");
    }
}

#[tokio::test]
async fn a_form_whose_client_is_gone_lends_out_the_run_lock() {
    let server = TestServer::start("tcp://127.0.0.1:0").await;
    let (mut gone, _) = greet(&server, TOKEN).await;
    let form = gone.ask(method::PROMPT, json!({ "sessionId": "a", "does": "form" })).await;
    assert_eq!(gist(&form), method::ELICIT);
    drop(gone);
    let (mut other, _) = greet(&server, TOKEN).await;
    let response = other.ask(method::PROMPT, json!({ "sessionId": "b", "does": "" })).await;
    assert_eq!(gist(&response), "1 end_turn");
}

#[tokio::test]
async fn a_bridge_with_the_wrong_token_tells_the_editor_and_fails() {
    for address in ["tcp://127.0.0.1:0", "ws://127.0.0.1:0"] {
        let server = TestServer::start(address).await;
        let (mut editor, task) = run(Bridge::new(server.endpoint.clone(), "wrong"));
        let response = editor.ask(method::INITIALIZE, json!({})).await;
        assert!(response["error"]["message"].as_str().unwrap().ends_with("refused the token"));
        assert!(matches!(task.await.unwrap(), Err(ConnectError::Refused)));
    }
}

#[tokio::test]
async fn a_message_that_the_bridge_must_drop_fails_its_request() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("tcp://{}", listener.local_addr().unwrap()).parse().unwrap();
    let (mut editor, _) = run(Bridge::new(endpoint, TOKEN));
    editor.send(json!({ "id": 0, "method": method::INITIALIZE, "params": {} })).await;
    // The test plays the agent too, since ours sends no such messages.
    let mut agent = Editor(BufReader::new(listener.accept().await.unwrap().0));
    agent.next().await;
    agent.send(json!({ "id": 0, "result": {} })).await;
    editor.next().await;

    for (id, mebibytes, cause) in [(1, 0, "cannot be read"), (2, 257, "the limit of 256 MiB")] {
        editor.send(json!({ "id": id, "method": "echo" })).await;
        agent.next().await;
        agent.0.write_all(format!(r#"{{"id":{id},"result":""#).as_bytes()).await.unwrap();
        let filler = vec![b'x'; 1 << 20];
        for _ in 0..mebibytes {
            agent.0.write_all(&filler).await.unwrap();
        }
        agent.0.write_all(b"\n").await.unwrap();
        let response = editor.next().await;
        assert_eq!(response["id"], id);
        assert!(response["error"]["message"].as_str().unwrap().contains(cause), "{response}");
    }

    agent.0.write_all(b"{\"id\":\"a\",\"method\":\"ask\",\"params\":{\n").await.unwrap();
    let response = agent.next().await;
    assert_eq!((&response["id"], &response["error"]["code"]), (&json!("a"), &json!(-32603)));
}

#[tokio::test]
async fn a_bridge_maps_paths_both_ways_and_withholds_local_offers() {
    let server = TestServer::start("ws://127.0.0.1:0").await;
    let mut bridge = Bridge::new(server.endpoint.clone(), TOKEN);
    bridge.cwd = Some("/srv".into());
    let (mut editor, _) = run(bridge);
    editor.ask(method::NEW_SESSION, json!({ "cwd": "/home" })).await;
    let params = json!({ "path": "/home/a.rs", "mcpServers": [{ "command": "x" }] });
    let seen = json!({ "path": "/srv/a.rs", "mcpServers": [] }).to_string();
    let response = editor.ask("echo", params).await;
    assert_eq!(response["result"], json!({ "text": seen, "path": "/home/b.rs" }));
}

#[tokio::test]
async fn a_turn_and_its_form_outlast_a_cut_link() {
    for scheme in ["tcp", "ws"] {
        let server = TestServer::start(&format!("{scheme}://127.0.0.1:0")).await;
        let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("{scheme}://{}", relay.local_addr().unwrap()).parse().unwrap();
        let cut = CancellationToken::new();
        let mut ends_socket = cut.clone();
        tokio::spawn(async move {
            loop {
                let (mut near, _) = relay.accept().await.unwrap();
                let mut far = server.connect().await;
                ends_socket
                    .run_until_cancelled(tokio::io::copy_bidirectional(&mut near, &mut far))
                    .await;
                ends_socket = CancellationToken::new();
            }
        });
        let (mut editor, _) = run(Bridge::new(endpoint, TOKEN));
        let form = editor.ask(method::PROMPT, json!({ "sessionId": "a", "does": "form" })).await;
        cut.cancel();
        editor.send(json!({ "id": form["id"], "result": { "action": "accept" } })).await;
        assert_eq!(gist(&editor.next().await), "a: Ok({})");
        assert_eq!(gist(&editor.next().await), "1 end_turn");
    }
}

#[tokio::test]
async fn after_a_restart_the_bridge_reopens_sessions_with_the_settings_of_unused_ones() {
    let server = TestServer::start("tcp://127.0.0.1:0").await;
    let (mut editor, _) = run(Bridge::new(server.endpoint.clone(), TOKEN));
    editor.ask(method::NEW_SESSION, json!({ "cwd": "/home" })).await;
    for mode in ["first", "second"] {
        editor.ask(method::SET_MODE, json!({ "sessionId": "a", "modeId": mode })).await;
    }
    let server = server.restart().await;
    editor.wait_for_server().await;
    assert_eq!(*server.seen.lock(), ["session/resume unused true", "session/set_mode second"]);

    editor.ask(method::PROMPT, json!({ "sessionId": "a", "does": "" })).await;
    let server = server.restart().await;
    editor.wait_for_server().await;
    assert_eq!(*server.seen.lock(), ["session/resume unused false"]);
}

#[test]
fn debug_output_never_shows_the_token() {
    let bridge = Bridge::new("tcp://127.0.0.1:1".parse().unwrap(), TOKEN);
    let shown = format!("{bridge:?} {:?}", Server::new(TOKEN));
    assert!(shown.contains("127.0.0.1") && !shown.contains(TOKEN), "{shown}");
}
