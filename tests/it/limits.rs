//! Limits of `docs/limits.md` that only a large set-up reaches.

mod edges;

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::*;
use crate::tools::succeeds;

#[test]
fn pruning_drops_old_checkpoints_and_the_kept_ones_still_undo() {
    let world = World::new();
    let session = world.session();
    let write = |n: usize| {
        succeeds(&world, &session, "run_command", json!({"cmd": format!("echo {n} > a")}));
    };
    let stored = |part: &str| {
        let mut files = world.files("~/.chatcli");
        files.retain(|file| file.to_string_lossy().contains(part));
        files
    };
    let age = |file, days: u64| {
        let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        File::open(file).unwrap().set_modified(then).unwrap();
    };
    write(1);
    let oldest = stored("/turns/").remove(0);
    write(2);
    for n in 0..200 {
        let copy = oldest.with_file_name(format!("copy-{n}"));
        std::fs::copy(&oldest, &copy).unwrap();
        age(copy, 3);
    }
    age(oldest.clone(), 31);
    age(stored("/pruned").remove(0), 2);
    write(3);
    eventually("the store is packed", || !stored(".pack").is_empty());
    // One more is left if it was the second turn's pruning that saw the old marker.
    assert!(!oldest.exists() && matches!(stored("/turns/").len(), 200 | 201));
    for before in ["2\n", "1\n"] {
        session.ask("/undo");
        assert_eq!(world.read("a"), before);
    }
}

#[test]
fn every_read_of_a_long_reply_is_answered_in_its_place() {
    let world = World::new();
    let reply = (0..40).fold(say("Reading."), |reply, n| {
        world.write(format!("{n}.txt"), format!("file {n}."));
        reply.call("read_file", json!({"file": format!("{n}.txt")}))
    });
    world.model.script([reply, say("Done.")]);
    assert_eq!(world.session().prompt("Read all").statuses(), ["completed"; 40]);
    let sent = world.model.last().text();
    assert!((0..40).map(|n| sent.find(&format!("file {n}.")).unwrap()).is_sorted());
}

#[test]
fn jobs_and_their_logs_are_bounded() {
    let world = World::new();
    let session = world.session();
    let start = |command| json!({"cmd": "start", "command": command});
    succeeds(&world, &session, "proc", start("seq 1000000; exec sleep 600"));
    eventually("the log has come", || {
        let log = json!({"cmd": "logs", "id": "p1", "tail": 1_000_000});
        succeeds(&world, &session, "proc", log).ends_with("\n1000000")
    });
    let nine = (0..8).fold(say("More."), |reply, _| reply.call("proc", start("exec sleep 600")));
    world.model.script([nine, say("Done.")]);
    assert_eq!(session.prompt("Go").statuses()[6..], ["completed", "failed"]);
    assert_has(world.model.last().last_result(), "8");
}

#[test]
fn a_scan_of_too_many_files_saves_nothing() {
    let world = World::new();
    let session = world.session();
    let mut written = 0;
    for (mode, most) in [("smart", 200), ("full", 500), ("summary", 1000), ("chunked", 1000)] {
        for n in written..=most {
            world.write(format!("src/{n}.py"), "pass");
        }
        written = most;
        let answer = session.ask(&format!("/context create big src --mode {mode}"));
        assert_has(answer, format!("{most} files"));
        assert_lacks(session.ask("/context list"), "big");
    }
}

#[test]
fn too_many_moa_members_cost_no_call() {
    let members: Vec<_> = (0..17).map(|n| format!("openai:m{n}")).collect();
    let world = World::new().env("CHATCLI_MOA_MODELS", members.join(","));
    assert_has(world.session().ask("/moa Which?"), "16");
    assert_eq!(world.model.count(), 0);
}
