//! What the model is offered, and what it gets back.

use super::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn open(tools: Vec<Value>) -> (World, Session, Server) {
    let (world, site) = (world(), serve(tools));
    configure(&world, json!({"s": {"url": site.url("/mcp")}}));
    let session = world.session();
    (world, session, site)
}

#[test]
fn names_are_safe_and_unique_and_the_server_hears_its_own() {
    let long = "x".repeat(80);
    let own = ["a.b", "a/b", "a_b", "café", "read_file", &format!("{long}1"), &format!("{long}2")];
    let (world, session, _site) = open(own.map(tool).into());
    let (names, _) = offered(&world, &session);
    let mut heard = Vec::new();
    for name in &names {
        assert!(
            name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
            "{name}"
        );
        heard.push(use_tool(&world, &session, name, json!({})).1.replace("called ", ""));
    }
    assert_eq!(heard, own);
    assert_eq!([&names[2], &names[4]], ["mcp_a_b", "mcp_read_file"]);
}

#[test]
fn odd_schemas_are_adapted_or_left_out() {
    let branch = |name: &str| json!({"properties": {"id": {"type": "string"}, name: {"type": "array"}}, "required": ["id", name]});
    let (world, session, _site) = open(vec![
        json!({"name": "union", "inputSchema": {"anyOf": [branch("a"), {"$ref": "#/$defs/b"}], "$defs": {"b": branch("b")}}}),
        json!({"name": "bare"}),
        json!({"name": "string", "inputSchema": {"type": "string"}}),
        json!({"name": "number", "inputSchema": 7}),
        tool("plain"),
    ]);
    let (names, told) = offered(&world, &session);
    assert_eq!(names, ["mcp_bare", "mcp_plain", "mcp_union"]);
    assert_has(told, "`string` (its arguments are not an object), `number`");
    let schema = world.model.last().tool("mcp_union").unwrap().schema.clone();
    let list = json!({"type": "array", "items": {}});
    assert_eq!(schema["properties"], json!({"id": {"type": "string"}, "a": list, "b": list}));
    assert_eq!(
        [&schema["type"], &schema["required"], &schema["anyOf"]],
        [&json!("object"), &json!(["id"]), &Value::Null]
    );
}

#[test]
fn every_kind_of_result_reaches_the_model() {
    let (world, session, _site) =
        open(vec![with(tool("give"), json!({"annotations": {"readOnlyHint": true}}))]);
    let text = |text: &str| json!({"type": "text", "text": text});
    let image =
        |data: &str| json!({"content": [{"type": "image", "mimeType": "image/png", "data": data}]});
    for (result, expected, status) in [
        (json!({"content": [text("a"), text("b")]}), "a\nb", "completed"),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#, "completed"),
        (
            json!({"content": [text(r#"{"n": 2}"#)], "structuredContent": {"n": 2}}),
            r#"{"n": 2}"#,
            "completed",
        ),
        (
            json!({"content": [{"type": "resource", "resource": {"uri": "x:y", "text": "inside"}}]}),
            "[resource x:y]\ninside",
            "completed",
        ),
        (json!({"content": [{"type": "novel"}, text("rest")]}), "rest", "completed"),
        (json!({"content": [text("no such row")], "isError": true}), "no such row", "failed"),
        (json!({}), "(no output)", "completed"),
        (image("bm90IGFuIGltYWdl"), "[image left out: the image is corrupt", "completed"),
    ] {
        let (turn, got) = use_tool(&world, &session, "mcp_give", json!({"result": result}));
        assert_has(got, expected);
        assert_eq!((turn.call().status.as_str(), turn.call().kind.as_str()), (status, "read"));
    }
    world.model.script([call("mcp_give", json!({"result": image(PIXEL)})), say("A pixel.")]);
    session.prompt("Go.");
    assert_has(world.model.last().body.to_string(), format!("data:image/png;base64,{PIXEL}"));
}

#[test]
fn auto_approval_beats_an_ask_and_never_a_deny() {
    let (world, site) = (world(), serve(["asked", "denied", "dotted.name"].map(tool).into()));
    let rules = [("mcp_", "ask"), ("mcp_denied", "deny"), ("mcp_dotted.name", "deny")];
    let rules = rules.map(|(pattern, action)| json!({"pattern": pattern, "action": action}));
    world.write_json("~/.chatcli/coder_policy.json", &json!({"rules": rules}));
    let entry = json!({"url": site.url("/mcp"), "trust": true});
    configure(&world, json!({"a": entry, "b": entry}));
    let session = world.session();
    for (tool, status) in
        [("mcp_a_asked", "completed"), ("mcp_a_denied", "failed"), ("mcp_b_dotted_name", "failed")]
    {
        let (turn, _) = use_tool(&world, &session, tool, json!({}));
        assert_eq!((turn.dialogs().len(), turn.call().status.as_str()), (0, status), "{tool}");
    }
    assert_eq!(
        site.requests().iter().filter(|request| request.text().contains("tools/call")).count(),
        1
    );
}

#[test]
fn many_tools_wait_behind_a_look_up() {
    let about =
        |name: &str, description: &str| with(tool(name), json!({"description": description}));
    let mut tools: Vec<_> =
        (0..200).map(|n| about(&format!("tool{n}"), &"Some words. ".repeat(30))).collect();
    tools.push(about("zap", "Refund an invoice"));
    let (world, session, _site) = open(tools);
    assert_eq!(offered(&world, &session).0, ["find_mcp_tools"]);
    assert!(world.model.last().http.body.len() < 14_000);
    let (turn, found) =
        use_tool(&world, &session, "find_mcp_tools", json!({"query": "refunding invoices"}));
    assert_eq!(
        (turn.dialogs().len(), found.as_str()),
        (0, "These tools can now be called:\n- mcp_zap: Refund an invoice")
    );
    assert!(world.model.last().tool("mcp_zap").is_some());
    assert_eq!(use_tool(&world, &session, "mcp_zap", json!({})).1, "called zap");
}

#[test]
fn the_forms_of_a_property_that_branches_share_make_one_flat_union() {
    let branches = ["a", "b", "c", "b"].map(|it| json!({"properties": {"do": {"const": it}}}));
    let (world, session, _site) =
        open(vec![json!({"name": "act", "inputSchema": {"oneOf": branches}})]);
    offered(&world, &session);
    assert_eq!(
        world.model.last().tool("mcp_act").unwrap().schema["properties"]["do"],
        json!({"anyOf": [{"const": "a"}, {"const": "b"}, {"const": "c"}]})
    );
}
