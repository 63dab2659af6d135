//! A request that the provider rejects for something in the history.

use base64::prelude::*;

use super::*;

const POISON: &str = "forbidden-words";

/// From now on, the provider rejects any request that holds `POISON`.
fn filter(world: &World, status: u16, message: &'static str) {
    world.model.otherwise(move |request| match request.body.to_string().contains(POISON) {
        true => fail(status, message),
        false => say("Fine."),
    });
}

fn read(file: &str) -> Reply {
    call("read_file", json!({"file": file}))
}

fn project() -> World {
    let world = World::new();
    world.write("good.txt", "harmless");
    world.write("bad.txt", POISON);
    world
}

#[test]
fn a_rejected_result_is_left_out_for_good_and_all_else_is_kept() {
    for (status, message) in [(400, "Invalid content"), (403, "This model requires moderation")] {
        let world = project();
        filter(&world, status, message);
        let write = call("write_file", json!({"file": "new.txt", "content": "made"}));
        world.model.script([read("good.txt"), write, read("bad.txt")]);
        let first = world.session();
        let text = first.ask("Work");
        assert_has(&text, format!("{message}. Trying again without the latest results"));
        assert!(text.ends_with("Fine."));

        let (session, replay) = world.agent().load(&first.id);
        assert_eq!(replay.statuses(), ["completed"; 3]);
        assert_eq!(
            (session.ask("More").as_str(), world.read("new.txt").as_str()),
            ("Fine.", "made")
        );
        let request = world.model.last();
        assert_has(request.results()[0], "harmless");
        assert_has(request.results()[2], "left out");
        assert_has(session.ask("/compact"), "Compacted");
        assert_has(world.read(autosave(&first.id)), POISON);
    }
}

#[test]
fn a_result_that_an_earlier_provider_took_is_left_out_too() {
    let world = project();
    world.model.script([read("bad.txt"), say("Read.")]);
    let session = world.session();
    session.ask("Read");
    filter(&world, 400, "Invalid content");
    assert_has(session.ask("More"), "without any tool result.\n\nFine.");
    assert_eq!(session.ask("Again"), "Fine.");
}

#[test]
fn a_commands_output_and_an_unanswered_prompt_are_left_out_too() {
    let world = project().env("MAX_RETRIES", "0");
    filter(&world, 400, "Invalid content");
    world.model.script([fail(500, "Down"), fail(400, "Invalid content")]);
    let session = world.session();
    assert_eq!(session.prompt(POISON).error().code, -32603);
    assert!(session.ask("Other words").ends_with("Fine."));
    world.model.script([say("```execute:shell\ncat bad.txt\n```")]);
    assert!(session.ask("/agent Show it").ends_with("Fine."));
}

#[test]
fn only_the_new_image_goes_when_the_error_does_not_name_it() {
    let world = echoing();
    let prompt = with_image("Look");
    world.write("a.png", BASE64_STANDARD.decode(string(&prompt[1]["data"])).unwrap());
    world.model.script([read("a.png"), fail(400, "Invalid request")]);
    assert_has(world.session().prompt_blocks(prompt).text(), "without the latest images");
    let request = world.model.last();
    assert_eq!(request.items.iter().filter(|item| matches!(item, Item::Image(_))).count(), 1);
    assert_has(request.last_result(), "An image was here");
}

#[test]
fn a_rate_limit_on_images_costs_no_image() {
    let world = echoing();
    world.model.script([fail(429, "Rate limit reached on input-images per min")]);
    assert_has(world.session().prompt_blocks(with_image("Look")).text(), "Retrying");
    assert_has(world.model.last().body.to_string(), "base64");
}

#[test]
fn an_image_too_big_for_a_gateway_goes_and_nothing_is_compacted() {
    let world = World::new();
    world.model.otherwise(|request| match request.http.body.len() {
        ..50_000 => say("Fine."),
        _ => raw(413, "<html>Too large</html>"),
    });
    let mut png = BASE64_STANDARD.decode(string(&with_image("")[1]["data"])).unwrap();
    png.resize(60_000, 0);
    world.write("big.png", png);
    world.model.script([read("big.png")]);
    let text = world.session().ask("Look");
    assert_has(&text, "without the latest images.\n\nFine.");
    assert_lacks(text, "Compacting");
}

#[test]
fn the_oldest_images_make_way_when_together_they_are_too_large() {
    let world = World::new();
    world.model.otherwise(|request| match request.http.body.len() {
        ..200_000 => say("Fine."),
        _ => fail(413, "Request exceeds the maximum allowed number of bytes."),
    });
    let session = world.session();
    let mut said = String::new();
    for number in 0..8 {
        let mut prompt = with_image("Look");
        let mut png = BASE64_STANDARD.decode(string(&prompt[1]["data"])).unwrap();
        png.resize(30_000, number);
        let data = BASE64_STANDARD.encode(png);
        prompt[1]["data"] = json!(data);
        said += &session.prompt_blocks(prompt).text();
        assert_has(world.model.last().body.to_string(), data);
    }
    assert_eq!(said.matches("without the older half of the images").count(), 2, "{said}");
    assert_has(world.model.last().user_texts()[0], "An image was here");
}

#[test]
fn an_error_about_a_parameter_costs_no_history() {
    let world = project();
    let error = "Unsupported value: 'temperature' does not support 0 with this model.";
    world.model.script([read("good.txt"), fail(400, error)]);
    world.model.otherwise(|_| say("Fine."));
    let session = world.session();
    assert_lacks(session.prompt("Read").text(), "Trying again without");
    session.ask("Again");
    assert_has(world.model.last().results()[0], "harmless");
}
