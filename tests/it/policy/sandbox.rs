//! The sandbox level on its fallback, which needs a kernel with Landlock, version 6.7 or later.
//! `outside::sandbox` tests it on bubblewrap.

use super::*;

/// A world whose `bwrap` is not allowed to work, as on a system that forbids user namespaces.
fn world() -> World {
    let world = World::new();
    world.write_executable("../bin/bwrap", "#!/bin/sh\necho 'no permission' >&2; exit 1\n");
    let path = format!("{}:{}", world.abs("../bin"), std::env::var("PATH").unwrap());
    world.env("PATH", path)
}

fn sandboxed(world: &World) -> Session {
    let session = world.session();
    assert_has(session.ask("/policy mode sandbox"), "Landlock is weaker");
    session
}

fn last_result(world: &World) -> String {
    world.model.last().last_result().to_owned()
}

fn through_proxy(server: &http::Server) -> Reply {
    run(&format!("git ls-remote {}", server.url("/repository")))
}

#[test]
fn a_command_leaves_the_sandbox_only_by_a_dialog_that_says_so() {
    let world = world();
    let session = sandboxed(&world);
    let line = "touch inside \"$TMPDIR/scratch\" && touch ../outside >/dev/null";
    assert_eq!(verdict(&world, &session, run(line)), "allow");
    assert!(world.exists("inside") && !world.exists("../outside"));
    assert_has(last_result(&world), "very same command");

    session.on_permission(|_| Answer::unsupported());
    attempt(&world, &session, run(line));
    assert!(!world.exists("../outside"));

    session.choose("allow-once");
    assert_eq!(verdict(&world, &session, run(line)), "allow");
    let turn = attempt(&world, &session, run(line));
    assert_has(string(&turn.dialogs()[0]["options"][0]["name"]), "outside the sandbox");
    assert!(world.exists("../outside"));
}

#[test]
fn allowed_approved_and_background_commands_are_confined_too() {
    let world = world();
    world.write("out.sh", "touch ../outside; touch \"ran-$1\"");
    world.write_json(USER_FILE, &file_of(&["allow @coder exec --cmd sh out.sh allowed"]));
    world.write(".chatcli/commands/note.md", "!sh out.sh template\nGo on");
    let session = sandboxed(&world);
    assert_eq!(verdict(&world, &session, run("sh out.sh allowed")), "allow");
    assert_eq!(verdict(&world, &session, run("git reset --hard; sh out.sh approved")), "ask");
    attempt(&world, &session, call("proc", json!({"cmd": "start", "command": "sh out.sh job"})));
    let poll = json!({"cmd": "for_cmd", "command": "sh out.sh poll; test -e ran-job", "interval": "5s", "deadline": "60s"});
    attempt(&world, &session, call("park", poll));
    world.model.script([say("Done.")]);
    session.prompt("/note");
    for kind in ["allowed", "approved", "job", "poll", "template"] {
        assert!(world.exists(format!("ran-{kind}")), "{kind}");
    }
    assert!(!world.exists("../outside"));
}

#[test]
fn a_failure_of_the_commands_own_is_not_blamed_on_the_sandbox() {
    let world = world();
    let session = sandboxed(&world);
    for line in ["ls | grep none", "echo 'permission denied for guests'; false"] {
        for _ in 0..2 {
            assert_eq!(verdict(&world, &session, run(line)), "allow");
            assert_lacks(last_result(&world), "sandbox");
        }
    }
}

#[test]
fn credentials_cannot_be_read() {
    let world = world();
    world.write("~/.aws/credentials", "hidden-value");
    world.write("~/notes", "open-value");
    world.write("read.sh", "cat ~/.aws/credentials ~/notes");
    attempt(&world, &sandboxed(&world), run("sh read.sh"));
    assert_has(last_result(&world), "open-value");
    assert_lacks(last_result(&world), "hidden-value");
}

