//! Prompts and replies of less usual shapes.

use crate::support::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[test]
fn an_image_alone_is_a_prompt_that_can_be_steered() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("A dot.").hold(&gate), say("Green.")]);
    let session = world.session();
    let running =
        session.begin_blocks(json!([{"type": "image", "mimeType": "image/png", "data": PIXEL}]));
    gate.wait_reached();
    let steered = session.method("_session/steering", json!({"prompt": [text("Its colour?")]}));
    assert_eq!(steered.unwrap()["outcome"], "injected");
    gate.release();
    assert_eq!(running.finish().text(), "A dot.\n\nGreen.");
    assert!(world.model.last().items.iter().any(|item| matches!(item, Item::Image(_))));
}

#[test]
fn attached_files_are_no_arguments_of_a_command_but_reach_a_model() {
    let world = World::new();
    world.model.otherwise(|_| say("Seen."));
    let session = world.session();
    let with_files = |typed| {
        let link = json!({"type": "resource_link", "uri": "file:///p/open.rs", "name": "open.rs"});
        let file = json!({"type": "resource", "resource": {"uri": "file:///p/b", "text": "body"}});
        session.prompt_blocks(json!([text(typed), link, file])).text()
    };
    assert!(with_files("/version").starts_with("chatcli "));
    let remembered = with_files("/memory remember Use tabs");
    assert_has(&remembered, "Use tabs");
    assert_lacks(remembered, "open.rs");
    for typed in ["/moa explain", "/chat explain"] {
        let before = world.model.count();
        with_files(typed);
        assert_has(world.model.request(before).last_user(), "explain\nReferenced file: /p/open.rs");
    }
}

#[test]
fn a_key_in_a_call_is_masked_wherever_the_editor_shows_it() {
    let world = World::new();
    let plan = json!({"todos": [{"description": wire::KEY}]});
    let search = json!({"term": wire::KEY});
    world.model.script([call("todo", plan).call("search_files", search), say("None.")]);
    let turn = world.session().prompt("go");
    assert_eq!(turn.call().json["rawInput"]["term"], "[REDACTED]");
    assert_lacks(json!(turn.frames).to_string(), wire::KEY);
}

#[test]
fn arguments_in_quotes_are_read_as_meant() {
    let world = World::new();
    world.model.script([
        call("todo", json!({"todos": r#"[{"description": "Look", "status": "pending"}]"#})),
        call("delegate_subagent", json!({"prompt": "Look", "max_turns": "3", "read_only": "true"})),
        say("Looked."),
        say("Done."),
    ]);
    let turn = world.session().prompt("go");
    assert_eq!((turn.updates("plan").len(), turn.statuses()), (1, vec!["completed".into()]));
}

#[test]
fn a_monitor_may_repeat_itself() {
    let world = World::new();
    world.model.script([(); 5].map(|()| call("park", json!({"cmd": "delay", "duration": "1ms"}))));
    world.model.otherwise(|_| say("Up."));
    let turn = world.session().prompt("watch");
    assert_eq!((turn.stop(), turn.text_without_level_hint().as_str()), ("end_turn", "Up."));
    assert_eq!(turn.text().matches("For fewer dialogs").count(), 1);
}

#[test]
fn a_wait_with_blank_times_takes_the_usual_ones() {
    let world = World::new();
    let wait = json!({"cmd": "wait", "until": "shell: true", "every": "", "timeout": 0});
    world.model.script([call("scheduler", wait), say("Ready.")]);
    assert_eq!(world.session().prompt("wait").statuses(), ["completed"]);
}
