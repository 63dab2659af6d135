//! Hooks at a prompt, at the end of a turn, at a compaction, and when a session starts and ends.

use super::*;

#[test]
fn a_prompt_can_be_dropped_or_added_to() {
    let guard =
        "if grep -q password; then echo 'it has a password' >&2; exit 2; fi; echo BRANCH-MAIN";
    let world = project_with(&settings("UserPromptSubmit", "", command(guard)));
    let session = world.session();
    assert_has(session.ask("My password is x"), "it has a password");
    assert_eq!(world.model.count(), 0);
    world.model.script([say("Hello.")]);
    session.ask("Hi");
    assert_has(world.model.last().text(), "BRANCH-MAIN");
    assert_lacks(world.model.last().text(), "My password");
}

#[test]
fn a_stop_hook_sends_the_model_back_within_the_step_limit() {
    let world = project_with(&settings(
        "Stop",
        "",
        command("cat >> ../inputs; [ -e fixed ] || { echo 'tests fail' >&2; exit 2; }"),
    ));
    world.model.script([say("First."), write("fixed", "x"), say("Second.")]);
    assert_eq!(world.session().prompt("Fix it").stop(), "end_turn");
    assert_has(world.model.request(1).last_user(), "tests fail");
    let seen: Vec<_> = inputs(&world)
        .iter()
        .map(|input| json!([input["stop_hook_active"], input["last_assistant_message"]]))
        .collect();
    assert_eq!(seen, [json!([false, "First."]), json!([true, "Second."])]);

    let world = project_with(&settings("Stop", "", command("exit 2")))
        .env("CHATCLI_AGENT_PLUGIN_MAX_TURNS", "4");
    world.model.otherwise(|_| say("Done."));
    assert_eq!(
        (world.session().prompt("Go").stop(), world.model.count()),
        ("max_turn_requests", 4)
    );
}

#[test]
fn a_subagent_meets_its_own_stop_hook() {
    let world = project_with(&settings("SubagentStop", "", recording()));
    world.model.script([
        call("delegate_subagent", json!({"prompt": "Look"})),
        say("Seen."),
        say("Done."),
    ]);
    world.session().prompt("Go");
    let seen: Vec<_> =
        inputs(&world).iter().map(|input| input["last_assistant_message"].clone()).collect();
    assert_eq!(seen, ["Seen."]);
}

#[test]
fn a_sessions_life_is_told_from_its_first_prompt_to_its_end() {
    let each = json!([{"hooks": [command("cat >> ../inputs; echo FROM-HOOK")]}]);
    let hooks =
        json!({"SessionStart": each, "SessionEnd": each, "PreCompact": each, "PostCompact": each});
    let world = project_with(&json!({"hooks": hooks}));
    world.model.otherwise(|_| say("Words. ".repeat(50)));
    let session = world.session();
    assert!(inputs(&world).is_empty());
    for _ in 0..4 {
        session.ask("Hi");
    }
    assert_eq!(world.model.last().text().matches("FROM-HOOK").count(), 1);
    session.ask("/compact");
    session.ask("/newsession");
    session.ask("Hi");
    session.quit();
    let told = |input: &Value| {
        let detail = ["source", "trigger", "reason"].map(|key| string(&input[key])).concat();
        format!("{} {detail}", string(&input["hook_event_name"]))
    };
    assert_eq!(
        inputs(&world).iter().map(told).collect::<Vec<_>>(),
        [
            "SessionStart startup",
            "PreCompact manual",
            "PostCompact manual",
            "SessionStart compact",
            "SessionStart clear",
            "SessionEnd other"
        ]
    );
}

#[test]
fn a_hook_marked_once_runs_once_and_two_alike_run_as_one() {
    let once = json!({"type": "command", "command": "echo >> ../once", "once": true});
    let twice = command("echo >> ../each");
    let world =
        project_with(&json!({"hooks": {"UserPromptSubmit": [{"hooks": [once, twice, twice]}]}}));
    world.model.otherwise(|_| say("Hello."));
    let session = world.session();
    session.ask("One");
    session.ask("Two");
    assert_eq!((world.read("../once").len(), world.read("../each").len()), (1, 2));
}
