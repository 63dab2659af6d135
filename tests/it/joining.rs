//! `session/load` in the middle of a turn.

use crate::support::*;

/// What was said, by whom, in order.
fn said(replay: &Turn) -> String {
    let chunks = replay.all_updates().filter_map(|update| match string(&update["sessionUpdate"]) {
        "user_message_chunk" => Some(format!("<{}>", string(&update["content"]["text"]).trim())),
        "agent_message_chunk" => Some(string(&update["content"]["text"]).trim().to_owned()),
        _ => None,
    });
    chunks.collect()
}

#[test]
fn steering_and_a_reply_in_progress_are_replayed_once() {
    for transport in [Transport::Pipes, Transport::WebSocket] {
        let (world, steered, loaded) = (World::new(), Gate::new(), Gate::new());
        world.model.script([say("Red.").hold(&steered), say("Bl").hold(&loaded).text("ue.")]);
        let session = world.start(transport).initialized(json!({})).session();
        let running = session.begin("Paint");
        running.wait_text("Red.");
        let steering = json!({"prompt": [{"type": "text", "text": "In blue"}]});
        session.method("_session/steering", steering).unwrap();
        steered.release();
        running.wait_text("Bl");
        assert_eq!(said(&session.load(&session.id).1), "<Paint>Red.<In blue>Bl");
        loaded.release();
        running.finish();
        assert_eq!(said(&session.load(&session.id).1), "<Paint>Red.<In blue>Blue.");
    }
}

#[test]
fn a_prompt_that_waits_for_the_lock_is_replayed() {
    let world = World::new();
    world.model.script([say("Busy").hang()]);
    let client = world.agent();
    client.session().begin("Hold the lock").wait_text("Busy");
    let session = client.session();
    session.begin("Queued");
    assert_eq!(said(&client.load(&session.id).1), "<Queued>");
}

#[test]
fn a_compaction_in_the_turn_leaves_no_gap_or_repeat() {
    let world = World::new();
    world.model.otherwise(|_| say("Short."));
    let session = world.session();
    for turn in 0..4 {
        session.ask(&format!("Turn {turn}: {}", "words ".repeat(500)));
    }
    let overflow = fail(400, "prompt is too long: 9 tokens > 8 maximum");
    world.model.script([overflow, say("The gist."), say("Going").hang()]);
    session.begin("Last").wait_text("Going");
    let said = said(&session.load(&session.id).1);
    let counts =
        ["<Turn", "Short.", "<Last>", "Going", "gist"].map(|part| said.matches(part).count());
    assert_eq!(counts, [4, 4, 1, 1, 0]);
}
