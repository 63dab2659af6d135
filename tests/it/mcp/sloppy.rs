//! Servers that keep to the protocol only roughly.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

/// Replies with `@ID` for the request's id, and what the model gets of each.
fn replies() -> Vec<(String, &'static str)> {
    let text = |text: &str| format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
    let (fine, halved, many) = (text("fine"), text(r"\ud83d\ude00\ud83d"), "0,".repeat(250_000));
    let huge = text(&"x".repeat(17 << 20));
    vec![
        (format!(r#"{{"result":{huge},"jsonrpc":"2.0","id":@ID}}"#), "16 MiB"),
        (format!(r#"{{"id":@ID,"result":{fine},"error":null}}"#), "fine"),
        (format!(r#"working...{{"jsonrpc":"2.0","id":@ID,"result":{fine}}}"#), "fine"),
        (format!(r#"{{"jsonrpc":"2.0","id":@ID,"result":{halved}}}"#), "😀\u{fffd}"),
        (r#"{"jsonrpc":"2.0","id":@ID,"result":{"answer":42}}"#.into(), r#"{"answer":42}"#),
        (r#"{"jsonrpc":"2.0","id":@ID,"error":"boom"}"#.into(), "failed: boom"),
        (r#"{"id":@ID,"error":{"code":1,"message":"Bad","data":["no city"]}}"#.into(), "no city"),
        (r#"{"id":@ID,"result":{"content":[{"text":"untyped"}]}}"#.into(), "untyped"),
        (r#"{"jsonrpc":"2.0","id":@ID,"result":{"content":7}}"#.into(), "no tool result"),
        (r#"{"jsonrpc":"2.0","id":@ID}"#.into(), "no tool result"),
        (r#"{"jsonrpc": "2.0", "id": @ID, "result": {"cont"#.into(), "not valid JSON"),
        (format!(r#"{{"result":[{many}0],"jsonrpc":"2.0","id":@ID}}"#), "250000 JSON values"),
    ]
}

#[test]
fn odd_replies_are_understood_or_fail_their_one_call() {
    let world = world();
    let (file, inner) = (world.path("stdio/reply"), Arc::new(remote(vec![tool("canned")])));
    let site = |as_event: bool| {
        let (file, inner) = (file.clone(), inner.clone());
        Server::start(move |request| {
            if request.method != "POST" || request.json()["method"] != "tools/call" {
                return inner(request);
            }
            let reply = std::fs::read_to_string(&file).unwrap();
            let reply = reply.trim().replace("@ID", &request.json()["id"].to_string());
            match as_event {
                true => Response::ok("text/event-stream", format!("data: {reply}")),
                false => Response::ok("text/plain", reply),
            }
        })
    };
    let (plain, events) = (site(false), site(true));
    configure(
        &world,
        json!({
            "stdio": script(&world, "stdio", "canned"),
            "plain": {"url": plain.url("/mcp"), "initTimeout": 60},
            "events": {"url": events.url("/mcp"), "initTimeout": 60},
        }),
    );
    let session = world.session();
    for (reply, said) in replies() {
        world.write("stdio/reply", reply + "\n");
        for tool in ["mcp_stdio_canned", "mcp_plain_canned", "mcp_events_canned"] {
            let (turn, result) = use_tool(&world, &session, tool, json!({}));
            assert_has(result, said);
            assert_eq!(turn.text_without_level_hint(), "Done.");
        }
    }
    assert_eq!(pids(&world, "stdio").len(), 1);
    assert_has(session.ask("/mcp logs stdio"), "a banner");
    assert_lacks(notes(&world, "stdio", "heard"), "error");
}

#[test]
fn a_rough_handshake_a_failed_call_and_a_forgotten_session_are_got_over() {
    let (epoch, inner) = (Arc::new(AtomicUsize::new(0)), remote(vec![tool("echo")]));
    let now = epoch.clone();
    let site = Server::start(move |request| {
        if request.method != "POST" {
            return Response::status(404);
        }
        let (message, current) = (request.json(), now.load(SeqCst).to_string());
        if message["method"] == "initialize" {
            let result = json!({"protocolVersion": "2024-10-07", "serverInfo": {"name": "t"}});
            Response::json(200, &json!({"id": message["id"], "result": result}))
                .header("mcp-session-id", &current)
        } else if message["id"].is_null() || request.header("mcp-session-id") != Some(&current) {
            let error = json!({"code": -32000, "message": "No valid session ID provided"});
            Response::json(400, &json!({"jsonrpc": "2.0", "id": null, "error": error}))
        } else if message["params"]["arguments"]["fail"] == true {
            Response::status(500)
        } else {
            inner(request)
        }
    });
    let world = world();
    configure(&world, json!({"s": {"url": site.url("/mcp"), "initTimeout": 60}}));
    let session = world.session();
    for (arguments, said) in [(json!({"fail": true}), "HTTP 500"), (json!({}), "called echo")] {
        let (turn, result) = use_tool(&world, &session, "mcp_echo", arguments);
        assert_has(result, said);
        assert_eq!(turn.text(), "Done.");
        epoch.fetch_add(1, SeqCst);
    }
}
