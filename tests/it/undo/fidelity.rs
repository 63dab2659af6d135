//! Files come back with all that belongs to them.

use std::os::unix::fs::MetadataExt;

use super::run;
use crate::support::*;
use crate::tools::{patch, succeeds};

#[test]
fn hard_links_come_back_and_no_other_name_is_written_through() {
    for (tool, arguments) in [
        ("patch_file", patch("a", "shared", "edited")),
        ("delete_file", json!({"file": "a"})),
        ("run_command", json!({"cmd": "echo edited > a"})),
        ("run_command", json!({"cmd": "rm a b"})),
        ("run_command", json!({"cmd": "echo new > tmp; mv tmp a"})),
        ("run_command", json!({"cmd": "ln -f other a"})),
        ("run_command", json!({"cmd": "ln -f a other"})),
    ] {
        let world = World::new();
        world.sh("echo shared > a; ln a b; echo other > other");
        let session = world.session();
        succeeds(&world, &session, tool, arguments.clone());
        let answer = session.ask("/undo");
        let names = ["a", "b", "other"];
        assert_eq!(names.map(|name| world.read(name)), ["shared\n", "shared\n", "other\n"]);
        let links = names.map(|name| world.path(name).metadata().unwrap().nlink());
        assert_eq!(links, [2, 2, 1], "{arguments}\n{answer}");
    }
}

#[test]
fn a_hard_link_that_cannot_be_made_again_is_named() {
    let world = World::new();
    world.sh("echo shared > a; ln a ~/elsewhere");
    let session = world.session();
    run(&world, &session, "rm a");
    assert_has(session.ask("/undo"), "or hard links:\n- `a`");
    assert_eq!(world.read("a"), "shared\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_owner_and_extended_attributes_come_back() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};

    for command in ["rm -r d", "echo new > tmp; mv tmp d/a", "echo new > d/a"] {
        let world = World::new();
        let paths = [world.write("d/a", "text\n"), world.path("d")];
        for path in &paths {
            setxattr(path, "user.note", b"mine", XattrFlags::empty()).unwrap();
            // Only root can give a file away. Anyone else's files stay their own.
            let _ = std::os::unix::fs::chown(path, Some(1234), Some(5678));
        }
        let describe = |path: &std::path::PathBuf| {
            let mut note = [0; 4];
            getxattr(path, "user.note", &mut note[..]).unwrap();
            let file = path.metadata().unwrap();
            (note, file.uid(), file.gid(), file.mode())
        };
        let before = paths.each_ref().map(describe);
        let session = world.session();
        // The second command finds the file's blob by its stamp.
        run(&world, &session, "touch first");
        run(&world, &session, command);
        session.ask("/undo");
        assert_eq!(paths.each_ref().map(describe), before, "{command}");
    }
}

#[test]
fn a_take_back_never_writes_through_a_link() {
    let world = World::new();
    world.write("d/a", "mine\n");
    world.write("~/elsewhere/b", "theirs\n");
    let session = world.session();
    run(&world, &session, "rm d/a; echo theirs > d/b");
    world.sh("rm -r d; ln -s ~/elsewhere d");
    assert_has(session.ask("/undo"), "Changed since:\n- `d/a`");
    session.ask("/undo keep");
    assert_eq!(world.files("~/elsewhere"), [world.path("~/elsewhere/b")]);
}
