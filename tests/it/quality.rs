//! `/refine`, `/verify` and `/moa`.

use crate::support::*;

fn long(word: &str) -> String {
    format!("{word} ").repeat(50).trim().to_owned()
}

/// The answers that the model is reminded of in the next turn.
fn remembered(world: &World, session: &Session) -> Vec<String> {
    world.model.script([say("ok")]);
    session.ask("Next");
    world.model.last().assistant_texts().into_iter().map(Into::into).collect()
}

#[test]
fn refine_once_rewrites_one_answer_and_counts_its_cost() {
    for wire in [&wire::Chat as &dyn Wire, &wire::Messages] {
        let world = World::with(wire);
        let session = world.session();
        assert_has(session.ask("/refine"), "auto: off");
        session.ask("/refine once");
        world.model.script([say("Draft."), say("Too vague."), say("Better.")]);
        let turn = session.prompt("Explain");
        assert_eq!(turn.text().trim(), "Draft.\n\n**Refined answer**\n\nBetter.");
        assert_has(turn.thoughts(), "Too vague.");
        assert_has(session.ask("/cost"), "Requests: 3");
        assert_eq!(remembered(&world, &session), ["Better."]);
    }
}

#[test]
fn refine_stops_when_there_is_little_to_gain_and_keeps_to_its_thread() {
    let world = World::new().env("CHATCLI_QUALITY_REFINE_ENABLED", "true");
    world.set_env("CHATCLI_QUALITY_REFINE_MAX_PASSES", "3");
    let agent = world.agent();
    let (session, other) = (agent.session(), agent.session());
    other.ask("/refine off");
    for (session, replies) in [
        (&session, vec!["Short.".into()]),
        (&session, vec![long("draft"), "**No issues.**".into()]),
        (
            &session,
            vec![long("draft"), "Bad.".into(), long("better"), "Meh.".into(), long("Better")],
        ),
        (&other, vec![long("draft")]),
    ] {
        let expected = world.model.count() + replies.len();
        world.model.script(replies.into_iter().map(say));
        session.ask("Explain");
        assert_eq!(world.model.count(), expected);
    }
}

#[test]
fn a_failed_or_stopped_review_keeps_the_draft() {
    let world = World::new();
    let session = world.session();
    let cut = say("Half").finish(Finish::Length);
    for failure in [fail(400, "no"), cut, call("read_file", json!({"file": "a"}))] {
        session.ask("/refine once");
        world.model.script([say("Draft."), say("Too vague."), failure]);
        assert_has(session.ask("Explain"), "Refine failed, so the answer stands");
    }
    session.ask("/verify once");
    world.model.script([say("Draft."), say("Is it?").hang()]);
    let running = session.begin("Explain");
    running.wait_update("agent_thought_chunk", |update| update["content"]["text"] == "Is it?");
    assert_eq!(running.cancel().stop(), "cancelled");
    assert_eq!(remembered(&world, &session), ["Draft."; 4]);
}

#[test]
fn verify_answers_its_questions_without_the_draft_and_corrects_a_discrepancy() {
    for (rewrite, verdict, shown, kept) in [
        ("true", "NO ISSUES", "It is Sydney.", "It is Sydney."),
        ("true", "No issues found.", "It is Sydney.", "It is Sydney."),
        ("true", "Wrong city.", "Corrected answer", "It is Canberra."),
        ("false", "Wrong city.", "discrepancy:\n\nWrong city.", "It is Sydney."),
    ] {
        let world = World::new().env("CHATCLI_QUALITY_VERIFY_REWRITE", rewrite);
        let session = world.session();
        session.ask("/verify on");
        let replies =
            ["It is Sydney.", "Where is parliament?", "Canberra", verdict, "It is Canberra."];
        world.model.script(replies.map(say));
        let turn = session.prompt("Capital of Australia?");
        assert_has(turn.text(), shown);
        assert_has(turn.thoughts(), "Where is parliament?");
        assert_lacks(world.model.request(2).text(), "Sydney");
        world.model.clear_script();
        session.ask("/verify off");
        assert_eq!(remembered(&world, &session), [kept]);
    }
}

#[test]
fn moa_asks_its_members_at_once_and_merges_those_that_answer() {
    let world =
        World::new().env("CHATCLI_MOA_MODELS", "openai:slow; openai:fast, openai:down, nobody");
    world.set_env("CHATCLI_MOA_AGGREGATOR", "openai:merger");
    let session = world.session();
    world.model.script([say("Earlier.")]);
    session.ask("Before");
    let gate = Gate::default();
    let slow = gate.clone();
    world.model.otherwise(move |request| match request.model.as_str() {
        "slow" => say("From slow.").after(&slow),
        "fast" => say("From fast."),
        "down" => fail(400, "it is down"),
        _ => say("Merged."),
    });
    let running = session.begin("/moa Which is best?");
    running.wait_update("agent_thought_chunk", |update| update.to_string().contains("From fast."));
    gate.release();
    let text = running.finish().text();
    for part in ["✓ OPENAI:slow", "✓ OPENAI:fast", "it is down", "✗ nobody", "Merged."] {
        assert_has(&text, part);
    }
    for part in ["Earlier.", "Which is best?", "From slow.", "From fast."] {
        assert_has(world.model.last().text(), part);
    }
    let cost = session.ask("/cost");
    for model in ["slow", "fast", "merger"] {
        assert_has(&cost, format!("{model}`: price unknown\n\n- Requests: 1\n"));
    }
    assert_eq!(remembered(&world, &session), ["Earlier.", "Merged."]);
    assert_eq!(world.model.last().user_texts(), ["Before", "Which is best?", "Next"]);
}

#[test]
fn a_failed_moa_adds_nothing_to_the_history() {
    let world = World::new();
    let session = world.session();
    world.model.script([fail(400, "no"), say("A member."), fail(400, "no")]);
    assert_has(session.ask("/moa One?"), "no model answered");
    assert_has(session.ask("/moa Two?"), "could not merge");
    assert!(remembered(&world, &session).is_empty());
    assert_eq!(world.model.last().user_texts(), ["Next"]);
}
