//! How a call is shown before it runs.

use crate::support::*;

fn write(file: &str) -> Reply {
    call("write_file", json!({"file": file, "content": "x"}))
}

#[test]
fn a_call_is_shown_while_its_reply_still_arrives_and_then_runs_as_that_very_call() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([write("a").hold(&gate), say("Done.")]);
    let running = world.session().begin("go");
    let early = running.wait_update("tool_call", |_| true);
    assert_eq!((string(&early["title"]), string(&early["status"])), ("Write a", "pending"));
    gate.release();
    let turn = running.finish();
    assert_eq!(turn.updates("tool_call").len(), 1);
    assert_eq!((&*turn.call().title, &*turn.call().status), ("Writing: a", "completed"));
}

#[test]
fn a_call_that_was_shown_and_never_runs_is_closed() {
    let world = World::new();
    world.model.script([write("a").hang()]);
    let running = world.session().begin("go");
    let early = running.wait_update("tool_call", |_| true);
    assert_eq!((string(&early["name"]), string(&early["kind"])), ("write_file", "edit"));
    let call = running.cancel().call();
    assert_eq!((&*call.status, &*call.text), ("failed", "Not run."));
}

#[test]
fn a_title_survives_markdown() {
    let world = World::new();
    let search = json!({"term": "a*b*"});
    world.model.script([
        write("pkg/__init__.py").call("search_files", search),
        write("a_b"),
        say("Done."),
    ]);
    let session = world.session();
    for turn in [session.prompt("go"), world.agent().load(&session.id).1] {
        let titles: Vec<_> = turn.calls().into_iter().map(|call| call.title).collect();
        assert_eq!(titles, ["Writing: `pkg/__init__.py`", "Searching: `a*b*`", "Writing: a_b"]);
    }
}

#[test]
fn a_command_is_its_own_title_in_its_dialog_too() {
    let world = World::new();
    let line = "touch __a__ *.txt";
    world.model.script([call("run_command", json!({"cmd": line})), say("Done.")]);
    let turn = world.session().prompt("go");
    assert_eq!(turn.dialogs()[0]["toolCall"]["title"], line);
    assert_eq!(turn.call().title, line);
    assert_has(turn.dialog_reason(), "may change things");
}
