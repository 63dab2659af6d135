//! Named agents and personas, and the pickers beside theirs.

mod tools;

use std::os::unix::fs::symlink;

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.model.otherwise(|_| say("ok"));
    world
}

fn agent(world: &World, path: &str, matter: &str, prompt: &str) {
    world.write(path, format!("---\n{matter}\n---\n\n{prompt}\n"));
}

fn delegate_to(agent: &str) -> Reply {
    call("delegate_subagent", json!({"prompt": "Look at the jam", "agent": agent}))
}

/// The first request of a subagent that acts as this agent.
#[track_caller]
fn first_request_of(world: &World, session: &Session, agent: &str) -> std::sync::Arc<ModelRequest> {
    let before = world.model.count();
    world.model.script([delegate_to(agent)]);
    session.ask("Go");
    assert_eq!(world.model.count(), before + 3, "{}", world.model.last().last_result());
    world.model.request(before + 1)
}

fn set(session: &Session, option: &str, value: &str) -> Result<Value, RpcError> {
    session.method("session/set_config_option", json!({"configId": option, "value": value}))
}

fn option<'a>(holder: &'a Value, id: &str) -> Option<&'a Value> {
    array(&holder["configOptions"]).iter().find(|option| option["id"] == id)
}

fn values(option: &Value) -> Vec<&str> {
    array(&option["options"]).iter().map(|entry| string(&entry["value"])).collect()
}

#[test]
fn the_model_sees_names_and_descriptions_and_only_the_subagent_gets_the_prompt() {
    let world = world();
    let matter = "name: Jam Taster\ndescription: Use when: jam\nskills: [boil, lost]\ncolor: red";
    agent(&world, ".claude/agents/team/taster.md", matter, "TASTE IT");
    agent(&world, ".claude/skills/boil/SKILL.md", "description: d", "BOIL IT");
    let session = world.session();
    world.model.script([delegate_to("jam-taster"), say("Sweet."), say("Done.")]);
    let turn = session.prompt("Go");
    let (parent, child) = (world.model.request(0), world.model.request(1));
    assert_has(&parent.system, "- Jam-Taster: Use when: jam");
    assert_lacks(parent.text(), "TASTE IT");
    assert_has(&child.system, "TASTE IT");
    assert_has(&child.system, "BOIL IT");
    assert_lacks(&child.system, "# Agents");
    assert_eq!(world.model.last().last_result(), "Sweet.");
    assert_has(turn.text(), "`lost`, which was not found");
    assert_has(turn.dialogs()[0]["toolCall"]["content"].to_string(), "Look at the jam");
}

#[test]
fn an_unknown_agent_is_refused_unless_it_is_one_of_claude_codes_own() {
    let world = world();
    agent(&world, ".claude/agents/taster.md", "tools: Read", "TASTE IT");
    let session = world.session();
    world.model.script([delegate_to("cook")]);
    session.ask("Go");
    assert_has(world.model.last().last_result(), "no agent named `cook`");
    assert_has(world.model.last().last_result(), "taster");
    for (kind, is_named) in [("taster", true), ("Explore", false)] {
        let before = world.model.count();
        world.model.script([call("Task", json!({"prompt": "Look", "subagent_type": kind}))]);
        assert!(session.prompt("Go").dialogs().is_empty(), "both only read");
        assert_eq!(world.model.request(before + 1).system.contains("TASTE IT"), is_named);
    }
}

#[test]
fn the_first_of_a_name_wins_in_the_order_of_the_folders() {
    let world = world();
    let folders = [
        ".agent/agents",
        "~/.chatcli/agents",
        ".claude/agents",
        "~/.claude/agents",
        ".agents/agents",
        "~/.agents/agents",
        ".opencode/agents",
        "~/.config/opencode/agents",
        ".gemini/agents",
        "~/.gemini/agents",
    ];
    for folder in folders {
        let file = format!("\u{feff}---\r\ndescription: From {folder}.\r\n---\r\nGo.\r\n");
        world.write(format!("{folder}/cook.md"), file);
    }
    let client = world.agent();
    for folder in folders {
        client.session().ask("Hello");
        assert_has(&world.model.last().system, format!("- cook: From {folder}."));
        std::fs::remove_file(world.path(format!("{folder}/cook.md"))).unwrap();
    }
}

