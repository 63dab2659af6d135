//! Permissions: the shell classifier, rules, paths, dialogs, `/policy` and the sandbox.

mod cases;
mod classifier;
mod claude;
mod dialogs;
mod levels;
mod paths;
mod rules;
#[cfg(target_os = "linux")]
mod sandbox;

use crate::support::*;

const USER_FILE: &str = "~/.chatcli/coder_policy.json";

/// A policy file of `action pattern` rules.
fn file_of(rules: &[&str]) -> Value {
    let rules = rules.iter().map(|rule| rule.split_once(' ').unwrap());
    let rules: Vec<_> =
        rules.map(|(action, pattern)| json!({"pattern": pattern, "action": action})).collect();
    json!({"rules": rules})
}

fn world_with(rules: &[&str]) -> World {
    let world = World::new();
    world.write_json(USER_FILE, &file_of(rules));
    world
}

/// What `chatcli policy check` says of a line, which is never run.
fn check(world: &World, line: &str) -> Value {
    let printed = world.run_with_input(&["policy", "check", "--json", "--", "-"], line).ok();
    serde_json::from_str(&printed).unwrap()
}

#[track_caller]
fn assert_verdicts(world: &World, expected: &str, lines: &[&str]) {
    let checked = lines.iter().map(|line| (line, check(world, line)));
    let wrong: Vec<_> = checked.filter(|(_, found)| found["verdict"] != expected).collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

fn read(file: &str) -> Reply {
    call("read_file", json!({"file": file}))
}

fn write(file: &str) -> Reply {
    call("write_file", json!({"file": file, "content": "written\n"}))
}

fn run(line: &str) -> Reply {
    call("run_command", json!({"cmd": line}))
}

/// A turn in which the model makes this call and then stops.
fn attempt(world: &World, session: &Session, call: Reply) -> Turn {
    world.model.script([call, say("Done.")]);
    session.prompt("Go on")
}

/// A session whose user rejects every dialog.
fn refusing(world: &World) -> Session {
    let session = world.session();
    session.choose("reject-once");
    session
}

fn verdict_of(world: &World, turn: &Turn) -> &'static str {
    match turn.dialogs().len() {
        0 if world.model.last().last_result().contains("Blocked by policy") => "deny",
        0 => "allow",
        _ => "ask",
    }
}

fn verdict(world: &World, session: &Session, call: Reply) -> &'static str {
    verdict_of(world, &attempt(world, session, call))
}

fn options(turn: &Turn) -> Vec<&str> {
    array(&turn.dialogs()[0]["options"]).iter().map(|option| string(&option["optionId"])).collect()
}
