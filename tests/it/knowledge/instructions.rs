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
