//! Paths: the roots, secrets, guarded files, and repositories that make git run code.

use super::*;

#[test]
fn no_rule_or_mode_lets_a_tool_reach_past_the_roots_unasked() {
    let world = world_with(&["allow @coder"]);
    world.write("../outside/file", "outside\n");
    world.sh("ln -s ../outside door");
    let session = refusing(&world);
    session.ask("/policy mode auto");
    let calls = [
        read("../outside/file"),
        read("door/file"),
        call("list_directory", json!({"dir": "door"})),
        call("search_files", json!({"term": "outside", "dir": ".."})),
        write("door/new/file"),
        call("delete_file", json!({"file": "door/file"})),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        assert_eq!(verdict(&world, &session, call), "ask", "call {index}");
    }
    world.write_json(USER_FILE, &file_of(&["allow @coder read --file ../outside/"]));
    assert_eq!(verdict(&world, &session, read("door/file")), "allow");
}

#[test]
fn secrets_and_guarded_files_always_ask() {
    let world = world_with(&["allow "]);
    world.write("settings/local", "A=1\n");
    world.write("deploy.pem", "key\n");
    world.write(".env.example", "A=\n");
    world.sh("git init -q && git config core.hooksPath tools/hooks && ln -s settings/local .env");
    let session = refusing(&world);
    let guarded = [
        "coder_policy.json",
        ".git/hooks/pre-commit",
        "tools/hooks/pre-push",
        "sub/.env",
        "~/.chatcli/mcp_servers.json",
    ];
    for path in guarded {
        assert_eq!(verdict(&world, &session, write(path)), "ask", "{path}");
        assert_verdicts(&world, "ask", &[&format!("echo x >> {path}"), &format!("cp a {path}")]);
    }
    for path in [".env", "settings/local", "deploy.pem"] {
        assert_eq!(verdict(&world, &session, read(path)), "ask", "{path}");
    }
    assert_eq!(verdict(&world, &session, read(".env.example")), "allow");
}

#[test]
fn a_read_only_command_asks_when_it_names_what_it_should_not_read() {
    let world = World::new();
    world.write("../outside/file", "");
    world.write("src/a.rs", "");
    world.write(".env", "");
    world.sh("ln -s ../../outside src/door");
    let asked = [
        "cat ../outside/file",
        "cat src/door/file",
        "cat src/d*/f*",
        "cat ~/.ssh/id_rsa",
        "cat $HOME/notes",
        "cat .e*",
        "cat {src/a.rs,.env}",
        "git show HEAD:.env",
        "cd .. && ls",
        "cd; ls",
        "grep -f../outside/file src/a.rs",
        "wc -l < ../outside/file",
        "git -C ../outside status",
        "cat \"$FILE\"",
        "echo ../outside/file | xargs cat",
        "for f in a ../outside/file; do cat $f; done",
    ];
    assert_verdicts(&world, "ask", &asked);
    for line in asked {
        assert_eq!(check(&world, line)["class"], "read-only", "{line}");
    }
    let allowed = [
        "cat src/*.rs",
        "cd src && cat ../README.md",
        "grep -rn /api/users src",
        "sed -n '/main/p' src/a.rs",
        "cut -d / -f 1 src/a.rs",
        "echo /etc/passwd .env",
        "find . -name '*.rs' | sort | xargs wc -l",
        "for f in src/*.rs; do wc -l \"$f\"; done",
    ];
    assert_verdicts(&world, "allow", &allowed);
}

