//! Azure, Vertex, Bedrock and Copilot, as companies set them up.

use super::{chat_stream, request_after, with_env};
use crate::support::*;

#[test]
fn azure_is_reached_by_either_form_of_url() {
    let deployment = "/openai/deployments/mine/chat/completions";
    let cases = [
        ("{base}/", "", "/openai/v1/responses", ""),
        ("{base}/openai/v1/chat/completions", "2024", "/openai/v1/chat/completions", ""),
        ("{base}", "2024", deployment, "api-version=2024"),
        ("{base}/openai/deployments/mine?api-version=1", "", deployment, "api-version=1"),
        ("{base}/openai/responses?api-version=1", "", "/openai/responses", "api-version=1"),
    ];
    for (endpoint, version, path, query) in cases {
        let variables = [
            ("AZURE_OPENAI_API_KEY", "k"),
            ("AZURE_OPENAI_MODEL", "mine"),
            ("AZURE_OPENAI_BASE_MODEL", "gpt-5.4"),
            ("AZURE_OPENAI_ENDPOINT", endpoint),
            ("OPENAI_API_VERSION", version),
        ];
        let request = request_after(&with_env(World::bare(), &variables), &[]);
        assert_eq!((&*request.http.path, &*request.http.query), (path, query));
        assert_eq!(request.http.header("api-key"), Some("k"));
        assert_has(request.http.text(), "effort\":\"medium\"");
    }
    let world =
        with_env(World::new(), &[("OPENAI_API_URL", "{base}/openai/responses?api-version=1")]);
    assert_eq!(request_after(&world, &[]).http.header("api-key"), Some(wire::KEY));
    let world = World::bare().env("AZURE_OPENAI_API_KEY", "k");
    assert_has(
        &world.session().prompt("Hello").error().message,
        "AZURE_OPENAI_ENDPOINT is not set",
    );
}

/// Puts a program of this name first on the path. It adds a line to `~/ran` each time.
fn install(world: &World, name: &str, script: &str) {
    world.write_executable(
        format!("~/stand-ins/{name}"),
        format!("#!/bin/sh\necho \"$*\" >> ~/ran\n{script}"),
    );
    world.set_env("PATH", format!("{}:/usr/bin:/bin", world.abs("~/stand-ins")));
}

#[test]
fn vertex_serves_gemini_and_claude_with_a_token_from_gcloud() {
    let variables = [
        ("LLM_PROVIDER", "vertex"),
        ("VERTEX_BASE_URL", "{base}"),
        ("GOOGLE_CLOUD_PROJECT", "p"),
        ("CLOUD_ML_REGION", "us-east5"),
    ];
    let world = with_env(World::bare(), &variables);
    install(&world, "gcloud", "echo ya29.token-0123456789");
    world.model.otherwise(|_| say("Hi."));
    let session = world.session();
    for (model, route) in [
        ("gemini-3.8-flash", "google/models/gemini-3.8-flash:streamGenerateContent"),
        (
            "claude-haiku-4-5@20251001",
            "anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
        ),
    ] {
        session.ask(&format!("/model {model}"));
        assert!(session.prompt("Hello").updates("usage_update")[0]["cost"].is_object());
        let request = &world.model.last().http;
        assert_eq!(request.path, format!("/v1/projects/p/locations/us-east5/publishers/{route}"));
        assert_eq!(request.header("authorization"), Some("Bearer ya29.token-0123456789"));
    }
    assert_eq!(world.read("~/ran"), "auth print-access-token\n");

    world.model.script([fail(401, "ya29.token-0123456789 has expired")]);
    assert_lacks(&session.prompt("Hello").error().message, "ya29");
    install(&world, "gcloud", "echo Please log in >&2; exit 1");
    let error = session.prompt("Hello").error().clone();
    assert_eq!(error.code, -32000);
    assert_has(error.message, "`gcloud`, which failed: Please log in");
}