#[test]
fn an_agents_model_is_used_where_it_is_set_up_and_inherited_where_not() {
    let world = world();
    let cases = [
        ("gpt-4o-mini", "gpt-4o-mini"),
        ("openai/gpt-4o", "gpt-4o"),
        ("our-own-tuning", "our-own-tuning"),
        ("inherit", "scripted"),
        ("sonnet", "scripted"),
        ("claude-3-opus-20240229", "scripted"),
        ("anthropic/claude-sonnet-4-6", "scripted"),
    ];
    for (number, (named, _)) in cases.iter().enumerate() {
        agent(&world, &format!(".claude/agents/a{number}.md"), &format!("model: {named}"), "Go.");
    }
    let session = world.session();
    for (number, (named, used)) in cases.into_iter().enumerate() {
        assert_eq!(
            first_request_of(&world, &session, &format!("a{number}")).model,
            used,
            "{named}"
        );
        assert_eq!(world.model.last().model, "scripted");
    }
    let told = session.frames().iter().filter(|it| it.to_string().contains("not set up")).count();
    assert_eq!(told, 3);
}

#[test]
fn an_alias_names_the_providers_model_of_that_family() {
    let world = World::with(&wire::Messages);
    world.model.otherwise(|_| say("ok"));
    agent(&world, ".claude/agents/quick.md", "model: haiku", "Go.");
    assert_has(&first_request_of(&world, &world.session(), "quick").model, "claude-haiku");
}

#[test]
fn an_agents_step_limit_ends_its_subagent() {
    let world = world();
    agent(&world, ".gemini/agents/brief.md", "max_turns: 2", "Go.");
    let list = |depth: usize| call("list_directory", json!({"max_depth": depth}));
    let task = json!({"prompt": "Look", "agent": "brief", "max_turns": 9});
    world.model.script([call("delegate_subagent", task), list(1), list(2)]);
    world.session().ask("Go");
    assert_has(world.model.request(3).last_result(), "stopped before it had finished");
}

#[test]
fn a_broken_or_linked_out_agent_is_named_and_the_rest_load() {
    let world = world();
    agent(&world, ".claude/agents/good.md", "description: GOOD", "Go.");
    agent(&world, ".claude/agents/tools.md", "description: BAD\ntools: [Read, Grep", "Go.");
    agent(
        &world,
        ".opencode/agents/word.md",
        "description: BAD\npermission:\n  bash: never",
        "Go.",
    );
    agent(&world, ".opencode/agents/off.md", "description: BAD\ndisable: true", "Go.");
    agent(&world, "~/private.md", "description: BAD", "Go.");
    symlink(world.path("~/private.md"), world.path(".claude/agents/link.md")).unwrap();
    let session = world.session();
    let told = session.ask("Hello");
    for cause in ["`tools` on line 3", "`never` under `permission`", "outside this project"] {
        assert_has(&told, cause);
    }
    assert_has(&world.model.last().system, "- good: GOOD");
    assert_lacks(world.model.last().text(), "BAD");
    assert_eq!(session.ask("Again"), "ok");
}

#[test]
fn the_persona_picker_is_there_only_with_agents_and_follows_the_disk() {
    let world = world();
    let client = world.agent();
    let session = client.session();
    assert!(option(&session.opened, "persona").is_none());
    assert_eq!(set(&session, "persona", "cook").unwrap_err().code, -32602);
    agent(&world, ".opencode/agents/helper.md", "mode: subagent", "Help.");
    agent(&world, ".opencode/agents/cook.md", "mode: primary\ndescription: Cooks", "Cook.");
    session.wait_update_from(0, "config_option_update", |update| {
        option(update, "persona").is_some_and(|picker| values(picker) == ["none", "cook"])
    });
    let next = client.session();
    assert_eq!(option(&next.opened, "persona").unwrap()["options"][1]["description"], "Cooks");
    assert!(set(&next, "persona", "helper").is_err());
    next.ask("Hello");
    assert_has(&world.model.last().system, "- helper");
    assert_lacks(&world.model.last().system, "- cook");
}

#[test]
fn a_large_collection_is_offered_after_the_session_has_opened() {
    let world = world();
    for number in 0..100 {
        agent(&world, &format!("~/.claude/agents/a{number}.md"), "description: d", "Go.");
    }
    let session = world.session();
    assert!(option(&session.opened, "persona").is_none());
    let update = session.wait_update("config_option_update");
    assert_eq!(values(option(&update, "persona").unwrap()).len(), 101);
}

