//! Checkpoints that version 0.1.0 wrote, in journals of format 1.
//!
//! The fixture is what that binary left after four turns and one `/undo`, with `/PROJECT` in place
//! of the project's path. The turns edited `notes.txt`; removed `gone.sh` and made `docs/made.txt`;
//! packed the ignored `app.log` into `app.pack`; and edited `notes.txt` again.

use std::fs;

use aws_lc_rs::digest::{SHA256, digest};

use crate::support::*;

const SESSION: &str = "c614dece-331a-4daf-b8cf-feedb056b499";

fn released_world() -> World {
    let world = World::new();
    let project = world.abs(&world.project);
    let name = hex::encode(&digest(&SHA256, project.as_bytes()).as_ref()[..8]);
    let store = world.path(format!("~/.chatcli/undo/{name}.git"));
    world.copy_fixture("released-checkpoints/project", ".");
    world.copy_fixture("released-checkpoints/store", &store);
    for folder in ["sessions", "tool-output"] {
        world.copy_fixture(
            &format!("released-checkpoints/{folder}"),
            format!("~/.chatcli/{folder}"),
        );
    }
    // Git holds no empty folders, and no modes but that of a program.
    fs::create_dir(store.join("refs")).unwrap();
    world.sh("chmod 644 notes.txt app.pack docs/made.txt; chmod 755 docs");
    for file in world.files("~/.chatcli") {
        if let Ok(text) = fs::read_to_string(&file) {
            fs::write(file, text.replace("/PROJECT", &project)).unwrap();
        }
    }
    world
}

#[test]
fn its_undo_is_redone_and_its_turns_are_undone() {
    let world = released_world();
    let session = world.agent().load(SESSION).0;
    assert_has(session.ask("/redo"), "Redid the turn “Edit them again”.");
    assert_eq!(world.read("notes.txt"), "three\n");
    assert_has(session.ask("/diff"), "-one\n+three");

    world.sh("touch -t 200001010000 ~/.chatcli/undo/*/pruned");
    super::run(&world, &session, "echo four > notes.txt");
    let is_pack = |file: &std::path::PathBuf| file.extension().is_some_and(|end| end == "pack");
    eventually("the store is packed", || world.files("~/.chatcli/undo").iter().any(is_pack));
    assert_has(session.ask("/rewind 5"), "do not cover:\n- `app.pack`");
    assert_eq!(world.read("notes.txt"), "one\n");
    assert_eq!((&*world.read("gone.sh"), world.mode("gone.sh")), ("#!/bin/sh\n", 0o755));
    assert!(!world.exists("docs") && world.exists("app.pack"));
}

#[test]
fn they_go_with_their_session() {
    let world = released_world();
    world.agent().call("session/delete", json!({"sessionId": SESSION}));
    assert!(world.files("~/.chatcli/undo").is_empty());
}
