//! Warnings, and the reasons for which nothing happens.

use super::{each, modern};
use crate::support::*;

fn with_broken_server() -> Value {
    json!({"mcpServers": [{"name": "gone", "command": "/no/such", "args": [], "env": []}]})
}

#[test]
fn a_warning_is_a_notice_only_for_a_client_that_has_those() {
    let world = World::new();
    world.model.script([say("Done."), say("Done.")]);
    let turn = modern(&world).session_with(with_broken_server()).prompt("go");
    let notice = turn.updates("notice")[0];
    assert_has(string(&notice["title"]), "gone");
    assert_eq!((string(&notice["severity"]), &*turn.text()), ("warning", "Done."));

    let text = world.agent().session_with(with_broken_server()).ask("go");
    assert!(text.starts_with("⚠️ ") && text.ends_with("\n\nDone."), "{text}");
}

#[test]
fn a_warning_that_needs_the_user_to_act_stays_a_message() {
    let world = World::new().env("CHATCLI_ACP_RUN_LOCK", "sideways");
    world.model.script([say("Done.")]);
    let turn = modern(&world).session().prompt("go");
    assert_has(turn.text(), "CHATCLI_ACP_RUN_LOCK");
    assert!(turn.updates("notice").is_empty());
}

#[test]
fn a_reply_that_starts_again_is_another_message() {
    let world = World::new();
    world.model.script([say("Half").cut(), say("Whole.")]);
    let turn = modern(&world).session().prompt("go");
    assert_has(turn.updates("notice")[0].to_string(), "starts again");
    assert_eq!(turn.text(), "Half\n\nWhole.");
    let ids = each(&turn, "agent_message_chunk", "messageId");
    assert_ne!(ids.first(), ids.last());
}

#[test]
fn a_missing_or_refused_key_is_explained_in_the_thread() {
    let world = World::new();
    world.model.script([fail(401, "THE-CAUSE")]);
    let turn = modern(&world).session().prompt("go");
    assert_eq!(turn.error().code, -32000);
    assert_has(turn.text(), "THE-CAUSE");

    let turn = World::bare().session().prompt("go");
    assert_eq!(turn.error().code, -32000);
    assert_has(turn.text(), "chatcli auth login");
}

#[test]
fn a_thread_that_waits_for_another_says_so() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("First.").hold(&gate), say("Second.")]);
    let agent = modern(&world);
    let first = agent.session().begin("one");
    gate.wait_reached();
    let second = agent.session().begin("two");
    assert_has(string(&second.wait_update("notice", |_| true)["title"]), "another thread");
    gate.release();
    assert!(first.finish().updates("notice").is_empty());
    assert_eq!(second.finish().text(), "Second.");
}

#[test]
fn a_thread_that_goes_on_in_another_project_tells_the_user_and_the_model_once() {
    let world = World::new();
    world.write("../other/file", "");
    world.model.script([say("One."), say("Two."), say("Three.")]);
    let first = world.session();
    first.ask("hello");
    first.quit();

    let client = world.agent();
    let params = json!({"sessionId": first.id, "cwd": world.root.join("other"), "mcpServers": []});
    let opened = client.call("session/load", params);
    let session = Session { id: first.id.clone(), opened, client };
    world.model.allow_new_beginning();
    let project = world.project.display();
    assert_has(session.ask("go on"), format!("was last used in `{project}`"));
    assert_has(&world.model.last().system, format!("another working directory, {project}"));
    assert_eq!(session.ask("more"), "Three.");
}

#[test]
fn a_directory_that_is_gone_gives_way_to_the_saved_one() {
    let world = World::new();
    world.model.script([say("One."), say("Two.")]);
    let first = world.session();
    first.ask("hello");
    first.quit();

    let client = world.agent();
    let params = json!({"sessionId": first.id, "cwd": world.root.join("gone"), "mcpServers": []});
    let opened = client.call("session/load", params);
    let text = Session { id: first.id.clone(), opened, client }.ask("go on");
    assert_has(
        &text,
        format!("does not exist, so this thread goes on in `{}`", world.project.display()),
    );
    assert_lacks(text, "was last used in");
}

#[test]
fn the_response_says_that_a_command_failed() {
    let session = World::new().session();
    let meta = |text| session.prompt(text).outcome.unwrap()["_meta"].clone();
    for failing in ["/exit", "/session load nope", "/session nonsense"] {
        assert_eq!(meta(failing), json!({"chatcli": {"commandFailed": true}}), "{failing}");
    }
    assert_eq!(meta("/help"), Value::Null);
}
