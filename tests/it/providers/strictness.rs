//! Servers that are stricter than their format. The scripted model itself refuses roles out of turn.

use base64::prelude::*;

use super::with_env;
use crate::support::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn read(file: &str) -> Reply {
    call("read_file", json!({"file": file}))
}

#[test]
fn a_thread_goes_on_after_a_failure_between_a_result_and_its_reply() {
    for &wire in wire::ALL {
        let world = World::with(wire).env("MAX_RETRIES", "0");
        world.write("a.png", BASE64_STANDARD.decode(PIXEL).unwrap());
        let reads = read("a.png").call("list_directory", json!({}));
        world.model.script([reads, fail(503, "Down"), fail(503, "Down"), say("Fine.")]);
        let session = world.session();
        for prompt in ["Look", "Again"] {
            assert_has(&session.prompt(prompt).error().message, "Down");
        }
        assert_eq!(session.ask("Once more"), "Fine.", "{wire:?}");
        assert_has(world.model.last().http.text(), PIXEL);
        assert_has(world.model.last().last_user(), "Once more");
    }
}

#[test]
fn a_member_that_is_refused_by_name_is_left_out_from_then_on() {
    let cases: [(&dyn Wire, &str, &str); 6] = [
        (&wire::Chat, "gpt-5.4", "stream_options"),
        (&wire::Chat, "gpt-5.4", "reasoning_effort"),
        (&wire::Responses, "gpt-5.4", "prompt_cache_key"),
        (&wire::Messages, "claude-sonnet-4-6", "eager_input_streaming"),
        (&wire::Messages, "claude-sonnet-4-6", "cache_control"),
        (&wire::Messages, "claude-sonnet-4-6", "output_config"),
    ];
    for (wire, model, member) in cases {
        let world = World::with(wire).env("LLM_MODEL", model);
        world.model.otherwise(move |request| {
            if request.http.text().contains(member) {
                fail(400, &format!("{member}: Extra inputs are not permitted"))
            } else {
                say("Hi.")
            }
        });
        let session = world.session();
        assert!(session.ask("1").ends_with("Hi."));
        assert_eq!((session.ask("2").as_str(), world.model.count()), ("Hi.", 3), "{member}");
    }
}

#[test]
fn a_tool_whose_schema_is_refused_is_left_out_and_named() {
    let world = World::with(&wire::Messages);
    world
        .model
        .script([fail(400, "tools.1.custom.input_schema: JSON schema is invalid"), say("Hi.")]);
    let text = world.session().ask("Hello");
    let refused = &world.model.request(0).tools[1].name;
    assert_has(text, format!("`{refused}`, so that tool is left out"));
    assert!(world.model.last().tool(refused).is_none());
}

#[test]
fn a_refusal_that_is_not_about_the_history_costs_none_of_it() {
    let cases = [
        ("Unsupported parameter: 'parallel'", 1),
        ("Failed to call a function (tool_use_failed)", 3),
    ];
    for (message, attempts) in cases {
        let world = World::new();
        world.write("a.txt", "the content");
        world.model.script([read("a.txt")]);
        world.model.script((0..attempts).map(|_| fail(400, message)));
        world.model.script([say("Fine.")]);
        let session = world.session();
        assert_has(&session.prompt("Read").error().message, message);
        assert_eq!(session.ask("Again"), "Fine.");
        assert_has(world.model.last().last_result(), "the content");
    }
}

#[test]
fn a_model_gets_its_own_ids_back_and_mistral_gets_short_ones() {
    let variables = [("MISTRAL_API_KEY", "k"), ("MISTRAL_API_URL", "{base}")];
    let world = with_env(World::new(), &variables);
    let id = "functions.list_directory:0";
    world.model.script([Reply::default().raw_call(id, "list_directory", "{}")]);
    world.model.otherwise(|_| say("Done."));
    let session = world.session();
    let id_sent = || string(&world.model.last().body["messages"][3]["tool_call_id"]).to_owned();
    session.ask("Look");
    assert_eq!(id_sent(), id);
    session.ask("/provider mistral");
    session.ask("Again");
    assert!(id_sent().len() == 9 && id_sent().chars().all(char::is_alphanumeric), "{}", id_sent());
}

#[test]
fn an_image_that_the_provider_cannot_take_is_left_out_and_named() {
    let mut large = BASE64_STANDARD.decode(PIXEL).unwrap();
    large.resize(4 << 20, 0);
    let gif = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==".to_owned();
    let cases: [(&dyn Wire, String); 2] =
        [(&wire::Converse, BASE64_STANDARD.encode(large)), (&wire::Gemini, gif)];
    for (wire, data) in cases {
        let world = World::with(wire);
        world.model.script([say("Hi.")]);
        let turn = world
            .session()
            .prompt_blocks(json!([{"type": "image", "mimeType": "image/png", "data": data}]));
        assert_has(turn.text(), "An image was left out");
        assert!(!world.model.last().items.iter().any(|item| matches!(item, Item::Image(_))));
    }
}

#[test]
fn a_charge_to_the_users_own_key_counts_and_ends_a_reply_that_names_no_reason() {
    let usage = json!({"prompt_tokens": 9, "cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.5}});
    let event = json!({"choices": [{"delta": {"content": "Hi."}}], "usage": usage});
    let world = World::new();
    world.model.script([raw(200, format!("data: {event}\n\ndata: [DONE]\n\n"))]);
    let turn = world.session().prompt("Hello");
    assert_eq!(turn.text(), "Hi.");
    assert_eq!(turn.updates("usage_update")[0]["cost"]["amount"], 0.75);
}
