//! Logins and `chatcli doctor`. No keychain is in reach here; `outside::keychain` has one.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;

use crate::support::http::Response;
use crate::support::*;

const KEY: &str = "sk-stored-0123456789";

/// Claude's address is set, and its key is not.
fn logged_out() -> World {
    let world = World::bare();
    world.set_env("ANTHROPIC_BASE_URL", world.model.url(""));
    world.model.otherwise(|_| say("Hi."));
    world
}

fn key_sent(world: &World) -> String {
    world.model.last().http.header("x-api-key").unwrap().to_owned()
}

#[test]
fn a_login_reaches_an_open_session_and_a_logout_leaves_it() {
    let world = logged_out();
    let session = world.session();
    let authenticate = || session.request("authenticate", json!({"methodId": "api-key"}));
    assert_eq!(session.prompt("Hello").error().code, -32000);
    assert_has(authenticate().unwrap_err().message, "chatcli auth login");

    let said =
        world.run_with_input(&["auth", "login", "Anthropic"], format!("\u{feff}{KEY}\r\n")).ok();
    assert_has(&said, "credentials.json (mode 0600), since no OS keychain");
    assert_eq!(world.mode("~/.chatcli/credentials.json"), 0o600);
    assert_eq!(authenticate(), Ok(json!({})));
    assert_has(session.wait_update("config_option_update").to_string(), "CLAUDEAI:");
    session.ask("Hello");
    assert_eq!(key_sent(&world), KEY);
    let status = world.run(&["auth", "status"]).ok();
    assert_has(&status, "CLAUDEAI    the login in the file");
    assert_lacks(said + &status, KEY);

    assert_eq!(session.call("logout", json!({})), json!({}));
    assert_eq!(session.prompt("Hello").error().code, -32000);
    assert_lacks(world.read("~/.chatcli/credentials.json"), KEY);

    world.write("~/.chatcli/.env", "ANTHROPIC_API_KEY=from-the-file");
    assert_eq!(authenticate(), Ok(json!({})));
    session.ask("Hello");
    assert_eq!(key_sent(&world), "from-the-file");
}

#[test]
fn a_login_beats_a_variable_until_it_is_removed() {
    let world = logged_out().env("ANTHROPIC_API_KEY", "variable");
    let said = world.run_with_input(&["acp", "auth", "login"], format!("2\n{KEY}\n")).ok();
    assert_has(said, "in place of ANTHROPIC_API_KEY");
    world.session().ask("Hello");
    assert_eq!(key_sent(&world), KEY);
    assert_has(world.run(&["auth", "logout", "CLAUDEAI"]).ok(), "still has ANTHROPIC_API_KEY");
    world.session().ask("Hello");
    assert_eq!(key_sent(&world), "variable");
}

#[test]
fn a_bad_login_stores_nothing_and_loses_nothing() {
    let world = logged_out();
    let cases = [
        ("openai", String::new(), "no key was given"),
        ("openai", "two words".into(), "not a key"),
        ("openai", "k".repeat(1 << 20), "not a key"),
        ("openai", format!("OPENAI_API_KEY={}", "k".repeat(20_000)), "not a key"),
        ("nope", KEY.into(), "Unknown provider"),
        ("github-models", KEY.into(), "retired"),
        ("ollama", KEY.into(), "takes no key"),
        ("copilot", String::new(), "CHATCLI_COPILOT_CLIENT_ID"),
    ];
    for (provider, input, words) in cases {
        let output = world.run_with_input(&["auth", "login", provider], input);
        assert_eq!(output.code, 1);
        assert_has(output.stderr, words);
    }
    assert!(!world.exists("~/.chatcli/credentials.json"));
    world.write("~/.chatcli/credentials.json", "{broken");
    assert_has(
        world.run_with_input(&["auth", "login", "xai", "--offline"], KEY).stderr,
        "mend or delete it",
    );
    assert_eq!(world.read("~/.chatcli/credentials.json"), "{broken");
}

#[test]
fn a_key_is_stored_unless_its_provider_refuses_it() {
    let cases = [
        (Some(fail(401, "Bad key")), "Nothing was stored", false),
        (Some(fail(503, "Busy")), "could not be tested", true),
        (Some(say("OK")), "accepts the key", true),
        (None, "Stored the key", true),
    ];
    for (reply, words, is_stored) in cases {
        let world = logged_out();
        let calls = usize::from(reply.is_some());
        let arguments = ["auth", "login", "anthropic", "--offline"];
        world.model.script(reply);
        let output = world.run_with_input(&arguments[..4 - calls], KEY);
        assert_has(output.stdout + &output.stderr, words);
        assert_eq!(world.exists("~/.chatcli/credentials.json"), is_stored, "{words}");
        assert_eq!(world.model.count(), calls);
    }
}

