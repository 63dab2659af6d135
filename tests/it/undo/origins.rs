//! Files that came from a place that checkpoints do not cover, and moves.

use std::os::unix::fs::MetadataExt;

use super::{not_restored, replaced, run, tree, write_big};
use crate::support::*;
use crate::tools::{patch, succeeds};

const STAY: &str = "something that checkpoints do not cover:";

#[test]
fn what_came_from_an_uncovered_place_stays_and_the_rest_is_undone() {
    for (command, arrival) in [
        ("mkdir docs; mv ~/Downloads/only docs/", "docs/only"),
        ("mv ~/Downloads inbox", "inbox"),
        ("mv build/only out", "out"),
        ("cd ~/Downloads && for f in *; do mv \"$f\" \"$OLDPWD/looped\"; done", "looped"),
        ("cat ~/Downloads/only > packed && rm ~/Downloads/only", "packed"),
        ("cat ~/Downloads/* > packed && rm ~/Downloads/*", "packed"),
        ("cat build/only > packed && rm -r build", "packed"),
        ("cat .env > packed && rm .env", "packed"),
        ("cat .env >> list && rm .env", "list"),
        ("head -c 9 big > packed && rm big", "packed"),
    ] {
        let world = World::new();
        for file in ["~/Downloads/only", "build/only", ".env", "list"] {
            world.write(file, format!("all that {file} holds\n"));
        }
        world.write(".gitignore", "build/\n");
        world.write("edited", "before\n");
        write_big(&world, "big");
        let session = world.session();
        run(&world, &session, &format!("echo after > edited; {command}"));
        let mut expected = tree(&world.project);
        expected.get_mut(&world.path("edited")).unwrap().1 = "before\n".into();

        assert_has(session.ask("/undo"), format!("{STAY}\n- `{arrival}`\n\n"));
        assert!(tree(&world.project) == expected, "{command}");
        session.ask("/redo");
        assert_eq!(world.read("edited"), "after\n");
    }
}

#[test]
fn a_copy_stays_once_its_source_is_gone() {
    let world = World::new();
    world.write("~/only", "text\n");
    let session = world.session();
    run(&world, &session, "cat ~/only > copy");
    assert_has(session.ask("/undo"), "Removed:\n- `copy`");
    session.ask("/redo");
    run(&world, &session, "rm ~/only");
    session.ask("/undo");
    assert_has(session.ask("/undo"), STAY);
    assert_eq!(world.read("copy"), "text\n");
}

#[test]
fn what_an_arrival_or_a_big_file_has_overwritten_is_handed_out() {
    for command in ["mv ~/theirs a", "cat big > a", "rm a; mkfifo a"] {
        let world = World::new();
        world.write("~/theirs", "theirs\n");
        world.write("a", "mine\n");
        write_big(&world, "big");
        let session = world.session();
        run(&world, &session, command);
        let arrived = world.path("a").metadata().unwrap();
        let answer = session.ask("/undo");
        assert_eq!(world.read(not_restored(&answer).join("a")), "mine\n");
        assert_eq!(world.path("a").metadata().unwrap().len(), arrived.len());
    }
}

#[test]
fn a_popped_stash_stays_unless_the_turn_had_stashed_it() {
    let world = World::new();
    world.write("a", "base\n");
    world.sh("git init -q; git add -A; git commit -qm First; git config user.name T");
    world.sh("git config user.email t@example.com; echo work > a; echo new > b; git stash -qu");
    let session = world.session();
    run(&world, &session, "git stash pop");
    assert_has(session.ask("/undo"), format!("{STAY}\n- `a`\n- `b`"));
    assert_eq!([world.read("a"), world.read("b")], ["work\n", "new\n"]);

    let shell = |cmd| call("run_command", json!({"cmd": cmd}));
    let edit = call("patch_file", patch("a", "work", "edited"));
    world.model.script([edit, shell("git stash"), shell("git stash pop"), say("Done.")]);
    session.ask("Edit, and try without it");
    assert_lacks(session.ask("/undo"), STAY);
    assert_eq!(world.read("a"), "work\n");
}

#[test]
fn what_git_discards_comes_back() {
    for command in ["git reset --hard; git clean -fd", "git checkout -f HEAD~; rm -r new"] {
        let world = World::new();
        world.sh("git init -q; echo 1 > a; git add -A; git commit -qm 1; echo 2 > b; git add -A");
        world.sh("git commit -qm 2; echo dirty > a; mkdir new; echo untracked > new/c");
        let session = world.session();
        run(&world, &session, command);
        session.ask("/undo");
        assert_eq!(
            ["a", "b", "new/c"].map(|file| world.read(file)),
            ["dirty\n", "2\n", "untracked\n"]
        );
    }
}

