//! Sandbox mode. These need a kernel with Landlock, version 6.7 or later.

use super::*;

fn sandboxed(world: &World) -> Session {
    let session = world.session();
    assert_has(session.ask("/policy mode sandbox"), "policy mode is **sandbox**");
    session
}

#[test]
fn a_command_writes_only_to_the_roots_and_the_temporary_directory() {
    let world = World::new();
    let session = sandboxed(&world);
    let line = "touch inside \"$TMPDIR/scratch\" ../outside >/dev/null";
    assert_eq!(verdict(&world, &session, run(line)), "allow");
    assert!(
        world.exists("inside") && world.exists("../tmp/scratch") && !world.exists("../outside")
    );
    assert_has(world.model.last().last_result(), "run the very same command");

    let turn = attempt(&world, &session, run(line));
    assert_has(string(&turn.dialogs()[0]["toolCall"]["title"]), "outside");
    assert!(world.exists("../outside"));
}

#[test]
fn a_command_that_fails_without_a_word_may_be_asked_for_outside() {
    let world = World::new();
    let session = sandboxed(&world);
    for expected in ["allow", "ask"] {
        assert!(!world.exists("../outside"));
        assert_eq!(verdict(&world, &session, run("touch ../outside 2>/dev/null")), expected);
    }
    assert!(world.exists("../outside"));
}

#[test]
fn a_command_opens_no_tcp_connection() {
    let world = World::new();
    let server = http::Server::start(|_| http::Response::status(404));
    let line = format!("git ls-remote {}", server.url("/repository"));
    let session = sandboxed(&world);
    assert_eq!(verdict(&world, &session, run(&line)), "allow");
    assert!(server.requests().is_empty());
    assert_eq!(verdict(&world, &session, run(&line)), "ask");
    assert!(!server.requests().is_empty());
}

#[test]
fn dangerous_commands_and_edits_still_ask_and_guarded_changes_are_reported() {
    let world = World::new();
    world.sh("git init -q && mkdir -p .git/hooks");
    world.write("build.sh", "echo x > .git/hooks/pre-commit; echo A=1 > .env");
    let session = sandboxed(&world);
    session.choose("reject-once");
    assert_eq!(verdict(&world, &session, run("rm -r missing")), "ask");
    assert_eq!(verdict(&world, &session, write("a")), "ask");
    let turn = attempt(&world, &session, run("sh build.sh"));
    assert!(turn.dialogs().is_empty());
    assert_has(turn.text(), "`.git/hooks/pre-commit`");
    assert_has(turn.text(), "`.env`");
}
