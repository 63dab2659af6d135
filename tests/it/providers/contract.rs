//! What every wire format must do.

use crate::support::*;

fn read(file: &str) -> Value {
    json!({"file": file})
}

fn text_streams_before_the_reply_ends(wire: &dyn Wire) {
    let (world, gate) = (World::with(wire), Gate::new());
    world.model.script([think("Hm.").chunks(["Olá, ", "世界"]).hold(&gate).text(" 🙂")]);
    let running = world.session().begin("Hello");
    running.wait_text("世界");
    gate.release();
    let turn = running.finish();
    assert_eq!(
        (turn.stop(), &*turn.text(), &*turn.thoughts()),
        ("end_turn", "Olá, 世界 🙂", "Hm.")
    );
    assert!(!world.model.last().system.is_empty());
}

fn parallel_calls_run_and_reasoning_goes_back_to_its_model_only(wire: &dyn Wire) {
    let world = World::with(wire);
    world.write("a.txt", "alpha");
    world.write("b.txt", "beta");
    let calls = think("Both.").text("Reading.").call("read_file", read("a.txt"));
    world.model.script([calls.call("read_file", read("b.txt")), say("Done.")]);
    let session = world.session();
    assert_eq!(session.prompt("Read them").statuses(), ["completed", "completed"]);
    let request = world.model.last();
    assert_has(request.results()[0], "alpha");
    assert_has(request.results()[1], "beta");

    let remembers = |request: &ModelRequest| {
        request.items.contains(&Item::Reasoning("Both.".into()))
            || request.http.text().contains("signed-call")
    };
    assert!(remembers(&request));
    session.quit();
    let (session, _) = world.agent().load(&session.id);
    world.model.otherwise(|_| say("Yes."));
    session.ask("Still there?");
    assert!(remembers(&world.model.last()));
    session.ask("/model another");
    session.ask("And you?");
    assert_eq!(world.model.last().model, "another");
    assert!(!remembers(&world.model.last()));
}

fn usage_and_stop_reasons_are_passed_on(wire: &dyn Wire) {
    let world = World::with(wire).env("CHATCLI_CONTEXT_WINDOW", "50000");
    let usage = Usage { input: 1000, cached: 600, output: 70, reasoning: 20 };
    world.model.script([say("Hi.").usage(usage), say("And so").finish(Finish::Length)]);
    let session = world.session();
    let turn = session.prompt("Hello");
    let update = turn.updates("usage_update")[0];
    assert_eq!((&update["used"], &update["size"]), (&json!(1070), &json!(50000)));
    assert_eq!(session.prompt("Go on").stop(), "max_tokens");
}

fn a_call_at_the_output_limit_does_not_run(wire: &dyn Wire) {
    let world = World::with(wire);
    let cut = Reply::default().raw_call("", "write_file", r#"{"file": "a.txt", "content": "ha"#);
    world.model.script([cut.finish(Finish::Length)]);
    world.model.otherwise(|_| say("Sorry."));
    let session = world.session();
    session.choose("allow-once");
    session.prompt("Write it");
    session.prompt("Well?");
    assert!(!world.exists("a.txt"));
    assert_has(world.model.last().last_result(), "token limit");
}

fn a_cut_stream_is_retried_and_kept_once(wire: &dyn Wire) {
    let world = World::with(wire).env("MAX_RETRIES", "2");
    world.model.script([say("Half").cut(), say("Half").unfinished(), say("Whole."), say("Yes.")]);
    let session = world.session();
    let text = session.ask("Hello");
    assert_eq!(text.matches("starts again").count(), 2, "{text}");
    session.ask("Again");
    assert_eq!(world.model.last().assistant_texts(), ["Whole."]);

    world.model.script([(); 3].map(|()| say("Half").unfinished()));
    assert_has(&session.prompt("Once more").error().message, "before the reply was finished");
}

fn a_refused_key_is_not_retried(wire: &dyn Wire) {
    let world = World::with(wire);
    world.model.script([fail(401, "Bad key\non two lines"), say("Hi.")]);
    let session = world.session();
    let error = session.prompt("Hello").error().clone();
    assert_eq!((error.code, world.model.count()), (-32000, 1));
    assert_has(error.message, "401: Bad key on two lines");
    assert_eq!(session.ask("Hello"), "Hi.");
}

fn a_rate_limit_is_waited_out_within_bounds(wire: &dyn Wire) {
    let world = World::with(wire).env("MAX_RETRIES", "1");
    let limited = || fail(429, "Slow down").header("retry-after", "0.02");
    world.model.script([limited(), say("Hi."), limited(), limited()]);
    let session = world.session();
    assert_has(session.ask("Hello"), "Slow down. Retrying in 20ms");
    let error = session.prompt("Again").error().clone();
    assert_eq!((error.code, world.model.count()), (-32603, 4));
    assert_has(error.message, "Slow down");
}

fn overflow_is_compacted_and_retried(wire: &dyn Wire) {
    let world = World::with(wire);
    world.model.otherwise(|_| say("A short answer."));
    let session = world.session();
    for turn in 0..4 {
        session.ask(&format!("Turn {turn}: {}", "words ".repeat(500)));
    }
    world.model.script([fail(400, "prompt is too long: 9 tokens > 8 maximum")]);
    assert_has(session.ask("Last"), "A short answer.");
    assert!(world.model.last().http.body.len() < world.model.request(4).http.body.len());
}

fn an_image_reaches_the_model_and_a_refused_one_is_dropped(wire: &dyn Wire) {
    const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let world = World::with(wire);
    world.model.script([fail(400, "Could not process image"), say("No picture.")]);
    let image = json!({"type": "image", "mimeType": "image/png", "data": PIXEL});
    let turn = world.session().prompt_blocks(json!([{"type": "text", "text": "See"}, image]));
    assert_has(turn.text(), "No picture.");
    let has_image =
        |n| world.model.request(n).items.iter().any(|item| matches!(item, Item::Image(_)));
    assert_eq!([0, 1].map(has_image), [true, false]);
}

fn stop_ends_a_stream_and_a_wait(wire: &dyn Wire) {
    let (world, gate) = (World::with(wire), Gate::new());
    let limited = fail(429, "Slow down").header("retry-after", "100");
    world.model.script([say("Start").hold(&gate), limited, say("Hi.")]);
    let session = world.session();
    for shown in ["Start", "Retrying"] {
        let running = session.begin("Hello");
        running.wait_text(shown);
        assert_eq!(running.cancel().stop(), "cancelled");
    }
    gate.wait_abandoned();
    assert_eq!(session.ask("Hello"), "Hi.");
}

macro_rules! contract {
    ($($clause:ident),*) => {$(
        mod $clause {
            contract!(@ $clause: chat Chat, messages Messages, responses Responses, gemini Gemini, ollama Ollama, converse Converse);
        }
    )*};
    (@ $clause:ident: $($name:ident $wire:ident),*) => {$(
        #[test]
        fn $name() {
            super::$clause(&crate::support::wire::$wire);
        }
    )*};
}

contract!(
    text_streams_before_the_reply_ends,
    parallel_calls_run_and_reasoning_goes_back_to_its_model_only,
    usage_and_stop_reasons_are_passed_on,
    a_call_at_the_output_limit_does_not_run,
    a_cut_stream_is_retried_and_kept_once,
    a_refused_key_is_not_retried,
    a_rate_limit_is_waited_out_within_bounds,
    overflow_is_compacted_and_retried,
    an_image_reaches_the_model_and_a_refused_one_is_dropped,
    stop_ends_a_stream_and_a_wait
);
