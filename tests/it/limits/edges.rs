//! Limits of `docs/limits.md`, each tried at its edge and just past it.

use crate::support::*;
use crate::tools::succeeds;

const MIB: usize = 1 << 20;

#[test]
fn a_token_file_over_1_mib_fails_the_start() {
    let world = World::new();
    let file = world.write("../token", "t".repeat(MIB + 1));
    let run = world.run(&[
        "acp",
        "--listen",
        "tcp://127.0.0.1:0",
        "--token-file",
        file.to_str().unwrap(),
    ]);
    assert_ne!(run.code, 0);
    assert_has(&run.stderr, file.to_str().unwrap());
    assert_has(run.stderr, "over the limit");
}

#[test]
fn a_wait_searches_the_first_mib_of_a_reply() {
    let world = World::new().env("CHATCLI_PARK_MIN_INTERVAL", "10ms");
    let session = world.session();
    for (before, is_found) in [(MIB - "green".len(), true), (MIB, false)] {
        let server = http::Server::start(move |_| {
            http::Response::ok("text/plain", ".".repeat(before) + "green")
        });
        let deadline = if is_found { "1h" } else { "1s" };
        let wait = json!({"cmd": "for_url", "url": server.url("/"), "interval": "200ms", "deadline": deadline, "success_when": "body contains:green"});
        world.model.script([call("park", wait), say("Done.")]);
        session.prompt("Wait");
        assert_eq!(world.model.last().last_result().starts_with("matched"), is_found);
    }
}

#[test]
fn git_asks_past_256_submodules_or_1_mib_of_settings() {
    let world = World::new();
    world.sh("git init -q");
    let verdict = || world.run(&["policy", "check", "git status"]).ok().contains("verdict: allow");
    for (count, is_allowed) in [(256, true), (257, false), (0, true)] {
        let module = |n| format!("[submodule \"m{n}\"]\n\tpath = m{n}\n");
        world.write(".gitmodules", (0..count).map(module).collect::<String>());
        assert_eq!(verdict(), is_allowed, "{count}");
    }
    let settings = world.read(".git/config");
    for (size, is_allowed) in [(MIB, true), (MIB + 1, false)] {
        world.write(".git/config", format!("{settings}{}", "#".repeat(size - settings.len())));
        assert_eq!(verdict(), is_allowed, "{size}");
    }
}

#[test]
fn a_templates_description_is_cut_after_500_characters() {
    let world = World::new();
    for length in [500, 501] {
        world.write(
            format!(".claude/commands/n{length}.md"),
            format!("---\ndescription: {}\n---\nGo", "é".repeat(length)),
        );
    }
    let update = world.session().wait_update("available_commands_update");
    let about = |name: &str| {
        let command =
            array(&update["availableCommands"]).iter().find(|command| command["name"] == name);
        string(&command.unwrap()["description"]).to_owned()
    };
    assert_eq!(about("n500"), "é".repeat(500));
    assert_eq!(about("n501"), "é".repeat(500) + "…");
}

#[test]
fn a_skill_lists_50_of_its_files() {
    let world = World::new();
    world.write(".claude/skills/jam/SKILL.md", "---\nname: jam\ndescription: d\n---\nBoil.");
    for n in 0..51 {
        world.write(format!(".claude/skills/jam/part{n}.txt"), "");
    }
    let shown = succeeds(&world, &world.session(), "skill", json!({"cmd": "show", "name": "jam"}));
    assert_eq!(shown.matches(".txt").count(), 50);
}

#[test]
fn memory_gives_30_facts_and_50_episodes() {
    let world = World::new();
    let episode = |n| json!({"date": "2026-01-01T00:00:00Z", "summary": format!("episode {n}")});
    world.write_json("~/.chatcli/memory/episodes.json", &(0..51).map(episode).collect());
    let session = world.session();
    for n in 0..31 {
        session.ask(&format!("/memory remember zebra a{n} b{n} c{n} d{n}"));
    }
    let recalled = succeeds(&world, &session, "memory", json!({"cmd": "recall", "query": "zebra"}));
    assert_eq!(recalled.matches("zebra a").count(), 30);
    assert_eq!(
        succeeds(&world, &session, "memory", json!({"cmd": "timeline"}))
            .matches("episode ")
            .count(),
        50
    );
}

#[test]
fn a_context_bounds_its_description_its_lists_and_its_passages() {
    let world = World::new();
    for n in 0..301 {
        world.write(format!("src/{n}.py"), format!("zebra = {n}"));
    }
    let session = world.session();
    let create = |length| {
        session.ask(&format!("/context create code src --mode knowledge -d {}", "d".repeat(length)))
    };
    assert_has(create(501), "500");
    assert_has(create(500), "301 files");
    assert_has(session.ask("/context show code"), "and 101 more");
    session.ask("/context attach code");
    assert_has(succeeds(&world, &session, "knowledge", json!({"cmd": "toc"})), "and 1 more");
    for (wanted, given) in [(None, 8), (Some(12), 12), (Some(13), 12)] {
        let found = succeeds(
            &world,
            &session,
            "knowledge",
            json!({"cmd": "search", "query": "zebra", "top_k": wanted}),
        );
        assert_eq!(found.matches("zebra =").count(), given);
    }
}

#[test]
fn an_mcp_tool_past_a_size_is_left_out_or_cut() {
    let schema = |bytes: usize| {
        let empty = json!({"type": "object", "properties": {}, "title": ""});
        json!({"type": "object", "properties": {}, "title": "t".repeat(bytes - empty.to_string().len())})
    };
    let small = json!({"type": "object"});
    let server = crate::mcp::serve(vec![
        json!({"name": "a".repeat(512), "inputSchema": small}),
        json!({"name": "b".repeat(513), "inputSchema": small}),
        json!({"name": "fits", "inputSchema": schema(64 << 10)}),
        json!({"name": "over", "inputSchema": schema((64 << 10) + 1)}),
        json!({"name": "wordy", "inputSchema": small, "description": "w".repeat(4096) + "CUT"}),
    ]);
    let world = crate::mcp::world();
    crate::mcp::configure(&world, json!({"s": {"url": server.url("/mcp")}}));
    let session = world.session();
    let listed = session.ask("/mcp tools");
    let offered = ["mcp_aaa", "mcp_bbb", "mcp_fits", "mcp_over"].map(|name| listed.contains(name));
    assert_eq!(offered, [true, false, true, false]);
    world.model.allow_new_beginning();
    succeeds(&world, &session, "find_mcp_tools", json!({"query": "wordy"}));
    let description = world.model.last().tool("mcp_wordy").unwrap().description.clone();
    assert_eq!(description, "w".repeat(4096));
}
