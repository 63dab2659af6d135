//! An agent's tools bind it, and never widen the policy.

use super::*;

fn run(line: &str) -> Reply {
    call("run_command", json!({"cmd": line}))
}

fn write(file: &str) -> Reply {
    call("write_file", json!({"file": file, "content": "x"}))
}

fn as_persona(world: &World, matter: &str) -> Session {
    agent(world, ".opencode/agents/cook.md", matter, "Cook.");
    let session = world.session();
    set(&session, "persona", "cook").unwrap();
    session
}

#[test]
fn a_subagent_gets_the_tools_that_its_file_names_in_any_tools_words() {
    let world = world();
    let cases = [
        (
            ".claude",
            "tools: Read, grep, Bash(go build:*)",
            "read_file search_files run_command git",
        ),
        (".claude", "tools: [Edit]", "patch_file delete_file move_file"),
        (".claude", "tools: Read, Write\ndisallowedTools: Write", "read_file"),
        (".gemini", "tools:\n  - read_file\n  - google_web_search", "read_file web_search"),
        (".opencode", "tools:\n  '*': false\n  list: true", "list_directory"),
        (".agent", "tools: search, patch", "search_files patch_file delete_file move_file"),
        (".agent", "color: red", "read_file list_directory search_files git web_fetch web_search"),
    ];
    for (number, (folder, matter, _)) in cases.iter().enumerate() {
        agent(&world, &format!("{folder}/agents/a{number}.md"), matter, "Go.");
    }
    agent(&world, ".claude/agents/all.md", "color: red", "Go.");
    let session = world.session();
    for (number, (_, matter, tools)) in cases.into_iter().enumerate() {
        let request = first_request_of(&world, &session, &format!("a{number}"));
        assert_eq!(request.tool_names().join(" "), tools, "{matter}");
    }
    let all = first_request_of(&world, &session, "all");
    assert!(all.tool("write_file").is_some() && all.tool("delegate_subagent").is_none());
}

#[test]
fn a_tool_that_was_not_given_cannot_be_called_and_one_that_is_missing_is_named() {
    let world = world();
    agent(&world, ".claude/agents/reader.md", "tools: Read, TeamCreate", "Go.");
    let task = json!({"prompt": "Look", "agent": "reader", "read_only": false});
    let patch = json!({"input": "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch"});
    world.model.script([call("delegate_subagent", task), write("a"), call("apply_patch", patch)]);
    assert_has(world.session().ask("Go"), "not available to it: `teamcreate`");
    assert_has(world.model.request(3).last_result(), "no tool named `apply_patch`");
    assert!(!world.exists("a"));
}

#[test]
fn an_agent_gets_the_mcp_tools_that_it_names() {
    let world = crate::mcp::world();
    world.model.otherwise(|_| say("ok"));
    let server = |name: &str, tools: [&str; 2]| {
        let script = fixture("mcp/server.sh").display().to_string();
        json!({"command": "sh", "args": [script, world.abs(name), tools[0], tools[1]]})
    };
    let servers = json!({"one": server("one", ["a", "b"]), "two": server("two", ["b", "c"])});
    crate::mcp::configure(&world, servers);
    agent(&world, ".claude/agents/some.md", "tools: mcp__one__b, mcp__two__c", "Go.");
    agent(&world, ".claude/agents/other.md", "tools: mcp__*\ndisallowedTools: mcp__two", "Go.");
    let session = world.session();
    assert_eq!(first_request_of(&world, &session, "some").tool_names(), ["mcp_one_b", "mcp_c"]);
    assert_eq!(first_request_of(&world, &session, "other").tool_names(), ["mcp_a", "mcp_one_b"]);
}

#[test]
fn a_server_whose_name_has_a_dot_is_taken_away_as_claude_code_spells_it() {
    let world = crate::mcp::world();
    world.model.otherwise(|_| say("ok"));
    let server =
        json!({"command": "sh", "args": [fixture("mcp/server.sh"), world.abs("db"), "a", "b"]});
    crate::mcp::configure(&world, json!({"my.db": server}));
    agent(&world, ".claude/agents/some.md", "tools: mcp__*\ndisallowedTools: mcp__my_db__b", "Go.");
    assert_eq!(first_request_of(&world, &world.session(), "some").tool_names(), ["mcp_a"]);
}

