//! `systemPrompt`, `session/set_title`, `auth/status`, and the page of a login.

use super::modern;
use crate::support::*;

fn system_prompt(mode: &str, content: Value) -> Value {
    json!({"mode": mode, "content": content})
}

#[test]
fn the_editors_instructions_join_the_system_prompt_of_that_session_alone() {
    let world = World::new();
    world.model.script([say("One."), say("Two.")]);
    let agent = world.agent();
    let zebra = system_prompt("append", json!([{"type": "text", "text": "ZEBRA"}]));
    agent.session_with(json!({"systemPrompt": zebra})).ask("go");
    assert_has(&world.model.last().system, "ZEBRA");
    agent.session().ask("other");
    assert_lacks(&world.model.last().system, "ZEBRA");
}

#[test]
fn instructions_that_cannot_be_applied_are_refused() {
    let world = World::new();
    let agent = world.agent();
    for prompt in [
        system_prompt("override", json!([{"type": "text", "text": "ZEBRA"}])),
        system_prompt("append", json!([{"type": "resource_link", "uri": "a", "name": "a"}])),
        system_prompt("append", json!([])),
    ] {
        let params = json!({"cwd": world.project, "systemPrompt": prompt});
        assert_eq!(agent.request("session/new", params).unwrap_err().code, -32602, "{prompt}");
    }
}

#[test]
fn a_thread_can_be_renamed_whether_it_is_open_or_not() {
    let world = World::new();
    world.model.script([say("One."), say("Two.")]);
    let session = world.session();
    let rename = |title| session.method("session/set_title", json!({"title": title}));
    let listed = || session.call("session/list", json!({}))["sessions"][0]["title"].clone();
    session.ask("first");
    assert_eq!(rename(" My\nown ").unwrap()["title"], "My own");
    assert_eq!(listed(), "My own");
    session.ask("second");
    assert_eq!(listed(), "My own");
    assert_eq!(rename(" ").unwrap_err().code, -32602);

    session.method("session/close", json!({})).unwrap();
    rename("Closed").unwrap();
    assert_eq!(listed(), "Closed");
    assert_eq!(session.load(&session.id).1.user_text(), "firstsecond");
    let unknown = session.request("session/set_title", json!({"sessionId": "no", "title": "a"}));
    assert_eq!(unknown.unwrap_err().code, -32002);
}

#[test]
fn the_status_follows_the_keys_and_shows_none() {
    let world = World::bare();
    let agent = world.agent();
    assert_eq!(agent.call("auth/status", json!({}))["state"], "unauthenticated");
    world.write("~/.chatcli/.env", "OPENAI_API_KEY=dummy-key-123\n");
    let status = agent.call("auth/status", json!({}));
    assert_eq!(status["state"], "authenticated");
    let account = &status["accounts"][0];
    assert_eq!((string(&account["label"]), &account["active"]), ("OpenAI", &json!(true)));
    assert_lacks(status.to_string(), "dummy-key");

    let local = World::bare().env("LLM_PROVIDER", "OLLAMA");
    assert_eq!(local.agent().call("auth/status", json!({}))["state"], "not_required");
}

/// Starts a login in a client that gives this answer when it is offered the page.
fn begin_login(world: &World, action: &'static str) -> (Client, Pending) {
    world.set_env("OPENROUTER_API_URL", world.model.url("/api/v1/chat/completions"));
    let agent = modern(world);
    agent.on("elicitation/create", move |_| Answer::Result(json!({"action": action})));
    let pending = agent.send("authenticate", json!({"methodId": "openrouter"}));
    (agent, pending)
}

#[test]
fn the_client_shows_the_page_of_a_login_and_hears_of_its_end() {
    let world = World::bare();
    world.model.route("/api/v1/auth/keys", |_| http::Response::json(200, &json!({"key": "k-123"})));
    let (agent, pending) = begin_login(&world, "accept");
    let asked = agent.wait("the page", |frame| frame["method"] == "elicitation/create");
    let asked = &asked["params"];
    assert_eq!((string(&asked["mode"]), &asked["requestId"]), ("url", &pending.id));
    // The agent reads frames in order, so it has the client's answer once it has answered this.
    agent.call("auth/status", json!({}));

    let page = url::Url::parse(string(&asked["url"])).unwrap();
    let (_, callback) = page.query_pairs().find(|(name, _)| name == "callback_url").unwrap();
    http::get(&format!("{}?code=c0de", callback.replace("localhost", "127.0.0.1")));
    let login = agent.finish(&pending);
    assert_eq!(login.outcome, Ok(json!({})));
    assert_eq!(login.requests("elicitation/complete")[0]["elicitationId"], asked["elicitationId"]);
}

#[test]
fn a_login_ends_when_the_user_declines_its_page() {
    let (agent, pending) = begin_login(&World::bare(), "decline");
    assert_has(&agent.finish(&pending).error().message, "not opened");
}

#[test]
fn the_page_of_an_mcp_servers_login_goes_to_the_client_and_not_into_the_thread() {
    let world = World::bare().env("CHATCLI_MCP_OAUTH_PORT", "0");
    let site = http::Server::start(|request| {
        let base = format!("http://{}", request.header("host").unwrap());
        let metadata = json!({
            "issuer": base, "authorization_endpoint": format!("{base}/authorize"),
            "token_endpoint": format!("{base}/token"), "code_challenge_methods_supported": ["S256"],
        });
        match request.path.as_str() {
            "/mcp" => http::Response::status(401),
            "/.well-known/oauth-authorization-server" => http::Response::json(200, &metadata),
            _ => http::Response::status(404),
        }
    });
    let server = json!({"type": "http", "url": site.url("/mcp"), "oauth": {"clientId": "mine"}});
    world.write_json("~/.chatcli/mcp_servers.json", &json!({"mcpServers": {"s": server}}));
    let session = modern(&world).session();
    session.on("elicitation/create", |_| Answer::Result(json!({"action": "decline"})));
    let turn = session.prompt("/mcp login s");
    assert_has(turn.text(), "its page was not opened");
    assert_has(string(&turn.requests("elicitation/create")[0]["url"]), "/authorize?");
    assert_lacks(turn.text(), "/authorize");
}
