//! `/session`, `/newsession` and `/export`.

use super::*;

#[test]
fn named_sessions_are_saved_loaded_forked_and_deleted() {
    let world = echoing();
    let (session, other) = (world.session(), world.session());
    let steps = [
        ("/session", "Usage"),
        ("/session save work", "nothing to save"),
        ("/session load work", "/session attach work"),
        ("one", "re: one"),
        ("/session save work", "2 messages"),
        ("two", "re: two"),
        ("/session fork work", "already exists"),
        ("/session fork branch", "`branch`"),
        ("three", "re: three"),
        ("/session detach", "Detached"),
        ("four", "re: four"),
        ("/session load work", "kept as `autosave-"),
        ("/session status", "`work`\n- History: 4 messages"),
        ("/session list", "`branch`: one ("),
        ("/session delete work", "Deleted"),
        ("/session delete work", "no saved session"),
        ("/session status", "none"),
        ("/session attach later", "next turn creates"),
    ];
    for (typed, answer) in steps {
        assert_has(session.ask(typed), answer);
    }
    assert!(!world.exists(saved("work")) && !world.exists(saved("later")));
    session.ask("five");
    assert_eq!(prompts(&world, &saved("branch")), ["one", "two", "three"]);
    assert_eq!(prompts(&world, &saved("later")), ["one", "two", "five"]);
    assert_has(other.ask("/session status"), "none\n- History: 0 messages");

    session.ask("/newsession");
    session.process().kill();
    assert_eq!(world.agent().load(&session.id).1.user_text(), "");
}

#[test]
fn two_processes_share_a_name_and_neither_loses_a_turn() {
    let world = echoing();
    let (left, right) = (world.session(), world.session());
    left.ask("/session attach team");
    right.ask("/session attach team");
    left.ask("one");
    right.ask("two");
    assert_eq!(world.model.last().user_texts(), ["one", "two"]);

    // A change of mode saves the left turn half done, and the right one comes before its end.
    let gate = Gate::new();
    world.model.script([call("list_directory", json!({})), say("Listed.").after(&gate)]);
    let slow = left.begin("slow");
    gate.wait_reached();
    left.set_mode("chat");
    eventually("the first step", || prompts(&world, &saved("team")).len() == 3);
    right.ask("quick");
    gate.release();
    slow.finish();
    right.ask("last");
    assert_eq!(world.model.last().user_texts(), ["one", "two", "quick", "slow", "last"]);
    assert_has(world.model.last().text(), "Listed.");
}

#[test]
fn the_originals_writes_are_adopted_and_merged() {
    let world = echoing();
    let session = world.session();
    session.ask("one");
    session.ask("/session save team");
    session.ask("two");
    let cases: [(&[_], &[_]); 2] = [
        // It had read the file before our second turn, and it merges nothing.
        (&["one", "re: one", "theirs", "ok"], &["one", "theirs", "two", "next"]),
        (&["another subject", "ok"], &["another subject", "next"]),
    ];
    for (written, expected) in cases {
        world.write_json(saved("team"), &original(written));
        session.ask("next");
        assert_eq!(world.model.last().user_texts(), expected);
        assert_eq!(prompts(&world, &saved("team")), expected);
    }
    let is_aside = |path: &&std::path::PathBuf| path.to_string_lossy().contains("/autosave-");
    let files = world.files("~/.chatcli/sessions");
    let aside: Vec<_> =
        files.iter().filter(is_aside).map(|path| prompts(&world, &world.abs(path))).collect();
    assert_eq!(aside, [cases[0].1]);
    world.write(saved("team"), "{broken");
    assert_has(session.ask("kept"), "team.json is damaged");
    assert_eq!(world.read(saved("team")), "{broken");
    std::fs::remove_file(world.path(saved("team"))).unwrap();
    assert_has(session.ask("alone"), "was deleted");
    assert_eq!(world.model.last().user_texts(), ["another subject", "next", "kept", "alone"]);
    assert!(!world.exists(saved("team")));
}

#[test]
fn search_ignores_case_and_accents_and_prefers_sessions_with_every_word() {
    let world = World::new();
    world.copy_fixture("chatcli-home/sessions", "~/.chatcli/sessions");
    let session = world.session();
    let cases: [(_, &[_]); 5] = [
        ("SAO paulo", &["release-2.4"]),
        ("staging", &["release-2.4"]),
        ("the cents migration", &["release-2.4"]),
        ("idempotent remainder", &["old_notes", "mcp-3f2b"]),
        ("ACTIVE", &[]),
    ];
    for (words, expected) in cases {
        let answer = session.ask(&format!("/session search {words}"));
        for name in ["release-2.4", "old_notes", "mcp-3f2b"] {
            assert_eq!(answer.contains(name), expected.contains(&name), "{words}: {answer}");
        }
    }
}

#[test]
fn export_writes_the_callers_conversation() {
    let world = World::new();
    world.write("a.txt", "hello");
    world.model.script([call("read_file", json!({"file": "a.txt"})), say("It greets.")]);
    let session = world.session();
    assert_has(session.ask("/export"), "nothing to export");
    session.ask("Read it");
    assert_has(session.ask("/export a.txt"), "exists");
    session.ask("/export");
    session.ask("/export out/my run.jsonl");
    let text = world.read("out/my run.jsonl");
    assert_eq!(world.read(&world.files("~/.chatcli/exports")[0]), text);
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let speakers: Vec<_> = lines.iter().map(|line| string(&line["from"])).collect();
    assert_eq!(speakers, ["human", "gpt", "tool", "gpt"]);
    assert_eq!(lines[1]["value"], r#"<tool_call name="read_file">{"file":"a.txt"}</tool_call>"#);
    assert_has(string(&lines[2]["value"]), "<tool_response>");
}
