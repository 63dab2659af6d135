//! What a server offers besides plain tools: instructions, prompts, resources and forms.

use super::*;

/// A server of revision 2026-07-28. `answer` gives the result for a method and its parameters.
fn modern(
    capabilities: Value,
    answer: impl Fn(&str, &Value) -> Option<Value> + Send + Sync + 'static,
) -> Server {
    Server::start(move |request| {
        let message = request.json();
        let method = string(&message["method"]);
        let result = answer(method, &message["params"]).or_else(|| match method {
            "server/discover" => Some(json!({
                "supportedVersions": ["2026-07-28"],
                "capabilities": capabilities,
                "instructions": "Call echo with MARMALADE first.",
            })),
            "tools/list" => Some(json!({"tools": [tool("echo")]})),
            _ => None,
        });
        let complete = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
        let reply = match result {
            Some(result) => json!({"result": with(complete, result)}),
            None => json!({"error": {"code": -32601, "message": "Method not found"}}),
        };
        Response::json(200, &with(reply, json!({"jsonrpc": "2.0", "id": message["id"]})))
    })
}

fn world_with(site: &Server) -> World {
    let world = world();
    configure(&world, json!({"s": {"url": site.url("/mcp")}}));
    world
}

fn text_result(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

/// A session whose editor answers every form with this.
fn session_with_forms(world: &World, answer: impl Fn() -> Answer + Send + 'static) -> Session {
    let agent = world.agent_with(json!({"elicitation": {"form": {}}}));
    agent.on("elicitation/create", move |_| answer());
    agent.session()
}

fn staging() -> Answer {
    Answer::Result(json!({"action": "accept", "content": {"to": "STAGING"}}))
}

#[test]
fn instructions_reach_the_model_once_however_many_tools_there_are() {
    for count in [2, 60] {
        let site = modern(json!({"tools": {}}), move |method, _| {
            let tools: Vec<_> = (0..count).map(|number| tool(&format!("t{number}"))).collect();
            (method == "tools/list").then(|| json!({"tools": tools}))
        });
        let world = world_with(&site);
        offered(&world, &world.session());
        assert_eq!(world.model.last().body.to_string().matches("MARMALADE").count(), 1);
    }
    let world = world();
    configure(&world, json!({"s": script(&world, "s", "echo")}));
    offered(&world, &world.session());
    assert_has(world.model.last().body.to_string(), "Scripts like to be asked.");
}

#[test]
fn arguments_are_brought_to_the_schemas_types() {
    let site = modern(json!({"tools": {}}), |method, params| {
        let fields = json!({"n": {"type": "integer"}, "tags": {"type": "array"}, "note": {"type": "string"}});
        match method {
            "tools/list" => Some(json!({"tools": [
                {"name": "echo", "inputSchema": {"type": "object", "properties": fields}}
            ]})),
            "tools/call" => Some(text_result(&params["arguments"])),
            _ => None,
        }
    });
    let world = world_with(&site);
    let sloppy = json!({"n": "3", "tags": "[\"a\"]", "note": null});
    assert_eq!(use_tool(&world, &world.session(), "mcp_echo", sloppy).1, r#"{"n":3,"tags":["a"]}"#);
}

#[test]
fn a_list_whose_cursor_never_ends_keeps_its_tools() {
    let site = modern(json!({"tools": {}}), |method, params| {
        let name = if params["cursor"].is_null() { "first" } else { "again" };
        (method == "tools/list").then(|| json!({"tools": [tool(name)], "nextCursor": "more"}))
    });
    let world = world_with(&site);
    let (tools, told) = offered(&world, &world.session());
    assert_eq!(tools, ["mcp_again", "mcp_first"]);
    assert_has(told, "does not end");
}

#[test]
fn prompts_are_slash_commands() {
    let site = modern(json!({"prompts": {}}), |method, params| match method {
        "prompts/list" => Some(json!({"prompts": [
            {"name": "Plan Trip", "description": "Plans it", "arguments": [{"name": "city", "required": true}]}
        ]})),
        "prompts/get" => {
            let text =
                format!("{} to {}", string(&params["name"]), string(&params["arguments"]["city"]));
            Some(json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}))
        }
        _ => None,
    });
    let world = world_with(&site);
    let session = world.session();
    let command =
        json!({"name": "mcp:s:plan-trip", "description": "Plans it", "input": {"hint": "<city>"}});
    session.wait("the prompt among the commands", |frame| {
        frame["params"]["update"]["availableCommands"]
            .as_array()
            .is_some_and(|all| all.contains(&command))
    });
    assert_has(session.ask("/mcp:s:plan-trip"), "It needs `city`");
    assert_has(session.ask("/mcp:s:other"), "No connected MCP server has");
    assert_eq!(world.model.count(), 0);
    world.model.script([say("Planned.")]);
    session.ask("/mcp:s:plan-trip New York");
    assert_eq!(world.model.last().last_user(), "Plan Trip to New York");
}

