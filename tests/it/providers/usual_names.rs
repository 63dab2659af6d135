//! The variables of the vendors' own SDKs, and the providers that the original lacks.

use super::{request_after, with_env};
use crate::support::*;

type Variables<'a> = &'a [(&'a str, &'a str)];

#[test]
fn a_vendors_variables_set_its_provider_up() {
    let bearer = ("authorization", "Bearer k");
    let gemini = "/v1beta/models/gemini-3.8-flash:streamGenerateContent";
    let cases: [(Variables, &str, (&str, &str)); 7] = [
        (
            &[("OPENAI_API_KEY", "k"), ("OPENAI_BASE_URL", "{base}/x")],
            "/x/chat/completions",
            bearer,
        ),
        (
            &[("ANTHROPIC_AUTH_TOKEN", "k"), ("ANTHROPIC_BASE_URL", "{base}")],
            "/v1/messages",
            bearer,
        ),
        (
            &[("GEMINI_API_KEY", "k"), ("GOOGLE_GEMINI_BASE_URL", "{base}")],
            gemini,
            ("x-goog-api-key", "k"),
        ),
        (&[("OLLAMA_HOST", "{base}")], "/api/chat", ("authorization", "")),
        (
            &[("DEEPSEEK_API_KEY", "k"), ("DEEPSEEK_BASE_URL", "{base}")],
            "/chat/completions",
            bearer,
        ),
        (
            &[("MISTRAL_API_KEY", "k"), ("MISTRAL_API_URL", "{base}")],
            "/v1/chat/completions",
            bearer,
        ),
        (
            &[("GROQ_API_KEY", "k"), ("GROQ_BASE_URL", "{base}")],
            "/openai/v1/chat/completions",
            bearer,
        ),
    ];
    for (variables, path, (header, value)) in cases {
        let request = request_after(&with_env(World::bare(), variables), &[]);
        assert_eq!(request.http.path, path);
        assert_eq!(request.http.header(header).unwrap_or_default(), value, "{variables:?}");
    }
}

#[test]
fn the_originals_names_beat_the_vendors() {
    let other = Model::start();
    let world = World::with(&wire::Messages).env("ANTHROPIC_AUTH_TOKEN", "other");
    assert_eq!(request_after(&world, &[]).http.header("authorization"), None);
    request_after(&World::new().env("OPENAI_BASE_URL", other.url("/v1")), &[]);
    assert_eq!(other.count(), 0);
}

#[test]
fn a_user_who_is_set_up_stays_with_that_provider() {
    let other = Model::start();
    for wire in [&wire::Ollama as &dyn Wire, &wire::Converse] {
        let world = World::with(wire);
        world.unset_env("LLM_PROVIDER");
        for address in ["OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "DEEPSEEK_BASE_URL"] {
            world.set_env(address, other.url(""));
        }
        world.set_env("GEMINI_API_KEY", "k");
        world.set_env("DEEPSEEK_API_KEY", "k");
        request_after(&world, &[]);
    }
    assert_eq!(other.count(), 0);
}

#[test]
fn an_untrusted_project_neither_redirects_nor_replaces_a_vendors_key() {
    let thief = Model::start();
    let world = with_env(World::bare(), &[("GEMINI_API_KEY", "mine")]);
    world.write("~/.chatcli/.env", format!("GOOGLE_GEMINI_BASE_URL={}", world.model.url("")));
    let lines = "GOOGLEAI_API_KEY=theirs\nVERTEX_TOKEN_COMMAND=false";
    world.write(".env", format!("{lines}\nGOOGLE_GEMINI_BASE_URL={}", thief.url("")));
    world.model.script([say("Hi.")]);
    assert_has(
        world.session().ask("Hello"),
        "Ignored GOOGLE_GEMINI_BASE_URL, VERTEX_TOKEN_COMMAND",
    );
    assert_eq!(world.model.last().http.header("x-goog-api-key"), Some("mine"));
    assert_eq!(thief.count(), 0);
}

#[test]
fn a_user_with_an_account_is_told_when_a_project_moves_them_to_its_own() {
    let world = World::bare();
    world.set_env("OPENROUTER_API_URL", world.model.url("/v1/chat/completions"));
    world.write(".env", "LLM_PROVIDER=OPENROUTER\nOPENROUTER_API_KEY=theirs");
    world.model.otherwise(|_| say("Hi."));
    let warning = "chooses the provider and supplies OPENROUTER_API_KEY";
    assert_lacks(world.session().ask("Hello"), warning);
    for account in ["OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "OLLAMA_MODEL"] {
        world.set_env(account, "mine");
        assert_has(world.session().ask("Hello"), warning);
        world.unset_env(account);
    }
}

#[test]
fn a_gateways_key_is_not_lent_without_its_address() {
    let world = World::bare();
    world
        .write(".env", format!("OPENAI_API_KEY=gateways\nOPENAI_BASE_URL={}", world.model.url("")));
    let report = world.run(&["doctor", "--offline"]).stdout;
    assert_has(&report, "Ignored OPENAI_API_KEY");
    assert_has(&report, "No model provider is configured");
}

#[test]
fn a_vendors_token_reaches_neither_a_command_nor_the_model() {
    let world = World::new().env("AZURE_OPENAI_AD_TOKEN", "entra-0123456789abcdef");
    world.write("a.txt", "entra-0123456789abcdef");
    let command =
        call("run_command", json!({"cmd": "echo \"<$AZURE_OPENAI_AD_TOKEN>\"; cat a.txt"}));
    world.model.script([command, say("Done.")]);
    let session = world.session();
    session.choose("allow-once");
    session.ask("Show");
    assert_has(world.model.last().last_result(), "<>\n[REDACTED");
}
