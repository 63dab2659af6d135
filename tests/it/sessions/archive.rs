//! The compacted past and the images, which are written once and still reached by everything.

use super::compaction::asks_for_summary;
use super::*;

const ARCHIVE: &str = "~/.chatcli/sessions/archive";

/// A model whose answers are long enough for a few of them to be worth archiving.
fn talkative() -> World {
    let world = World::new();
    world.model.otherwise(|request| {
        if asks_for_summary(request) { say("THE SUMMARY") } else { say("word ".repeat(2_000)) }
    });
    world
}

/// Sends the prompts `<n>`, and compacts after every fourth.
fn talk(session: &Session, turns: std::ops::Range<usize>) {
    for turn in turns {
        session.ask(&format!("<{turn}>"));
        if turn % 4 == 3 {
            assert_has(session.ask("/compact briefly"), "Compacted");
        }
    }
}

/// What a replay shows of the prompts of `talk`.
fn numbered(turns: std::ops::Range<usize>) -> String {
    turns.map(|turn| format!("<{turn}>")).collect()
}

/// The image that the released binary saved, which is too large to stay in its message.
fn large_image() -> String {
    let file = std::fs::read(fixture("session-formats/released/mcp-compacted.json")).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    string(&file["chat_history"][5]["images"][0]["data"]).to_owned()
}

