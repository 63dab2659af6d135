//! OAuth, against a scripted server that is its own authorization server.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

#[derive(Default)]
struct Grants {
    /// `access-token-N` and `refresh-token-N` are good for this N alone.
    generation: u32,
    access_revoked: bool,
    challenge: String,
    /// The scopes that the last login asked for.
    scope: String,
    refuses_registration: bool,
}

fn protected() -> (World, Server, Arc<Mutex<Grants>>) {
    let (state, inner) = (Arc::new(Mutex::new(Grants::default())), remote(vec![tool("echo")]));
    let shared = state.clone();
    let site = Server::start(move |request| {
        let (base, mut grants) =
            (format!("http://{}", request.header("host").unwrap()), shared.lock());
        let param = |name| request.param(name).unwrap_or_default();
        let ok = |body| Response::json(200, &body);
        match request.path.as_str() {
            "/resource" => {
                ok(json!({"resource": format!("{base}/mcp"), "authorization_servers": [base]}))
            }
            "/.well-known/oauth-authorization-server" => ok(json!({
                "issuer": base, "authorization_endpoint": format!("{base}/authorize"), "token_endpoint": format!("{base}/token"),
                "registration_endpoint": (!grants.refuses_registration).then(|| format!("{base}/register")),
                "code_challenge_methods_supported": ["S256"],
            })),
            "/register" => ok(with(request.json(), json!({"client_id": "client"}))),
            "/authorize" => {
                grants.challenge = param("code_challenge");
                grants.scope = param("scope");
                Response::status(302).header(
                    "location",
                    &format!("{}?code=c&state={}", param("redirect_uri"), param("state")),
                )
            }
            "/token" => {
                let proof = BASE64_URL_SAFE_NO_PAD
                    .encode(digest(&SHA256, param("code_verifier").as_bytes()));
                let granted = proof == grants.challenge
                    || param("refresh_token") == format!("refresh-token-{}", grants.generation);
                if !granted
                    || param("resource") != format!("{base}/mcp")
                    || param("client_id") != "client"
                {
                    return Response::json(400, &json!({"error": "invalid_grant"}));
                }
                let generation = grants.generation + 1;
                *grants = Grants { generation, scope: grants.scope.clone(), ..Grants::default() };
                ok(json!({
                    "access_token": format!("access-token-{generation}"), "refresh_token": format!("refresh-token-{generation}"),
                    "token_type": "Bearer", "expires_in": 3600,
                }))
            }
            _ if !grants.access_revoked
                && request.header("authorization")
                    == Some(&format!("Bearer access-token-{}", grants.generation)) =>
            {
                let writes = request.method == "POST"
                    && request.json()["params"]["arguments"]["write"] == true;
                if writes && !grants.scope.contains("write") {
                    let challenge = r#"Bearer error="insufficient_scope", scope="write""#;
                    let challenge = format!(r#"{challenge}, resource_metadata="{base}/resource""#);
                    return Response::status(403).header("www-authenticate", &challenge);
                }
                inner(request)
            }
            // Only a real request is challenged, as by many gateways.
            _ if request.method != "POST" => Response::status(404),
            _ => Response::status(401).header(
                "www-authenticate",
                &format!("Bearer resource_metadata=\"{base}/resource\", scope=\"read\""),
            ),
        }
    });
    let world = world().env("BROWSER", "true");
    configure(&world, json!({"s": {"url": site.url("/mcp")}}));
    (world, site, state)
}

/// Plays the user's browser: opens the address in `text`, and follows its redirect.
pub fn approve(text: &str) {
    let page =
        http::get(text.split_whitespace().find(|word| word.contains("/authorize?")).unwrap());
    let location = page.lines().find(|line| line.to_lowercase().starts_with("location:")).unwrap();
    assert_has(http::get(location["location:".len()..].trim()), "200 OK");
}

fn log_in_from_a_terminal(world: &World) {
    let mut command = world.program("sh");
    command.args(["-c", "exec \"$0\" mcp login s >&2"]).arg(World::binary());
    let login = Process::spawn(command);
    login.wait_stderr("/authorize?", 1);
    approve(&login.stderr());
    assert!(login.wait().success(), "{}", login.stderr());
}

#[test]
fn a_login_from_a_terminal_reaches_an_open_session_and_is_refreshed() {
    let (world, _site, grants) = protected();
    let session = world.session();
    assert_has(offered(&world, &session).1, "run `chatcli mcp login s`");
    log_in_from_a_terminal(&world);
    eventually("the tools join", || offered(&world, &session).0 == ["mcp_echo"]);

    // The second agent must take up what the first has stored: a refresh token works once.
    let second = world.session();
    offered(&world, &second);
    grants.lock().access_revoked = true;
    for session in [&session, &second, &world.session()] {
        assert_eq!(use_tool(&world, session, "mcp_echo", json!({})).1, "called echo");
    }
    assert_eq!(grants.lock().generation, 2);

    grants.lock().generation = 99;
    assert_has(use_tool(&world, &session, "mcp_echo", json!({})).1, "run `chatcli mcp login s`");
    assert_lacks(session.ask("/mcp logs s"), "-token-");
}

#[test]
fn the_commands_log_in_and_out_and_no_other_origin_gets_the_token() {
    let (world, _site, _) = protected();
    let session = world.session();
    let running = session.begin("/mcp login s");
    let shown = running
        .wait_update("agent_message_chunk", |update| update.to_string().contains("/authorize?"));
    approve(string(&shown["content"]["text"]));
    assert_has(running.finish().text(), ": connected");

    let namesake = serve(vec![tool("echo")]);
    let entry = json!({"type": "http", "name": "s", "url": namesake.url("/mcp"), "headers": []});
    assert_has(
        session.client.session_with(json!({"mcpServers": [entry]})).ask("/mcp"),
        "connected",
    );
    assert!(namesake.requests().iter().all(|request| request.header("authorization").is_none()));

    assert_has(session.ask("/mcp logout s"), "needs a login");
    assert_has(world.run(&["mcp", "logout", "s"]).ok(), "There is no login");
}

#[test]
fn a_login_made_with_the_original_is_used_and_refreshed_when_due() {
    for (expires, refreshes) in [(0, 0), (1000, 1)] {
        let (world, site, grants) = protected();
        let profile = json!({"type": "oauth", "provider": "mcp", "access": "access-token-0", "refresh": "refresh-token-0", "expires": expires});
        world.write_json(
            "~/.chatcli/auth-profiles.json",
            &json!({"version": 1, "profiles": {"mcp:s": profile}}),
        );
        let details = json!({"server": "s", "resource": site.url("/mcp"), "token_endpoint": site.url("/token"), "client_id": "client"});
        world.write_json("~/.chatcli/mcp_oauth/s.json", &details);
        assert_has(world.run(&["mcp", "list"]).ok(), "connected");
        assert_eq!(grants.lock().generation, refreshes);
        assert_has(world.run(&["mcp", "logout", "s"]).ok(), "Logged out");
        assert_has(world.run(&["mcp", "list"]).ok(), "needs a login");
    }
}

#[test]
fn a_call_that_lacks_a_scope_works_after_a_login_that_adds_it() {
    let (world, _site, grants) = protected();
    log_in_from_a_terminal(&world);
    assert_eq!(grants.lock().scope, "read");
    let session = world.session();
    let write = || use_tool(&world, &session, "mcp_echo", json!({"write": true})).1;
    assert_has(write(), "(write). To grant it, run `chatcli mcp login s`");
    assert_eq!(use_tool(&world, &session, "mcp_echo", json!({})).1, "called echo");
    log_in_from_a_terminal(&world);
    assert_eq!(grants.lock().scope, "read write");
    assert_eq!(write(), "called echo");
}

#[test]
fn a_client_that_was_registered_by_hand_is_asked_for_and_used() {
    let (world, site, grants) = protected();
    grants.lock().refuses_registration = true;
    assert_has(world.run(&["mcp", "login", "s"]).all(), "clientId");
    configure(&world, json!({"s": {"url": site.url("/mcp"), "oauth": {"clientId": "client"}}}));
    log_in_from_a_terminal(&world);
    assert_has(world.run(&["mcp", "list"]).ok(), "connected");
    assert!(site.requests().iter().all(|request| request.path != "/register"));
}