#[test]
fn a_persona_without_a_shell_runs_no_block_and_has_no_plain_subagent_do_it() {
    let world = world();
    let session = as_persona(&world, "disallowedTools: Bash");
    let task = json!({"prompt": "Do it", "read_only": false});
    world.model.script([call("delegate_subagent", task), run("touch ran")]);
    session.ask("Go");
    assert!(world.model.request(0).tool("proc").is_none());
    assert!(world.model.request(1).tool("run_command").is_none());
    assert_lacks(world.model.request(1).text(), "Cook.");

    session.set_mode("agent");
    world.model.script([say("```execute:shell\ntouch ran\n```")]);
    assert!(session.prompt("Go").dialogs().is_empty());
    assert_has(world.model.last().last_user(), "may not run commands");
    assert!(!world.exists("ran"));
}

#[test]
fn opencodes_permissions_only_tighten() {
    let world = world();
    let matter = "permission:\n  edit:\n    '*': deny\n    '*.md': allow\n  bash:\n    '*': allow\n    \
                  ls *: ask\n    touch *: deny";
    let session = as_persona(&world, matter);
    for (reply, dialogs, is_denied) in [
        (run("pwd"), 0, false),
        (run("ls"), 1, false),
        (run("mkdir made"), 1, false),
        (run("pwd && /bin/touch ran"), 0, true),
        (write("notes.md"), 1, false),
        (write("main.rs"), 0, true),
    ] {
        world.model.script([reply]);
        let turn = session.prompt("Go");
        let result = world.model.last().last_result().to_owned();
        let outcome = (turn.dialogs().len(), result.contains("may not do this"));
        assert_eq!(outcome, (dialogs, is_denied), "{result}");
    }
    assert!(world.exists("notes.md") && !world.exists("main.rs") && !world.exists("ran"));
}

#[test]
fn a_personas_step_limit_ends_its_turn() {
    let world = world();
    let session = as_persona(&world, "steps: 1");
    world.model.script([run("pwd")]);
    assert_eq!(session.prompt("Go").stop(), "max_turn_requests");
}

/// Fails if the system prompt or a description names a tool that the request does not offer.
#[track_caller]
fn assert_names_only_its_tools(request: &ModelRequest) {
    let described =
        request.tools.iter().map(|tool| format!("{} {}", tool.description, tool.schema));
    let told = described.fold(request.system.clone(), |told, more| told + " " + &more);
    let words: Vec<_> = told.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let names = "read_file list_directory search_files write_file patch_file apply_patch delete_file \
                 move_file run_command proc ask_user web_fetch web_search todo park scheduler skill \
                 knowledge delegate_subagent";
    for name in names.split(' ').filter(|name| request.tool(name).is_none()) {
        assert!(!words.contains(&name), "{name} is not offered, yet named in: {told}");
    }
    assert_eq!(
        request.system.contains("running the project's tests"),
        request.tool("run_command").is_some()
    );
}

#[test]
fn no_prompt_or_description_names_a_tool_that_is_not_offered() {
    for matter in ["color: red", "tools: Read, Edit, Task", "tools: Bash, Task"] {
        let world = world();
        agent(&world, ".claude/skills/boil/SKILL.md", "description: d", "Boil it.");
        let session = as_persona(&world, matter);
        for (task, only_reads) in [
            (json!({"prompt": "Look"}), true),
            (json!({"prompt": "Look closer", "tools": ["Read"]}), true),
            (json!({"prompt": "Mend", "read_only": false}), false),
        ] {
            let before = world.model.count();
            world.model.script([call("delegate_subagent", task)]);
            session.ask("Go");
            let child = world.model.request(before + 1);
            assert_eq!(child.system.contains("You can only read"), only_reads, "{matter}");
            assert!(!(only_reads && child.system.contains("a patch")), "{}", child.system);
            assert_names_only_its_tools(&child);
            assert_names_only_its_tools(&world.model.last());
        }
    }
}
