//! Hooks in the original's format.

use super::*;

fn user_with(hooks: &Value) -> World {
    let world = World::new();
    world.write_json("~/.chatcli/hooks.json", &json!({"hooks": hooks}));
    world
}

#[test]
fn the_originals_guard_runs_unchanged_after_the_dialog() {
    let world = World::new();
    world.copy_fixture("hooks/original", "~/.chatcli");
    let session = world.session();
    let (turn, result) = attempt(
        &world,
        &session,
        write("prod.cfg", "a").call("write_file", json!({"file": "b", "content": "b"})),
    );
    assert_eq!(turn.dialogs().len(), 1);
    assert_has(world.model.last().results()[0], "production settings are off limits");
    assert_has(result, "Not run");
    attempt(&world, &session, write("dev.cfg", "a"));
    assert!(world.exists("dev.cfg") && !world.exists("prod.cfg") && !world.exists("b"));
}

#[test]
fn the_payload_has_the_originals_shape() {
    let hook = |event| json!({"event": event, "type": "command", "command": "cat >> ../inputs; echo $CHATCLI_HOOK_EVENT $CHATCLI_HOOK_TOOL >> ../names", "toolPattern": "@Coder"});
    let world = user_with(&json!(["UserPromptSubmit", "PreToolUse", "PostToolUse"].map(hook)));
    let session = world.session();
    attempt(&world, &session, run("seq 1000"));
    eventually("the last hook has run", || world.read("../names").lines().count() == 3);
    assert_eq!(world.read("../names"), "UserPromptSubmit\nPreToolUse @coder\nPostToolUse @coder\n");
    let inputs = inputs(&world);
    let keys: Vec<_> = inputs[0].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["type", "timestamp", "sessionId", "workingDir", "userPrompt"]);
    assert_eq!(inputs[1]["toolArgs"], r#"{"args":{"cmd":"seq 1000"},"cmd":"exec"}"#);
    let output = string(&inputs[2]["toolOutput"]);
    assert_eq!((output.len(), &output[2000..]), (2014, "...(truncated)"));
}

#[test]
fn the_first_block_ends_the_list_and_http_403_is_one() {
    let server = http::Server::start(|_| http::Response::status(403));
    let world = user_with(&json!([
        {"event": "PreToolUse", "type": "command", "command": "exit 2", "enabled": false},
        {"name": "gate", "event": "PreToolUse", "type": "http", "url": server.url("/")},
        {"event": "PreToolUse", "type": "command", "command": "touch later"},
    ]));
    assert_has(attempt(&world, &world.session(), run("ls")).1, "hook `gate`");
    assert!(!world.exists("later"));

    world.set_env("CHATCLI_HOOKS_ENABLED", "false");
    assert_lacks(attempt(&world, &world.session(), run("ls")).1, "hook");
}

#[test]
fn a_notification_hook_hears_of_a_dialog() {
    let hook = json!({"event": "Notification", "type": "command", "command": "touch told"});
    let world = user_with(&json!([hook]));
    let session = world.session();
    attempt(&world, &session, run("until [ -e told ]; do sleep 0.02; done; touch ran"));
    assert!(world.exists("ran"));
}
