//! How much each model is asked to think, and what it gets back of its reasoning.

use super::{request_after, with_env};
use crate::support::*;

/// A world with one provider that speaks Chat Completions.
fn provider(name: &str, model: &str) -> World {
    let key = format!("{name}_API_KEY");
    let url = format!("{name}_API_URL");
    with_env(World::bare(), &[(&key, "k"), (&url, "{base}"), ("LLM_MODEL", model)])
}

#[test]
fn a_model_that_can_reason_does_so_where_it_acts() {
    let cases: [(&dyn Wire, &str, &str, Value); 6] = [
        (&wire::Responses, "gpt-5.4", "/reasoning/effort", json!("medium")),
        (&wire::Messages, "claude-sonnet-4-6", "/output_config/effort", json!("medium")),
        (
            &wire::Gemini,
            "gemini-3.8-flash",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("MEDIUM"),
        ),
        (
            &wire::Converse,
            "global.openai.gpt-6-sol",
            "/additionalModelRequestFields/reasoning/effort",
            json!("medium"),
        ),
        (&wire::Ollama, "qwen3", "/think", json!(true)),
        (&wire::Chat, "gpt-4o", "/reasoning_effort", Value::Null),
    ];
    for (wire, model, place, expected) in cases {
        let world = World::with(wire).env("LLM_MODEL", model);
        let sent = |commands| request_after(&world, commands).body.pointer(place).cloned();
        assert_eq!(sent(&[]).unwrap_or_default(), expected, "{model}");
        assert_eq!(sent(&["/chat"]), None, "{model}");
    }
}

#[test]
fn the_setting_is_the_default_and_the_session_beats_it() {
    let world =
        World::with(&wire::Responses).env("LLM_MODEL", "gpt-5.4").env("CHATCLI_THINKING", "Off");
    assert_eq!(request_after(&world, &[]).body["reasoning"]["effort"], "none");
    assert_eq!(request_after(&world, &["/thinking low"]).body["reasoning"]["effort"], "low");
}

#[test]
fn each_model_is_sent_only_what_it_takes() {
    let kept = json!({"type": "enabled", "clear_thinking": false});
    let cases = [
        ("ZAI", "glm-5.3", "off", kept.clone(), json!("low")),
        ("ZAI", "glm-5", "high", kept, Value::Null),
        ("MOONSHOT", "kimi-k3", "max", Value::Null, json!("max")),
        ("MOONSHOT", "kimi-k2.7-code", "off", Value::Null, Value::Null),
        ("MOONSHOT", "kimi-k2.6", "off", json!({"type": "disabled"}), Value::Null),
        ("DEEPSEEK", "deepseek-v4-pro", "auto", json!({"type": "enabled"}), json!("high")),
        ("XAI", "grok-4.3", "off", Value::Null, json!("none")),
        ("XAI", "grok-4.20", "high", Value::Null, Value::Null),
        ("OPENAI", "gpt-5.4-pro", "off", Value::Null, json!("medium")),
    ];
    for (name, model, effort, thinking, level) in cases {
        let body = &request_after(&provider(name, model), &[&format!("/thinking {effort}")]).body;
        assert_eq!((&body["thinking"], &body["reasoning_effort"]), (&thinking, &level), "{model}");
    }
}

#[test]
fn an_effort_that_cannot_reach_the_model_is_named() {
    let world = provider("MINIMAX", "MiniMax-M3");
    assert_has(world.session().ask("/thinking high"), "takes no effort");
}

#[test]
fn deepseek_gets_reasoning_on_every_reply_wherever_it_is_served() {
    let world = provider("OPENAI", "deepseek-v4-pro");
    world.model.script([call("list_directory", json!({})), think("Hm.").text("One."), say("Two.")]);
    let session = world.session();
    session.ask("1");
    session.ask("2");
    let messages = &world.model.last().body["messages"];
    assert_eq!([&messages[2]["reasoning_content"], &messages[4]["reasoning_content"]], ["", "Hm."]);
}

#[test]
fn mistral_gets_its_thinking_back_in_the_content_unless_it_refuses_that() {
    let world = provider("MISTRAL", "mistral-medium-latest");
    world.model.script([think("Hm.").text("Hi."), say("Yes.")]);
    let session = world.session();
    session.ask("Hello");
    session.ask("Again");
    let reply = || world.model.last().body["messages"][2].clone();
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let content = json!([thought, {"type": "text", "text": "Hi."}]);
    assert_eq!(reply(), json!({"role": "assistant", "content": content}));

    world.model.allow_new_beginning();
    world.model.script([fail(400, "Reasoning input is not enabled for this model"), say("Yes.")]);
    session.ask("Once more");
    assert_eq!(reply(), json!({"role": "assistant", "content": "Hi."}));
}

#[test]
fn claudes_blocks_go_back_in_their_order() {
    let world = World::with(&wire::Messages);
    world.model.script([say("\n\n").think("A").text("One.").think("B").text("Two."), say("Yes.")]);
    let session = world.session();
    session.ask("1");
    session.ask("2");
    let expected = [
        Item::Reasoning("A".into()),
        Item::Assistant("\n\nOne.".into()),
        Item::Reasoning("B".into()),
        Item::Assistant("Two.".into()),
    ];
    assert_eq!(world.model.last().items[1..5], expected);
}

#[test]
fn a_response_goes_back_with_its_phases_and_its_late_reasoning() {
    let done = |item: &Value| json!({"type": "response.output_item.done", "item": item});
    let mut reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let mut events = vec![done(&reasoning)];
    for (phase, text) in [("commentary", "Got it."), ("final_answer", "# Result")] {
        let item = json!({"type": "message", "phase": phase, "content": [{"text": text}]});
        events.extend([json!({"type": "response.output_item.added", "item": item}), done(&item)]);
    }
    reasoning["encrypted_content"] = wire::signature("").into();
    events.push(json!({"type": "response.completed", "response": {"output": [reasoning]}}));
    let world = World::with(&wire::Responses);
    world.model.script([raw(200, wire::data_events(events)), say("Yes.")]);
    let session = world.session();
    assert_eq!(session.ask("1"), "Got it.\n\n# Result");
    session.ask("2");
    let body = &world.model.last().body;
    let input = &body["input"];
    assert_eq!(
        input[1],
        json!({"type": "reasoning", "summary": [], "encrypted_content": "signed-0"})
    );
    assert_eq!([&input[2]["phase"], &input[3]["phase"]], ["commentary", "final_answer"]);
    assert!(body["prompt_cache_key"].is_string());
    assert_eq!(body["prompt_cache_key"], world.model.request(0).body["prompt_cache_key"]);
}