#[test]
fn bedrock_gets_its_keys_from_a_process_or_the_aws_cli_and_renews_them() {
    let export = "configure export-credentials --format process";
    let cases = [
        ("credential_process = aws 'my own'", "2999", "my own\n".to_owned()),
        ("sso_session = company", "2999", format!("{export}\n")),
        ("role_arn = arn:aws:iam::1:role/r", "2000", format!("{export}\n{export}\n")),
    ];
    for (setting, year, ran) in cases {
        let world = with_env(World::bare(), &[("BEDROCK_BASE_URL", "{base}")]);
        world.write("~/.chatcli/.env", "AWS_PROFILE=work");
        world.write("~/.aws/config", format!("[profile work]\n{setting}\n"));
        let keys = json!({
            "Version": 1,
            "AccessKeyId": "ID-%s-%s",
            "SecretAccessKey": "secret",
            "Expiration": format!("{year}-01-01T00:00:00+00:00"),
        });
        install(&world, "aws", &format!("printf '{keys}' $AWS_PROFILE $AWS_EC2_METADATA_DISABLED"));
        world.model.script([call("list_directory", json!({})), say("Done.")]);
        world.session().ask("Look");
        assert_has(world.model.last().http.header("authorization").unwrap(), "=ID-work-true/");
        assert_eq!(world.read("~/ran"), ran);
    }
}

#[test]
fn an_aws_file_is_read_up_to_its_limit_and_named_past_it() {
    let world = with_env(World::bare(), &[("BEDROCK_BASE_URL", "{base}")]);
    world.set_env("AWS_CONFIG_FILE", "/dev/null");
    let profile = "[default]\naws_access_key_id = ID\naws_secret_access_key = secret\n";
    let of_size = |bytes: usize| profile.to_owned() + &"#".repeat(bytes - profile.len());
    world.write("~/.aws/credentials", of_size(1 << 20));
    world.model.script([say("Hi.")]);
    world.session().ask("Hello");
    world.write("~/.aws/credentials", of_size((1 << 20) + 1));
    let turn = world.session().prompt("Hello");
    assert_has(
        &turn.error().message,
        ".aws/credentials cannot be read: its 1048577 bytes are over",
    );
}

#[test]
fn an_arn_is_the_model_that_it_or_the_user_names() {
    let base = "eu.anthropic.claude-sonnet-4-6";
    let cases = [
        (format!("inference-profile/{base}"), ""),
        ("application-inference-profile/a1".into(), base),
    ];
    for (resource, named) in cases {
        let world = World::with(&wire::Converse)
            .env("LLM_MODEL", format!("arn:aws:bedrock:eu-west-1:1:{resource}"))
            .env("BEDROCK_BASE_MODEL", named);
        assert_has(request_after(&world, &[]).http.text(), "cachePoint");
        assert_has(world.session().ask("/metrics"), "of 1000000");
    }
}

#[test]
fn copilot_is_asked_in_each_models_format_and_told_who_began() {
    let variables = [("GITHUB_COPILOT_TOKEN", "k"), ("COPILOT_API_BASE_URL", "{base}")];
    let world = with_env(World::bare(), &variables);
    assert_eq!(request_after(&world, &["/model gpt-6-luna"]).http.path, "/responses");
    assert_eq!(world.model.last().http.header("x-initiator"), Some("user"));

    let look = json!([{"id": "a", "function": {"name": "list_directory", "arguments": "{}"}}]);
    let deltas = [
        json!({"reasoning_text": "Hm."}),
        json!({"reasoning_opaque": "sealed", "tool_calls": look}),
    ];
    world.model.script([chat_stream(&deltas, "tool_calls"), say("Done.")]);
    assert_eq!(world.session().prompt("Look").thoughts(), "Hm.");
    let request = world.model.last();
    assert_eq!(request.http.header("x-initiator"), Some("agent"));
    let sent = &request.body["messages"][2];
    assert_eq!([&sent["reasoning_text"], &sent["reasoning_opaque"]], ["Hm.", "sealed"]);
}
