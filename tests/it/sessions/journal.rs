//! The steps of a running turn, which are added to a journal and survive a crash.

use super::*;

fn journal(id: &str) -> String {
    format!("~/.chatcli/sessions/mcp-{id}.step")
}

/// Starts a turn in a large thread, and returns once two of its steps have reached the journal in
/// separate writes. The turn ends when the gate is released.
fn two_steps_into_a_turn(world: &World) -> (Session, Running, Gate) {
    let session = world.session();
    session.ask(&"long ".repeat(4_000));
    let saved_before = world.read(autosave(&session.id));
    let second = Gate::new();
    let last = Gate::new();
    world.model.script([
        say("First step.").call("list_directory", json!({})),
        say("Second step.").call("list_directory", json!({"dir": "."})).after(&second),
        say("Done.").after(&last),
    ]);
    let running = session.begin("Go");
    let path = journal(&session.id);
    let has = |text: &str| world.exists(&path) && world.read(&path).contains(text);
    eventually("the first step", || has("First step."));
    second.release();
    eventually("the second step", || has("Second step."));
    assert_eq!(world.read(&path).matches("First step.").count(), 1);
    assert_eq!(world.read(autosave(&session.id)), saved_before);
    (session, running, last)
}

#[test]
fn each_step_is_written_once_and_the_file_is_current_at_the_response() {
    let world = echoing();
    let (session, running, last) = two_steps_into_a_turn(&world);
    last.release();
    running.finish();
    assert_has(world.read(autosave(&session.id)), "Done.");
    assert!(!world.exists(journal(&session.id)));
}

#[test]
fn a_crash_keeps_the_steps_that_were_written_whole() {
    let world = echoing();
    let (crashed, _running, _last) = two_steps_into_a_turn(&world);
    crashed.process().kill();
    let path = journal(&crashed.id);
    let whole = world.read(&path);
    assert_has(world.agent().load(&crashed.id).1.text(), "First step.Second step.");

    world.write(&path, &whole[..whole.find("Second step.").unwrap()]);
    let (session, replay) = world.agent().load(&crashed.id);
    assert!(replay.text().ends_with("First step."));
    session.ask("/help");
    assert_has(world.read(autosave(&session.id)), "First step.");

    // A journal that outlived the write which replaced it belongs to no file.
    session.ask("later");
    world.write(&path, whole);
    assert!(world.agent().load(&crashed.id).1.text().ends_with("re: later"));
}