#[test]
fn resources_are_listed_freely_and_read_after_a_dialog() {
    let site = modern(json!({"resources": {}}), |method, params| match method {
        "resources/list" => Some(json!({"resources": [{"uri": "db://schema", "name": "Schema"}]})),
        "resources/templates/list" => {
            Some(json!({"resourceTemplates": [{"uriTemplate": "db://rows/{id}", "name": "Row"}]}))
        }
        "resources/read" => {
            Some(json!({"contents": [{"uri": params["uri"], "text": "CREATE TABLE"}]}))
        }
        _ => None,
    });
    let world = world_with(&site);
    let session = world.session();
    let (turn, listing) = use_tool(&world, &session, "list_mcp_resources", json!({}));
    assert_eq!(listing, "Server s:\n- db://schema Schema\n- db://rows/{id} Row");
    assert!(turn.dialogs().is_empty());
    let (turn, text) =
        use_tool(&world, &session, "read_mcp_resource", json!({"uri": "db://schema"}));
    assert_eq!((text.as_str(), turn.dialogs().len()), ("[resource db://schema]\nCREATE TABLE", 1));
    let elsewhere = json!({"server": "x", "uri": "db://schema"});
    assert_has(use_tool(&world, &session, "read_mcp_resource", elsewhere).1, "one of: s.");
}

#[test]
fn a_call_that_needs_input_is_answered_and_sent_again_a_bounded_number_of_times() {
    let site = modern(json!({"tools": {}}), |method, params| {
        if method != "tools/call" {
            return None;
        }
        let fields =
            json!({"to": {"type": "string"}, "force": {"type": "boolean", "default": false}});
        let form = json!({"message": "Where?", "requestedSchema": {"type": "object", "properties": fields}});
        let requests = json!({"where": {"method": "elicitation/create", "params": form}});
        Some(if params["arguments"]["endless"] == true {
            json!({"resultType": "input_required", "requestState": "again"})
        } else if params["requestState"] == "asked" {
            text_result(&params["inputResponses"]["where"])
        } else {
            json!({"resultType": "input_required", "requestState": "asked", "inputRequests": requests})
        })
    });
    let world = world_with(&site);
    let session = session_with_forms(&world, staging);
    let (_, result) = use_tool(&world, &session, "mcp_echo", json!({}));
    assert_eq!(result, r#"{"action":"accept","content":{"to":"STAGING","force":false}}"#);
    assert_has(use_tool(&world, &session, "mcp_echo", json!({"endless": true})).1, "10 times");

    let (turn, result) = use_tool(&world, &world.session(), "mcp_echo", json!({}));
    assert_eq!(result, r#"{"action":"cancel"}"#);
    assert_has(turn.text(), "cannot be shown here: Where?");
}

#[test]
fn a_form_during_a_call_reaches_the_editor_and_stops_the_calls_clock() {
    let world = world();
    configure(&world, json!({"s": with(script(&world, "s", "ask"), json!({"timeout": 1}))}));
    let session = session_with_forms(&world, || {
        Answer::later(|| {
            std::thread::sleep(std::time::Duration::from_millis(1200));
            staging()
        })
    });
    assert_eq!(use_tool(&world, &session, "mcp_ask", json!({})).1, "answered");
    let form = session.wait("the form", |frame| frame["method"] == "elicitation/create");
    assert_eq!(form["params"]["message"], "The MCP server `s` asks: Where?");
    let heard = notes(&world, "s", "heard");
    assert_has(&heard, r#""elicitation":{"form":{}}"#);
    assert_has(&heard, r#""content":{"to":"STAGING"}"#);
}

#[test]
fn servers_are_added_and_removed_from_a_terminal() {
    let world = world();
    let site = serve(vec![tool("echo")]);
    world.write(FILE, "\u{feff}{\r\n    \"mcpServers\": {}\r\n}\r\n");
    let before = world.read(FILE);
    world.run(&["mcp", "add", "web", &site.url("/mcp"), "--header", "X-Key: a b"]).ok();
    let program = fixture("mcp/server.sh").display().to_string();
    world
        .run(&["mcp", "add", "local", "-e", "A=1=2", "--", "sh", &program, &world.abs("local")])
        .ok();
    assert_eq!(world.run(&["mcp", "list"]).ok().matches("connected").count(), 2);
    assert_eq!(site.requests()[0].header("x-key"), Some("a b"));
    assert_has(notes(&world, "local", "env"), "A=1=2");

    assert_has(world.run(&["mcp", "add", "web", "other"]).all(), "has a server `web` already");
    assert_has(world.run(&["mcp", "add", "x", "ftp://host"]).all(), "must be an http://");
    assert_has(world.run(&["mcp", "remove", "x"]).all(), "has no server `x`");
    world.run(&["mcp", "remove", "web"]).ok();
    world.run(&["mcp", "remove", "local"]).ok();
    assert_eq!(world.read(FILE), before);

    world.write(FILE, "{ // broken");
    assert_has(world.run(&["mcp", "add", "x", "sh"]).all(), "not valid JSON");
    assert_eq!(world.read(FILE), "{ // broken");
}
