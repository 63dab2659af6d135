//! Tokens, prices and rate limits.

use super::{chat_stream, with_env};
use crate::support::*;

#[test]
fn cached_and_reasoning_tokens_are_priced_by_each_providers_rules() {
    let usage = Usage { input: 100_000, cached: 60_000, output: 10_000, reasoning: 4000 };
    let long = Usage { input: 300_000, cached: 0, ..usage };
    let cases: [(&dyn Wire, &str, Usage, &str); 6] = [
        (&wire::Chat, "gpt-5.4", usage, "$0.2650"),
        (&wire::Responses, "gpt-5.4", long, "$1.7250"),
        (&wire::Messages, "claude-sonnet-4-6", usage, "$0.2880"),
        (&wire::Converse, "global.anthropic.claude-sonnet-4-6", usage, "$0.2880"),
        (&wire::Gemini, "gemini-3.1-pro-preview", usage, "$0.2120"),
        (&wire::Chat, "nobody-knows", usage, "unknown"),
    ];
    for (wire, model, usage, price) in cases {
        let world = World::with(wire).env("LLM_MODEL", model);
        world.model.script([say("Hi.").usage(usage)]);
        let session = world.session();
        let cost = session.prompt("Hello").updates("usage_update")[0]["cost"]["amount"].as_f64();
        assert_eq!(cost.map_or("unknown".into(), |amount| format!("${amount:.4}")), price);
        let report = session.ask("/cost");
        assert_has(&report, format!("Total cost: **{price}**"));
        assert_has(&report, format!("Requests: 1\n- Input: {} tokens", usage.input));
        assert_eq!(
            report.contains(&format!(", {} of them cached", usage.cached)),
            usage.cached > 0
        );
        assert_has(&report, "Output: 10000 tokens");
    }
}

#[test]
fn a_providers_own_figures_count_and_missing_ones_are_called_estimates() {
    let world = World::new().env("LLM_MODEL", "gpt-5.4");
    let usage =
        json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45, "cost": 0.5});
    let event = json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage});
    world.model.script([
        raw(200, wire::data_events([event])),
        chat_stream(&[json!({"content": "Hi."})], "stop"),
    ]);
    let session = world.session();
    assert_has(session.ask("/cost"), "no requests");
    session.ask("Hello");
    assert_has(
        session.ask("/cost"),
        "$0.5000\n\n- Requests: 1\n- Input: 10 tokens\n- Output: 35 tokens\n- Counts: reported",
    );
    assert!(session.prompt("Hello").updates("usage_update")[0]["used"].as_u64().unwrap() > 100);
    let report = session.ask("/cost");
    assert_has(&report, "estimated");
    assert_has(&report, "**unknown**, and at least $0.5000");
}

#[test]
fn a_budget_warns_when_near_and_when_past() {
    let variables = [("LLM_MODEL", "gpt-5.4"), ("CHATCLI_SESSION_BUDGET_USD", "0.30")];
    let world = with_env(World::new(), &variables);
    world.model.otherwise(|_| say("Hi.").usage(Usage { input: 100_000, ..Usage::default() }));
    let session = world.session();
    for words in ["used 80% or more of its budget", "exceeded its budget"] {
        session.ask("Hello");
        assert_has(session.ask("/cost"), words);
    }
}

#[test]
fn a_budget_stops_a_run_if_told_to_and_raising_it_goes_on() {
    let world = World::new().env("LLM_MODEL", "gpt-5.4").env("CHATCLI_SESSION_BUDGET_STOP", "on");
    world.write("~/.chatcli/.env", "CHATCLI_SESSION_BUDGET_USD=0.30");
    let costly = Usage { input: 100_000, ..Usage::default() };
    let list = |dir: &str| call("list_directory", json!({"dir": dir}));
    world.model.script([list(".").usage(costly), list("./").usage(costly), say("Done.")]);
    let session = world.session();
    for prompt in ["Look", "Go on"] {
        assert_has(
            &session.prompt(prompt).error().message,
            "cost $0.5000, and its budget is $0.30",
        );
    }
    assert_eq!(world.model.count(), 2);
    world.write("~/.chatcli/.env", "CHATCLI_SESSION_BUDGET_USD=5");
    assert_has(session.ask("Go on"), "Done.");
    assert_eq!(world.model.last().results().len(), 2);
}

#[test]
fn a_budget_says_which_model_it_cannot_count() {
    let world = World::new().env("CHATCLI_SESSION_BUDGET_USD", "1");
    world.model.otherwise(|_| say("Hi."));
    let session = world.session();
    session.ask("Hello");
    assert_has(session.ask("/cost"), "`OPENAI:scripted` costs is not known");
}

#[test]
fn a_limit_on_the_reply_that_cannot_be_right_is_questioned() {
    for (model, limit, doubt) in [
        ("gpt-4o", "16385", "more than the 16384 that gpt-4o can write"),
        ("unheard-of", "99000000", "more than any model writes"),
        ("gpt-4o", "5", "will cut nearly every reply short"),
    ] {
        let world = World::new().env("LLM_MODEL", model).env("OPENAI_MAX_TOKENS", limit);
        world.model.script([say("Hi.")]);
        assert_has(world.session().ask("Hello"), doubt);
    }
}

#[test]
fn rate_limits_and_metrics_are_shown() {
    let cases: [(&dyn Wire, [&str; 3], &str); 2] = [
        (
            &wire::Chat,
            [
                "x-ratelimit-limit-tokens",
                "x-ratelimit-remaining-tokens",
                "x-ratelimit-reset-tokens",
            ],
            "0s",
        ),
        (
            &wire::Messages,
            [
                "anthropic-ratelimit-tokens-limit",
                "anthropic-ratelimit-tokens-remaining",
                "anthropic-ratelimit-tokens-reset",
            ],
            "2020-01-01T00:00:00Z",
        ),
    ];
    for (wire, [limit, remaining, reset], when) in cases {
        let world = World::with(wire);
        world
            .model
            .script([say("Hi.").header(limit, "200").header(remaining, "150").header(reset, when)]);
        let session = world.session();
        assert_has(session.ask("/ratelimit"), "No rate limits");
        session.ask("Hello");
        assert_has(session.ask("/ratelimit"), "150 of 200 tokens left (25% used), resets in 0s");
        let metrics = session.ask("/metrics");
        ["`scripted`", "History: 2 messages", "User turns: 1", " MB"]
            .iter()
            .for_each(|part| assert_has(&metrics, part));
    }
}
