//! Hooks, in the original's format and in Claude Code's.

mod calls;
mod files;
mod original;
mod points;
mod users_scripts;

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

/// Claude Code's `hooks` with one handler.
fn settings(event: &str, matcher: &str, handler: Value) -> Value {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}})
}

fn command(line: &str) -> Value {
    json!({"type": "command", "command": line})
}

/// A handler that prints this and succeeds.
fn printing(output: &Value) -> Value {
    json!({"type": "command", "command": "printf", "args": ["%s", output.to_string()]})
}

/// A handler that adds its input to the file `../inputs`.
fn recording() -> Value {
    command("cat >> ../inputs")
}

fn inputs(world: &World) -> Vec<Value> {
    let text = std::fs::read_to_string(world.path("../inputs")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// A trusted project with these settings.
fn project_with(settings: &Value) -> World {
    let world = World::new();
    world.write_json(SETTINGS, settings);
    world.run(&["policy", "trust"]).ok();
    world
}

fn write(file: &str, content: &str) -> Reply {
    call("write_file", json!({"file": file, "content": content}))
}

fn run(line: &str) -> Reply {
    call("run_command", json!({"cmd": line}))
}

/// A turn in which the model makes this call and then stops, and the result that it got.
fn attempt(world: &World, session: &Session, call: Reply) -> (Turn, String) {
    world.model.script([call, say("Done.")]);
    let turn = session.prompt("Go on");
    (turn, world.model.last().last_result().to_owned())
}