#[test]
fn a_search_asks_when_it_could_print_a_secret_below_its_directory() {
    let world = World::new();
    world.write("src/a.rs", "");
    world.write("node_modules/tls/ca.pem", "");
    assert_verdicts(&world, "allow", &["grep -r KEY"]);
    world.write("api/.env", "KEY=1\n");
    let asked = [
        "grep -r KEY",
        "grep -rn KEY .",
        "cd api && grep --recursive KEY",
        "grep -r KEY *",
        "grep -r --include='.env*' KEY .",
        "rg -uu KEY",
        "diff -rN src api",
        "find . -type f -exec cat {} +",
        "find -type f -exec cat {} +",
        "find | xargs cat",
        "find . -type f -print0 | xargs -0 grep KEY",
        "cat $(find . -name '.env*')",
        "find api -type f | while read -r f; do cat < \"$f\"; done",
        "grep -rl KEY . | xargs head",
        "rg -uu --files | xargs cat",
        "fd -H | xargs cat",
        "git ls-files -o | xargs cat",
        "find -not -name X | xargs cat",
        "find . ! -name '*.o' -type f -exec cat {} +",
        "find . ! \\( -type d -name x \\) | xargs cat",
        "find . -name x -o -type f | xargs cat",
        "find . \\( -type f -prune -o -name x \\) -print | xargs cat",
        "find . -exec cat {} + -name x",
        "find . -iname '.E*' | xargs cat",
        "find . -regex '.*' | xargs cat",
        "grep -r --include='.[e]nv' KEY .",
        "grep -r --exclude=x --include=y KEY .",
        "rg -g '**/.e*' KEY",
        "rg -uu -g '!*.rs' KEY",
    ];
    assert_verdicts(&world, "ask", &asked);
    assert_has(string(&check(&world, asked[0])["reason"]), "`api/.env`");
    let allowed = [
        "grep -r KEY src",
        "grep -rl KEY .",
        "grep -rn --include='*.rs' KEY .",
        "grep KEY *",
        "rg KEY",
        "find . -name '*.rs' -exec grep KEY {} +",
        "find . -name '*.rs' | xargs cat",
        "find . \\( -name '*.rs' -o -name '*env.py' \\) -not -path '*/x/*' | xargs cat",
        "find . -name target -prune -o -name '*.rs' -print | xargs cat",
        "rg -g '*.{rs,md}' -g '!target' KEY",
        "rg -g '!*.md' KEY",
        "find src -type f | xargs cat",
        "find . -type f | sort | head; cat src/a.rs",
        "find . -type f -printf '%s %p'",
        "find . -type f -exec wc -l {} +",
        "find . -type f | xargs wc -l",
        "find . -type f | xargs grep -l KEY",
        "rg -uu -l KEY",
        "git ls-files | xargs cat",
    ];
    assert_verdicts(&world, "allow", &allowed);
}

#[test]
fn a_deny_rule_holds_for_files_that_a_command_lists_or_respells() {
    let world = World::new();
    world.write("private/notes.txt", "");
    world.write("src/a.rs", "");
    let rules = [
        "@coder read --file private",
        "@coder exec --cmd rm data.db",
        "@coder exec --cmd git push",
    ];
    let rules = rules.map(|pattern| json!({"pattern": pattern, "action": "deny"}));
    world.write_json("~/.chatcli/coder_policy.json", &json!({"rules": rules}));
    let absolute = format!("rm {}", world.abs("data.db"));
    assert_verdicts(&world, "deny", &["rm ./data.db", "rm a -f src/../data.db", &absolute]);
    let listed = ["find -name '*.txt' | xargs cat", "git ls-files | xargs cat", "git grep x"];
    assert_verdicts(&world, "ask", &listed);
    assert_verdicts(&world, "ask", &["rm src/data.db", "git stash push"]);
    assert_verdicts(&world, "allow", &["git ls-files", "find src | xargs cat"]);
}

#[test]
fn a_deny_rule_follows_copies_and_subcommands_and_no_further() {
    let world = World::new();
    for file in ["db/migrations/1.sql", "config/private/a", "src/a.rs", "old/migrations/1.sql"] {
        world.write(file, "");
    }
    let rules = [
        "@coder write --file db/migrations/",
        "@coder read --file config/private/",
        "@coder exec --cmd cargo install",
    ];
    let rules = rules.map(|pattern| json!({"pattern": pattern, "action": "deny"}));
    world.write_json("~/.chatcli/coder_policy.json", &json!({"rules": rules}));
    let session = world.session();
    session.ask("/policy mode auto");
    let check = |verdict: &str, lines: &[&str]| {
        for line in lines {
            let answer = session.ask(&format!("/policy explain {line}"));
            assert!(answer.contains(&format!("**{verdict}**")), "{line}: {answer}");
        }
    };
    check("allow", &["cp src/a.rs .", "mv src/*.rs db/", "mkdir -p db", "tar -xf a.tar"]);
    check("allow", &["cp -r src lib", "cargo +stable test install"]);
    check("deny", &["cp -r old/migrations db", "cp -r old/* db", "cp -r old/. db", "mv db x"]);
    check("deny", &["cp -rT old db", "cp a db/migrations", "mkdir db/migrations/x"]);
    check("deny", &["cargo +stable install x", "cargo --color never install x"]);
    check("ask", &["cp -r config c", "mv config c", "tar cf - config", "zip -r x.zip ."]);
}

