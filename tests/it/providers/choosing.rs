//! Which provider and model a session gets: variables, commands and the editor's pickers.

use super::{request_after, with_env};
use crate::support::http::Response;
use crate::support::*;

/// A provider's variables; then the path, model and header of its request.
type Route<'a> = (&'a [(&'a str, &'a str)], &'a str, &'a str, (&'a str, &'a str));

#[test]
fn the_configured_provider_is_used_without_being_named() {
    let (bearer, chat) = (("authorization", "Bearer k"), "/v1/chat/completions");
    let cases: [Route; 17] = [
        (&[("OPENAI_API_KEY", "k"), ("OPENAI_API_URL", "{base}/v1/")], chat, "gpt-5.4", bearer),
        (
            &[("OPENAI_API_URL", "{base}"), ("OPENAI_MODEL", "mine")],
            chat,
            "mine",
            ("authorization", ""),
        ),
        (
            &[
                ("OPENAI_API_KEY", "k"),
                ("OPENAI_API_URL", "{base}/v1/chat/completions"),
                ("OPENAI_USE_RESPONSES", "true"),
            ],
            "/v1/responses",
            "gpt-5.4",
            bearer,
        ),
        (
            &[("OPENAI_API_KEY", "k"), ("OPENAI_RESPONSES_API_URL", "{base}/x/responses")],
            "/x/responses",
            "gpt-5.4",
            bearer,
        ),
        (
            &[("ANTHROPIC_API_KEY", "k"), ("ANTHROPIC_BASE_URL", "{base}/v1")],
            "/v1/messages",
            "claude-sonnet-4-6",
            ("x-api-key", "k"),
        ),
        (
            &[("GOOGLEAI_API_KEY", "k"), ("GOOGLEAI_BASE_URL", "{base}"), ("LLM_MODEL", "g")],
            "/v1beta/models/g:streamGenerateContent",
            "g",
            ("x-goog-api-key", "k"),
        ),
        (
            &[
                ("GOOGLEAI_API_KEY", "k"),
                ("GOOGLEAI_BASE_URL", "{base}/v1beta/models/x:generateContent"),
                ("LLM_MODEL", "g"),
            ],
            "/v1beta/models/g:streamGenerateContent",
            "g",
            ("x-goog-api-key", "k"),
        ),
        (
            &[
                ("AWS_BEARER_TOKEN_BEDROCK", "k"),
                ("BEDROCK_BASE_URL", "{base}/model/x/converse"),
                ("BEDROCK_MODEL", "b"),
            ],
            "/model/b/converse-stream",
            "b",
            bearer,
        ),
        (
            &[("XAI_API_KEY", "k"), ("XAI_API_URL", "{base}/v1/chat/completions")],
            chat,
            "grok-4.3",
            bearer,
        ),
        (
            &[("ZAI_API_KEY", "k"), ("ZAI_API_URL", "{base}/v4")],
            "/v4/chat/completions",
            "glm-5",
            bearer,
        ),
        (
            &[("MINIMAX_API_KEY", "k"), ("MINIMAX_API_URL", "{base}/v1/text/chatcompletion_v2")],
            "/v1/text/chatcompletion_v2",
            "MiniMax-M2.7",
            bearer,
        ),
        (
            &[
                ("MINIMAX_API_KEY", "k"),
                ("MINIMAX_API_URL", "{base}/anthropic/v1/messages"),
                ("MINIMAX_API_COMPAT", "anthropic"),
            ],
            "/anthropic/v1/messages",
            "MiniMax-M2.7",
            ("x-api-key", "k"),
        ),
        (&[("MOONSHOT_API_KEY", "k"), ("MOONSHOT_API_URL", "{base}")], chat, "kimi-k2.6", bearer),
        (
            &[
                ("OPENROUTER_API_KEY", "k"),
                ("OPENROUTER_API_URL", "{base}"),
                ("OPENROUTER_APP_TITLE", "Café app"),
            ],
            chat,
            "openai/gpt-5.2",
            ("x-title", "Caf%C3%A9 app"),
        ),
        (
            &[("GITHUB_COPILOT_TOKEN", "k"), ("COPILOT_API_BASE_URL", "{base}")],
            "/chat/completions",
            "claude-sonnet-5",
            bearer,
        ),
        (
            &[("OLLAMA_ENABLED", "TRUE"), ("OLLAMA_BASE_URL", "{base}/")],
            "/api/chat",
            "gpt-oss:20b",
            ("authorization", ""),
        ),
        (
            &[
                ("AWS_BEARER_TOKEN_BEDROCK", "k"),
                ("BEDROCK_BASE_URL", "{base}"),
                ("BEDROCK_MODEL", "a/b:0"),
            ],
            "/model/a%2Fb%3A0/converse-stream",
            "a%2Fb%3A0",
            bearer,
        ),
    ];
    for (variables, path, model, (header, value)) in cases {
        let request = request_after(&with_env(World::bare(), variables), &[]);
        assert_eq!((&*request.http.path, &*request.model), (path, model));
        assert_eq!(request.http.header(header).unwrap_or_default(), value, "{variables:?}");
    }
}

