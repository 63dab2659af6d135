//! A reload shows what was there.

use super::{each, modern};
use crate::support::*;

fn todo() -> Reply {
    let todos = json!([
        {"description": "Look\nclosely", "status": "completed"},
        {"description": "Fix", "status": "in_progress"},
    ]);
    call("todo", json!({"todos": todos}))
}

fn message_ids<'a>(turn: &'a Turn, kind: &str) -> Vec<&'a Value> {
    let mut ids = each(turn, kind, "messageId");
    ids.dedup();
    ids
}

#[test]
fn messages_and_calls_keep_their_ids_and_names() {
    let world = World::new();
    world.write("a", "a");
    let read = think("Hm.").chunks(["Let me ", "look."]).call("Read", json!({"file": "a"}));
    world.model.script([read, say("Done.")]);
    let session = world.session();
    let live = session.prompt("go");
    let (_, replay) = world.agent().load(&session.id);
    for (kind, count) in [("agent_message_chunk", 2), ("agent_thought_chunk", 1)] {
        assert_eq!(message_ids(&live, kind).len(), count);
        assert_eq!(message_ids(&live, kind), message_ids(&replay, kind));
    }
    assert!(message_ids(&replay, "user_message_chunk")[0].is_string());
    assert_eq!(live.call().id, replay.call().id);
    for turn in [live, replay] {
        assert_eq!(turn.call().json["name"], "read_file");
    }
}

#[test]
fn the_plan_and_the_usage_come_back_in_the_form_that_the_client_takes() {
    let world = World::new();
    world.model.script([todo(), say("Done.")]);
    let session = modern(&world).session();
    let live = session.prompt("go");
    let plan = each(&live, "plan_update", "plan")[0];
    assert!(plan["type"] == "items" && live.updates("plan").is_empty());

    let (_, replay) = modern(&world).load(&session.id);
    assert_eq!(each(&replay, "plan_update", "plan"), [plan]);
    assert_eq!(replay.updates("usage_update"), [*live.updates("usage_update").last().unwrap()]);
    let (_, replay) = world.agent().load(&session.id);
    assert_eq!(each(&replay, "plan", "entries"), [&plan["entries"]]);
}

#[test]
fn the_text_of_a_plan_to_approve_is_a_plan_too() {
    let world = World::new();
    world.model.script([say("1. Do it.")]);
    let session = modern(&world).session();
    session.choose("plan");
    let live = session.prompt("/plan fix it");
    let (_, replay) = modern(&world).load(&session.id);
    let plan = json!({"type": "markdown", "planId": "proposal", "content": "1. Do it."});
    for turn in [live, replay] {
        assert_eq!(each(&turn, "plan_update", "plan"), [&plan]);
    }
}

#[test]
fn a_compaction_ends_in_one_of_three_ways_and_a_completed_one_is_replayed() {
    let world = World::new();
    world.model.script([say("a"), say("b"), say("c")]);
    let session = modern(&world).session();
    for prompt in ["one", "two", "three"] {
        session.ask(prompt);
    }
    let gate = Gate::new();
    world.model.script([fail(404, "no way"), say("Hm").hold(&gate), say("The gist.")]);
    let failed = session.prompt("/compact");
    assert_eq!(each(&failed, "compaction_update", "status"), ["in_progress", "failed"]);
    let running = session.begin("/compact");
    gate.wait_reached();
    let stopped = running.cancel();
    assert_eq!(each(&stopped, "compaction_update", "status"), ["in_progress", "cancelled"]);

    let live = session.prompt("/compact");
    let [begun, done] = live.updates("compaction_update")[..] else { panic!("{live:?}") };
    assert_eq!(begun["compactionId"], done["compactionId"]);
    assert_eq!(done["summary"][0]["text"], "The gist.");
    assert_eq!(modern(&world).load(&session.id).1.updates("compaction_update"), [done]);
    assert!(world.agent().load(&session.id).1.updates("compaction_update").is_empty());
}

#[test]
fn a_mention_stays_a_mention_and_out_of_the_title() {
    let world = World::new();
    world.model.script([say("Done.")]);
    let session = world.session();
    let uri = "file:///my%20code/a%20b.py";
    let live = session.prompt_blocks(json!([
        {"type": "resource", "resource": {"uri": uri, "text": "FILE_BODY"}},
        {"type": "text", "text": " explain this"},
    ]));
    assert_has(world.model.last().text(), "FILE_BODY");
    assert_eq!(each(&live, "session_info_update", "title"), ["explain this"]);

    let agent = world.agent();
    assert_eq!(agent.call("session/list", json!({}))["sessions"][0]["title"], "explain this");
    let (_, replay) = agent.load(&session.id);
    let link = json!({"type": "resource_link", "uri": uri, "name": "a b.py"});
    let words = json!({"type": "text", "text": " explain this"});
    assert_eq!(each(&replay, "user_message_chunk", "content"), [&link, &words]);
}

#[test]
fn a_prompt_that_is_tried_again_is_sent_and_replayed_once() {
    for prompt in ["FIX-IT", "/plan FIX-IT"] {
        let world = World::new();
        world.model.script([fail(401, "no"), fail(404, "no"), say("Done.")]);
        let session = world.session();
        session.choose("plan");
        for _ in 0..2 {
            session.prompt(prompt).error();
        }
        session.ask(prompt);
        assert_eq!(world.model.last().text().matches("FIX-IT").count(), 1);
        assert_eq!(world.agent().load(&session.id).1.user_text().matches("FIX-IT").count(), 1);
    }
}

#[test]
fn a_mention_in_a_correction_stays_a_mention() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("Red.").hold(&gate), say("Blue.")]);
    let session = world.session();
    let running = session.begin("Paint");
    gate.wait_reached();
    let mention =
        json!({"type": "resource", "resource": {"uri": "file:///a", "text": "FILE_BODY"}});
    session.method("_session/steering", json!({"prompt": [mention]})).unwrap();
    gate.release();
    running.finish();
    assert_has(world.model.last().text(), "FILE_BODY");
    let (_, replay) = world.agent().load(&session.id);
    assert_eq!(each(&replay, "user_message_chunk", "content")[1]["uri"], "file:///a");
}

#[test]
fn why_a_turn_stopped_comes_back_under_its_id() {
    let read = |file: &str| call("read_file", json!({"file": file}));
    for (replies, words) in [
        (["a", "b", "c", "d"].map(read).into(), "Stopped at the limit"),
        (vec![read("a"), read("a"), read("a"), read("a")], "Stopped: the model repeated"),
        (vec![say("Half").finish(Finish::Length)], "reached the output limit"),
        (vec![read("a"), say("")], "without a closing message"),
    ] {
        let world = World::new().env("CHATCLI_AGENT_PLUGIN_MAX_TURNS", "4");
        world.model.script(replies);
        let session = modern(&world).session();
        let live = session.prompt("go");
        let (_, replay) = modern(&world).load(&session.id);
        assert_has(replay.text(), words);
        let kind = "agent_message_chunk";
        assert_eq!(message_ids(&live, kind), message_ids(&replay, kind), "{words}");
    }
}
