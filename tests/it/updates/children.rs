//! Subagents as child sessions.

use super::{each, every_addition, modern};
use crate::support::*;

fn delegate(read_only: bool) -> Reply {
    let task = json!({"prompt": "Look at a", "description": "Looking", "read_only": read_only});
    call("delegate_subagent", task)
}

fn write() -> Reply {
    call("write_file", json!({"file": "b", "content": "b"}))
}

/// The frames that name this session.
fn part_of(frames: &[Value], session: &Value) -> Turn {
    let own = frames.iter().filter(|frame| frame["params"]["sessionId"] == *session);
    Turn { frames: own.cloned().collect(), outcome: Ok(Value::Null) }
}

fn child_id(parent: &Turn) -> &Value {
    &parent.updates("subagent_update")[0]["sessionId"]
}

fn states(parent: &Turn) -> Vec<&str> {
    let states = each(parent, "subagent_update", "state").into_iter();
    states.map(|state| string(state.get("stopReason").unwrap_or(&state["state"]))).collect()
}

#[test]
fn a_child_has_its_own_calls_dialogs_and_words_and_comes_back_in_a_replay() {
    let world = World::new();
    world.model.script([delegate(false), write(), say("Report."), say("Done.")]);
    let session = modern(&world).session();
    let parent = session.prompt("go");
    let child = part_of(&session.frames(), child_id(&parent));
    assert_has(string(&parent.updates("subagent_update")[0]["title"]), "Looking");
    assert_eq!(states(&parent), ["running", "requires_action", "running", "end_turn"]);
    assert_eq!((parent.dialogs().len(), child.dialogs().len()), (1, 1));

    let (_, replay) = modern(&world).load(&session.id);
    let replayed_parent = part_of(&replay.frames, &json!(session.id));
    let replayed_child = part_of(&replay.frames, child_id(&parent));
    assert_eq!(states(&replayed_parent), ["end_turn"]);
    let report_id = |child: &Turn| child.updates("agent_message_chunk")[0]["messageId"].clone();
    assert_eq!(report_id(&child), report_id(&replayed_child));
    for (parent, child) in [(&parent, &child), (&replayed_parent, &replayed_child)] {
        assert_eq!((&*parent.text(), &*child.text()), ("Done.", "Report."));
        assert_eq!(child.updates("session_message")[0]["content"][0]["text"], "Look at a");
        assert_eq!((&*child.call().title, &*child.call().status), ("Writing: b", "completed"));
        let pointer = json!({"type": "session", "sessionId": child_id(parent)});
        assert_eq!(parent.call().json["content"][0], pointer);
    }

    let (_, plain) = world.agent().load(&session.id);
    assert_eq!(plain.call().json["content"][0]["type"], "content");
}

#[test]
fn stopping_a_child_leaves_its_parent_running_and_stopping_the_parent_ends_both() {
    for (stops_child, parents_end) in [(true, "end_turn"), (false, "cancelled")] {
        let (world, gate) = (World::new(), Gate::new());
        world.model.script([delegate(true), say("Half").hold(&gate), say("Without it, then.")]);
        let session = modern(&world).session();
        let running = session.begin("go");
        let announced = running.wait_update("subagent_update", |_| true);
        assert_eq!(announced["capabilities"], json!({"cancel": {}}));
        gate.wait_reached();
        let target = if stops_child { string(&announced["sessionId"]) } else { &session.id };
        session.notify("session/cancel", json!({"sessionId": target}));
        let turn = running.finish();
        assert_eq!((turn.stop(), states(&turn)), (parents_end, vec!["running", "cancelled"]));
        gate.wait_abandoned();
        if stops_child {
            assert_has(world.model.last().last_result(), "user stopped");
        }
        world.model.clear_script();
    }
}

#[test]
fn a_child_that_fails_says_why() {
    let world = World::new();
    world.model.script([delegate(true), fail(404, "THE-CAUSE"), say("Done.")]);
    let turn = modern(&world).session().prompt("go");
    assert_eq!(states(&turn), ["running", "error"]);
    assert_has(each(&turn, "subagent_update", "state")[1]["error"].to_string(), "THE-CAUSE");
}

#[test]
fn a_client_that_takes_the_turn_over_is_sent_only_what_it_understands() {
    let (world, gate) = (World::new(), Gate::new());
    world.write("a", "a");
    let read = call("read_file", json!({"file": "a"}));
    world.model.script([delegate(true), read, say("Rep").hold(&gate).text("ort."), say("Done.")]);
    let server = world.listen(&["--listen", "ws://127.0.0.1:0"]);
    let first = server.connect(&server.urls[0]).initialized(every_addition()).session();
    let running = first.begin("go");
    gate.wait_reached();

    let (_, same_kind) =
        server.connect(&server.urls[0]).initialized(every_addition()).load(&first.id);
    assert_eq!(part_of(&same_kind.frames, child_id(&same_kind)).call().status, "completed");
    let (plain, _) = server.agent().load(&first.id);
    gate.release();
    assert_eq!(states(&running.finish()), ["running", "unknown"]);
    plain.wait("the turn's end", |frame| frame["method"] == "_session/turn_ended");
    let frames = plain.frames();
    let mut addressed = frames.iter().filter_map(|frame| frame["params"].get("sessionId"));
    assert!(addressed.all(|id| *id == first.id), "{frames:#?}");
    assert_eq!(part_of(&frames, &json!(first.id)).text().trim(), "Done.");
}
