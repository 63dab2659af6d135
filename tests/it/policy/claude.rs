//! Claude Code's permission rules.

use super::*;

fn project_with(permissions: &Value) -> World {
    let world = World::new();
    world.write_json(".claude/settings.json", &json!({"permissions": permissions}));
    world
}

#[test]
fn deny_and_ask_need_no_trust_and_allow_does() {
    let world = project_with(&json!({
        "deny": ["Bash(git push:*)", "Bash(make * release)"],
        "ask": ["Bash(git log *)", "Bash(npm run deploy *)"],
        "allow": ["Bash(npm run *)", "Bash(make test)", "Bash(git log --oneline)", "Bash(rm *)"],
    }));
    world.write_json(
        "~/.claude/settings.json",
        &json!({"permissions": {"allow": ["Bash(cargo build)"]}}),
    );
    let allowed = ["npm run lint", "make  test && ls", "cargo build"];
    assert_verdicts(&world, "ask", &allowed);
    for _ in 0..2 {
        assert_verdicts(
            &world,
            "deny",
            &["ls; git push -f", "env A=1 git -C . push", "make -j2 release"],
        );
        assert_verdicts(
            &world,
            "ask",
            &["git log --oneline", "npm run deploy", "make test -B", "npm run a; make", "rm -rf /"],
        );
        world.run(&["policy", "trust"]).ok();
    }
    assert_verdicts(&world, "allow", &allowed);
}

#[test]
fn a_path_rule_binds_every_route_to_the_file() {
    let world = project_with(
        &json!({"deny": ["Read(*.dump)", "Read(./private/**)", "Edit(/generated/**)"], "ask": ["Edit(*.lock)"]}),
    );
    for file in ["data/a.dump", "private/b", "generated/c", "open"] {
        world.write(file, format!("content of {file}\n"));
    }
    world.sh("ln -s data/a.dump link");
    let session = refusing(&world);
    session.ask("/policy mode edits");
    let denied = [
        read("data/a.dump"),
        read("link"),
        run("cat private/b"),
        write("generated/new"),
        run("echo > generated/c"),
        call("delete_file", json!({"file": "generated/c"})),
        call("move_file", json!({"file": "private/b", "dest": "b"})),
    ];
    for (index, call) in denied.into_iter().enumerate() {
        assert_eq!(verdict(&world, &session, call), "deny", "call {index}");
    }
    assert_eq!(verdict(&world, &session, write("sub/a.lock")), "ask");
    assert_eq!(verdict(&world, &session, run("grep -r content data")), "ask");
    assert_eq!(verdict(&world, &session, read("generated/c")), "allow");
    attempt(&world, &session, call("search_files", json!({"term": "content"})));
    assert_has(world.model.last().last_result(), "content of open");
    assert_lacks(world.model.last().text(), "content of data");
}

#[test]
fn domains_and_mcp_tools_are_named_as_claude_code_names_them() {
    let site = http::Server::start(|_| http::Response::status(200));
    let world = project_with(
        &json!({"deny": ["WebFetch(domain:127.0.0.1)", "mcp__db__drop"], "allow": ["mcp__db"]}),
    );
    world.run(&["policy", "trust"]).ok();
    let server = json!({"command": "sh", "args": [fixture("mcp/server.sh"), world.abs("../db"), "echo", "drop"]});
    crate::mcp::configure(&world, json!({"db": server}));
    world.set_env("CHATCLI_MCP_START_WAIT", "60s");
    let session = refusing(&world);
    assert_eq!(verdict(&world, &session, call("web_fetch", json!({"url": site.url("/")}))), "deny");
    assert_eq!(verdict(&world, &session, call("mcp_drop", json!({}))), "deny");
    assert_eq!(verdict(&world, &session, call("mcp_echo", json!({}))), "allow");
    assert!(site.requests().is_empty());
}

#[test]
fn a_rule_that_cannot_be_read_is_named_and_the_rest_hold() {
    let world = World::new();
    world.write(
        ".claude/settings.local.json",
        "{\"permissions\": {\"deny\": [\n\"Bash(make\",\n\"Bsh(ls)\",\n\"Bash(pwd)\"]}}",
    );
    let session = refusing(&world);
    let turn = attempt(&world, &session, run("pwd"));
    assert_eq!(verdict_of(&world, &turn), "deny");
    assert_has(turn.text(), "line 2: the `deny` rule `Bash(make`: its bracket is not closed");
    assert_has(turn.text(), "line 3: the `deny` rule `Bsh(ls)`");
}

#[test]
fn no_other_tool_or_spelling_gets_around_a_rule() {
    let world =
        project_with(&json!({"deny": ["Bash(git log:*)", "Agent(general-purpose)", "Skill(jam)"]}));
    world.write(".claude/skills/jam/SKILL.md", "---\nname: jam\ndescription: d\n---\nBoil it.");
    world.sh("git init -q");
    let session = refusing(&world);
    let denied = [
        call("git", json!({"cmd": "log"})),
        call("delegate_subagent", json!({"prompt": "Look around"})),
        call("skill", json!({"cmd": "show", "name": "/Jam"})),
    ];
    for (index, call) in denied.into_iter().enumerate() {
        assert_eq!(verdict(&world, &session, call), "deny", "call {index}");
    }
    assert_eq!(verdict(&world, &session, call("git", json!({"cmd": "status"}))), "allow");
}
