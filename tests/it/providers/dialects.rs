//! Recorded streams, and the ways in which servers stray from their format.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{chat_stream, request_after, with_env};
use crate::support::http::Response;
use crate::support::*;

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(fixture("streams").join(name)).unwrap()
}

/// The arguments of the calls in a request's history.
fn arguments(request: &ModelRequest) -> Vec<Value> {
    let of_call = |item: &Item| match item {
        Item::Call { arguments, .. } => Some(arguments.clone()),
        _ => None,
    };
    request.items.iter().filter_map(of_call).collect()
}

#[test]
fn recorded_streams_read_the_same_at_any_split() {
    let wires: [(&dyn Wire, &str, &[&str]); 4] = [
        (
            &wire::Chat,
            "/v1/chat/completions",
            &["chat-text.sse", "chat-reasoning.sse", "chat-length.sse"],
        ),
        (&wire::Messages, "/v1/messages", &["messages-text.sse", "messages-reasoning.sse"]),
        (&wire::Responses, "/v1/responses", &["responses-text.sse", "responses-reasoning.sse"]),
        (&wire::Ollama, "/api/chat", &["ollama-text.ndjson"]),
    ];
    for (wire, path, names) in wires {
        let (world, pieces) = (World::with(wire), Arc::new(Mutex::new(Vec::<Vec<u8>>::new())));
        let served = pieces.clone();
        world.model.route(path, move |_| {
            let pieces = served.lock().clone();
            Response::stream("text/event-stream", move |body| {
                pieces.iter().try_for_each(|p| body.send(p))
            })
        });
        let session = world.session();
        for name in names {
            let bytes = recorded(name);
            let crlf = String::from_utf8_lossy(&bytes).replace('\n', "\r\n").into_bytes();
            let outcomes = [(&bytes, usize::MAX), (&bytes, 1), (&crlf, 7)].map(|(bytes, size)| {
                *pieces.lock() = bytes.chunks(size).map(<[u8]>::to_vec).collect();
                let turn = session.prompt("Hello");
                (turn.stop().to_owned(), turn.text(), turn.thoughts())
            });
            let (stop, text, thoughts) = &outcomes[0];
            assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{name}: {outcomes:?}");
            assert_eq!(stop, if name.contains("length") { "max_tokens" } else { "end_turn" });
            assert_eq!(thoughts, if name.contains("reasoning") { "A greeting." } else { "" });
            assert!(!text.is_empty(), "{name}");
        }
    }
}

#[test]
fn recorded_calls_are_read() {
    let cases: [(&dyn Wire, &str, &[&str]); 5] = [
        (&wire::Chat, "chat-tool.sse", &["a.txt"]),
        (&wire::Chat, "chat-two-tools.sse", &["f.txt", "g.txt"]),
        (&wire::Messages, "messages-tool.sse", &["a.txt"]),
        (&wire::Responses, "responses-tool.sse", &["a.txt"]),
        (&wire::Ollama, "ollama-tool.ndjson", &["a.txt"]),
    ];
    for (wire, name, paths) in cases {
        let world = World::with(wire);
        world.model.script([raw(200, recorded(name)), say("Done.")]);
        world.session().ask("Read");
        let expected: Vec<_> = paths.iter().map(|path| json!({"path": path})).collect();
        assert_eq!(arguments(&world.model.last()), expected, "{name}");
    }
}

