//! The two HTTP transports.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

#[test]
fn each_transport_carries_a_call() {
    let world = world();
    let agent = world.agent();
    for (kind, path) in [(json!("http"), "/mcp"), (json!("sse"), "/sse"), (Value::Null, "/sse")] {
        let site = serve(vec![tool("echo")]);
        let entry = json!({"name": "s", "type": kind, "url": site.url(path), "headers": [{"name": "X-Key", "value": "k"}]});
        let session = agent.session_with(json!({"mcpServers": [entry]}));
        assert_eq!(use_tool(&world, &session, "mcp_echo", json!({})).1, "called echo");
        assert!(site.requests().iter().all(|request| request.header("x-key") == Some("k")));
    }
}

#[test]
fn a_server_of_the_newest_revision_alone_is_discovered() {
    let site = Server::start(|request| {
        let message = request.json();
        let fresh = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
        let reply = match string(&message["method"]) {
            "server/discover" => {
                json!({"result": with(fresh, json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}))})
            }
            "tools/list" => json!({"result": with(fresh, json!({"tools": [tool("echo")]}))}),
            "tools/call" => {
                json!({"result": {"resultType": "complete", "content": [{"type": "text", "text": "modern"}]}})
            }
            _ => json!({"error": {"code": -32601, "message": "Method not found"}}),
        };
        Response::json(200, &with(reply, json!({"jsonrpc": "2.0", "id": message["id"]})))
    });
    let world = world();
    configure(&world, json!({"s": {"url": site.url("/mcp")}}));
    assert_eq!(use_tool(&world, &world.session(), "mcp_echo", json!({})).1, "modern");
}

#[test]
fn a_server_that_was_down_comes_back() {
    let (down, inner) = (Arc::new(AtomicBool::new(true)), remote(vec![tool("echo")]));
    let is_down = down.clone();
    let site =
        Server::start(
            move |request| {
                if is_down.load(SeqCst) { Response::status(503) } else { inner(request) }
            },
        );
    let world = world();
    configure(&world, json!({"s": {"url": site.url("/mcp"), "type": "http"}}));
    let session = world.session();
    assert_has(offered(&world, &session).1, "503");
    down.store(false, SeqCst);
    eventually("it is back", || offered(&world, &session).0 == ["mcp_echo"]);
    let agent = world.agent();
    down.store(true, SeqCst);
    let later = agent.session();
    assert_has(later.ask("/mcp restart"), "503");
    down.store(false, SeqCst);
    eventually("it is back", || later.ask("/mcp").contains(": connected"));
    assert_eq!(offered(&world, &later).1, "Hello.", "a failure that is over is not told");
}

#[test]
fn bad_servers_are_named_without_their_secrets_and_get_none_sent_elsewhere() {
    let other = serve(Vec::new());
    let elsewhere = other.url("/mcp");
    let site = Server::start(move |request| match request.path.as_str() {
        "/moved" => Response::status(307).header("location", &elsewhere),
        "/foreign" => {
            Response::ok("text/event-stream", format!("event: endpoint\ndata: {elsewhere}\n\n"))
        }
        "/endless" => Response::stream("text/event-stream", |body| {
            loop {
                body.send([b'x'; 1 << 16])?
            }
        }),
        "/echo" => Response::status(400)
            .body("text/plain", format!("{:?} {}", request.header("authorization"), request.query)),
        _ => Response::status(401),
    });
    let world = world();
    for (path, kind, said) in [
        ("/moved", "http", "307"),
        ("/foreign", "sse", "another origin"),
        ("/endless", "sse", "names no endpoint"),
        ("/echo", "http", "key=***"),
        ("/refused", "http", "refused the credentials"),
    ] {
        let url = site.url(&format!("{path}?key=secret-two"));
        configure(
            &world,
            json!({"s": {"url": url, "type": kind, "initTimeout": 60, "headers": {"Authorization": "Bearer secret-one"}}}),
        );
        let session = world.session();
        let shown = session.ask("/mcp") + &session.ask("/mcp logs s");
        assert_has(&shown, said);
        assert_lacks(&shown, "secret-");
    }
    assert!(other.requests().is_empty());
}

#[test]
fn discovery_comes_first_and_a_failure_names_the_cause_of_each_way() {
    let site = Server::start(|request| {
        let message = request.json();
        let error =
            json!({"code": -32000, "message": format!("no {}", string(&message["method"]))});
        Response::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], "error": error}))
    });
    let world = world();
    configure(&world, json!({"s": {"url": site.url("/mcp"), "type": "http"}}));
    let status = world.session().ask("/mcp");
    assert_has(&status, "no server/discover");
    assert_has(&status, "no initialize");
    assert_eq!(site.requests()[0].json()["method"], "server/discover");
}