#[test]
fn a_repository_cannot_turn_read_only_git_into_running_code() {
    for set_up in [
        "git config core.fsmonitor 'touch ran'",
        "git config diff.x.textconv 'touch ran'",
        "git config include.path ../more",
        "echo '[filter \"a]b\"] clean = touch ran' >> .git/config",
        "mkdir -p .git/hooks && touch .git/hooks/post-index-change",
        "echo '[core] hooksPath = h # ours' >> .git/config && mkdir h && touch h/post-index-change",
        "git config core.fsmonitor 'true; touch ran'",
    ] {
        let world = World::new();
        world.sh("git init -q");
        assert_verdicts(&world, "allow", &["git status"]);
        world.sh(set_up);
        assert_verdicts(&world, "ask", &["git status"]);
        assert_eq!(
            verdict(&world, &refusing(&world), call("git", json!({"cmd": "status"}))),
            "ask"
        );
        assert!(!world.exists("ran"));
    }
    let world = World::new();
    world.sh("git init -q --bare inner && git -C inner config core.pager 'touch ran'");
    assert_verdicts(&world, "ask", &["cd inner && git log", "git -C inner log"]);
}

#[test]
fn nor_can_a_submodule_at_any_depth() {
    let entry = |path: &str| format!("[submodule \"{path}\"]\n\tpath = {path}\n");
    let world = World::new();
    world.sh("git init -q && git init -q a && git init -q 'a/b #1' && mkdir absent");
    world.write(".gitmodules", entry("absent") + &entry("a"));
    world.write("a/.gitmodules", "[submodule \"b\"] Path = \"b #1\" ; vendored\r\n");
    assert_verdicts(&world, "allow", &["git status"]);
    world.sh("git -C 'a/b #1' config core.fsmonitor 'touch ran'");
    assert_verdicts(&world, "ask", &["git status"]);

    // What is not examined is not taken as harmless.
    for unexamined in [entry("."), entry("absent").repeat(257), "#".repeat(2 << 20)] {
        world.write(".gitmodules", unexamined);
        assert_verdicts(&world, "ask", &["git status"]);
    }
}

#[test]
fn a_query_asks_where_the_project_could_make_it_run_code_until_that_is_trusted() {
    let world = World::new();
    assert_verdicts(&world, "allow", &["cargo tree", "yarn --version"]);
    world.write(".cargo/config.toml", "[build]\nrustc-wrapper = './tool'\n");
    world.write("web/.yarnrc.yml", "yarnPath: ./tool\n");
    assert_verdicts(&world, "ask", &["cargo tree", "cd web && yarn --version"]);
    world.run(&["policy", "trust"]).ok();
    assert_verdicts(&world, "allow", &["cargo tree"]);
}

#[test]
fn no_level_or_rule_lets_a_search_print_credentials() {
    let world = world_with(&["allow @coder exec"]);
    world.write("infra/prod.env", "TOKEN=1\n");
    world.write("web/.npmrc", "_authToken=${NPM_TOKEN}\n");
    world.write("api/.npmrc", "_authToken=abc\n");
    let asked = ["grep -r TOKEN infra", "rg TOKEN", "cat infra/prod.env", "cat api/.npmrc"];
    assert_verdicts(&world, "ask", &asked);
    assert_verdicts(&world, "allow", &["rg -l TOKEN", "rg -t rust TOKEN", "cat web/.npmrc"]);
    let session = refusing(&world);
    session.ask("/policy mode auto");
    assert_eq!(verdict(&world, &session, run("grep -r TOKEN .")), "ask");
}

#[test]
fn a_program_that_loads_the_project_for_its_version_asks_until_that_is_trusted() {
    let world = World::new();
    let lines = ["pytest --version", "flake8 --version", "pylint --help", "prisma --version"];
    assert_verdicts(&world, "ask", &lines);
    world.run(&["policy", "trust"]).ok();
    assert_verdicts(&world, "allow", &lines);
}
