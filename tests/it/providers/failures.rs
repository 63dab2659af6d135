//! A failed call gives one line with the cause and the fix, and is retried only if that can help.

use super::with_env;
use crate::support::*;

#[test]
fn a_hopeless_call_is_not_retried_and_names_its_fix() {
    let error = |status, error: Value| raw(status, json!({"error": error}).to_string());
    let cases = [
        (
            error(429, json!({"message": "No money", "code": "insufficient_quota"})),
            -32603,
            "No money. Check the account's credit",
        ),
        (fail(400, "Your credit balance is too low"), -32603, "Check the account's credit"),
        (fail(403, "Your team has reached its monthly spending limit"), -32603, "account's credit"),
        (fail(403, "You don't have access to the model"), -32603, "`/model` lists"),
        (fail(404, "No endpoints found that support tool use"), -32603, "`/model` lists"),
        (fail(400, "Thinking is not supported on this model"), -32603, "Try another `/model`"),
        (fail(400, "Tools are not supported; use /v1/responses"), -32603, "OPENAI_USE_RESPONSES"),
        (fail(429, "You have exhausted your daily quota"), -32603, "account's credit"),
        (fail(403, "Key limit exceeded"), -32603, "account's credit"),
        (fail(400, "Invalid model: scripted"), -32603, "`/model` lists"),
        (fail(400, "Invalid API key"), -32000, "Check the key"),
        (fail(400, "Input tokens exceed the configured limit"), -32603, "run `/compact`"),
        (fail(400, "Please reduce the length of the messages"), -32603, "run `/compact`"),
        (fail(402, "Pay"), -32603, "Pay. Check the account's credit"),
        (fail(404, "The model `scripted` does not exist"), -32603, "`/model` lists"),
        (raw(404, "<html>Not Found</html>"), -32603, "404 Not Found. Check OPENAI_API_URL"),
        (raw(200, r#"{"error":"Unexpected endpoint or method."}"#), -32603, "Check OPENAI_API_URL"),
        (raw(200, "<html>Welcome</html>"), -32603, "Check OPENAI_API_URL"),
        (raw(307, "").header("location", "http://127.0.0.1:1/"), -32603, "Check OPENAI_API_URL"),
        (fail(400, "API key not valid"), -32000, "OPENAI_API_KEY from the environment"),
        (fail(401, &format!("Incorrect key {}", wire::KEY)), -32000, "Incorrect key [REDACTED]"),
        (
            raw(200, r#"{"base_resp":{"status_code":1004,"status_msg":"login fail"}}"#),
            -32000,
            "login fail",
        ),
        (fail(429, "Later").header("retry-after", "3600"), -32603, "Try again in 1h"),
        (fail(500, "Broken").header("x-should-retry", "false"), -32603, "500: Broken"),
        (fail(422, &"é".repeat(100_000)), -32603, "422"),
    ];
    let world = World::new();
    let agent = world.agent();
    for (number, (reply, code, words)) in (1..).zip(cases) {
        world.model.script([reply]);
        let error = agent.session().prompt("Hello").error().clone();
        assert_has(&error.message, words);
        assert_eq!((error.code, world.model.count()), (code, number), "{words}");
        assert!(error.message.chars().count() < 600);
    }
}

#[test]
fn a_passing_fault_is_retried_in_whatever_form_it_comes() {
    let event = |event: Value| raw(200, wire::data_events([event]));
    let delay = json!({"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "0.01s"}]}});
    let throttled = json!({"message": "Too many tokens"});
    let cases: [(&dyn Wire, Reply, &str); 8] = [
        (&wire::Chat, fail(503, "Busy").header("retry-after-ms", "12"), "Busy. Retrying in 12ms"),
        (
            &wire::Chat,
            fail(429, "Busy").header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
            "Retrying in 0s",
        ),
        (&wire::Chat, event(json!({"error": {"message": "Upstream", "code": 502}})), "Upstream"),
        (
            &wire::Messages,
            event(
                json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            ),
            "Overloaded",
        ),
        (
            &wire::Responses,
            event(
                json!({"type": "response.failed", "response": {"instructions": "Fix the billing_ code", "error": {"code": "server_error", "message": "Oops"}}}),
            ),
            "Oops",
        ),
        (&wire::Gemini, raw(429, delay.to_string()), "Retrying in 10ms"),
        (&wire::Ollama, raw(200, "{\"error\": \"runner died\"}\n"), "runner died"),
        (
            &wire::Converse,
            raw(200, wire::Converse::frame(":exception-type", "throttlingException", &throttled)),
            "Too many tokens",
        ),
    ];
    for (wire, reply, words) in cases {
        let world = World::with(wire);
        world.model.script([reply, say("Hi.")]);
        let text = world.session().ask("Hello");
        assert_has(&text, words);
        assert!(text.ends_with("Hi."));
    }
}

#[test]
fn silence_ends_in_an_error() {
    let variables = [("CHATCLI_STREAM_IDLE_TIMEOUT_SECONDS", "300ms"), ("MAX_RETRIES", "1")];
    let world = with_env(World::new(), &variables);
    world.model.script([say("Hi").after(&Gate::new()), say("Hi").hang()]);
    assert_has(&world.session().prompt("Hello").error().message, "sent nothing for 300ms");
}

#[test]
fn a_wrong_setting_is_named_at_once() {
    let cases = [
        ("OPENAI_API_URL", "http://127.0.0.1:1/v1", "cannot be reached"),
        ("OPENAI_API_URL", "localhost:8080", "OPENAI_API_URL is not an http or https URL"),
        ("OPENAI_API_KEY", "two\nlines", "stray character"),
        ("HTTPS_PROXY", "http://[", "HTTPS_PROXY is not a URL"),
        ("LLM_PROVIDER", "nope", "Unknown provider `nope`. Choose from OPENAI, CLAUDEAI"),
        ("LLM_PROVIDER", "xai", "set XAI_API_KEY"),
        ("LLM_PROVIDER", "stackspot", "STACKSPOT is not offered"),
        ("LLM_PROVIDER", "DEVIN", "Use CLAUDEAI"),
        ("LLM_PROVIDER", "OPENAI_ASSISTANT", "Use OPENAI"),
        ("LLM_PROVIDER", "github_models", "retired"),
        ("LLM_PROVIDER", "bedrock", "AWS_BEARER_TOKEN_BEDROCK"),
    ];
    for (name, value, words) in cases {
        let world = World::new().env(name, value);
        let turn = world.session().prompt("Hello");
        assert_has(&turn.error().message, words);
        assert_lacks(turn.text(), "Retrying");
    }
}

#[test]
fn an_unknown_provider_is_no_reason_to_log_in() {
    let turn = World::new().env("LLM_PROVIDER", "nope").session().prompt("Hello");
    assert_eq!(turn.error().code, -32603);
    assert_has(&turn.error().message, "LLM_PROVIDER, from the environment");
}

#[test]
fn a_mistyped_provider_switch_is_named() {
    for name in ["OPENAI_USE_RESPONSES", "MOONSHOT_THINKING", "OLLAMA_ENABLED"] {
        let world = World::new().env(name, "ture");
        world.model.script([say("Hi.")]);
        assert_has(world.session().ask("Hello"), format!("{name} cannot be `ture`"));
    }
}

#[test]
fn an_overflow_error_teaches_the_real_window() {
    let recorded = std::fs::read(fixture("streams/chat-overflow.error.json")).unwrap();
    let cases = [
        (raw(400, recorded), "of 2048"),
        (fail(400, "This model's maximum context length is 9000 tokens"), "of 9000"),
        (fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), "of 200000"),
        (fail(400, "exceeds the maximum number of tokens allowed (32768)."), "of 32768"),
    ];
    let world = World::new();
    let session = world.session();
    session.set_mode("chat");
    for (overflow, window) in cases {
        world.model.script([overflow]);
        assert_has(&session.prompt("Hello").error().message, "run `/compact`");
        assert_has(session.ask("/metrics"), window);
    }
}

#[test]
fn an_unverified_organization_is_answered_without_summaries() {
    let world = World::with(&wire::Responses).env("LLM_MODEL", "gpt-5.4");
    let refusal =
        || fail(400, "Your organization must be verified to generate reasoning summaries");
    world.model.script([refusal(), say("One."), refusal()]);
    let session = world.session();
    assert_eq!(session.ask("Hello"), "One.");
    assert_has(&session.prompt("Again").error().message, "must be verified");
    assert_eq!(
        (world.model.count(), &world.model.last().body["reasoning"]),
        (3, &json!({"effort": "medium"}))
    );
}

#[test]
fn an_endless_event_is_refused() {
    let world = World::new();
    world.model.script([raw(200, format!("data: {}", "x".repeat(17 << 20)))]);
    assert_has(&world.session().prompt("Hello").error().message, "over the size limit");
}
