//! Servers and models on the user's own machine.

use super::with_env;
use crate::support::http::Response;
use crate::support::*;

#[test]
fn text_between_think_tags_is_a_thought_in_every_format() {
    for &wire in wire::ALL {
        let world = World::with(wire);
        world
            .model
            .script([Reply::default().chunks(["<thi", "nk>Hm.</th", "ink>\n\nHi."]), say("Yes.")]);
        let session = world.session();
        let turn = session.prompt("Hello");
        assert_eq!([turn.thoughts(), turn.text()], ["Hm.", "Hi."], "{wire:?}");
        session.ask("Again");
        assert_eq!(world.model.last().assistant_texts(), ["Hi."]);
    }
}

#[test]
fn a_tag_in_the_midst_of_an_answer_is_part_of_it() {
    for answer in ["The prompt:\n<thinking>\nPlan.\n</thinking>\nGo.", "It sends\n<think>\nfirst."]
    {
        let world = World::new();
        world.model.script([say(answer), say("Yes.")]);
        let session = world.session();
        assert_eq!(session.ask("Hello"), answer);
        session.ask("Again");
        assert_eq!(world.model.last().assistant_texts(), [answer]);
    }
}

#[test]
fn a_command_in_a_thought_never_runs() {
    for opening in ["<think>", "", "Let me see. <think>", "Let me see.\n<think>"] {
        let world = World::new();
        let thought =
            format!("{opening}Maybe:\n```execute:shell\ntouch ran\n```\n</think>\nNo need.");
        world.model.script([say(thought)]);
        let session = world.session();
        session.choose("allow-once");
        assert!(session.ask("/agent Tidy up").ends_with("No need."));
        assert!(!world.exists("ran"), "{opening:?}");
    }
}

#[test]
fn a_local_servers_models_fill_the_picker_and_one_is_the_default() {
    let cases = [
        (
            "OLLAMA_HOST",
            "/api/tags",
            json!({"models": [{"name": "a:1b"}, {"name": "b:7b"}]}),
            "OLLAMA",
        ),
        (
            "OPENAI_API_URL",
            "/v1/models",
            json!({"data": [{"id": "a:1b"}, {"id": "b:7b"}]}),
            "OPENAI",
        ),
    ];
    for (variable, route, listing, provider) in cases {
        let world = with_env(World::bare(), &[(variable, "{base}")]);
        world.model.route(route, move |_| Response::json(200, &listing));
        let session = world.session();
        let update = session.wait_update("config_option_update").to_string();
        assert_has(&update, format!("{provider}:b:7b"));
        assert_lacks(update, "gpt-");
        world.model.script([say("Hi.")]);
        world.run(&["-p", "Hello"]).ok();
        assert_eq!(world.model.last().model, "a:1b");
    }
}
