//! `delegate_subagent`, and steering of a running turn.

use crate::support::*;

fn delegate(read_only: bool) -> Reply {
    call("delegate_subagent", json!({"prompt": "Look at a.txt", "read_only": read_only}))
}

fn write() -> Reply {
    call("write_file", json!({"file": "b.txt", "content": "b"}))
}

fn steer(session: &Session, text: &str) -> Value {
    session
        .method("_session/steering", json!({"prompt": [{"type": "text", "text": text}]}))
        .unwrap()["outcome"]
        .clone()
}

#[test]
fn a_child_has_its_own_context_only_reads_and_reports_back() {
    let world = World::new();
    world.write("a.txt", "marmalade");
    world.model.script([
        delegate(true),
        call("read_file", json!({"file": "a.txt"})),
        write(),
        say("It is jam."),
        say("Jam."),
    ]);
    let turn = world.session().prompt("parent's words");
    let (child, parent) = (world.model.request(3), world.model.last());
    assert_lacks(child.text(), "parent's words");
    assert_has(child.last_result(), "no tool named `write_file`");
    assert!(child.tool("delegate_subagent").is_none() && !world.exists("b.txt"));
    assert_eq!((parent.results(), turn.text().as_str()), (vec!["It is jam."], "Jam."));
    assert_lacks(parent.text(), "marmalade");
    assert_eq!(turn.statuses(), ["completed", "completed", "failed"]);
}

#[test]
fn a_childs_edit_is_asked_about_and_stop_ends_the_child() {
    let world = World::new();
    world.model.script([delegate(false), write(), say("Half").hang(), say("Here.")]);
    let session = world.session();
    let running = session.begin("go");
    running.wait_update("agent_thought_chunk", |_| true);
    let turn = running.cancel();
    assert_eq!((turn.stop(), world.read("b.txt").as_str()), ("cancelled", "b"));
    assert_eq!(turn.dialogs()[1]["toolCall"]["content"][0]["type"], "diff");
    assert_eq!(session.ask("still there?"), "Here.");
}

#[test]
fn steering_joins_the_turn_even_during_its_last_reply() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("Red.").hold(&gate), say("Blue.")]);
    let session = world.session();
    assert_eq!(steer(&session, "too early"), "promptRequired");
    let running = session.begin("paint it");
    gate.wait_reached();
    assert_eq!(steer(&session, "make it blue"), "injected");
    gate.release();
    assert_eq!(running.finish().text(), "Red.\n\nBlue.");
    assert_eq!(world.model.last().user_texts(), ["paint it", "make it blue"]);
    assert_eq!(steer(&session, "too late"), "promptRequired");
}

#[test]
fn steering_that_a_stopped_turn_never_heard_is_kept() {
    let world = World::new();
    world.model.script([say("Red").hang(), say("Blue.")]);
    let session = world.session();
    let running = session.begin("paint it");
    running.wait_text("Red");
    assert_eq!(steer(&session, "make it blue"), "injected");
    running.cancel();
    session.ask("go on");
    assert_has(world.model.last().text(), "make it blue");
}
