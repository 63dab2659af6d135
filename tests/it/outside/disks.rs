//! Checkpoints on a full disk, across two disks, and with real archivers.
//!
//! Each test runs itself again in a mount namespace of its own, with a small tmpfs as its temporary
//! folder. That needs `unshare` and `mount`, and a kernel that lets users make namespaces.

use std::process::Command;

use crate::support::*;
use crate::tools::succeeds;
use crate::undo::property::{Disk, fill_disk, play, seeds};

/// Names the folder of a second small disk. It is set only inside the namespace.
const OTHER_DISK: &str = "CHATCLI_TEST_OTHER_DISK";
const MOUNT_AND_RUN: &str = r#"
    mkdir "$TMPDIR" "$CHATCLI_TEST_OTHER_DISK"
    mount -t tmpfs -o size=8m tmpfs "$TMPDIR"
    mount -t tmpfs -o size=8m tmpfs "$CHATCLI_TEST_OTHER_DISK"
    exec "$@""#;

fn on_small_disks(test: impl FnOnce()) {
    if std::env::var_os(OTHER_DISK).is_some() {
        return test();
    }
    let mounts = tempfile::tempdir().unwrap();
    let thread = std::thread::current();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-ec", MOUNT_AND_RUN, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", thread.name().unwrap()])
        .env("TMPDIR", mounts.path().join("small"))
        .env(OTHER_DISK, mounts.path().join("other"))
        .output()
        .expect("this test needs `unshare`");
    let printed = [output.stdout, output.stderr].concat();
    assert_has(String::from_utf8_lossy(&printed), "test result: ok. 1 passed");
}

fn run(world: &World, session: &Session, command: &str) {
    succeeds(world, session, "run_command", json!({"cmd": command}));
}

fn free_bytes() -> u64 {
    let disk = rustix::fs::statvfs(std::env::temp_dir()).unwrap();
    disk.f_bavail * disk.f_frsize
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
#[ignore = "needs a mount namespace"]
fn no_take_back_loses_a_content_on_a_full_disk() {
    on_small_disks(|| seeds(12).for_each(|seed| play(seed, Disk::Small)));
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_checkpoint_that_does_not_fit_gives_its_space_back() {
    on_small_disks(|| {
        let world = World::new();
        for seed in 0..3 {
            world.write(format!("asset{seed}"), noise(seed, 1 << 20));
        }
        // Each of these takes a whole page, which the estimate of a checkpoint's size leaves out.
        for number in 0..90 {
            world.write(format!("small/{number}"), number.to_string());
        }
        let session = world.session();
        // The first is refused outright. With the second, the copying starts and runs out of space.
        for spare in [1 << 20, (3 << 20) + 200_000] {
            let _filler = fill_disk(spare);
            run(&world, &session, "mkdir -p made");
            assert!(free_bytes() > spare - 100_000, "{} of {spare} are left", free_bytes());
            assert_has(session.ask("/undo"), "no checkpoint");
        }
        world.sh("rm -r asset1 asset2 small");
        let free = free_bytes();
        run(&world, &session, "rm asset0");
        session.ask("/undo");
        assert!(world.bytes("asset0") == noise(0, 1 << 20));
        session.method("session/delete", json!({})).unwrap();
        assert!(free_bytes() >= free);
    });
}

#[test]
#[ignore = "needs a mount namespace"]
fn an_undo_that_does_not_fit_touches_nothing_and_works_later() {
    on_small_disks(|| {
        // The first is refused outright. The second has many small files, and fails halfway.
        for (count, length) in [(2, 500_000), (60, 10)] {
            let world = World::new();
            for seed in 0..count {
                world.write(format!("d/{seed}"), noise(seed, length));
            }
            let session = world.session();
            run(&world, &session, "rm -r d; echo new > new");
            let filler = fill_disk(100_000);
            assert_has(session.ask("/undo"), "repeat the command");
            assert_eq!(world.files(&world.project), [world.path("new")]);
            drop(filler);
            session.ask("/undo");
            assert!((0..count).all(|seed| world.bytes(format!("d/{seed}")) == noise(seed, length)));
        }
    });
}

#[test]
#[ignore = "needs a mount namespace"]
fn what_a_script_moves_in_from_another_disk_stays() {
    on_small_disks(|| {
        let other = std::env::var(OTHER_DISK).unwrap();
        let world = World::new();
        world.write(format!("{other}/photos/only"), "only copy\n");
        // A file from the last few milliseconds cannot be told from one that the command made.
        world.sh(&format!("touch -t 202001010000 {other}/photos/only"));
        world.write("fetch.sh", format!("mv {other}/photos ."));
        let session = world.session();
        run(&world, &session, "sh fetch.sh; echo new > made");
        assert_has(session.ask("/undo"), "do not cover:\n- `photos`\n\n");
        assert!(world.exists("photos/only") && !world.exists("made"));
    });
}

#[test]
#[ignore = "needs gzip and tar"]
fn an_archive_stays_only_if_its_source_cannot_come_back() {
    for (command, made, stays) in [
        ("gzip src/a", "src/a.gz", false),
        ("tar czf src.tgz src && rm -r src", "src.tgz", false),
        ("tar xf old.tar", "old/b", false),
        ("tar xf ~/old.tar", "old/b", false),
        ("tar xf ~/old.tar && rm ~/old.tar", "old/b", true),
        ("gzip -1 big", "big.gz", true),
        ("gzip app.log", "app.log.gz", true),
        ("tar cf all.tar --remove-files src app.log", "all.tar", true),
    ] {
        let world = World::new();
        world.sh("mkdir src old; echo a > src/a; echo b > old/b; echo log > app.log");
        world.sh("tar cf old.tar old; rm -r old; cp old.tar ~; echo '*.log' > .gitignore");
        world.sh("truncate -s 33M big");
        let session = world.session();
        run(&world, &session, command);
        let answer = session.ask("/undo");
        assert_eq!(world.exists(made), stays, "{command}\n{answer}");
        assert_eq!(world.read("src/a"), "a\n");
    }
}
