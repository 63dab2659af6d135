//! `/review`, `/init` and `/plan`.

use crate::support::*;

/// `main` has two commits, and `feature`, which is checked out, one more after the first.
fn repository() -> World {
    let world = World::new();
    world.sh("git init -q -b main; echo FIRST > a; echo PASSWORD=old > .env; git add -A; git commit -qm 1
        git checkout -qb feature; echo FEATURE > b; git add b; git commit -qm 2
        git checkout -q main; echo LATER > c; git add c; git commit -qm 3; git checkout -q feature");
    world.model.otherwise(|_| say("No findings."));
    world
}

/// The lines that are added in the diff which the model got.
#[track_caller]
fn reviewed(world: &World, command: &str) -> Vec<String> {
    assert_has(world.session().ask(command), "No findings.");
    let request = world.model.last();
    let added = request.last_user().lines().filter_map(|line| line.strip_prefix('+'));
    added.filter(|line| !line.starts_with("++")).map(str::to_owned).collect()
}

#[test]
fn review_takes_uncommitted_changes_a_branch_a_commit_or_a_range() {
    let world = repository();
    assert_has(world.session().ask("/review"), "nothing to review");
    assert_eq!(world.model.count(), 0);
    world.sh("echo UNSTAGED >> a; echo STAGED > d; git add d; echo UNTRACKED > '-e f'");
    let uncommitted = ["UNSTAGED", "STAGED", "UNTRACKED"];
    let since_main = ["UNSTAGED", "FEATURE", "STAGED", "UNTRACKED"];
    for (command, expected) in [
        ("/review", &uncommitted[..]),
        ("/review look for races", &uncommitted),
        ("/review main", &since_main),
        ("/review --base main look for races", &since_main),
        ("/review feature", &since_main),
        ("/review HEAD", &["FEATURE"]),
        ("/review the last commit", &["FEATURE"]),
        ("/review commit main", &["LATER"]),
        ("/review HEAD~1", &["FIRST"]),
        ("/review main..feature", &["FEATURE"]),
    ] {
        assert_eq!(reviewed(&world, command), expected, "{command}");
        let has_wish = world.model.last().last_user().contains("The user adds: look for races");
        assert_eq!(has_wish, command.contains("races"));
    }
    world.sh("git stash -qu; git checkout -q main");
    assert_eq!(reviewed(&world, "/review feature"), ["FEATURE"]);
}

#[test]
fn review_says_what_it_cannot_find() {
    let world = World::new();
    let session = world.session();
    assert_has(session.ask("/review"), "no git repository");
    world.sh("git init -q; echo NEW > a");
    for name in ["mian", "--output=x", "origin/main now", "a..b"] {
        assert_has(session.ask(&format!("/review {name}")), "there is no branch or commit");
    }
    assert!(!world.exists("x") && world.model.count() == 0);
    world.model.script([say("No findings.")]);
    assert_eq!(reviewed(&world, "/review"), ["NEW"]);
}

#[test]
fn review_names_what_it_leaves_out() {
    let world = repository().env("CHATCLI_CONTEXT_WINDOW", "30000");
    world.sh("echo PASSWORD=hunter2 > .env; echo TOKEN=hunter3 > .env.local; seq 20000 > big; echo SMALL > z");
    let shown = world.session().ask("/review");
    assert_has(&shown, "may not be read: `.env`, `.env.local`");
    assert_has(&shown, "must look up 1 of them");
    let sent = world.model.last().text();
    assert_lacks(&sent, "hunter");
    assert_has(&sent, "+SMALL");
    assert_has(&sent, "Changed files: `big`, `z`");
}

#[test]
fn review_only_reads_whatever_the_level_and_the_rules() {
    let write = || call("write_file", json!({"file": "written", "content": "x"}));
    let run = || call("run_command", json!({"cmd": "touch ran"}));
    for level in ["auto", "edits", "interactive", "plan"] {
        let world = repository().env("CHATCLI_POLICY_MODE", level);
        let allow_all = json!({"rules": [{"pattern": "@coder", "action": "allow"}]});
        world.write_json("~/.chatcli/coder_policy.json", &allow_all);
        let look = call("run_command", json!({"cmd": "cat b"}));
        world.model.script([write(), run(), look, say("One finding.")]);
        let session = world.session();
        let turn = session.prompt("/review main");
        assert_eq!(turn.statuses(), ["failed", "failed", "completed"], "{level}");
        assert_has(world.model.request(0).text(), "Tests and builds cannot be run");
        assert_has(world.model.last().results()[1], "no edit, test or build. Judge by reading");
        assert!(turn.dialogs().is_empty() && !world.exists("written") && !world.exists("ran"));
        if level != "plan" {
            world.model.script([write(), say("Mended.")]);
            session.ask("mend it");
            assert!(world.exists("written"));
        }
    }
}

#[test]
fn review_only_reads_in_a_script_and_in_a_subagent() {
    let world = repository().env("CHATCLI_POLICY_MODE", "auto");
    let write = || call("write_file", json!({"file": "written", "content": "x"}));
    let delegate = call("delegate_subagent", json!({"prompt": "Mend it", "read_only": false}));
    world.model.script([write(), delegate, write()]);
    assert_has(world.run(&["-p", "/review main"]).stdout, "No findings.");
    assert!(!world.exists("written"));
}

#[test]
fn init_writes_instructions_that_the_next_turn_gets_also_from_chat_mode() {
    let world = World::new();
    let write = call("write_file", json!({"file": "AGENTS.md", "content": "Run zebra test."}));
    world.model.script([write, say("Written."), say("Hi.")]);
    let session = world.session();
    session.set_mode("chat");
    assert_has(session.ask("/init mention the linter"), "Written.");
    assert_has(world.model.request(0).last_user(), "Write AGENTS.md");
    assert_has(world.model.request(0).last_user(), "mention the linter");
    session.ask("hello");
    assert!(world.model.last().tools.is_empty());
    assert_has(&world.model.last().system, "Run zebra test.");
    assert_has(world.agent().load(&session.id).1.user_text(), "/init mention the linter");
}

#[test]
fn a_users_template_or_skill_wins_over_these_commands() {
    let world = World::new();
    world.model.otherwise(|_| say("Heard."));
    for name in ["plan", "review"] {
        let template = format!("---\ndescription: Mine\n---\nMy {name} of $ARGUMENTS");
        world.write(format!(".claude/commands/{name}.md"), template);
    }
    world.write(
        "~/.chatcli/skills/init/SKILL.md",
        "---\nname: init\ndescription: Mine\nuser-invocable: true\n---\nMy init of this",
    );
    let session = world.session();
    for name in ["plan", "review", "init"] {
        assert_eq!(session.ask(&format!("/{name} this")), "Heard.");
        assert_has(world.model.last().last_user(), format!("My {name} of this"));
        assert_has(session.ask(&format!("/help {name}")), "Mine");
    }
}
