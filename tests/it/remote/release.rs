//! Sessions that a server releases once their clients have left.

use super::*;

const RELEASED: &str = "released an abandoned session";

fn impatient_world() -> World {
    World::new().env("CHATCLI_ACP_LINGER", "100ms")
}

fn wait_for_log(world: &World, line: &str) {
    eventually(line, || {
        std::fs::read_to_string(world.path("~/.chatcli/app.log"))
            .is_ok_and(|log| log.contains(line))
    });
}

#[test]
fn an_abandoned_session_is_closed_and_loads_again_while_an_attended_one_stays() {
    let world = impatient_world();
    world.model.script([say("Noted."), say("Still here."), say("Back.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let attended = server.agent().session();
    let left = server.agent().session();
    left.ask("Remember 42");
    left.close();
    wait_for_log(&world, RELEASED);

    let refused =
        attended.request("session/set_mode", json!({"sessionId": left.id, "modeId": "chat"}));
    assert_eq!(refused.unwrap_err().code, -32002);
    assert_eq!(attended.ask("And you?"), "Still here.");
    let (loaded, replay) = server.agent().load(&left.id);
    assert_eq!(replay.text(), "Noted.");
    assert_eq!(loaded.ask("Again"), "Back.");
    assert_has(world.model.last().text(), "Remember 42");
}

#[test]
fn an_unused_session_that_was_released_loads_again_in_its_mode() {
    let world = impatient_world();
    let server = world.listen(&["--listen", BOTH[0]]);
    let left = server.agent().session();
    left.set_mode("chat");
    left.close();
    wait_for_log(&world, RELEASED);
    assert_eq!(server.agent().load(&left.id).0.opened["modes"]["currentModeId"], "chat");
}

#[test]
fn a_session_that_is_not_saved_is_not_released() {
    let world = impatient_world().env("CHATCLI_SESSION_AUTOSAVE", "false");
    world.model.script([say("Noted.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let left = server.agent().session();
    left.ask("Remember 42");
    left.close();
    wait_for_log(&world, "stays open");
    assert_eq!(server.agent().load(&left.id).1.text(), "Noted.");
}

#[test]
fn a_session_whose_last_save_failed_is_not_released() {
    let world = impatient_world();
    world.model.script([say("One."), say("Two.")]);
    let server = world.listen(&["--listen", BOTH[0]]);
    let left = server.agent().session();
    left.ask("first");
    let autosave = format!("~/.chatcli/sessions/mcp-{}.json", left.id);
    let whole = world.read(&autosave);
    world.write(&autosave, &whole[..whole.len() - 20]);
    assert_has(left.ask("second"), "could not be saved");
    left.close();
    wait_for_log(&world, "stays open");
    assert_has(server.agent().load(&left.id).1.text(), "Two.");
}
