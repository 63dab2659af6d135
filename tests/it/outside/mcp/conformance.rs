//! The official MCP conformance suite, which plays the server for one scenario at a time.

use super::is_isolated;
use crate::mcp::{configure, use_tool, world};
use crate::support::*;

const PACKAGE: &str = "node_modules/@modelcontextprotocol/conformance";
/// A user gives up on a server that still wants a login after this many.
const MAX_LOGINS: usize = 3;

/// The suite starts this as its client. It hands the scenario to the test, and waits for its end.
const STAND_IN: &str = r#"#!/bin/sh
printf '%s' "${MCP_CONFORMANCE_CONTEXT:-null}" >"$HOME/context"
printf '%s' "$1" >"$HOME/url.new"
mv "$HOME/url.new" "$HOME/url"
until [ -e "$HOME/done" ] || [ ! -e "$HOME/url" ]; do sleep 0.05; done
"#;

#[test]
#[ignore = "needs the MCP conformance suite, curl and unshare"]
fn every_required_scenario_of_2025_11_25_passes() {
    check_revision("2025-11-25");
}

#[test]
#[ignore = "needs the MCP conformance suite, curl and unshare"]
fn every_required_scenario_of_2026_07_28_passes() {
    check_revision("2026-07-28");
}

fn check_revision(revision: &str) {
    if !is_isolated() {
        return;
    }
    let requirements = outside(&format!("{PACKAGE}/requirements/{revision}.yaml"));
    let requirements = std::fs::read_to_string(requirements).unwrap();
    let lines = requirements.lines().skip_while(|line| *line != "client:").skip(1);
    let scenarios: Vec<_> = lines.map_while(|line| line.strip_prefix("  - ")).collect();
    assert!(scenarios.len() >= 18, "{scenarios:?}");
    let failures: Vec<_> =
        scenarios.iter().filter_map(|scenario| run(scenario, revision).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// Runs one scenario. An error holds the end of the suite's report.
fn run(scenario: &str, revision: &str) -> Result<(), String> {
    let world = world().env("BROWSER", "curl -sL -o /dev/null");
    let stand_in = world.write_executable("~/client.sh", STAND_IN);
    let mut suite = world.program("sh");
    suite.args(["-c", "exec \"$@\" >&2", "sh"]).arg(outside("node/bin/node"));
    suite.arg(outside(&format!("{PACKAGE}/dist/index.js"))).arg("client");
    suite.args(["--scenario", scenario, "--spec-version", revision, "--timeout", "120000"]);
    suite.arg("--command").arg(stand_in);
    let suite = Process::spawn(suite);
    eventually("the scenario begins", || world.exists("~/url") || suite.status().is_some());
    let mut seen = String::new();
    if world.exists("~/url") {
        seen = act_as_user(&world, &world.read("~/url"), &world.read_json("~/context"));
    }
    world.write("~/done", "");
    if suite.wait().success() {
        return Ok(());
    }
    let report = suite.stderr();
    let end = report.floor_char_boundary(report.len().saturating_sub(1200));
    Err(format!("{scenario}: {seen}\n{}", &report[end..]))
}

/// Adds the server, logs in whenever the agent says so, and has the model call every tool.
/// Returns what the user saw, for a report.
fn act_as_user(world: &World, url: &str, context: &Value) -> String {
    let oauth = json!({
        "clientId": context["client_id"],
        "clientSecret": context["client_secret"],
        "clientMetadataUrl": "https://conformance-test.local/client-metadata.json",
    });
    configure(world, json!({"s": {"type": "http", "url": url, "oauth": oauth, "trust": true}}));
    let agent = world.agent_with(json!({"elicitation": {"form": {}}}));
    agent.on("elicitation/create", |_| Answer::Result(json!({"action": "accept", "content": {}})));
    let session = agent.session();
    let mut seen = session.ask("/mcp");
    for _ in 0..MAX_LOGINS {
        if !seen.contains("mcp login") {
            seen = call_tools(world, &session, context);
        }
        if !seen.contains("mcp login") {
            break;
        }
        seen = session.ask("/mcp login s");
    }
    seen
}

/// Makes the calls that the scenario asks for, or else calls each tool with sample arguments.
fn call_tools(world: &World, session: &Session, context: &Value) -> String {
    world.model.script([say("Hello.")]);
    let mut seen = session.ask("Hi.");
    let mut calls = Vec::new();
    for asked in context["toolCalls"].as_array().into_iter().flatten() {
        calls.push((format!("mcp_{}", string(&asked["name"])), asked["arguments"].clone()));
    }
    if calls.is_empty() {
        let tools = world.model.last().tools.clone();
        let names = tools.into_iter().map(|tool| tool.name).filter(|name| name.starts_with("mcp_"));
        calls.extend(names.map(|name| (name, json!({"a": 2, "b": 3}))));
    }
    for (name, arguments) in calls {
        seen += &use_tool(world, session, &name, arguments).1;
    }
    seen
}