fn two_providers() -> World {
    let world = World::with(&wire::Messages);
    world.use_wire(&wire::Chat);
    world
}

fn current(options: &Value) -> Vec<&str> {
    let about_model = array(options).iter().filter(|option| option["id"] != "approval");
    about_model.map(|option| string(&option["currentValue"])).collect()
}

#[test]
fn commands_change_one_session_and_its_pickers() {
    let world = two_providers();
    world.model.otherwise(|_| say("Hi."));
    let agent = world.agent();
    let (session, other) = (agent.session(), agent.session());
    assert_has(session.ask("/provider"), "**OPENAI** (current)");
    let steps = [
        ("/provider anthropic", "CLAUDEAI:claude-sonnet-4-6"),
        ("/model claude-opus-5", "CLAUDEAI:claude-opus-5"),
        ("/switch OpenAI", "OPENAI:scripted"),
        ("/switch --model llama3:8b", "OPENAI:llama3:8b"),
        ("/switch claudeai --model c --max-tokens 9", "CLAUDEAI:c"),
        ("/model claude:d", "CLAUDEAI:d"),
        ("/model OPENAI:gpt-4o", "OPENAI:gpt-4o"),
    ];
    for (command, id) in steps {
        let turn = session.prompt(command);
        assert_eq!(current(&turn.updates("config_option_update")[0]["configOptions"])[1], id);
        session.ask("Hello");
        assert_eq!(world.model.last().model, id.split_once(':').unwrap().1);
    }
    other.ask("Hello");
    assert_eq!(world.model.last().model, "scripted");
}

#[test]
fn a_bad_command_says_why_and_changes_nothing() {
    let world = two_providers();
    let session = world.session();
    let cases = [
        ("/provider xai", "XAI_API_KEY"),
        ("/provider devin", "not offered"),
        ("/switch nope --max-tokens 5", "Unknown provider"),
        ("/switch claudeai --max-tokens lots", "not a whole number"),
        ("/switch claudeai --model", "Usage"),
        ("/max-tokens -1", "not a whole number"),
        ("/max-tokens 99999999999999999999", "not a whole number"),
        ("/thinking harder", "Usage"),
    ];
    for (command, words) in cases {
        let turn = session.prompt(command);
        assert_has(turn.text(), words);
        assert!(turn.updates("config_option_update").is_empty(), "{command}");
    }
    assert_has(session.ask("/max-tokens"), "default");
}

#[test]
fn the_pickers_set_mode_model_and_effort_and_survive_a_restart() {
    let world = two_providers();
    world.model.otherwise(|_| say("Hi."));
    let session = world.session();
    let options = &session.opened["configOptions"];
    let categories: Vec<_> =
        array(options).iter().filter_map(|option| option.get("category")).collect();
    assert_eq!(categories, ["mode", "model", "thought_level"]);
    assert_eq!(current(options), ["coder", "OPENAI:scripted", "auto"]);

    let set = |id: &str, value: Value| {
        session.method("session/set_config_option", json!({"configId": id, "value": value}))
    };
    let bad = [
        ("mode", json!("x")),
        ("model", json!("x")),
        ("model", json!("XAI:grok")),
        ("thinking", json!(true)),
        ("x", json!("x")),
    ];
    for (id, value) in bad {
        assert_eq!(set(id, value).unwrap_err().code, -32602, "{id}");
    }
    let wanted = ["chat", "CLAUDEAI:claude-opus-5-5", "high"];
    let results =
        ["mode", "model", "thinking"].into_iter().zip(wanted).map(|(id, v)| set(id, json!(v)));
    assert_eq!(current(&results.collect::<Vec<_>>()[2].as_ref().unwrap()["configOptions"]), wanted);
    assert_eq!(session.wait_update("current_mode_update")["currentModeId"], "chat");
    session.ask("Hello");
    let request = world.model.last();
    assert_eq!((&*request.model, request.tools.len()), ("claude-opus-5-5", 0));
    assert_eq!(request.body["output_config"]["effort"], "high");

    session.quit();
    assert_eq!(current(&world.agent().load(&session.id).0.opened["configOptions"]), wanted);
}

#[test]
fn a_providers_listing_beats_the_catalog_once_it_is_asked_for() {
    let world = World::with(&wire::Messages).env("LLM_MODEL", "claude-sonnet-4-6");
    let listing = json!({"data": [{"id": "claude-sonnet-4-6", "max_input_tokens": 55555}, {"id": "claude-new"}]});
    world.model.route("/v1/models", move |_| Response::json(200, &listing));
    world.model.otherwise(|_| say("Hi."));
    let session = world.session();
    let window = || session.prompt("Hello").updates("usage_update")[0]["size"].clone();
    assert_eq!(window(), 1_000_000);
    let turn = session.prompt("/model");
    assert_has(turn.text(), "**`claude-sonnet-4-6`** (current): window 55k; $3 in, $15 out");
    assert_has(turn.text(), "- `claude-new`\n");
    assert_has(turn.updates("config_option_update")[0].to_string(), "CLAUDEAI:claude-new");
    assert_eq!(window(), 55555);

    world.model.route("/v1/models", |_| Response::status(500));
    assert_has(session.ask("/model"), "from the built-in catalog");
}
