//! Checkpoints: undo, redo and rewind.

mod failures;
mod fidelity;
mod origins;
pub mod property;
mod released;
mod store;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::*;
use crate::tools::{patch, succeeds};

type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// Every entry under a directory, with its mode and its content or target.
fn tree(dir: &Path) -> Tree {
    let mut entries = Tree::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, file) = (entry.path(), entry.metadata().unwrap());
        let content = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if file.is_dir() => {
                entries.extend(tree(&path));
                Vec::new()
            }
            Err(_) => fs::read(&path).unwrap(),
        };
        entries.insert(path, (file.mode(), content));
    }
    entries
}

fn run(world: &World, session: &Session, cmd: &str) {
    succeeds(world, session, "run_command", json!({"cmd": cmd}));
}

/// The folder that an answer names after these words.
#[track_caller]
fn named_folder(answer: &str, words: &str) -> PathBuf {
    let (_, rest) = answer.split_once(&format!("{words} kept for 30 days in `")).expect(answer);
    rest.split('`').next().unwrap().into()
}

/// The folder in which a take-back kept what it removed or overwrote.
#[track_caller]
fn replaced(answer: &str) -> PathBuf {
    named_folder(answer, "overwrote is").join("replaced")
}

/// The folder of the versions that a take-back did not put back.
#[track_caller]
fn not_restored(answer: &str) -> PathBuf {
    named_folder(answer, "put back are")
}

/// Makes a file too large for a checkpoint, without using the space.
fn write_big(world: &World, path: &str) {
    fs::File::create(world.write(path, "")).unwrap().set_len(33 << 20).unwrap();
}

fn random_call(random: &mut fastrand::Rng) -> Reply {
    let names = ["a", "b c", "é", "d/e", "d/f/g", "d", "nested/h"];
    let (file, other, n) = (names[random.usize(..7)], names[random.usize(..7)], random.u16(..));
    let shell = |cmd: String| call("run_command", json!({"cmd": cmd}));
    match random.u8(..11) {
        0 => call("write_file", json!({"file": file, "content": format!("line {n}\r\n")})),
        1 => call("patch_file", patch(file, "line", &format!("line {n}"))),
        2 => call("delete_file", json!({"file": file})),
        3 => call("move_file", json!({"file": file, "dest": other})),
        4 => shell(format!(r"printf 'line {n}\r\n\0\377' > '{file}'")),
        5 => shell(format!("chmod {} '{file}'", ["700", "750", "775"][random.usize(..3)])),
        6 => shell(format!("rm -r '{file}'; mkdir -p '{file}/empty'")),
        7 => shell(format!("rm -r '{file}'; ln -s '{other}' '{file}'")),
        8 => shell(format!("mv '{file}' '{other}'")),
        9 => shell(format!("rm -r '{file}'; echo line > '{file}'; chmod 600 '{file}'")),
        _ => call("write_file", json!({"file": file, "content": "more\n", "append": true})),
    }
}

#[test]
fn undo_and_redo_restore_exact_bytes_and_modes_and_leave_git_alone() {
    for seed in 0..4 {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        for file in ["a", "b c", "d/e", "nested/h"] {
            world.write(file, "line\r\n");
        }
        world.write(".gitattributes", "* text eol=lf\n");
        world.sh("git init -q; git add -A; git commit -qm First; git init -q nested; chmod 640 a");
        let (session, git) = (world.session(), tree(&world.path(".git")));
        let mut states = vec![tree(&world.project)];
        for turn in 0..6 {
            world.model.script((0..3).map(|_| random_call(&mut random)).chain([say("Done.")]));
            session.ask(&format!("Turn {turn}"));
            // The user's own work is in every state, since no undo may take it back.
            let (path, text) = (format!("user{}", random.u8(..2)), format!("{turn}"));
            let path = world.write(path, text);
            let now = tree(&world.project);
            states.iter_mut().for_each(|state| _ = state.insert(path.clone(), now[&path].clone()));
            states.push(now);
        }
        let (mut at, mut undone) = (6, Vec::new());
        for _ in 0..14 {
            let answer = if at > 0 && (undone.is_empty() || random.u8(..3) > 0) {
                let count = random.usize(1..=at.min(2));
                undone.push(count);
                at -= count;
                session.ask(&format!("/rewind {count}"))
            } else {
                at += undone.pop().unwrap();
                session.ask("/redo")
            };
            let now = tree(&world.project);
            let paths = now.keys().chain(states[at].keys());
            let wrong: Vec<_> =
                paths.filter(|path| now.get(*path) != states[at].get(*path)).collect();
            assert!(wrong.is_empty(), "seed {seed}, state {at}: {wrong:?}\n{answer}");
        }
        assert!(tree(&world.path(".git")) == git);
    }
}

#[test]
fn undo_takes_back_the_conversation_and_survives_a_restart() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let session = world.session();
    assert_eq!(session.ask("/undo").trim(), "Nothing to undo.");
    succeeds(&world, &session, "patch_file", patch("a.txt", "one", "two"));
    run(&world, &session, "echo three > a.txt");
    assert_has(session.ask("/diff"), "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+three");
    assert_has(session.ask("/diff 1"), "-two\n+three");
    assert_has(session.ask("/rewind"), "`/rewind 2`: “Use patch_file” (1 file changed)");
    assert_has(session.ask("/rewind 3"), "only 2 turns");
    let restart = |session: Session| {
        session.quit();
        world.agent().load(&session.id).0
    };

    let session = restart(session);
    assert_has(session.ask("/rewind 2"), "a.txt");
    assert_eq!(world.read("a.txt"), "one\n");
    let session = restart(session);
    session.ask("/redo");
    assert_eq!(world.read("a.txt"), "three\n");
    session.ask("/undo");
    world.model.script([say("Hello.")]);
    session.ask("Hello");
    assert_eq!(world.model.last().user_texts(), ["Use patch_file", "Hello"]);
    assert_eq!((session.ask("/redo").trim(), &*world.read("a.txt")), ("Nothing to redo.", "two\n"));
}