#[test]
fn a_host_is_asked_about_once_for_commands_and_fetches_alike() {
    let world = world();
    let server = http::Server::start(|_| http::Response::status(404));
    let fetch = || call("web_fetch", json!({"url": server.url("/page")}));
    let session = sandboxed(&world);
    session.choose("reject-once");
    for wanting in [through_proxy(&server), fetch()] {
        assert_eq!(attempt(&world, &session, wanting).dialogs().len(), 1);
        assert_has(last_result(&world), "did not let the sandbox reach");
    }
    assert!(server.requests().is_empty());

    session.choose("allow-once");
    assert_eq!(verdict(&world, &session, through_proxy(&server)), "ask");
    assert_eq!(verdict(&world, &session, fetch()), "allow");
    assert_eq!(server.requests().len(), 2);

    let second = sandboxed(&world);
    second.choose("allow-always");
    assert_eq!(verdict(&world, &second, fetch()), "ask");
    let third = sandboxed(&world);
    assert_eq!(verdict(&world, &third, through_proxy(&server)), "allow");
    third.ask(&format!("/policy forget {}", server.url("").trim_start_matches("http://")));
    assert_eq!(verdict(&world, &third, fetch()), "ask");
}

#[test]
fn a_redirect_to_another_host_is_asked_about_and_an_unanswered_one_is_listed() {
    let world = world().env("CHATCLI_MCP_PERMISSION_TIMEOUT", "2s");
    let other = http::Server::start(|_| http::Response::status(200));
    let target = other.url("/");
    let first =
        http::Server::start(move |_| http::Response::status(302).header("location", &target));
    let session = sandboxed(&world);
    let host = first.url("").replace("http://", "");
    session.on_permission(move |dialog| {
        if dialog.to_string().contains(&host) {
            Answer::choose("allow-once")
        } else {
            Answer::Silence
        }
    });
    let turn = attempt(&world, &session, call("web_fetch", json!({"url": first.url("/")})));
    assert_eq!((first.requests().len(), other.requests().len()), (1, 0));
    assert_has(turn.text().split_once("Skipped").unwrap().1, "Connect to 127.0.0.1");
}

#[test]
fn a_delete_asks_only_if_something_would_be_lost_for_good() {
    let world = world();
    world.write(".gitignore", "data/\nout/\n");
    world.write("data/rows", "the user's");
    world.write("old/a", "restorable");
    let session = sandboxed(&world);
    session.choose("reject-once");
    let unasked =
        ["mkdir out && echo 1 > out/a", "rm -rf out old missing", "find . -name '*.tmp' -delete"];
    for line in unasked {
        assert_eq!(verdict(&world, &session, run(line)), "allow", "{line}");
    }
    assert!(!world.exists("out") && !world.exists("old"));
    for line in
        ["rm -rf data", "rm -r d*", "find . -name rows -delete", "rm -r $X", "rm -r x; git push -f"]
    {
        assert_eq!(verdict(&world, &session, run(line)), "ask", "{line}");
    }
}

#[test]
fn edits_run_unasked_and_changes_to_guarded_files_are_reported() {
    let world = world();
    world.sh("git init -q && mkdir -p .git/hooks");
    world.write(
        "build.sh",
        "echo x > .git/hooks/pre-commit; echo A=1 > .env; echo .. > .git/commondir",
    );
    let session = sandboxed(&world);
    assert_eq!(verdict(&world, &session, write("a")), "allow");
    let turn = attempt(&world, &session, run("sh build.sh"));
    assert!(turn.dialogs().is_empty());
    assert_has(turn.text(), "`.git/hooks/pre-commit`");
    assert_has(turn.text(), "`.env`");
    assert!(!world.exists(".git/commondir"));
}

#[test]
fn doctor_names_the_back_end() {
    assert_has(world().run(&["doctor", "--offline"]).stdout, "the sandbox uses Landlock");
}

#[test]
fn the_level_is_refused_where_the_probe_fails() {
    let world = world();
    world.set_env("TMPDIR", world.abs("missing"));
    let session = refusing(&world);
    let answer = session.ask("/policy mode sandbox");
    assert_has(&answer, "Landlock failed its probe");
    assert_has(&answer, "stays **interactive**");
    assert_eq!(verdict(&world, &session, run("touch a")), "ask");
}
