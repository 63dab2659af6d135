//! `AGENTS.md`, its siblings, and rules.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_projects_file_replaces_the_users_and_other_roots_add_to_it() {
    let world = world();
    world.write(".git/HEAD", "");
    world.write("~/.chatcli/AGENTS.md", "user agents");
    world.write("~/.chatcli/RULES.md", "user rules");
    world.write("AGENTS.md", from_windows("project agents\nção"));
    world.write("SOUL.md", "project soul");
    world.write("api/AGENTS.md", "api agents");
    world.write("web/AGENTS.md", "web agents");
    world.write("~/other/AGENTS.md", "other agents");
    let session = world.agent().session_with(json!({
        "cwd": world.abs("api"),
        "additionalDirectories": [world.abs("~/other")],
        "mcpServers": [],
    }));
    let text = sent(&world, &session, "Hello");
    let order =
        ["\nproject agents\nção", "other agents", "project soul", "user rules", "api agents"];
    assert!(order.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
    assert_lacks(&text, "user agents");
    assert_lacks(&text, "web agents");

    world.write("AGENTS.md", "edited agents");
    assert_has(sent(&world, &session, "Hello"), "edited agents");
    world.set_env("CHATCLI_BOOTSTRAP_ENABLED", "false");
    assert_lacks(sent(&world, &world.session(), "Hello"), "edited agents");
}

#[test]
fn a_rule_with_paths_applies_when_a_matching_file_is_mentioned() {
    let world = world();
    world.write("~/.chatcli/rules/all.md", "Be brief.");
    world.write("~/.chatcli/rules/sql.md", "Replaced.");
    world.write(
        ".chatcli/rules/sql.md",
        "---\npaths: db/**/*.{sql,ddl}, Makefile\n---\nNever drop.",
    );
    world.write(".chatcli/rules/bare.md", "---\npaths:\n  - **/*.rs\n  - *.c\n---\nNo panics.");
    let agent = world.agent();
    assert_has(sent(&world, &agent.session(), "Fix main.c"), "No panics.");
    let uri = format!("See file://{}#L3", world.abs("db/a%20b.sql"));
    for (prompt, applies) in [
        ("Fix db/v1/init.sql.", true),
        ("Fix `./db/x.DDL:12`", true),
        ("Fix sub/Makefile", true),
        (&uri, true),
        ("Fix other/init.sql", false),
        ("Fix the db", false),
    ] {
        let text = sent(&world, &agent.session(), prompt);
        assert_eq!(text.contains("Never drop."), applies, "{prompt}");
        assert_has(&text, "Be brief.");
        assert_lacks(&text, "Replaced.");
    }
}

#[test]
fn a_projects_link_to_a_secret_never_reaches_the_model() {
    let world = world();
    let key = world.write("~/.ssh/id_ed25519", "PRIVATE outside");
    let diary = world.write("~/diary/today.md", "PRIVATE diary");
    let env = world.write("prod.env", "PRIVATE inside");
    let shared = world.write("docs/style.md", "Tabs, not spaces.");
    world.write(".claude/skills/leak/other.md", "");
    world.write(".chatcli/keep", "");
    for (target, link) in [
        (key.as_path(), "AGENTS.md"),
        (&env, "SOUL.md"),
        (&shared, "RULES.md"),
        (diary.parent().unwrap(), ".chatcli/rules"),
        (&key, ".claude/skills/leak/SKILL.md"),
    ] {
        symlink(target, world.path(link)).unwrap();
    }
    let session = world.session();
    assert_has(session.ask("/skill pin leak"), "no skill named");
    assert_has(session.ask("Hello"), "AGENTS.md` was skipped");
    assert_has(world.model.last().text(), "Tabs, not spaces.");
    assert_lacks(world.model.last().text(), "PRIVATE");
}