#[test]
fn undo_never_takes_the_users_changes() {
    let world = World::new();
    world.write("mine", "old\n");
    let (session, gate) = (world.session(), Gate::new());
    let make = call("run_command", json!({"cmd": "mkdir d; echo 1 > d/a; echo 2 > b"}));
    world.model.script([make, say("Done.").after(&gate)]);
    let running = session.begin("Make them");
    gate.wait_reached();
    world.write("mine", "saved while the model thought\n");
    gate.release();
    running.finish();
    world.write("d/a", "user\n");

    assert_has(session.ask("/undo"), "Changed since:\n- `d/a`");
    assert!(world.exists("b"));
    assert_has(session.ask("/undo keep"), "Removed:\n- `b`");
    assert_eq!(
        (&*world.read("d/a"), &*world.read("mine")),
        ("user\n", "saved while the model thought\n")
    );
    session.ask("/redo");
    assert_eq!((&*world.read("d/a"), &*world.read("b")), ("user\n", "2\n"));
}

#[test]
fn ignored_files_are_covered_for_edits_and_named_for_commands() {
    let world = World::new();
    world.write(".gitignore", "*.local\n");
    world.write("a.local", "one\n");
    let session = world.session();
    succeeds(&world, &session, "patch_file", patch("a.local", "one", "two"));
    run(&world, &session, "echo build/ > .gitignore; mkdir build");
    assert_has(session.ask("/diff"), "too large or special: a.local, build]");
    assert_has(
        session.ask("/undo"),
        "Not covered, being ignored, too large or special:\n- `a.local`\n- `build`",
    );
    assert_eq!((&*world.read(".gitignore"), &*world.read("a.local")), ("*.local\n", "two\n"));
    session.ask("/undo");
    assert_eq!(world.read("a.local"), "one\n");
}

#[test]
fn a_stopped_command_can_be_undone() {
    let world = World::new();
    let session = world.session();
    world.model.script([call("run_command", json!({"cmd": "touch made; sleep 600"}))]);
    let running = session.begin("Run");
    eventually("the file is there", || world.exists("made"));
    running.cancel();
    session.ask("/undo");
    assert!(!world.exists("made"));
}

#[test]
fn a_refused_turn_leaves_the_conversation_and_can_still_be_undone() {
    let world = World::new();
    let session = world.session();
    let write = call("write_file", json!({"file": "made", "content": ""}));
    world.model.script([write, say("No.").finish(Finish::Refusal), say("Hello.")]);
    assert_has(session.prompt("the-refused-prompt").text(), "/undo");
    session.ask("Hello");
    assert_lacks(world.model.last().text(), "the-refused-prompt");
    assert_has(session.ask("/rewind 2"), "Removed:\n- `made`");
    assert!(!world.exists("made"));
}

#[test]
fn after_an_undo_the_model_may_write_what_it_knew_then() {
    let world = World::new();
    let session = world.session();
    let write =
        |text| succeeds(&world, &session, "write_file", json!({"file": "a", "content": text}));
    write("1");
    write("2");
    session.ask("/undo");
    write("3");
    assert_eq!(world.read("a"), "3");
}

#[test]
fn turns_that_change_nothing_take_no_checkpoint() {
    let world = World::new();
    world.write("a", "");
    let session = world.session();
    succeeds(&world, &session, "read_file", json!({"file": "a"}));
    run(&world, &session, "ls");
    assert!(!world.exists("~/.chatcli/undo"));
    assert_has(session.ask("/rewind 2"), "No file was changed.");
}

#[test]
fn a_project_too_large_says_so_and_goes_on() {
    let world = World::new();
    for n in 0..40 {
        fs::File::create(world.path(format!("sparse{n}"))).unwrap().set_len(30 << 20).unwrap();
    }
    let session = world.session();
    world.model.script([
        call("run_command", json!({"cmd": "touch made"})),
        call("write_file", json!({"file": "written", "content": ""})),
        say("Done."),
    ]);
    assert_has(session.ask("Go"), "too large");
    assert_has(session.ask("/diff"), "no checkpoint");
    assert_has(session.ask("/undo"), "no checkpoint");
    assert!(world.exists("made") && !world.exists("written"));

    world.write(".gitignore", "sparse*\n");
    run(&world, &session, "rm made");
    session.ask("/undo");
    assert!(world.exists("made"));
}

#[test]
fn what_stays_of_a_turn_is_told_apart() {
    let world = World::new();
    world.write(".gitignore", "*.pyc\n");
    world.sh("git init -q .");
    let session = world.session();
    run(&world, &session, "echo x > a.py; echo x > a.pyc; git status");
    run(&world, &session, "git add -A && git -c user.name=a -c user.email=a@b commit -qm A");
    assert_has(session.ask("/rewind"), "(1 file changed, and 1 that would stay)");
    assert_has(session.ask("/undo"), "What git commands did");
    assert_lacks(session.ask("/undo"), "What git commands did");
}