#[test]
fn a_local_server_is_set_up_by_its_address() {
    let world = World::bare();
    world.write("~/.chatcli/.env", "MAX_RETRIES=1");
    world.model.route("/v1/models", |_| Response::json(200, &json!({"data": [{"id": "mine"}]})));
    let input = format!("local\n{}\n", world.model.url("/v1"));
    assert_has(world.run_with_input(&["auth", "login"], input).ok(), "with 1 models");
    assert_has(world.read("~/.chatcli/.env"), "MAX_RETRIES=1\nOPENAI_API_URL=");
    world.model.script([say("Hi.")]);
    world.session().ask("Hello");
    assert_eq!(world.model.last().model, "mine");

    world.set_env("OPENAI_API_KEY", KEY);
    let output = world.run_with_input(&["auth", "login", "local"], world.model.url("/v1"));
    assert_has(output.stderr, "would be sent to this server");
}

#[test]
fn authenticate_succeeds_only_if_the_chosen_provider_will_work() {
    let authenticate =
        |world: &World| world.agent().request("authenticate", json!({"methodId": "api-key"}));
    let world = World::new().env("LLM_PROVIDER", "CLAUDEAI");
    assert_has(authenticate(&world).unwrap_err().message, "ANTHROPIC_API_KEY");
    world.use_wire(&wire::Messages);
    assert_eq!(authenticate(&world), Ok(json!({})));
    world.model.route("/v1/models", |_| Response::status(401));
    assert_eq!(authenticate(&world).unwrap_err().code, -32000);
}

#[test]
fn the_terminal_method_is_offered_only_to_clients_that_have_one() {
    let world = World::new();
    let methods = |client| world.start(Transport::Pipes).initialize(client)["authMethods"].clone();
    assert!(array(&methods(json!({}))).iter().all(|method| method.get("type").is_none()));
    let terminal = &methods(json!({"auth": {"terminal": true}}))[2];
    assert_eq!(
        (&terminal["type"], &terminal["args"]),
        (&json!("terminal"), &json!(["auth", "login"]))
    );
    let older = &methods(json!({"_meta": {"terminal-auth": true}}))[2];
    assert!(older.get("type").is_none() && older["_meta"]["terminal-auth"]["command"].is_string());
    let unknown = world.agent().request("authenticate", json!({"methodId": "x"}));
    assert_eq!(unknown.unwrap_err().code, -32602);
}

#[test]
fn openrouter_logs_in_through_the_browser_with_pkce() {
    let world = World::bare();
    world.set_env("OPENROUTER_API_URL", world.model.url("/api/v1/chat/completions"));
    let browser = "#!/bin/sh\nprintf %s \"$1\" > ~/opening && mv ~/opening ~/page";
    world.set_env("BROWSER", world.write_executable("~/browser", browser));
    let agent = world.agent();
    let pending = agent.send("authenticate", json!({"methodId": "openrouter"}));
    eventually("the browser opens", || world.exists("~/page"));
    let page = url::Url::parse(&world.read("~/page")).unwrap();
    let query: std::collections::HashMap<_, _> = page.query_pairs().into_owned().collect();
    let challenge = query["code_challenge"].clone();
    world.model.route("/api/v1/auth/keys", move |request| {
        let body = request.json();
        let proof = digest(&SHA256, string(&body["code_verifier"]).as_bytes());
        let right = body["code"] == "c0de" && BASE64_URL_SAFE_NO_PAD.encode(proof) == challenge;
        Response::json(200, &json!({"key": right.then_some(KEY)}))
    });
    let callback = query["callback_url"].replace("localhost", "127.0.0.1");
    assert_has(http::get(&format!("{callback}x?code=forged")), "404");
    assert_has(http::get(&format!("{callback}?code=c0de")), "close this tab");
    assert_eq!(agent.finish(&pending).outcome, Ok(json!({})));

    world.model.script([say("Hi.")]);
    agent.session().ask("Hello");
    assert_has(world.model.last().http.header("authorization").unwrap(), KEY);
}

#[test]
fn copilot_logs_in_with_the_users_own_client_id() {
    let world = World::bare().env("CHATCLI_COPILOT_CLIENT_ID", "mine").env("BROWSER", "true");
    world.set_env("CHATCLI_GITHUB_URL", world.model.url(""));
    let page = world.model.url("/device");
    world.model.route("/login/device/code", move |request| {
        let code = request.param("client_id");
        Response::json(200, &json!({"device_code": code, "user_code": "AB-12", "verification_uri": page, "interval": 0}))
    });
    let answers = parking_lot::Mutex::new(vec![
        json!({"access_token": KEY}),
        json!({"error": "authorization_pending"}),
    ]);
    world.model.route("/login/oauth/access_token", move |request| {
        let right = request.param("device_code").as_deref() == Some("mine");
        Response::json(
            200,
            &answers.lock().pop().filter(|_| right).unwrap_or(json!({"error": "access_denied"})),
        )
    });
    assert_has(world.run(&["auth", "login", "github-copilot"]).stderr, "AB-12");
    assert_has(world.read("~/.chatcli/credentials.json"), KEY);
    assert_has(world.run(&["auth", "login", "copilot"]).stderr, "refused: access_denied");
}