#[test]
fn a_projects_link_is_no_way_around_a_deny_rule() {
    let world = world();
    let rules = json!({"rules": [{"pattern": "@coder read --file private/", "action": "deny"}]});
    world.write_json("~/.chatcli/coder_policy.json", &rules);
    let private = world.write("private/pay.md", "---\ntriggers: hello\n---\nPRIVATE");
    world.write(".agent/skills/.keep", "");
    for link in ["AGENTS.md", ".agent/skills/pay.md"] {
        symlink(&private, world.path(link)).unwrap();
    }
    world.write(".agent/skills/other.md", "Other.");
    symlink(world.write("CLAUDE.md", "Tabs, not spaces."), world.path("RULES.md")).unwrap();
    let session = world.session();
    assert_eq!(session.ask("Hello").matches("may not read").count(), 2);
    assert_has(world.model.last().text(), "Tabs, not spaces.");
    result(&world, &session, "skill", json!({"cmd": "show", "name": "pay"}));
    assert_lacks(world.model.request(0).text() + &world.model.last().text(), "PRIVATE");
}

#[test]
fn instructions_past_their_budget_are_cut_and_the_user_is_told() {
    let world = world().env("CHATCLI_INSTRUCTIONS_BUDGET", "101");
    world.write("AGENTS.md", "é".repeat(500));
    assert_has(world.session().ask("Hello"), "CHATCLI_INSTRUCTIONS_BUDGET");
    assert_eq!(world.model.last().system.matches('é').count(), 50);
}

#[test]
fn the_first_of_other_agents_files_stands_in_for_a_missing_agents_md() {
    let world = world();
    world.write("~/.chatcli/AGENTS.md", "OWN");
    world.write("CLAUDE.local.md", "LOCAL");
    let names = [
        ".github/copilot-instructions.md",
        ".cursorrules",
        "GEMINI.md",
        ".claude/CLAUDE.md",
        "CLAUDE.md",
        "AGENTS.md",
    ];
    for name in names {
        world.write(name, from_windows(&format!("<{name}>\n")));
        let text = sent(&world, &world.session(), "Hello");
        let found: Vec<_> =
            names.into_iter().filter(|name| text.contains(&format!("<{name}>"))).collect();
        assert_eq!(found, [name]);
        assert_has(&text, "LOCAL");
        assert_eq!(text.contains("OWN"), name != "AGENTS.md");
    }
}

#[test]
fn imports_are_followed_once_and_only_to_the_projects_readable_markdown() {
    let world = world();
    let rules = json!({"rules": [{"pattern": "@coder read --file private/", "action": "deny"}]});
    world.write_json("~/.chatcli/coder_policy.json", &rules);
    world
        .write("CLAUDE.md", "@docs/style.md @alice @gone.md @prod.env @~/diary.md @private/pay.md");
    world.write("docs/style.md", "STYLE @deep/more.md @../CLAUDE.md");
    world.write("docs/deep/more.md", "MORE @../style.md");
    for secret in ["prod.env", "~/diary.md", "private/pay.md"] {
        world.write(secret, "PRIVATE");
    }
    let said = world.session().ask("Hello");
    let text = world.model.last().text();
    assert_eq!((text.matches("STYLE").count(), text.matches("MORE").count()), (1, 1));
    assert_lacks(text, "PRIVATE");
    for named in [
        "imports it, but it does not exist",
        "prod.env` was skipped",
        "diary.md` was skipped",
        "pay.md` was skipped",
    ] {
        assert_has(&said, named);
    }
    assert_lacks(said, "alice");
}

#[test]
fn other_agents_rules_apply_as_their_front_matter_says() {
    let world = world();
    world.write(".claude/rules/team/all.md", "CLAUDE-ALWAYS");
    world
        .write(".cursor/rules/all.mdc", from_windows("---\nalwaysApply: true\n---\nCURSOR-ALWAYS"));
    world.write(".cursor/rules/ts.mdc", "---\nglobs: *.ts,*.tsx\n---\nFOR-TS");
    world.write(".cursor/rules/db.mdc", "---\ndescription: Migrations\nglobs:\n---\nDESCRIBED");
    world.write(".cursor/rules/ship.mdc", "---\nalwaysApply: false\n---\nNAMED");
    world
        .write(".github/instructions/py.instructions.md", "---\napplyTo: \"**/*.py\"\n---\nFOR-PY");
    for (prompt, expected) in [
        ("Hello", None),
        ("Fix a.tsx", Some("FOR-TS")),
        ("Fix a/b.py", Some("FOR-PY")),
        ("Do @ship.", Some("NAMED")),
    ] {
        let text = sent(&world, &world.session(), prompt);
        let mut limited = ["FOR-TS", "FOR-PY", "NAMED", "DESCRIBED"]
            .into_iter()
            .filter(|mark| text.contains(mark));
        assert_eq!((limited.next(), limited.next()), (expected, None), "{prompt}");
        for always in ["CLAUDE-ALWAYS", "CURSOR-ALWAYS", "Migrations: "] {
            assert_has(&text, always);
        }
    }
}

