//! Staying inside the model's window.

use super::*;

pub const OVERFLOW: &str =
    "This model's maximum context length is 8000 tokens. Please reduce the length of the messages.";

pub fn asks_for_summary(request: &ModelRequest) -> bool {
    request.system.starts_with("You summarise")
}

/// A provider that refuses any request of more than `bytes`.
fn limit(world: &World, bytes: usize) {
    world.model.otherwise(move |request| match request.body.to_string().len() {
        size if size > bytes => fail(400, OVERFLOW),
        _ if asks_for_summary(request) => say("THE SUMMARY"),
        _ => say("Noted."),
    });
}

fn long_history(world: &World, turns: usize) {
    let texts = (0..turns * 2).map(|n| format!("message {n} {}", "word ".repeat(200)));
    let texts: Vec<_> = texts.collect();
    world.write_json(
        autosave("x"),
        &original(&texts.iter().map(String::as_str).collect::<Vec<_>>()),
    );
}

#[test]
fn it_compacts_before_the_window_fills_and_the_replay_keeps_everything() {
    let world =
        World::new().env("CHATCLI_CONTEXT_WINDOW", "16000").env("OPENAI_MAX_TOKENS", "4000");
    limit(&world, usize::MAX);
    long_history(&world, 200);
    let (session, before) = world.agent().load("x");
    assert_has(session.ask("next"), "Compacting");
    assert_eq!(session.ask("last"), "Noted.");
    let requests = world.model.requests();
    assert!(requests.iter().all(|request| request.body.to_string().len() < 12_000 * 4));
    let [_, first, second] = &requests[..] else { panic!("{} requests", requests.len()) };
    assert_has(first.user_texts()[0], "THE SUMMARY");
    assert_has(first.text(), "message 399 ");
    assert!(array(&second.body["messages"]).starts_with(array(&first.body["messages"])));

    let (session, after) = world.agent().load("x");
    assert_eq!(after.user_text(), before.user_text() + "nextlast");
    assert_eq!(session.ask("again"), "Noted.");
}

#[test]
fn the_originals_calls_still_replay_after_a_compaction() {
    let world = World::new();
    limit(&world, usize::MAX);
    let mut file = original(&["read", "", "", "a", "q", "a", "q", "a", "q", "a"]);
    file["chat_history"][1]["tool_calls"] = json!([{"id": "c", "name": "read_file"}]);
    file["chat_history"][2] =
        json!({"role": "tool", "tool_call_id": "c", "content": "x".repeat(9000)});
    world.write_json(autosave("x"), &file);
    assert_has(world.agent().load("x").0.ask("/compact"), "Compacted");
    assert_eq!(world.agent().load("x").1.statuses(), ["completed"]);
}

#[test]
fn an_overflow_is_mended_even_when_the_window_is_smaller_than_believed() {
    let world = World::new();
    limit(&world, 25_000);
    long_history(&world, 60);
    let text = world.agent().load("x").0.ask("next");
    assert_has(&text, "Compacting");
    assert_has(&text, "Noted.");
    assert_has(world.model.last().text(), "THE SUMMARY");
}

#[test]
fn the_providers_own_count_is_heeded() {
    let world = World::new().env("CHATCLI_CONTEXT_WINDOW", "100000");
    limit(&world, usize::MAX);
    long_history(&world, 10);
    world.model.script([say("Full.").usage(Usage {
        input: 95_000,
        cached: 0,
        output: 1,
        reasoning: 0,
    })]);
    let (session, _) = world.agent().load("x");
    assert_eq!(session.ask("one"), "Full.");
    assert_has(session.ask("two"), "Compacting");
    assert_eq!(session.ask("three"), "Noted.");
}

#[test]
fn a_long_run_is_compacted_between_its_steps_and_keeps_its_task() {
    let world =
        World::new().env("CHATCLI_CONTEXT_WINDOW", "12000").env("OPENAI_MAX_TOKENS", "1000");
    let steps = std::sync::atomic::AtomicUsize::new(0);
    (0..8).for_each(|n| {
        drop(world.write(format!("{n}.txt"), format!("{n} {}\n", "x".repeat(98)).repeat(90)))
    });
    world.model.otherwise(move |request| {
        if asks_for_summary(request) {
            return fail(400, "No summaries today.");
        }
        match steps.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            8 => say("All read."),
            step => call("read_file", json!({"file": format!("{step}.txt")})),
        }
    });
    let text = world.session().ask("Read all eight");
    assert_has(&text, "excerpts stand in");
    assert!(text.ends_with("All read."));
    assert_has(world.model.last().user_texts()[0], "in the user's words:\nRead all eight");
    assert!(world.model.requests().iter().all(|request| request.body.to_string().len() < 44_000));
}

#[test]
fn a_prompt_that_can_never_fit_fails_alone() {
    let world = World::new().env("CHATCLI_CONTEXT_WINDOW", "16000");
    limit(&world, 64_000);
    let session = world.session();
    session.ask("first");
    assert_eq!(session.prompt(&"huge ".repeat(50_000)).error().code, -32603);
    session.ask("second");
    assert_eq!(world.model.last().user_texts(), ["first", "second"]);
}

#[test]
fn compact_passes_on_its_instruction_and_a_failure_changes_nothing() {
    let world = World::new();
    limit(&world, usize::MAX);
    long_history(&world, 6);
    let agent = world.agent();
    assert_has(agent.session().ask("/compact"), "Nothing to compact");
    let (session, _) = agent.load("x");
    world.model.script([fail(400, "Not now.")]);
    assert_has(session.ask("/compact"), "Not now.");
    let answer = session.ask("/compact keep the numbers");
    assert_has(&answer, "Compacted 12 messages");
    assert_has(&answer, "to 5 messages");
    assert_has(world.model.last().text(), "keep the numbers");
    let first = &world.read_json(autosave("x"))["chat_history"][0];
    assert_eq!(first["meta"], json!({"is_summary": true, "summary_of": 8}));
}

#[test]
fn big_output_moves_to_a_file_that_the_model_can_read_on_in() {
    let world = World::new();
    let read_on = from_request(|request| {
        let path =
            request.last_result().split_whitespace().find(|word| word.contains("tool-output"));
        call("read_file", json!({"file": path, "start": 5000, "end": 5000}))
    });
    world.model.script([call("run_command", json!({"cmd": "seq 1 9000"})), read_on, say("Done.")]);
    let session = world.session();
    assert_eq!(session.prompt("Count").statuses(), ["completed", "completed"]);
    let request = world.model.last();
    let [ends, middle] = request.results()[..] else { panic!("two results") };
    assert!(ends.len() < 20_000 && ends.starts_with("1\n2\n") && ends.contains("8999\n9000"));
    assert_has(middle, "5000");
    session.method("session/delete", json!({})).unwrap();
    assert!(world.files("~/.chatcli/tool-output").is_empty());
}
