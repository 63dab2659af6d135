//! Sessions that are saved with `CHATCLI_ENCRYPTION_KEY` set.

use base64::Engine;

use super::compaction::asks_for_summary;
use super::*;
use crate::tools::succeeds;

const KEY: &str = "CHATCLI_ENCRYPTION_KEY";
/// A session whose one prompt is `from the original`, sealed with the secret `open sesame` by
/// another implementation of the original's format.
const SEALED_ELSEWHERE: &str = "Q0hBVENMSV9FTkNfdjEKMDEyMzQ1Njc4OWFiD5rpXP8qMiM94iNkzgVTGCLo\
    ymJUKH7Q1+gDaNVaAs1SvY572BA+AcuzxT1WuXvIz7nsTf1kf805P0DHQ0vl9zGbSGqnvzx7wGJHIJI7RyPe9XtTybhWPKnuFT8=";

#[track_caller]
fn assert_nowhere_in_the_clear(world: &World, word: &str) {
    for file in world.files("~/.chatcli") {
        let text = String::from_utf8_lossy(&world.bytes(&file)).into_owned();
        assert!(!text.contains(word), "{} holds {word}", file.display());
    }
}

fn sealed_elsewhere() -> Vec<u8> {
    base64::engine::general_purpose::STANDARD.decode(SEALED_ELSEWHERE).unwrap()
}

#[test]
fn no_file_holds_the_conversation_and_everything_still_reaches_it() {
    let world = World::new().env(KEY, "first-secret-1234");
    world.model.otherwise(|request| {
        if asks_for_summary(request) { say("ZEBRA SUMMARY") } else { say("ZEBRA ".repeat(2_000)) }
    });
    let session = world.session();
    for turn in 0..12 {
        session.ask(&format!("ZEBRA{turn}"));
        if turn % 4 == 3 {
            assert_has(session.ask("/compact briefly"), "Compacted");
        }
    }
    session.ask("/session save work");
    session.ask("/undo");
    assert!(!world.files("~/.chatcli/sessions/archive").is_empty());
    assert!(world.bytes(saved("work")).starts_with(b"CHATCLI_ENC_v1\n"));
    assert_nowhere_in_the_clear(&world, "ZEBRA");
    session.ask("/redo");
    session.quit();

    world.set_env(KEY, "second-secret-1234");
    world.set_env("CHATCLI_ENCRYPTION_KEY_PREVIOUS", "older, first-secret-1234");
    let agent = world.agent();
    assert_eq!(agent.call("session/list", json!({}))["sessions"][0]["title"], "ZEBRA0");
    let (again, replay) = agent.load(&session.id);
    assert_eq!(replay.user_text().matches("ZEBRA").count(), 12);
    assert_has(again.ask("/session search ZEBRA1"), "ZEBRA1");
    again.ask("/session delete work");
    again.method("session/delete", json!({})).unwrap();
    assert!(world.files("~/.chatcli/sessions/archive").is_empty());
}

#[test]
fn a_journal_is_sealed_and_survives_a_crash() {
    let world = echoing().env(KEY, "first-secret-1234");
    let session = world.session();
    session.ask(&"long ".repeat(4_000));
    let last = Gate::new();
    world.model.script([say("ZEBRA").call("list_directory", json!({})), say("Done.").after(&last)]);
    let _running = session.begin("Go");
    eventually("the step is saved", || world.agent().load(&session.id).1.text().contains("ZEBRA"));
    assert!(world.exists(format!("~/.chatcli/sessions/mcp-{}.step", session.id)));
    session.process().kill();
    assert_nowhere_in_the_clear(&world, "ZEBRA");
    assert_has(world.agent().load(&session.id).1.text(), "ZEBRA");
}

#[test]
fn big_output_is_sealed_and_the_model_can_still_read_on() {
    let world = World::new().env(KEY, "first-secret-1234");
    let session = world.session();
    // The first is held in memory until it ends, and the second is written as it comes.
    for lines in [3_000, 100_000] {
        let command = json!({"cmd": format!("seq -f ZEBRA%g {lines}")});
        let result = succeeds(&world, &session, "run_command", command);
        let file = result.split(" lines are in ").nth(1).unwrap().split(' ').next().unwrap();
        let middle = json!({"file": file, "start": lines / 2, "end": lines / 2});
        assert_has(
            succeeds(&world, &session, "read_file", middle),
            format!("ZEBRA{}\n", lines / 2),
        );
    }
    assert_nowhere_in_the_clear(&world, "ZEBRA");
    let printed =
        succeeds(&world, &session, "run_command", json!({"cmd": format!("echo \"<${KEY}>\"")}));
    assert_has(printed, "<>");
}

#[test]
fn the_originals_seal_opens_with_its_key() {
    let world = echoing().env(KEY, "open sesame");
    world.write(saved("work"), sealed_elsewhere());
    let session = world.session();
    session.ask("/session load work");
    session.ask("and now");
    assert_has(world.model.last().text(), "from the original");
}

#[test]
fn a_seal_that_cannot_be_opened_is_called_encrypted_and_left_alone() {
    let world = echoing().env(KEY, "another secret").env("CHATCLI_SESSION_AUTOSAVE_KEEP", "1");
    let archived = format!("~/.chatcli/sessions/archive/{}.0badcafe", "a".repeat(32));
    let files = [saved("work"), autosave("old"), autosave("recent"), archived];
    for (file, days) in files.iter().zip([400, 400, 2, 400]) {
        world.write(file, sealed_elsewhere());
        age(&world, file, days);
    }
    world.write(saved("later"), "CHATCLI_ENC_v2\nwhatever");
    let session = world.session();
    session.ask("hello");
    for command in
        ["/session load work", "/session save work", "/session load later", "/session list"]
    {
        assert_has(session.prompt(command).text(), "encrypted");
    }
    let loading = json!({"sessionId": "old", "cwd": world.project, "mcpServers": []});
    assert_has(format!("{:?}", session.request("session/load", loading)), "encrypted");
    session.quit();
    for file in files {
        assert_eq!(world.bytes(file), sealed_elsewhere());
    }
}

#[test]
fn a_key_that_is_added_later_seals_the_open_threads_too() {
    let world = echoing();
    let session = world.session();
    session.ask("ZEBRA");
    world.write("~/.chatcli/.env", format!("{KEY}=first-secret-1234"));
    session.ask("/config reload");
    session.ask("again");
    assert_nowhere_in_the_clear(&world, "ZEBRA");
    assert_eq!(session.call("session/list", json!({}))["sessions"][0]["title"], "ZEBRA");
}
