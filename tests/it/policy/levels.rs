//! Approval levels: how one is chosen and kept, what each lets through, and the plan's dialog.

use super::*;

fn picker(options: &Value) -> &Value {
    array(options).iter().find(|option| option["id"] == "approval").unwrap()
}

fn pick(session: &Session, level: &str) -> Result<Value, RpcError> {
    session.method("session/set_config_option", json!({"configId": "approval", "value": level}))
}

#[test]
fn the_picker_describes_each_level_and_follows_the_command() {
    let world = World::new();
    let session = refusing(&world);
    let reply = pick(&session, "edits").unwrap();
    let shown = picker(&reply["configOptions"]);
    assert_eq!(shown["currentValue"], "edits");
    assert!(array(&shown["options"]).iter().all(|entry| entry["description"].is_string()));
    assert!(pick(&session, "wild").is_err());

    let running = session.begin("/policy mode auto");
    running.wait_update("config_option_update", |update| {
        picker(&update["configOptions"])["currentValue"] == "auto"
    });
    running.finish();
}

#[test]
fn edits_lets_changes_inside_the_project_through_and_nothing_else() {
    let world = world_with(&["ask @coder write --file deploy/"]);
    world.write(".gitignore", "data.db\n");
    world.write("data.db", "rows");
    let session = refusing(&world);
    session.ask("/policy mode edits");
    let delete = |file| call("delete_file", json!({"file": file}));
    assert_eq!(verdict(&world, &session, write("a")), "allow");
    assert_eq!(verdict(&world, &session, delete("a")), "allow");
    let asked =
        [write("deploy/a"), write("../a"), write(".env"), run("touch b"), delete("data.db")];
    for (index, call) in asked.into_iter().enumerate() {
        assert_eq!(verdict(&world, &session, call), "ask", "call {index}");
    }
}

#[test]
fn plan_refuses_all_but_reading_whatever_the_rules_allow() {
    let world = world_with(&["allow "]);
    world.write("a", "content");
    let session = world.session();
    session.choose("plan");
    session.ask("/plan");
    let remember = call("memory", json!({"cmd": "remember", "content": "a fact"}));
    for refused in [write("b"), run("touch b"), run("pytest --version"), remember] {
        let turn = attempt(&world, &session, refused);
        assert_has(world.model.last().last_result(), "only what reads");
        assert_eq!(turn.dialogs().len(), 1, "only the plan's own dialog is shown");
    }
    for allowed in [read("a"), run("cat a")] {
        attempt(&world, &session, allowed);
        assert_has(world.model.last().last_result(), "content");
    }
    assert!(!world.exists("b"));
}

#[test]
fn an_approved_plan_is_carried_out_in_the_same_turn_on_the_same_prefix() {
    let world = World::new();
    let session = world.session();
    session.choose("edits");
    world.model.script([say("I would write a."), write("a"), say("Done.")]);
    let turn = session.prompt("/plan add a file");
    assert_eq!(turn.dialogs().len(), 1);
    assert_eq!(turn.dialogs()[0]["toolCall"]["kind"], "switch_mode");
    // A client that has one key for all buttons that accept presses the last of them.
    assert!(options(&turn).ends_with(&["edits", "auto", "interactive", "plan"]));
    assert!(world.exists("a"));
    assert_has(session.ask("/policy"), "**edits**");

    let [planning, working] = [0, 1].map(|index| world.model.request(index).body.clone());
    assert_has(planning.to_string(), "add a file");
    assert_eq!(planning["tools"], working["tools"]);
    assert!(array(&working["messages"]).starts_with(array(&planning["messages"])));
}

#[test]
fn the_level_and_allowed_prefixes_are_saved_with_the_thread() {
    let world = World::new();
    let session = refusing(&world);
    session.ask("/policy mode edits");
    session.ask("/policy allow touch");
    attempt(&world, &session, write("a"));
    let (session, _) = world.agent().load(&session.id);
    assert_eq!(picker(&session.opened["configOptions"])["currentValue"], "edits");
    assert_has(session.ask("/policy explain touch b"), "**allow**");
}

#[test]
fn the_default_level_comes_from_the_user_and_never_from_a_clone() {
    let world = World::new();
    world.write(".env", "CHATCLI_POLICY_MODE=auto\n");
    assert_verdicts(&world, "ask", &["touch a"]);
    world.set_env("CHATCLI_POLICY_MODE", "Auto");
    assert_verdicts(&world, "allow", &["touch a"]);
    assert_has(world.run(&["policy", "check", "--approval", "plan", "touch a"]).ok(), "deny");
}

#[test]
fn a_single_turn_takes_its_level_from_the_flag() {
    let world = World::new();
    world.model.script([write("a"), say("Done.")]);
    world.run(&["-p", "Go on", "--approval", "edits"]).ok();
    assert!(world.exists("a"));
}

#[test]
fn after_a_few_dialogs_the_user_is_told_once_how_to_have_fewer() {
    let world = World::new();
    let session = refusing(&world);
    let is_told = |_| attempt(&world, &session, run("touch a")).text().contains("/policy mode");
    assert_eq!(Vec::from_iter((0..6).map(is_told)), [false, false, false, false, true, false]);
}