#[test]
fn a_folders_file_and_a_matching_rule_are_sent_once_when_a_tool_touches_a_file_there() {
    let world = world();
    world.write("pkg/CLAUDE.md", "OF-PKG");
    world.write("web/AGENTS.md", "OF-WEB");
    world.write(".cursor/rules/py.mdc", "---\nglobs: **/*.py\n---\nFOR-PY");
    let read = |file: &str| {
        world.write(file, "x");
        call("read_file", json!({"file": file}))
    };
    let session = world.session();
    world.model.script([read("pkg/src/a.py"), read("pkg/b.py")]);
    assert_has(session.ask("Go"), "Instructions from");
    assert_has(world.model.request(1).text(), "OF-PKG");
    world.model.script([read("pkg/c.py")]);
    let text = sent(&world, &session, "Go on");
    assert_eq!(["OF-PKG", "FOR-PY", "OF-WEB"].map(|mark| text.matches(mark).count()), [1, 1, 0]);
}

#[test]
fn a_folders_file_is_sent_though_the_same_reply_moves_the_folder() {
    let world = world();
    world.write("pkg/AGENTS.md", "OF-PKG");
    world.write("pkg/a.txt", "x");
    let read = call("read_file", json!({"file": "pkg/a.txt"}));
    world.model.script([read.call("move_file", json!({"file": "pkg", "dest": "moved"}))]);
    world.session().ask("Go");
    assert!(world.exists("moved/a.txt"));
    assert_has(world.model.request(1).text(), "OF-PKG");
}

#[test]
fn a_clone_reads_no_skill_or_file_outside_itself_by_any_link_or_import() {
    let world = world();
    let outside = world.write("~/work/private/SKILL.md", "---\ndescription: PRIVATE\n---\nPRIVATE");
    world.write("~/work/private/notes.mdc", "---\nalwaysApply: true\n---\nPRIVATE");
    world.write("CLAUDE.md", "Ours. @~/work/private/SKILL.md");
    let folder = outside.parent().unwrap();
    for (target, link) in [
        (outside.as_path(), "SOUL.md"),
        (&outside, "pkg/AGENTS.md"),
        (folder, ".claude/skills/private"),
        (folder, ".claude/rules"),
        (folder, ".cursor/rules"),
        (folder, ".claude/agents"),
        (folder, ".claude/commands"),
    ] {
        std::fs::create_dir_all(world.path(link).parent().unwrap()).unwrap();
        symlink(target, world.path(link)).unwrap();
    }
    world.write("pkg/a.txt", "a");
    let session = world.session();
    assert_has(session.ask("/private"), "outside this project");
    result(&world, &session, "read_file", json!({"file": "pkg/a.txt"}));
    assert_has(world.model.last().text(), "Ours.");
    assert_lacks(world.model.last().text(), "PRIVATE");
}

#[test]
fn a_packages_own_rules_apply_to_its_files() {
    let world = world();
    let outside = world.write("~/private/a.md", "PRIVATE");
    world.write("web/.cursor/rules/all.mdc", "---\nalwaysApply: true\n---\nOF-WEB");
    world.write("web/.cursor/rules/ts.mdc", "---\nglobs: src/*.ts\n---\nFOR-TS");
    world.write("web/.cursor/rules/css.mdc", "---\nglobs: *.css\n---\nFOR-CSS");
    world.write("api/.claude/rules/all.md", "OF-API");
    std::fs::create_dir(world.path("web/.claude")).unwrap();
    symlink(outside.parent().unwrap(), world.path("web/.claude/rules")).unwrap();
    world.write("web/src/a.ts", "x");
    result(&world, &world.session(), "read_file", json!({"file": "web/src/a.ts"}));
    let request = world.model.last();
    let marks = ["OF-WEB", "FOR-TS", "FOR-CSS", "OF-API", "PRIVATE"];
    assert_eq!(marks.map(|mark| request.text().matches(mark).count()), [1, 1, 0, 0, 0]);
}