#[test]
fn calls_stay_apart_however_a_server_numbers_them() {
    let piece = |index: Value, id: Value, name: Value, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (none, read, zero, one) = (Value::Null, json!("read_file"), json!(0), json!(1));
    let [a, b] = ["a", "b"].map(|file| json!({"file": file}));
    let text = |value: &Value| json!(value.to_string());
    let p = |index: &Value, id: &str, name: &Value, arguments: Value| {
        piece(index.clone(), json!(Some(id).filter(|id| !id.is_empty())), name.clone(), arguments)
    };
    let (open, close_a, close_b) = (|| json!(r#"{"file":"#), json!(r#""a"}"#), json!(r#""b"}"#));
    let cases = [
        vec![p(&zero, "x", &read, text(&a)), p(&zero, "y", &read, text(&b))],
        vec![p(&none, "", &read, a.clone()), p(&none, "", &read, b.clone())],
        vec![p(&zero, "x", &read, text(&a)), p(&zero, "x", &read, text(&b))],
        vec![
            p(&none, "x", &read, open()),
            p(&none, "", &none, close_a.clone()),
            p(&none, "y", &read, text(&b)),
        ],
        vec![
            p(&zero, "x", &read, open()),
            p(&one, "y", &read, open()),
            p(&zero, "x", &read, close_a),
            p(&one, "", &none, close_b),
            p(&one, "y", &read, json!("")),
        ],
        vec![p(&zero, "x", &read, text(&text(&a))), p(&one, "y", &read, text(&b))],
    ];
    let world = World::new();
    let agent = world.agent();
    for deltas in cases {
        world.model.script([chat_stream(&deltas, "stop"), say("Done.")]);
        agent.session().ask("Read");
        assert_eq!(arguments(&world.model.last()), [a.clone(), b.clone()], "{deltas:?}");
    }
}

#[test]
fn odd_but_whole_replies_are_read() {
    let finish = r#"{"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}"#;
    let bodies = [
        format!("\u{feff}: comment\n\nevent: ping\ndata: keep-alive\n\ndata:{finish}"),
        format!("data: {{\"choices\":null,\"error\":null,\"new\":[1]}}\n\ndata: {finish}\n\n"),
        "data: {\"choices\":[{\"delta\":{\"content\":\"Hi.\"},\ndata: \"finish_reason\":\"novel\"}]}\n\n".into(),
        format!("{:#}", json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]})),
        // MiniMax repeats the whole reply at the end.
        String::from_utf8(wire::data_events([
            json!({"choices": [{"delta": {"content": "Hi."}}], "base_resp": {"status_code": 0}}),
            json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}),
        ]))
        .unwrap(),
    ];
    let world = World::new();
    let session = world.session();
    for body in bodies {
        world.model.script([raw(200, body.clone())]);
        assert_eq!(session.ask("Hello"), "Hi.", "{body}");
    }
}

#[test]
fn damaged_streams_never_bring_the_agent_down() {
    let mut random = fastrand::Rng::with_seed(5);
    for &wire in wire::ALL {
        let world = World::with(wire).env("MAX_RETRIES", "0");
        let reply = think("Hm.").text("Olá").raw_call("a", "todo", r#"{"todos":[]}"#);
        let parts = (0..3).flat_map(|index| wire.part(&reply, index));
        let whole: Vec<u8> =
            wire.start(&reply).into_iter().chain(parts).chain(wire.end(&reply)).collect();
        let agent = world.agent();
        for _ in 0..15 {
            let session = agent.session();
            session.set_mode("chat");
            let (mut bytes, at) = (whole.clone(), random.usize(..whole.len() - 20));
            bytes.splice(at..at + random.usize(..20), [b"\"{}[]:,\n\\\xff0-"[random.usize(..12)]]);
            world.model.script([raw(200, bytes)]);
            if let Err(error) = session.prompt("Hello").outcome {
                assert_lacks(error.message, "panic");
            }
        }
        world.model.script([say("Fine.")]);
        assert_eq!(agent.session().ask("Hello"), "Fine.");
    }
}

#[test]
fn openrouters_reasoning_goes_back_whole() {
    let variables = [("OPENROUTER_API_KEY", "k"), ("OPENROUTER_API_URL", "{base}/api/v1")];
    let world = with_env(World::bare(), &variables);
    let detail = |text: &str, signature: Value| json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]});
    let call = json!({"tool_calls": [{"id": "a", "function": {"name": "list_directory", "arguments": "{}"}}]});
    let deltas = [detail("Let me ", Value::Null), detail("look.", json!("sig")), call];
    world.model.script([chat_stream(&deltas, "tool_calls"), say("Done.")]);
    assert_eq!(world.session().prompt("Look").thoughts(), "Let me look.");
    let sent = &world.model.last().body["messages"][2];
    let whole =
        json!([{"type": "reasoning.text", "index": 0, "text": "Let me look.", "signature": "sig"}]);
    assert_eq!((&sent["reasoning"], &sent["reasoning_details"]), (&json!("Let me look."), &whole));
}

