//! After a crash, damage or expiry, a take-back restores the files or says that it cannot.

use std::fs;

use super::{not_restored, run, tree};
use crate::support::*;

const UNCHANGED: &str = "No file was changed";

#[test]
fn a_damaged_checkpoint_touches_nothing_and_the_next_one_is_whole() {
    for damage in ["", "not an object"] {
        let world = World::new();
        world.write("thesis", "the only copy\n");
        let session = world.session();
        run(&world, &session, "tr a-z A-Z < thesis > loud; rm thesis");
        for object in world.files("~/.chatcli/undo") {
            if object.to_string_lossy().contains("/objects/") {
                fs::remove_file(&object).unwrap();
                fs::write(object, damage).unwrap();
            }
        }
        let before = tree(&world.project);
        assert_has(
            session.ask("/undo"),
            "the checkpoint of thesis is damaged. Nothing was touched.",
        );
        assert_has(session.ask("/undo keep"), "All files stay as they are");
        assert!(tree(&world.project) == before);

        world.write("thesis", "the only copy\n");
        run(&world, &session, "rm thesis");
        session.ask("/undo");
        assert_eq!(world.read("thesis"), "the only copy\n");
    }
}

#[test]
fn nothing_is_touched_if_it_cannot_be_kept_first() {
    let world = World::new();
    world.write("a", "old\n");
    let session = world.session();
    run(&world, &session, "echo new > a; echo new > b");
    world.write("~/.chatcli/kept", "a file in the folder's place");
    assert_has(session.ask("/undo"), "Nothing was touched.");
    assert_eq!([world.read("a"), world.read("b")], ["new\n", "new\n"]);
    world.sh("rm ~/.chatcli/kept");
    session.ask("/undo");
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn after_a_crash_in_a_command_the_files_from_before_it_are_handed_out() {
    let world = World::new();
    world.write("a", "precious\n");
    world.write("untouched", "same\n");
    let session = world.session();
    run(&world, &session, "touch earlier");
    world.model.script([call("run_command", json!({"cmd": "rm a; sleep 600"}))]);
    let _running = session.begin("Crash");
    eventually("the command runs", || !world.exists("a"));
    session.process().kill();

    let answer = world.agent().load(&session.id).0.ask("/undo");
    assert_has(&answer, "Undid the turn “Crash”.\n\nThe end of a call was never recorded");
    let folder = not_restored(&answer);
    assert_eq!(world.files(&folder), [folder.join("a")]);
    assert_eq!(world.read(folder.join("a")), "precious\n");
}

#[test]
fn a_command_that_is_running_at_a_quit_can_be_undone() {
    let world = World::new();
    world.write("a", "precious\n");
    let session = world.session();
    world.model.script([call("run_command", json!({"cmd": "rm a; sleep 600"}))]);
    let _running = session.begin("Quit");
    eventually("the command runs", || !world.exists("a"));
    session.quit();
    world.agent().load(&session.id).0.ask("/undo");
    assert_eq!(world.read("a"), "precious\n");
}

#[test]
fn a_lost_or_torn_journal_is_admitted() {
    for (harm, words) in [
        ("rm -r ~/.chatcli/undo", "It may have expired"),
        ("for j in ~/.chatcli/undo/*/turns/*; do : > $j; done", "It may have expired"),
        (
            "for j in ~/.chatcli/undo/*/turns/*; do echo '{\"fo' > $j; done",
            "could not be written or read",
        ),
    ] {
        let world = World::new();
        let session = world.session();
        run(&world, &session, "touch made");
        world.sh(harm);
        assert_has(session.ask("/rewind"), "unknown files");
        assert_has(session.ask("/diff"), "no checkpoint");
        for command in ["/undo", "/redo"] {
            let answer = session.ask(command);
            assert_has(&answer, words);
            assert_lacks(answer, UNCHANGED);
        }
    }
}

#[test]
fn a_renamed_project_is_admitted_and_never_made_again_under_its_old_name() {
    let world = World::new();
    world.write("a", "old\n");
    let session = world.session();
    run(&world, &session, "rm a");
    let renamed = world.root.join("renamed");
    fs::rename(&world.project, &renamed).unwrap();
    assert_has(session.ask("/undo"), "the project is no longer at");
    session.method("session/load", json!({"cwd": renamed, "mcpServers": []})).unwrap();
    let answer = session.ask("/undo");
    assert_has(&answer, "the project may have been moved");
    assert_lacks(answer, UNCHANGED);
    assert!(!world.project.exists());
}

#[test]
fn a_project_that_a_command_has_removed_comes_back() {
    let world = World::new();
    world.write("d/a", "text\n");
    let before = tree(&world.project);
    let session = world.session();
    run(&world, &session, "cd .. && rm -r project");
    session.ask("/undo");
    assert!(tree(&world.project) == before);
}

#[test]
fn a_background_job_is_admitted() {
    let world = World::new();
    let session = world.session();
    let start = call("proc", json!({"cmd": "start", "command": "touch made; sleep 600"}));
    world.model.script([start, say("Done.")]);
    session.ask("Start it");
    assert_has(session.ask("/undo"), "Some calls ran with no checkpoint");
}

#[test]
fn the_home_folder_gets_no_checkpoint_but_its_edits_do() {
    let world = World::new();
    world.write("~/diary", "private words\n");
    for root in [&world.home, &world.root] {
        let session = world.agent().session_in(root);
        let write = json!({"file": world.abs("~/written"), "content": "text\n"});
        let command = call("run_command", json!({"cmd": "touch made"}));
        world.model.script([command, call("write_file", write), say("Done.")]);
        assert_has(session.ask("Go"), "your home folder");
        assert_has(session.ask("/undo"), "no checkpoint");
        assert!(root.join("made").exists() && !world.exists("~/written"));
    }
    assert_lacks(super::store::contents(&world), "private words");
}
