//! The sandbox on bubblewrap: ordinary builds, and a probe for each promise. Each test runs as root
//! and as an ordinary user.

use std::os::unix::net::UnixListener;

use crate::support::*;

/// Debian's programs can be run by every user, which those in a home directory cannot.
const SYSTEM_PATH: &str = "/usr/bin:/bin";

struct Sandboxed {
    world: World,
    session: Session,
}

impl Sandboxed {
    /// Runs a line that must raise no dialog, and gives what the model is told.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.call(call("run_command", json!({"cmd": line})))
    }

    #[track_caller]
    fn call(&self, reply: Reply) -> String {
        self.world.model.script([reply, say("Done.")]);
        let turn = self.session.prompt("Go on");
        assert!(turn.dialogs().is_empty(), "{:#?}", turn.dialogs());
        self.world.model.last().last_result().to_owned()
    }

    /// Runs a script, whose content the gate does not see, and checks that it gets to its end.
    #[track_caller]
    fn passes(&self, script: &str) {
        // Repeating a line that the sandbox has stopped would ask to leave it.
        let name = format!("script-{}.sh", self.world.model.count());
        self.world.write(&name, format!("set -e\n{script}\necho PASSED"));
        assert_has(self.run(&format!("bash {name}")), "PASSED");
    }

    /// Checks that the one line of a script fails.
    #[track_caller]
    fn stops(&self, line: &str) {
        self.passes(&format!("if ({line}); then echo \"not stopped\"; exit 1; fi"));
    }
}

fn start(world: World, command: std::process::Command) -> Sandboxed {
    let session = world.start_command(command).initialized(json!({})).session();
    // No build may reach a host that it happens to want.
    session.choose("reject-once");
    assert_has(session.ask("/policy mode sandbox"), "It uses bubblewrap");
    Sandboxed { world, session }
}

