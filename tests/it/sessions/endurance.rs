//! Seeded runs. The scripted model fails a test at the first request that a provider would refuse.

use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::compaction::{OVERFLOW, asks_for_summary};
use super::*;

fn reading() -> Reply {
    call("read_file", json!({"file": "a.txt"})).call("list_directory", json!({}))
}

#[test]
fn a_hundred_kills_lose_no_answered_turn() {
    let world = World::new();
    world.write("a.txt", "hello");
    world.model.keep_only_last();
    // Only this turn's own results are followed by an answer; an interrupted turn's are not last.
    world.model.otherwise(|request| if request.follows_tools() { say("Done.") } else { reading() });
    let mut random = Rng::with_seed(1);
    for _ in 0..5 {
        let first = world.session();
        let started = std::time::Instant::now();
        first.ask("<start>");
        let (turn_time, mut answered) = (started.elapsed(), vec!["<start>".to_owned()]);
        first.process().kill();
        for round in 0..=20 {
            let (session, replay) = world.agent().load(&first.id);
            answered.iter().for_each(|prompt| assert_has(replay.user_text(), prompt));
            assert!(replay.text().matches("Done.").count() >= answered.len());
            let prompt = format!("<{round}>");
            let running = session.begin(&prompt);
            if round % 5 == 0 {
                assert_eq!(running.finish().stop(), "end_turn");
            } else {
                // The pause only spreads the kills over the turn; no assertion rests on it.
                std::thread::sleep(turn_time.min(Duration::from_millis(80)).mul_f64(random.f64()));
            }
            session.process().kill();
            session.wait_closed();
            answered.extend(running.is_finished().then_some(prompt));
        }
    }
}

#[test]
fn no_order_of_events_yields_an_invalid_request() {
    for seed in 0..4 {
        let world = World::with(wire::ALL[seed % wire::ALL.len()]).env("MAX_RETRIES", "0");
        world.write("a.txt", "hello\n".repeat(300));
        let mut random = Rng::with_seed(seed as u64);
        let replies = Mutex::new(random.fork());
        let by_chance = from_request(move |request| match replies.lock().u8(..14) {
            0 => fail(500, "Down."),
            1 => fail(400, OVERFLOW),
            2 => reading().cut(),
            3 => Reply::default(),
            _ if asks_for_summary(request) => say("Summary."),
            4 => think("Hm.")
                .raw_call("same", "read_file", "{\"file\":")
                .raw_call("same", "no such", "{}"),
            5 => think("Only thought."),
            6..9 => reading(),
            _ => think("So.").text("Answer."),
        });
        // Not `script`: a cancelled turn's request may come late, and would use up its reply.
        let always = |reply: Reply| world.model.otherwise(move |_| reply.clone());
        always(by_chance.clone());
        let mut session = world.session();
        for step in 0..60 {
            match random.u8(..14) {
                0 => drop(session.prompt("/compact")),
                1 => drop(session.prompt(&format!("/model model-{}", random.u8(..2)))),
                2 => session.set_mode(["coder", "coder", "chat", "agent"][random.usize(..4)]),
                3 if world.exists(autosave(&session.id)) => {
                    session.process().kill();
                    session = world.agent().load(&session.id).0;
                }
                4 => drop(session.begin("stopped at once").cancel()),
                5 => {
                    let gate = Gate::new();
                    always(say("Half").hold(&gate).call("list_directory", json!({})));
                    let running = session.begin("stopped later");
                    gate.wait_reached();
                    running.cancel();
                    always(by_chance.clone());
                }
                6 => drop(session.prompt_blocks(with_image("look"))),
                7 => drop(session.prompt("/undo")),
                _ => drop(session.prompt(&format!("prompt {step}"))),
            }
        }
        always(say("Calm."));
        assert_has(session.ask("still there?"), "Calm.");
        assert_eq!(world.model.take_faults(), [""; 0], "seed {seed}");
    }
}
