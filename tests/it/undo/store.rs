//! What the store takes in, and how it lets go of it.

use std::fs;

use super::{replaced, run, tree};
use crate::support::*;
use crate::tools::{patch, succeeds};

/// All that has been copied into any store.
pub fn contents(world: &World) -> String {
    world.sh("for store in ~/.chatcli/undo/*.git; do
        git --git-dir $store cat-file --batch-all-objects --batch; done")
}

/// Writes enough files for a checkpoint to look for them in the project's repository.
fn write_many(world: &World) {
    for number in 0..150 {
        world.write(format!("src/{number}.txt"), format!("tracked {number}\r\n"));
    }
}

#[test]
fn all_of_gits_ignore_files_count_and_secrets_are_copied_only_when_edited() {
    for (setup, global) in [
        ("", "~/.config/git/ignore"),
        ("git config --global core.excludesFile '~/my ignore'", "~/my ignore"),
        ("git config core.excludesFile ~/local", "~/local"),
    ] {
        let world = World::new();
        world.sh(&format!("git init -q; git init -q nested; {setup}"));
        world.write(global, "by-user\n");
        world.write(".git/info/exclude", "by-repository\n");
        world.write("nested/.git/info/exclude", "by-nested\n");
        for file in ["by-user", "by-repository", "nested/by-nested", ".env", "d/server.key"] {
            world.write(file, format!("hidden in {file}\n"));
        }
        world.write("nested/by-repository", "plain\n");
        let session = world.session();
        run(&world, &session, "rm d/server.key");
        assert_has(contents(&world), "plain");
        assert_lacks(contents(&world), "hidden");
        assert_has(session.ask("/undo"), "may hold secrets:\n- `d/server.key`");

        succeeds(&world, &session, "patch_file", patch(".env", "hidden", "edited"));
        session.ask("/undo");
        assert_eq!(world.read(".env"), "hidden in .env\n");
    }
}

#[test]
fn what_a_repository_has_is_not_copied_and_outlives_it() {
    for packing in ["", "git gc -q"] {
        let world = World::new();
        write_many(&world);
        world.write(".gitattributes", "src/1*.txt text\nsrc/2.txt filter=loud\n");
        world.sh("git init -q; git config filter.loud.clean 'tr a-z A-Z'; git add -A");
        world.sh(&format!("git commit -qm First; {packing}"));
        let before = tree(&world.path("src"));
        let session = world.session();
        run(&world, &session, "rm -rf .git src");
        assert_lacks(contents(&world), "tracked 3");
        assert_has(contents(&world), "tracked 2");
        assert_has(session.ask("/undo"), "special:\n- `.git`");
        assert!(tree(&world.path("src")) == before);

        session.ask("/redo");
        world.sh("touch -t 200001010000 ~/.chatcli/undo/*/pruned");
        run(&world, &session, "touch later");
        let is_borrowed = |file: &std::path::PathBuf| file.to_string_lossy().contains("/borrowed/");
        eventually("nothing is borrowed", || {
            !world.files("~/.chatcli/undo").iter().any(is_borrowed)
        });
        session.ask("/rewind 2");
        assert!(tree(&world.path("src")) == before);
    }
}

#[test]
fn a_slow_checkpoint_shows_progress_and_stop_ends_it() {
    let world = World::new();
    let session = world.session();
    run(&world, &session, "touch first");
    // A checkpoint waits while the store is being pruned, which this lock stands for.
    let lock = world.files("~/.chatcli/undo").into_iter().find(|file| file.ends_with("lock"));
    let lock = fs::File::open(lock.unwrap()).unwrap();
    lock.lock().unwrap();
    for _ in 0..2 {
        world.model.script([call("run_command", json!({"cmd": "touch never"}))]);
        let running = session.begin("Wait");
        running.wait_update("tool_call_update", |update| {
            update.to_string().contains("Taking a checkpoint")
        });
        assert_eq!(running.cancel().stop(), "cancelled");
        // This would wait for a checkpoint that was still being taken.
        assert_has(session.ask("/rewind"), "Wait");
    }
    drop(lock);
    run(&world, &session, "touch second");
    assert_has(session.ask("/undo"), "Removed:\n- `second`");
    assert!(!world.exists("never"));
}

#[test]
fn a_failed_checkpoint_gives_its_space_back() {
    // A few files are stored one by one, and many as a pack.
    for count in [9, 200] {
        fail_a_checkpoint(count);
    }
}

#[test]
fn without_git_the_first_edit_says_that_it_cannot_be_undone() {
    let world = World::new();
    world.set_env("PATH", world.path("no-programs"));
    world.write("a.txt", "old\n");
    let edit = json!({"file": "a.txt", "search": "old", "replace": "new"});
    world.model.script([call("patch_file", edit), say("Done.")]);
    let answer = world.session().ask("Go");
    assert_has(&answer, "No checkpoint");
    assert_has(&answer, "is it installed?");
}

/// One of the files is larger than any that the agent may write.
fn fail_a_checkpoint(count: usize) {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..count {
        let size = if number == 0 { 900_000 } else { 2000 };
        let noise: Vec<_> = std::iter::repeat_with(|| random.u8(..)).take(size).collect();
        world.write(format!("file{number}"), noise);
    }
    let mut limited = world.program("sh");
    limited.args(["-c", r#"ulimit -f 600; exec "$0" acp"#]).arg(World::binary());
    let session = world.start_command(limited).initialized(json!({})).session();
    world.model.script([call("run_command", json!({"cmd": "touch made"})), say("Done.")]);
    assert_has(session.ask("Go"), "No checkpoint");
    let sizes =
        world.files("~/.chatcli/undo").into_iter().map(|file| file.metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 1000);
}

#[test]
fn deleting_a_session_deletes_its_checkpoints_and_no_others() {
    let world = World::new();
    let agent = world.agent();
    let [first, second] = [agent.session(), agent.session()];
    run(&world, &first, "echo of-the-first > a");
    run(&world, &first, "rm a");
    run(&world, &second, "echo of-the-second > b");
    run(&world, &second, "rm b");
    first.method("session/delete", json!({})).unwrap();
    assert_lacks(contents(&world), "of-the-first");
    second.ask("/undo");
    assert_eq!(world.read("b"), "of-the-second\n");

    agent.quit();
    world.agent().call("session/delete", json!({"sessionId": second.id}));
    assert!(world.files("~/.chatcli/undo").is_empty());
}

#[test]
fn a_store_over_its_size_bound_is_pruned_at_once() {
    let world = World::new();
    let session = world.session();
    run(&world, &session, "echo 1 > a");
    let store = world.sh("echo ~/.chatcli/undo/*.git");
    let ballast = world.write(format!("{}/objects/00/{}", store.trim(), "0".repeat(38)), "");
    fs::File::create(&ballast).unwrap().set_len(4 << 30).unwrap();
    run(&world, &session, "echo 2 > a");
    eventually("the store has shrunk", || !ballast.exists());
    session.ask("/undo");
    assert_eq!(world.read("a"), "1\n");
}

#[test]
fn kept_files_last_thirty_days() {
    let world = World::new();
    let session = world.session();
    let folders = [29, 31].map(|days| {
        run(&world, &session, "echo text > a");
        let folder = replaced(&session.ask("/undo")).parent().unwrap().to_owned();
        let then = std::time::SystemTime::now() - std::time::Duration::from_secs(days * 24 * 3600);
        fs::File::open(&folder).unwrap().set_modified(then).unwrap();
        folder
    });
    session.ask("/redo");
    assert_eq!(folders.map(|folder| folder.exists()), [true, false]);
}

#[test]
fn old_checkpoints_are_pruned_and_recent_ones_still_work() {
    let world = World::new();
    let session = world.session();
    let objects =
        || world.sh("git --git-dir ~/.chatcli/undo/*.git cat-file --batch-all-objects --batch");
    run(&world, &session, "echo ancient > a");
    run(&world, &session, "echo recent > a");
    world.sh("cd ~/.chatcli/undo/*.git; touch -t 200001010000 pruned turns/*; rm -f stamps");
    run(&world, &session, "echo latest > a");
    let store = || {
        world
            .files("~/.chatcli/undo")
            .into_iter()
            .filter(|file| file.to_string_lossy().contains("objects/"))
    };
    eventually("only a pack is left", || {
        store().all(|file| file.parent().unwrap().ends_with("pack"))
    });
    assert_lacks(objects(), "ancient");
    session.ask("/undo");
    assert_eq!(world.read("a"), "recent\n");
}