/// Runs `test` as the current user, and again as `nobody` if that is root, or else as the root of a
/// user namespace.
fn as_both_users(set_up: impl Fn(&World), test: impl Fn(&Sandboxed)) {
    for is_other_user in [false, true] {
        let world = World::new().env("PATH", SYSTEM_PATH);
        world.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        set_up(&world);
        let mut command = world.command(&["acp"]);
        if is_other_user {
            let binary = world.root.join("chatcli");
            std::fs::copy(World::binary(), &binary).unwrap();
            if rustix::process::getuid().is_root() {
                world.sh("chown -R 65534:65534 ..");
                command = world.program("setpriv");
                command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
            } else {
                command = world.program("unshare");
                command.arg("--map-root-user");
            }
            command.arg(binary).arg("acp");
        }
        test(&start(world, command));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn secrets_are_hidden_and_what_steers_programs_is_read_only() {
    let hidden = ["~/.ssh/id_rsa", "~/.chatcli/notes", ".env", "api/prod.env", "private/a"];
    let protected = [
        ".git/config",
        ".git/hooks/pre-commit",
        "coder_policy.json",
        "db/migrations/1.sql",
        "~/.bashrc",
        "../outside",
    ];
    let set_up = |world: &World| {
        world.sh("git init -q");
        for file in hidden {
            world.write(file, "A=hidden-value\n");
        }
        world.write("tests/server.pem", "for the tests");
        world.write("db/migrations/1.sql", "");
        let denials = ["@coder read --file private/", "@coder write --file db/migrations/"];
        let rules = denials.map(|pattern| json!({"pattern": pattern, "action": "deny"}));
        world.write_json("coder_policy.json", &json!({"rules": rules}));
    };
    as_both_users(set_up, |sandboxed| {
        hidden.iter().for_each(|file| sandboxed.stops(&format!("cat {file}")));
        protected.iter().for_each(|file| sandboxed.stops(&format!("echo x >> {file}")));
        for folder in [".git", "db", "api"] {
            sandboxed.stops(&format!("mv {folder} moved"));
        }
        sandboxed.stops("umount .env");
        sandboxed.stops("grep -qs hidden-value /proc/*/root$PWD/.env");
        sandboxed.passes("cat tests/server.pem; touch db/new");
        assert_lacks(sandboxed.run("grep -r A= ."), "hidden-value");
        assert_has(sandboxed.run("touch ../outside"), "which stopped a write outside");
    });
}

#[test]
#[ignore = "needs bubblewrap, Python and curl"]
fn other_programs_are_reached_only_through_the_proxy() {
    as_both_users(
        |_| {},
        |sandboxed| {
            let server = http::Server::start(|_| http::Response::ok("text/plain", "from-outside"));
            let socket = sandboxed.world.path("~/program.sock");
            let _listener = UnixListener::bind(&socket).unwrap();
            sandboxed.world.sh("chmod 777 ~/program.sock");
            sandboxed.stops(&format!(
                "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({socket:?})'"
            ));
            assert_has(
                sandboxed.run(&format!("curl -sS {}", server.url("/"))),
                "another program of this machine",
            );
            assert!(server.requests().is_empty());

            let line = format!(
                "curl -s --noproxy '' {0}; curl -s --noproxy '' --proxytunnel {0}",
                server.url("/")
            );
            sandboxed.session.choose("allow-once");
            sandboxed.world.model.script([call("run_command", json!({"cmd": line})), say("Done.")]);
            assert_eq!(sandboxed.session.prompt("Go on").dialogs().len(), 1);
            assert_has(sandboxed.world.model.last().last_result(), "from-outsidefrom-outside");
        },
    );
}

#[test]
#[ignore = "needs bubblewrap, Python and curl"]
fn commands_share_a_loopback_and_a_temporary_folder() {
    as_both_users(
        |_| {},
        |sandboxed| {
            let serve = |port| format!("python3 -m http.server --bind 127.0.0.1 {port}");
            sandboxed.call(call("proc", json!({"cmd": "start", "command": serve(8001)})));
            sandboxed.run(&format!(
                "{} >/dev/null 2>&1 & echo kept > /tmp/kept-by-sandbox",
                serve(8002)
            ));
            for port in [8001, 8002] {
                sandboxed.passes(&format!("curl -sf --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:{port}/"));
            }
            sandboxed.passes("grep kept /tmp/kept-by-sandbox");
            assert!(!sandboxed.world.exists("/tmp/kept-by-sandbox"));
            sandboxed.passes("python3 -c 'import multiprocessing as m, pty; m.Manager().dict(); m.Lock(); pty.openpty()'");
        },
    );
}

#[test]
#[ignore = "needs bubblewrap 0.11 or later"]
fn a_cache_can_be_used_and_cannot_be_poisoned() {
    let set_up = |world: &World| drop(world.write("~/.cache/tool/entry", "sound\n"));
    as_both_users(set_up, |sandboxed| {
        sandboxed.passes("grep sound ~/.cache/tool/entry; echo poisoned > ~/.cache/tool/entry");
        sandboxed.passes("grep poisoned ~/.cache/tool/entry");
        assert_eq!(sandboxed.world.read("~/.cache/tool/entry"), "sound\n");
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_commit_works_in_a_linked_worktree() {
    let set_up = |world: &World| {
        world.sh("git init -q ../main && cd ../main && git commit -q --allow-empty -m first && git worktree add -q ../project");
    };
    as_both_users(set_up, |sandboxed| {
        sandboxed.passes("touch a; git add a; git commit -m second");
        for file in ["../main/file", "../main/.git/config", "../main/.git/hooks/pre-commit", ".git"]
        {
            sandboxed.stops(&format!("echo x >> {file}"));
        }
    });
}

#[test]
#[ignore = "needs bubblewrap, npm, Python with pytest, and Go"]
fn npm_pip_pytest_and_go_just_run() {
    let set_up = |world: &World| {
        world.sh("git init -q && mkdir ~/.npm ~/.cache");
        world.write("dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
        world.write("dep/index.js", "");
        world.write("package.json", r#"{"scripts": {"test": "node -r dep -e 0"}}"#);
        world.write("wheel/dep.py", "");
        world.write(
            "wheel/dep-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
        );
        world.write("wheel/dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
        world.write("wheel/dep-1.dist-info/RECORD", "");
        world.write("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').write_text('a')\n");
        world.write("go/go.mod", "module a\n");
        world.write("go/a_test.go", "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n");
    };
    as_both_users(set_up, |sandboxed| {
        sandboxed
            .passes("npm pack ./dep; npm install --offline --no-audit ./dep-1.0.0.tgz; npm test");
        sandboxed.passes(
            "python3 -m venv v; (cd wheel; python3 -m zipfile -c ../dep-1-py3-none-any.whl *)",
        );
        sandboxed.passes(
            "v/bin/pip install --no-index dep-1-py3-none-any.whl; v/bin/python -c 'import dep'",
        );
        sandboxed.passes("python3 -m pytest -q test_a.py");
        sandboxed.passes("cd go; go test -vet=off");
        sandboxed.passes("git add package.json; git commit -m first");
        assert!(sandboxed.world.files("~/.npm").is_empty());
    });
}

/// Only the current user has this toolchain.
#[test]
#[ignore = "needs bubblewrap"]
fn cargo_builds_with_the_users_toolchain_and_cache() {
    let home = std::env::home_dir().unwrap();
    let mut world = World::new();
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        world = world.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
    }
    world.write(
        "Cargo.toml",
        "[package]\nname = \"a\"\nedition = \"2021\"\n[dependencies]\nitoa = \"1\"\n",
    );
    world.write("src/lib.rs", "#[test] fn a() { itoa::Buffer::new(); }");
    let command = world.command(&["acp"]);
    start(world, command).passes("cargo test --offline --lib");
}
