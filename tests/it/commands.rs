//! The command registry and routing.

use crate::support::*;

fn advertised(session: &Session) -> Vec<Value> {
    array(&session.wait_update("available_commands_update")["availableCommands"]).to_vec()
}

#[test]
fn every_advertised_command_and_hinted_subcommand_answers() {
    let world = World::new();
    world.model.otherwise(|_| say("An answer."));
    let session = world.session();
    for command in advertised(&session) {
        let name = string(&command["name"]);
        let hinted = string(&command["input"]["hint"]).split(" | ");
        for word in hinted.filter(|word| word.starts_with(char::is_alphabetic)).chain([""]) {
            let answer = session.ask(&format!("/{name} {word}")).to_lowercase();
            let refused = ["unknown command", "unknown subcommand", "not available"]
                .iter()
                .any(|refusal| answer.contains(refusal));
            assert!(
                !answer.is_empty() && !refused && (answer != "an answer." || name == "init"),
                "/{name} {word}: {answer}"
            );
        }
    }
}

/// To write the page again, run this test with `UPDATE_DOCS=1`.
#[test]
fn the_manual_lists_every_form_of_every_command() {
    let world = World::new();
    let session = world.session();
    let mut reference = String::new();
    for command in advertised(&session) {
        let name = string(&command["name"]);
        // The words of the modes have no forms, and the page has explained them above.
        if let Some((_, forms)) = session.ask(&format!("/help {name}")).split_once("Usage:\n\n") {
            let about = string(&command["description"]);
            reference += &format!("\n### /{name}\n\n{about}.\n\n{forms}\n");
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    let page = std::fs::read_to_string(path).unwrap();
    let expected = format!("{}{reference}", page.split("\n### /").next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert_eq!(page, expected);
}

#[test]
fn terminal_commands_are_refused_and_other_slash_words_reach_the_model() {
    let world = World::new();
    world.model.otherwise(|_| say("Heard."));
    let session = world.session();
    for command in ["/exit", "/graph now", "/auth login", "/cancel-park x"] {
        assert_has(session.ask(command), "not available over the IDE connection");
    }
    assert_has(session.ask("/auth"), "chatcli auth login");
    assert_has(session.ask("/version extra"), "`/version extra` was not understood");
    assert_eq!(world.model.count(), 0);
    let texts = ["/usr/local/bin explain this", "/hlep", "/Help", "/", "/status"];
    texts.iter().for_each(|text| assert_eq!(session.ask(text), "Heard."));
    assert_eq!(world.model.last().user_texts(), texts);
}

#[test]
fn zed_is_sent_the_list_again_after_it_has_had_time_to_draw() {
    let world = World::new();
    let agent = world.start(Transport::Pipes);
    agent.call("initialize", json!({"clientInfo": {"name": "zed", "version": "1"}}));
    agent.session();
    let is_list = |frame: &&Value| frame["params"]["update"]["availableCommands"].is_array();
    eventually("a third list has come", || agent.frames().iter().filter(is_list).count() >= 3);
}
