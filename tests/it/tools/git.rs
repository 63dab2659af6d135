//! The `git` tool.

use super::*;

fn repository() -> World {
    let world = World::new();
    world.write("a.txt", "one\n");
    world.write("--output=x", "one\n");
    world.write(".env", "PASSWORD=old\n");
    world.sh("git init -q -b trunk; git add -A; git commit -qm First");
    world.write("a.txt", "two\n");
    world
}

#[test]
fn git_shows_the_repository_and_takes_no_argument_as_an_option() {
    let world = repository();
    world.write("--output=x", "three\n");
    world.write(".env", "PASSWORD=hunter2\n");
    let session = world.session();
    for (arguments, has, lacks) in [
        (json!({"cmd": "status"}), "## trunk\n", "First"),
        (json!({"cmd": "changed"}), " M a.txt", "trunk"),
        (json!({"cmd": "branch"}), "trunk", "a.txt"),
        (json!({"cmd": "log", "limit": "1"}), "First", "a.txt"),
        (json!({"cmd": "diff"}), "-one\n+two", "hunter2"),
        (json!({"cmd": "diff", "staged": true}), "No changes", "two"),
        (json!({"cmd": "diff", "path": "--output=x"}), "+three", "two"),
    ] {
        let result = succeeds(&world, &session, "git", arguments);
        assert_has(&result, has);
        assert_lacks(&result, lacks);
    }
    assert!(!world.exists("x"));
}

#[test]
fn git_runs_no_program_that_the_repository_names() {
    let world = repository();
    let mark = format!("#!/bin/sh\ntouch {}\n", world.abs("~/ran"));
    let program = world.write_executable("~/mark", &mark);
    world.write_executable(".git/hooks/post-index-change", &mark);
    world.write(".gitattributes", "* filter=a=b diff=d\n");
    let keys =
        "core.fsmonitor core.pager diff.external diff.d.textconv diff.d.command filter.a=b.clean";
    for key in keys.split(' ') {
        world.sh(&format!("git config {key} {}", program.display()));
    }
    world.sh("git config filter.a=b.required true");
    let session = world.session();
    for cmd in ["status", "changed", "diff", "log", "show"] {
        succeeds(&world, &session, "git", json!({"cmd": cmd, "stat": cmd == "log"}));
    }
    assert!(!world.exists("~/ran"));
}

#[test]
fn a_file_that_was_only_touched_is_never_called_changed() {
    let world = World::new();
    world.write(".gitattributes", "*.cfg filter=scramble\n");
    for file in ["sub/a.cfg", "b.txt", "c.txt"] {
        world.write(file, "words\n");
    }
    world.sh("git init -q; git config filter.scramble.clean 'tr a-z n-za-m'");
    world.sh("git add -A; git commit -qm First; git config diff.autoRefreshIndex false");
    world.sh("touch -t 203001010000 sub/a.cfg b.txt; echo more >> c.txt");
    let session = world.session();
    for arguments in [
        json!({"cmd": "status"}),
        json!({"cmd": "diff"}),
        json!({"cmd": "diff", "name_only": true}),
    ] {
        let result = succeeds(&world, &session, "git", arguments);
        let (report, note) = result.split_once("[Left out").unwrap();
        assert!(
            report.contains("c.txt") && !report.contains("a.cfg") && !report.contains("b.txt"),
            "{result}"
        );
        assert!(note.contains("filter") && note.ends_with("sub/a.cfg]\n"), "{note}");
    }
}

#[test]
fn a_diff_says_what_it_leaves_out() {
    let world = repository();
    let rule = json!({"pattern": "@coder read --file private", "action": "deny"});
    world.write_json("~/.chatcli/coder_policy.json", &json!({"rules": [rule]}));
    let session = world.session();
    let diff = |mut arguments: Value| {
        arguments["cmd"] = "diff".into();
        succeeds(&world, &session, "git", arguments)
    };
    world.write("tests/new.txt", "new\n");
    world.write("private/plans.txt", "new\n");
    let untracked = "[Untracked files are left out; read them: tests/new.txt and 1 more]\n";
    for arguments in [json!({}), json!({"stat": true})] {
        let result = diff(arguments);
        assert!(result.contains("a.txt") && result.ends_with(untracked), "{result}");
    }
    assert_has(diff(json!({"path": "tests/new.txt"})), "tests/new.txt is untracked");
    assert_has(diff(json!({"dir": "tests", "path": "new.txt"})), "tests/new.txt is untracked");
    assert_has(diff(json!({"path": "tests"})), "read them: tests/new.txt]");
    assert_has(diff(json!({"path": "b.txt"})), "tracks nothing at b.txt");
    assert_eq!(diff(json!({"path": "--output=x"})), "No changes.");

    world.sh("rm -r private tests; git add a.txt");
    assert_eq!(
        diff(json!({})),
        "No tracked file has unstaged changes.\n\
         [Staged changes are left out; set staged to see them: a.txt]\n"
    );
    world.sh("git commit -qm Second");
    assert_eq!(diff(json!({})), "No changes.");
}