#[test]
fn thinking_that_is_bound_to_a_changed_history_is_left_out_from_then_on() {
    let world = World::with(&wire::Messages);
    let bound = fail(400, "messages.1.content.0: this block is bound to a different conversation");
    world.model.script([
        think("Old.").text("One."),
        bound,
        think("New.").text("Two."),
        say("Three."),
    ]);
    let session = world.session();
    assert_eq!(["1", "2", "3"].map(|prompt| session.ask(prompt)), ["One.", "Two.", "Three."]);
    assert_lacks(world.model.last().text(), "Old.");
    assert_has(world.model.last().text(), "New.");
}

#[test]
fn no_turn_goes_back_ending_in_thinking() {
    let wires: [&dyn Wire; 3] = [&wire::Messages, &wire::Converse, &wire::Responses];
    for wire in wires {
        let world = World::with(wire);
        world.model.script([think("First.").text("One.").think("Last."), say("Two.")]);
        let session = world.session();
        assert_eq!(["1", "2"].map(|prompt| session.ask(prompt)), ["One.", "Two."]);
        assert_has(world.model.last().http.text(), "First.");
        assert_lacks(world.model.last().http.text(), "Last.");
    }
}

#[test]
fn an_openrouter_model_has_its_makers_window_or_the_listed_one() {
    let variables = [("OPENROUTER_API_KEY", "k"), ("OPENROUTER_API_URL", "{base}/v1?key=hidden")];
    let world = with_env(World::bare(), &variables);
    let listing = json!({"data": [{"id": "newcomer/small", "context_length": 32_768}]});
    world.model.route("/v1/models", move |_| http::Response::json(200, &listing));
    let session = world.session();
    for (model, window) in [
        ("openai/gpt-5.2", "of 272000"),
        ("anthropic/claude-haiku-4.5", "of 200000"),
        ("x-ai/grok-4.7", "of 500000"),
        ("newcomer/small", "of 32768"),
        ("someone/else", "of 128000"),
    ] {
        session.ask(&format!("/model {model}"));
        assert_has(session.ask("/metrics"), window);
    }
    assert_lacks(session.ask("/config providers"), "key=hidden");
}

#[test]
fn effort_and_limits_are_put_in_each_providers_words() {
    use wire::{Chat, Converse, Gemini, Messages, Ollama, Responses};
    let budget = |tokens: u64| json!({"type": "enabled", "budget_tokens": tokens});
    /// A wire, model and commands; then a place in the request, and its value.
    type Case<'a> = (&'a dyn Wire, &'a str, &'a [&'a str], &'a str, Value);
    let cases: [Case; 16] = [
        (&Chat, "gpt-5.4", &["/thinking max"], "/reasoning_effort", json!("xhigh")),
        (&Chat, "gpt-5.4", &["/thinking off"], "/reasoning_effort", json!("none")),
        (
            &Chat,
            "gpt-5.4",
            &["/thinking on", "/thinking auto"],
            "/reasoning_effort",
            json!("medium"),
        ),
        (&Chat, "gpt-4o", &["/thinking high"], "/reasoning_effort", Value::Null),
        (&Chat, "gpt-5.4", &["/max-tokens 77"], "/max_completion_tokens", json!(77)),
        (&Chat, "local", &["/switch --max-tokens=77"], "/max_tokens", json!(77)),
        (&Chat, "local", &["/max-tokens 77", "/max-tokens 0"], "/max_tokens", Value::Null),
        (&Responses, "gpt-5.4", &["/thinking budget=5000"], "/reasoning/effort", json!("medium")),
        (
            &Messages,
            "claude-sonnet-4-6",
            &["/thinking MED"],
            "/output_config/effort",
            json!("medium"),
        ),
        (&Messages, "claude-sonnet-5-6", &["/thinking high"], "/thinking/type", json!("adaptive")),
        (&Messages, "claude-haiku-4-5", &["/thinking max"], "/thinking", budget(32_768)),
        (
            &Messages,
            "claude-haiku-4-5",
            &["/thinking high", "/max-tokens 4000"],
            "/thinking",
            budget(3000),
        ),
        (
            &Gemini,
            "gemini-2.5-flash",
            &["/thinking off"],
            "/generationConfig/thinkingConfig/thinkingBudget",
            json!(0),
        ),
        (
            &Gemini,
            "gemini-3.8-flash",
            &["/thinking high"],
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("HIGH"),
        ),
        (&Ollama, "qwen3", &["/thinking high"], "/think", json!(true)),
        (
            &Converse,
            "global.anthropic.claude-sonnet-4-6",
            &["/thinking low"],
            "/additionalModelRequestFields/output_config/effort",
            json!("low"),
        ),
    ];
    for (wire, model, commands, place, expected) in cases {
        let request = request_after(&World::with(wire).env("LLM_MODEL", model), commands);
        assert_eq!(
            request.body.pointer(place).unwrap_or(&Value::Null),
            &expected,
            "{model} {commands:?}"
        );
    }
}