#[test]
fn a_move_is_taken_back_as_a_move() {
    for (tool, arguments) in [
        ("move_file", json!({"file": "lib", "dest": "deep/er/vendor"})),
        ("move_file", json!({"file": "lib/.env", "dest": "settings"})),
        ("move_file", json!({"file": "lib/small", "dest": "~/away"})),
        ("run_command", json!({"cmd": "mkdir deep; mv lib deep/; echo edit > deep/lib/small.new"})),
        ("run_command", json!({"cmd": "mv lib old; mv next lib"})),
        ("run_command", json!({"cmd": "mv lib ~/"})),
        ("run_command", json!({"cmd": "mv lib cache"})),
        ("run_command", json!({"cmd": "mv lib/.env lib/small lib/cache/"})),
        ("run_command", json!({"cmd": "rm -r next; mv lib next"})),
        ("run_command", json!({"cmd": "mv lib tmp; mv next lib; mv tmp next"})),
        ("run_command", json!({"cmd": "mv lib tmp; mkdir lib; mv tmp lib/inner"})),
        ("run_command", json!({"cmd": "mv lib/.env next/file; mv lib/small lib/renamed"})),
    ] {
        let world = World::new();
        for file in ["lib/small", "lib/.env", "lib/cache/x", "next/file"] {
            world.write(file, file);
        }
        world.write(".gitignore", "cache/\n");
        world.sh("git init -q --template= lib/nested");
        let inode = || world.path("lib/small").metadata().unwrap().ino();
        let inode_before = inode();
        let before = tree(&world.project);
        let session = world.session();
        succeeds(&world, &session, tool, arguments.clone());
        let after = tree(&world.project);

        let answer = session.ask("/undo");
        assert!(tree(&world.project) == before && inode() == inode_before, "{arguments}\n{answer}");
        assert_has(answer, "Moved:");
        let answer = session.ask("/redo");
        assert!(tree(&world.project) == after, "{arguments}\n{answer}");
    }
}

#[test]
fn what_was_moved_away_and_is_gone_or_changed_comes_back_from_the_store() {
    let world = World::new();
    for file in ["lib/small", "lib/.env", "single"] {
        world.write(file, "text\n");
    }
    let session = world.session();
    run(&world, &session, "mv lib single ~");
    world.sh("rm -r ~/lib; mkdir ~/lib; echo more >> ~/single");
    assert_has(session.ask("/undo"), "may hold secrets:\n- `lib/.env`");
    let texts = ["lib/small", "single", "~/single"].map(|file| world.read(file));
    assert_eq!(texts, ["text\n", "text\n", "text\nmore\n"]);
    assert!(world.exists("~/lib"));
}

#[test]
fn a_moved_folder_takes_the_users_files_along_and_overwrites_nothing() {
    let world = World::new();
    world.write("lib/small", "small\n");
    write_big(&world, "lib/big");
    let session = world.session();
    run(&world, &session, "mv lib vendor");
    assert_has(session.ask("/diff"), "[moved: lib → vendor]");
    world.write("vendor/added", "added\n");
    world.write("lib", "in the way\n");
    assert_has(session.ask("/undo"), "Changed since:\n- `lib`");
    world.sh("rm lib");
    assert_has(session.ask("/undo"), "Moved:\n- `vendor` to `lib`");
    assert_eq!(
        world.files("."),
        ["added", "big", "small"].map(|name| world.path("lib").join(name))
    );
}

#[test]
fn what_a_take_back_displaces_is_kept_even_if_another_writer_made_it() {
    let world = World::new();
    world.write("d/notes", "old\n");
    let session = world.session();
    let wait = "touch ~/started; while [ ! -e ~/go ]; do sleep 0.02; done";
    world.model.script([call("run_command", json!({"cmd": wait})), say("Done.")]);
    let running = session.begin("Wait");
    eventually("the command runs", || world.exists("~/started"));
    world.write("d/notes", "saved meanwhile\n");
    world.write("download", "new meanwhile\n");
    world.write("~/go", "");
    running.finish();

    let kept = replaced(&session.ask("/undo"));
    assert_eq!(world.read(kept.join("d/notes")), "saved meanwhile\n");
    assert_eq!(world.read(kept.join("download")), "new meanwhile\n");
    assert_eq!(world.read(replaced(&session.ask("/redo")).join("d/notes")), "old\n");
}

#[test]
fn the_users_work_that_a_turn_overwrote_is_handed_out_when_its_path_is_left() {
    let world = World::new();
    let session = world.session();
    run(&world, &session, "echo first > a");
    world.write("a", "the user's\n");
    run(&world, &session, "echo second > a");
    let answer = session.ask("/rewind 2 keep");
    assert_eq!(world.read(not_restored(&answer).join("a")), "the user's\n");
}