#[test]
fn a_diff_names_each_file_from_one_place_and_says_which() {
    let world = repository();
    world.write("pkg/b.txt", "one\n");
    world.sh("git add -A; git commit -qm Second; git rm -q --cached a.txt");
    world.write("pkg/b.txt", "two\n");
    world.write("pkg/new.txt", "new\n");
    world.write(".env", "PASSWORD=hunter2\n");
    let session = world.session();
    let git = |arguments| succeeds(&world, &session, "git", arguments);
    let result = git(json!({"cmd": "diff", "dir": "pkg"}));
    assert!(result.contains("b/pkg/b.txt") && result.ends_with("them: pkg/new.txt]\n"), "{result}");
    assert_has(git(json!({"cmd": "status", "dir": "pkg"})), "?? pkg/new.txt");
    assert_lacks(git(json!({"cmd": "diff", "dir": "pkg", "path": ".."})), "hunter2");
    assert_has(git(json!({"cmd": "diff", "path": "a.txt"})), "set staged to see them: a.txt]");

    world.write("sub/f.txt", "one\n");
    world.sh("cd sub; git init -q; git add -A; git commit -qm Inner; echo two > f.txt");
    world.sh("git add -A 2>&1; git commit -qm Third");
    for cmd in ["diff", "changed"] {
        assert_has(git(json!({"cmd": cmd})), "set dir to one to see any: sub]");
    }
    for (key, place) in [("dir", "sub"), ("path", "sub/f.txt")] {
        let result = git(json!({"cmd": "diff", key: place}));
        assert!(result.contains("-one\n+two") && result.ends_with("/sub.]\n"), "{result}");
    }
}

#[test]
fn a_revision_is_shown_under_the_guards_of_a_diff() {
    let world = repository();
    world.write(".env", "PASSWORD=hunter2\n");
    world.write("private/plans.txt", "hunter2\n");
    world.sh("git add -A; git commit -qm Second; echo three > a.txt");
    let rule = json!({"pattern": "@coder read --file private", "action": "deny"});
    let allow = json!({"pattern": "@coder git-diff", "action": "allow"});
    world.write_json("~/.chatcli/coder_policy.json", &json!({"rules": [rule, allow]}));
    let session = world.session();
    for (arguments, has, lacks) in [
        (json!({"cmd": "show"}), "    Second\n\ndiff --git a/a.txt", "three"),
        (json!({"cmd": "show", "commit": "trunk"}), "permission: .env, private/plans.txt", "three"),
        (json!({"cmd": "show", "ref": "HEAD~1", "path": "a.txt"}), "+one", "--output"),
        (json!({"cmd": "diff", "ref": "HEAD~1"}), "-one\n+three", "two"),
        (json!({"cmd": "diff", "ref": "HEAD~1", "staged": true}), "-one\n+two", "three"),
        (json!({"cmd": "diff", "ref": "HEAD~1.."}), "-one\n+two", "three"),
        (json!({"cmd": "log", "ref": "HEAD~1"}), "First", "Second"),
        (json!({"cmd": "log", "ref": "HEAD~1..HEAD"}), "Second", "First"),
    ] {
        let result = succeeds(&world, &session, "git", arguments);
        assert_has(&result, has);
        assert_lacks(&result, lacks);
        assert_lacks(&result, "hunter2");
    }
    for cmd in ["show", "diff", "log"] {
        for name in ["--output=x", "HEAD:.env", "HEAD~1:.env..HEAD:.env", "HEAD:private", "^HEAD"] {
            let result = fails(&world, &session, "git", json!({"cmd": cmd, "ref": name}));
            assert_has(result, "is not a commit");
        }
    }
    assert!(!world.exists("x"));
}
