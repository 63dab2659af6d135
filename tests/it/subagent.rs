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
fn read_only_children_of_one_reply_run_together_and_their_thoughts_stay_whole() {
    let world = World::new();
    let gates = [Gate::new(), Gate::new()];
    world.model.script([call("delegate_subagent", json!({"prompt": "0"}))
        .call("delegate_subagent", json!({"prompt": "1"}))]);
    let held = gates.clone();
    world.model.otherwise(move |request| match request.last_user().parse::<usize>() {
        Ok(number) => say("Found ").hold(&held[number]).text(format!("{number}.")),
        Err(_) => say("Both."),
    });
    let running = world.session().begin("explore");
    gates.iter().for_each(Gate::wait_reached);
    gates.iter().rev().for_each(Gate::release);
    let thoughts = running.finish().thoughts();
    assert!(thoughts.contains("Found 0.") && thoughts.contains("Found 1."), "{thoughts}");
    assert_eq!(world.model.last().results(), ["Found 0.", "Found 1."]);
}

#[test]
fn what_a_child_has_read_the_parent_has_not() {
    let world = World::new();
    world.write("b.txt", "one\n");
    let read = || call("read_file", json!({"file": "b.txt"}));
    world.model.script([read(), say("Read.")]);
    let session = world.session();
    session.ask("read");
    world.write("b.txt", "one\nthe user's line\n");
    world.model.script([delegate(true), read(), say("A list."), write(), say("Done.")]);
    session.ask("go");
    assert_has(world.read("b.txt"), "the user's line");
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