#[test]
fn the_file_does_not_grow_with_the_past_and_everything_still_reaches_it() {
    let world = talkative();
    let session = world.session();
    talk(&session, 0..8);
    let early = world.bytes(autosave(&session.id)).len();
    talk(&session, 8..24);
    let late = world.bytes(autosave(&session.id)).len();
    assert!(late < early + 200, "{early} bytes, then {late}");
    assert_eq!(prompts(&world, &autosave(&session.id)).last().unwrap(), "<23>");

    assert_eq!(session.load(&session.id).1.user_text(), numbered(0..24));
    assert_has(session.ask("/session search 0"), "<0>");
    session.ask("/export all.jsonl");
    assert_eq!(world.read("all.jsonl").matches(r#""from":"gpt""#).count(), 24);
    let fork = session.method("session/fork", json!({"cwd": world.project})).unwrap();
    session.method("session/delete", json!({})).unwrap();
    let agent = world.agent();
    assert_eq!(agent.call("session/list", json!({}))["sessions"][0]["title"], "<0>");
    let (copy, replay) = agent.load(string(&fork["sessionId"]));
    assert_eq!(replay.user_text(), numbered(0..24));

    session.quit();
    copy.method("session/delete", json!({})).unwrap();
    assert!(world.files("~/.chatcli/sessions").is_empty());
}

#[test]
fn a_rewind_into_the_archive_brings_back_that_context_and_a_redo_the_rest() {
    let world = talkative();
    let before = world.session();
    talk(&before, 0..12);
    let (session, _) = world.agent().load(&before.id);
    session.ask("/rewind 11");
    assert_eq!(world.agent().load(&session.id).1.user_text(), numbered(0..1));
    session.ask("/redo");
    assert_eq!(world.agent().load(&session.id).1.user_text(), numbered(0..12));
    for _ in 0..11 {
        session.ask("/undo");
    }
    session.ask("again");
    assert_eq!(world.model.last().user_texts(), ["<0>", "again"]);
}

#[test]
fn a_client_that_joins_a_running_turn_gets_the_whole_past() {
    let world = talkative();
    let server = world.listen(&["--listen", "tcp://127.0.0.1:0"]);
    let session = server.agent().session();
    talk(&session, 0..8);
    world.model.script([say("Working").hang()]);
    session.begin("<8>").wait_text("Working");
    assert_eq!(server.agent().load(&session.id).1.user_text(), numbered(0..9));
}

#[test]
fn two_processes_that_share_a_name_lose_nothing_when_one_archives() {
    let world = talkative();
    let left = world.session();
    let right = world.session();
    talk(&left, 0..4);
    left.ask("/session save team");
    right.ask("/session load team");
    talk(&right, 4..12);
    talk(&left, 12..13);

    // The original keeps only what the model sees, and none of our keys.
    let mut messages = array(&world.read_json(saved("team"))["chat_history"]).to_vec();
    for message in &mut messages {
        message.as_object_mut().unwrap().remove("acp");
    }
    messages.extend_from_slice(array(&original(&["<13>", "ok"])["chat_history"]));
    world.write_json(saved("team"), &json!({"version": 2, "chat_history": messages}));
    assert_lacks(left.ask("<14>"), "kept as");
    assert_eq!(world.agent().load("team").1.user_text(), numbered(0..15));
}

#[test]
fn a_large_image_is_written_once_and_comes_back() {
    let world = echoing();
    let session = world.session();
    let data = large_image();
    let mut prompt = with_image("Look");
    prompt[1]["data"] = json!(data);
    session.prompt_blocks(prompt);
    session.ask("/session save work");
    assert_lacks(world.read(saved("work")) + &world.read(autosave(&session.id)), &data);
    assert_eq!(world.files(ARCHIVE).len(), 1);

    // What `/redo` needs does not depend on the archive, where nothing names the image by then.
    session.ask("/undo");
    std::fs::remove_dir_all(world.path(ARCHIVE)).unwrap();
    session.ask("/redo");
    let (session, replay) = world.agent().load(&session.id);
    assert_eq!(replay.updates("user_message_chunk")[1]["content"]["data"], data);
    session.ask("And now?");
    assert_has(world.model.last().body.to_string(), &data);
}

#[test]
fn a_file_of_the_first_release_moves_to_the_archive_whole() {
    let world = echoing();
    world.copy_fixture("session-formats/released", "~/.chatcli/sessions");
    let old = world.read(autosave("compacted"));
    let (session, before) = world.agent().load("compacted");
    assert_eq!(before.user_text(), "Read the greetingSecondThirdLook");
    assert_eq!(world.read(autosave("compacted")), old);
    session.ask("next");
    assert_eq!(world.read_json(autosave("compacted"))["acp"]["format"], 2);
    assert!(world.read(autosave("compacted")).len() < old.len() / 4);

    let (session, after) = world.agent().load("compacted");
    assert_eq!(after.user_text(), before.user_text() + "next");
    assert_eq!(after.text(), before.text() + "re: next");
    assert_eq!(after.call().json, before.call().json);
    session.ask("last");
    assert_has(world.model.last().body.to_string(), large_image());
}

#[test]
fn a_missing_archive_is_named_and_the_thread_goes_on() {
    let world = talkative();
    let before = world.session();
    talk(&before, 0..8);
    std::fs::rename(world.path(ARCHIVE), world.path("~/moved")).unwrap();
    let (session, replay) = world.agent().load(&before.id);
    assert_eq!(replay.user_text(), numbered(6..8));
    assert_has(
        replay.text() + &session.ask("<8>"),
        "Earlier messages of this conversation are missing",
    );
    assert_has(session.ask("/rewind 8"), "sessions/archive");

    std::fs::rename(world.path("~/moved"), world.path(ARCHIVE)).unwrap();
    assert_eq!(world.agent().load(&before.id).1.user_text(), numbered(0..9));
}

#[test]
fn only_what_no_file_names_is_swept_from_the_archive() {
    let world = talkative();
    let session = world.session();
    talk(&session, 0..8);
    session.quit();
    // A file that was reformatted and renamed by hand still counts.
    let pretty = format!("{:#}", world.read_json(autosave(&session.id)));
    world.write(saved("renamed"), pretty);
    std::fs::remove_file(world.path(autosave(&session.id))).unwrap();
    let stray = world.write(format!("{ARCHIVE}/{}", "0".repeat(32)), "{}");
    for file in world.files(ARCHIVE) {
        age(&world, file, 2);
    }
    let fresh = world.write(format!("{ARCHIVE}/{}", "1".repeat(32)), "{}");
    let agent = world.agent();
    eventually("the sweep", || !stray.exists());
    assert!(fresh.exists());
    assert_eq!(agent.load("renamed").1.user_text(), numbered(0..8));
}