#[test]
fn a_persona_holds_in_every_mode_of_its_own_thread_until_it_is_taken_off() {
    let world = world();
    agent(&world, ".claude/agents/cook.md", "model: gpt-4o-mini", "YOU COOK");
    let client = world.agent();
    let session = client.session();
    let answer = set(&session, "persona", "Cook").unwrap();
    assert_eq!(option(&answer, "persona").unwrap()["currentValue"], "cook");
    for mode in ["coder", "chat", "agent"] {
        session.set_mode(mode);
        session.ask("Hello");
        assert_has(&world.model.last().system, "YOU COOK");
        assert_eq!(world.model.last().model, "gpt-4o-mini");
    }
    client.session().ask("Hello");
    assert_lacks(world.model.last().text(), "YOU COOK");

    set(&session, "persona", "none").unwrap();
    world.model.allow_new_beginning();
    session.ask("Hello");
    assert_lacks(world.model.last().text(), "YOU COOK");
    assert_eq!(world.model.last().model, "scripted");

    set(&session, "persona", "cook").unwrap();
    std::fs::remove_file(world.path(".claude/agents/cook.md")).unwrap();
    assert_has(session.ask("Hello"), "The persona `cook` was not found");
}

#[test]
fn a_persona_is_saved_with_its_thread() {
    let world = world();
    agent(&world, ".claude/agents/cook.md", "tools: Read", "YOU COOK");
    let first = world.session();
    set(&first, "persona", "cook").unwrap();
    first.ask("Hello");
    first.quit();
    let (session, _) = world.agent().load(&first.id);
    assert_eq!(option(&session.opened, "persona").unwrap()["currentValue"], "cook");
    session.ask("Again");
    assert_has(&world.model.last().system, "YOU COOK");
    assert_eq!(world.model.last().tool_names(), ["read_file"]);
}

#[test]
fn config_and_doctor_list_what_is_in_force_and_name_the_rest_with_the_reason() {
    let world = world();
    world.write("AGENTS.md", "Ours.");
    world.write("CLAUDE.md", "A copy.");
    world.write(".cursor/rules/sql.mdc", "---\nglobs: *.sql\n---\nNo drops.");
    world.write(".claude/skills/jam/SKILL.md", "Boil.");
    world.write(".claude/commands/tidy.md", "Tidy.");
    agent(&world, ".claude/agents/cook.md", "description: d", "Cook.");
    agent(&world, "~/.claude/agents/cook.md", "description: d", "Cook.");
    agent(&world, ".claude/agents/bad.md", "tools: [Read", "Go.");
    let config = world.session().ask("/config");
    let doctor = world.run(&["doctor", "--offline", "--json"]).stdout;
    for report in [config, doctor] {
        for part in ["sql.mdc", "jam/SKILL.md", "tidy.md", "CLAUDE.md"] {
            assert_has(&report, part);
        }
        assert_has(&report, "takes its place");
        assert_has(&report, "`tools` on line 2");
    }
}

#[test]
fn the_pickers_describe_their_entries_and_take_a_models_bare_name() {
    let world = world().env("ANTHROPIC_API_KEY", "dummy-key");
    let session = world.session();
    let modes = &option(&session.opened, "mode").unwrap()["options"];
    assert!(array(modes).iter().all(|mode| mode["description"].is_string()), "{modes}");
    let models = array(&option(&session.opened, "model").unwrap()["options"]);
    let sonnet = models.iter().find(|it| it["value"] == "CLAUDEAI:claude-sonnet-4-6").unwrap();
    assert_eq!(sonnet["name"], "claude-sonnet-4-6 (Anthropic)");
    assert_has(string(&sonnet["description"]), " window · $3 in, $15 out");
    for (name, id) in
        [("claude-opus-5-5", "CLAUDEAI:claude-opus-5-5"), ("gpt-4o-mini", "OPENAI:gpt-4o-mini")]
    {
        let answer = set(&session, "model", name).unwrap();
        assert_eq!(option(&answer, "model").unwrap()["currentValue"], id);
    }
    assert!(set(&session, "model", "grok-4.3").is_err());
}
