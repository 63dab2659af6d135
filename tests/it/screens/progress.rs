//! Questions with buttons, and what a park shows.

use crate::support::*;

fn colour() -> Value {
    json!({"question": "Which colour?", "options": ["Red", {"label": "Blue", "description": "Calm"}]})
}

#[test]
fn without_forms_each_question_with_few_choices_gets_buttons() {
    let world = World::new();
    let size = json!({"question": "Which size?", "options": ["Small", "Large"]});
    world.model.script([call("ask_user", json!({"questions": [colour(), size]})), say("Thanks.")]);
    let session = world.session();
    session.choose("choice-2");
    let turn = session.prompt("Ask me");
    let dialog = turn.dialogs()[0];
    let labels: Vec<_> = array(&dialog["options"]).iter().map(|it| string(&it["name"])).collect();
    assert_eq!(labels, ["Red", "Blue", "Answer in my own words"]);
    assert_has(dialog["toolCall"].to_string(), "Blue: Calm");
    assert_lacks(dialog["toolCall"]["content"].to_string(), "Which colour?");
    assert_eq!(turn.dialogs()[1]["toolCall"]["content"], json!([]));
    assert_eq!(turn.statuses(), ["completed"]);
    let heard = "Which colour?\nAnswer: Blue\n\nWhich size?\nAnswer: Large";
    assert_eq!(world.model.last().last_result(), heard);
}

#[test]
fn a_client_that_merges_buttons_is_asked_in_the_chat() {
    let world = World::new();
    world.model.script([call("ask_user", json!({"questions": [colour()]}))]);
    let agent = world.start(Transport::Pipes);
    agent.call("initialize", json!({"clientInfo": {"name": "CodeCompanion.nvim"}}));
    let turn = agent.session().prompt("Ask me");
    assert!(turn.dialogs().is_empty());
    assert_has(turn.text(), "Which colour?\n\n1. Red");
}

#[test]
fn what_buttons_do_not_answer_goes_to_the_chat() {
    let several = json!({"question": "Which parts?", "options": ["a", "b"], "multiSelect": true});
    let ask = |answer: fn() -> Answer| {
        let world = World::new();
        world
            .model
            .script([call("ask_user", json!({"questions": [colour(), several]})), say("Ok.")]);
        let session = world.session();
        session.on_permission(move |_| answer());
        let turn = session.prompt("Ask me");
        assert_eq!((turn.dialogs().len(), world.model.count()), (1, 1));
        assert_has(turn.text(), "Which parts?");
        session.ask("both");
        (turn.text(), world.model.last().text())
    };
    for answer in [|| Answer::choose("in-words"), Answer::dismiss, Answer::unsupported] {
        let (shown, heard) = ask(answer);
        assert_has(shown, "Which colour?\n\n1. Red");
        assert_lacks(heard, "Answer: ");
    }
    let (shown, heard) = ask(|| Answer::choose("choice-1"));
    assert_lacks(shown, "Which colour?");
    assert_has(heard, "Answer: Red");
}

#[test]
fn an_open_question_is_shown_again_after_a_reload() {
    let world = World::new();
    world.model.script([call("ask_user", json!({"questions": ["Why?", colour()]}))]);
    let session = world.session();
    let asked = session.ask("Ask me");
    assert_has(&asked, "Why?\n\nWhich colour?\n\n1. Red");
    session.quit();
    assert_eq!(world.agent().load(&session.id).1.text(), asked);
}

#[test]
fn each_check_of_a_park_is_in_its_title() {
    let world = World::new().env("CHATCLI_PARK_MIN_INTERVAL", "10ms");
    let third_time = "echo >> tries; test $(wc -l < tries) = 3";
    let park =
        json!({"cmd": "for_cmd", "command": third_time, "interval": "10ms", "deadline": "1m"});
    world.model.script([call("park", park), say("Up.")]);
    let turn = world.session().prompt("watch");
    let updates = turn.updates("tool_call_update");
    let titles: Vec<_> = updates.iter().filter_map(|update| update["title"].as_str()).collect();
    let [.., first, second, last] = titles[..] else { panic!("{titles:?}") };
    assert!(first.starts_with("Check 1, exit code 1"), "{first}");
    assert!(second.starts_with("Check 2, exit code 1"), "{second}");
    assert!(last.starts_with("Polling cmd: "), "{last}");
}