fn seal(world: &World, profile: Value) -> Vec<u8> {
    let (key, nonce) = ([7; 32], [9; 12]);
    let mut data =
        json!({"version": 1, "profiles": {"a": profile}, "order": null}).to_string().into_bytes();
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).unwrap())
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut data)
        .unwrap();
    let text = format!("chatcli-enc:v1:{}", BASE64_STANDARD.encode([&nonce[..], &data].concat()));
    world.write("~/.chatcli/.auth-key", key);
    world.write("~/.chatcli/auth-profiles.json", &text);
    text.into()
}

#[test]
fn the_originals_keys_are_read_and_its_subscription_logins_are_skipped() {
    let world = logged_out();
    let sealed = seal(&world, json!({"type": "api_key", "provider": "anthropic", "key": KEY}));
    let session = world.session();
    session.ask("Hello");
    assert_eq!(key_sent(&world), KEY);
    session.call("logout", json!({}));
    assert_eq!(world.bytes("~/.chatcli/auth-profiles.json"), sealed);

    seal(&world, json!({"type": "oauth", "provider": "anthropic", "access": KEY, "expires": 0}));
    assert_has(&world.session().prompt("Hello").error().message, "subscription login was skipped");
    world.set_env("ANTHROPIC_API_KEY", "variable");
    assert_has(world.session().ask("Hello"), "subscription login was skipped");
    assert_eq!(key_sent(&world), "variable");

    world.write("~/.chatcli/.auth-key", "short");
    assert_has(world.session().ask("Hello"), "does not open it");
    assert_eq!(world.read("~/.chatcli/.auth-key"), "short");
}

#[test]
fn a_keychain_that_never_answers_cannot_hang_a_turn() {
    let world = logged_out().env("CHATCLI_KEYCHAIN_TIMEOUT", "200ms");
    let _silent = std::os::unix::net::UnixListener::bind(world.root.join("tmp/bus")).unwrap();
    world.write_json("~/.chatcli/credentials.json", &json!({"CLAUDEAI": {"keychain": "stamp"}}));
    let session = world.session();
    assert_has(&session.prompt("Hello").error().message, "The login for CLAUDEAI cannot be read");
    session.quit();
    world.set_env("ANTHROPIC_API_KEY", "variable");
    assert_has(world.session().ask("Hello"), "Using ANTHROPIC_API_KEY");
}

#[test]
fn doctor_shows_sources_and_entries_and_no_secret() {
    let world = World::new().env("HTTPS_PROXY", "http://me:pw@127.0.0.1:1");
    let file = world.write("~/.chatcli/.env", "MAX_RETRIES=2");
    world.write("~/.chatcli/registries.yaml", "");
    world.model.script([say("OK")]);
    let report = world.run(&["doctor"]).ok();
    let command = format!("\"command\": {}", json!(World::binary().canonicalize().unwrap()));
    assert_eq!(report.matches(&command).count(), 2, "{report}");
    assert_has(&report, format!("MAX_RETRIES = 2  (from {})", file.display()));
    for words in ["OPENAI_API_KEY = (set, hidden)", "the model answers", "are not used", "keychain"]
    {
        assert_has(&report, words);
    }
    [wire::KEY, ":pw"].iter().for_each(|secret| assert_lacks(&report, secret));
}

#[test]
fn doctor_fails_and_names_each_fault() {
    let world = World::new().env("CHATCLI_CA_BUNDLE", "~/missing.pem").env("MAX_RETRIES", "lots");
    world.write("~/.chatcli/.env", "oops");
    let broken = ["auth-profiles.json", "mcp_servers.json", "coder_policy.json"];
    broken.iter().for_each(|name| drop(world.write(format!("~/.chatcli/{name}"), "{oops")));
    world.model.script([fail(401, "Bad key")]);
    let output = world.run(&["doctor"]);
    let failures: String = output.stdout.lines().filter(|line| line.contains("FAIL")).collect();
    for words in broken.into_iter().chain(["Bad key", "missing.pem", "line 1", "MAX_RETRIES"]) {
        assert_has(&failures, words);
    }
    assert_eq!(output.code, 1);
    assert_has(World::bare().run(&["doctor", "--offline"]).stdout, "agent_servers");
}

#[test]
fn a_report_that_nobody_reads_is_no_fault() {
    let world = World::new();
    for arguments in [["doctor", "--offline"], ["auth", "status"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = world.command(&arguments).stdout(closed).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