#[test]
fn claude_is_asked_to_cache_within_its_four_marks() {
    let world = World::with(&wire::Messages);
    world.model.otherwise(|_| say("Hi."));
    let session = world.session();
    (0..5).for_each(|turn| drop(session.ask(&format!("Turn {turn}"))));
    let request = world.model.last();
    assert_eq!(request.http.text().matches("cache_control").count(), 3);
    assert!(request.body["messages"][8]["content"][0]["cache_control"].is_object());
}

#[test]
fn ollama_gets_the_real_window_and_a_small_one_is_named() {
    let trained = |tokens: u64| json!({"model_info": {"qwen.context_length": tokens}});
    let cases = [
        (trained(4096), "", 4096),
        (trained(0), "", 32_768),
        (trained(262_144), "", 65_536),
        (trained(262_144), "100000", 100_000),
        (json!({"parameters": "stop \"x\"\nnum_ctx      20000"}), "", 20_000),
    ];
    for (shown, set, window) in cases {
        let world = World::with(&wire::Ollama).env("CHATCLI_CONTEXT_WINDOW", set);
        world.model.route("/api/show", move |_| Response::json(200, &shown));
        world.model.script([say("Hi.")]);
        let session = world.session();
        session.set_mode("chat");
        assert_eq!(session.ask("Hello").contains("only 4096 tokens"), window == 4096);
        assert_eq!(world.model.last().body["options"]["num_ctx"], window);
    }
}

#[test]
fn events_need_no_blank_line_and_content_may_be_blocks() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let blocks =
        json!({"choices": [{"delta": {"content": [thinking, {"type": "text", "text": "Hi"}]}}]});
    let last = json!({"choices": [{"delta": {"content": "."}, "finish_reason": "stop"}]});
    let world = World::new();
    world.model.script([raw(200, format!("data: {blocks}\ndata: {last}\ndata: [DONE]\n"))]);
    let turn = world.session().prompt("Hello");
    assert_eq!([turn.thoughts(), turn.text()], ["Hm.", "Hi."]);
}

#[test]
fn a_call_may_open_with_empty_arguments_and_a_negative_index() {
    let pieces = [
        json!({"index": -1, "id": "a", "function": {"name": "read_file", "arguments": "{}"}}),
        json!({"index": -1, "function": {"arguments": r#"{"file":"#}}),
        json!({"index": -1, "function": {"arguments": r#""a.txt"}"#}}),
    ];
    let deltas = pieces.map(|piece| json!({"tool_calls": [piece]}));
    let world = World::new();
    world.model.script([chat_stream(&deltas, "tool_calls"), say("Done.")]);
    assert_eq!(world.session().ask("Hello"), "Done.");
    assert_eq!(arguments(&world.model.last()), [json!({"file": "a.txt"})]);
}
