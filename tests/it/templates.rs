//! Templates as commands.

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.write(".agent/marker", "");
    world.model.otherwise(|_| say("Done."));
    world
}

fn template(world: &World, name: &str, content: impl AsRef<[u8]>) {
    world.write(format!(".chatcli/commands/{name}"), content);
}

fn advertised(update: &Value) -> Vec<&str> {
    array(&update["availableCommands"]).iter().map(|command| string(&command["name"])).collect()
}

fn expansion(world: &World, session: &Session, typed: &str) -> String {
    assert_eq!(session.prompt(typed).stop(), "end_turn");
    world.model.last().last_user().to_owned()
}

#[test]
fn the_samples_are_listed_and_expand_as_expected() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(fixture("templates/expected.json")).unwrap())
            .unwrap();
    for denied in [None, Some("exec echo"), Some("@coder exec")] {
        let world = world();
        world.copy_fixture("templates/home", "~/");
        world.copy_fixture("templates/project", "");
        if let Some(pattern) = denied {
            let policy = json!({"rules": [{"pattern": pattern, "action": "deny"}]});
            world.write_json("~/.chatcli/coder_policy.json", &policy);
        }
        let session = world.session();
        let update = session.wait_update("available_commands_update");
        let (templates, commands) =
            (array(&expected["templates"]), array(&update["availableCommands"]));
        for (template, command) in
            templates.iter().zip(&commands[commands.len() - templates.len()..])
        {
            let Value::String(name) = &template["name"] else { panic!("{template}") };
            let listed = json!({"name": name, "description": template["description"], "input": {"hint": template["hint"]}});
            assert_eq!(*command, listed);
            for case in array(&template["cases"]) {
                let allowed = case.get("expansion_when_allowed").filter(|_| denied.is_none());
                let typed = format!("/{name} {}", string(&case["arguments"]));
                assert_eq!(
                    expansion(&world, &session, &typed),
                    *allowed.unwrap_or(&case["expansion"])
                );
            }
        }
        let report = session.ask("/config commands");
        for why in
            ["`/session` is a built-in", "never closed", "`/review` is taken", ".qwen/commands"]
        {
            assert_has(&report, why);
        }
    }
}

#[test]
fn placeholders_and_files_as_people_write_them() {
    let world = world();
    let cases = [
        ("a.md", "No placeholder.", "some words", "No placeholder.\n\nsome words"),
        ("b.md", "{{args}} $10 $ $$1 $lower", "$2 $$ {{args}}", "$2 $$ {{args}} $10 $ $1 $lower"),
        ("c.md", "$1", "", "Run the /c command."),
        (
            "D.MD",
            "\u{feff}---\r\ndescription: Fix: it\r\nmodel: sonnet\r\n---\r\nA\r\n$1\r\n",
            "é",
            "A\né",
        ),
        ("e.md", "![alt](x.png) `vec!` and `y`", "", "![alt](x.png) `vec!` and `y`"),
        ("f.md", "~~~\n!{echo no} $1\n~~~", "x", "~~~\n!{echo no} x\n~~~"),
        ("g.md", "!{echo {{args}}}.", "hi", "hi."),
        (
            "j.md",
            "Under $150:\n```\nawk '{print $1}' > l.$$; X=$2\n```",
            "",
            "Under $150:\n```\nawk '{print $1}' > l.$$; X=$2\n```",
        ),
        ("n.md", "$ARGUMENTS[1] to $ARGUMENTS[0]", "a b", "b to a"),
        ("k.md", "Do $ARGUMENTS\n```\nX=$1\n```", "it", "Do it\n```\nX=$1\n```"),
        ("l.md", "[$1]\n```\ngh pr view [$1]\n```", "", "[]\n```\ngh pr view []\n```"),
        ("m.md", "!{echo $1 b | awk '{print $2}'}", "a", "b"),
        ("i.md", "---\nmodel: Claude Sonnet 4 (copilot)\n---\nGo", "", "Go"),
    ];
    cases.iter().for_each(|(file, content, ..)| template(&world, file, content));
    world.write(".gemini/commands/h.toml", "\u{feff}prompt = \"\"\"\r\nMatch \\d\r\n\"\"\"\r\n");
    let session = world.session();
    for (file, _, arguments, expected) in cases {
        assert_eq!(expansion(&world, &session, &format!("/{} {arguments}", &file[..1])), expected);
    }
    assert!(world.model.requests().iter().all(|request| !request.model.contains("onnet")));
    assert_eq!(expansion(&world, &session, "/h"), "Match \\d");
    assert!(session.load(&session.id).1.user_text().starts_with("/a some words/b"));
}

#[test]
fn templates_are_found_where_and_as_other_agents_name_them() {
    let world = world();
    let files = [
        ("~/.claude/commands/jam.md", "jam"),
        (".claude/commands/team/db/migrate.md", "team:db:migrate"),
        (".claude/commands/speckit.tasks.md", "speckit.tasks"),
        (".claude/commands/Revisão Final.md", "revisão-final"),
        (".qwen/commands/new.md", "new"),
    ];
    for (file, name) in files {
        world.write(file, format!("---\nname: A Title\n---\nText of {name}."));
    }
    world.write(".claude/commands/1/2/3/4/5/6/deep.md", "Deep.");
    let session = world.session();
    for (_, name) in files {
        assert_eq!(expansion(&world, &session, &format!("/{name}")), format!("Text of {name}."));
    }
    assert_has(session.ask("/config commands"), "5/6` is not loaded: it is over 5 folders deep");
}

#[test]
fn a_projects_template_cannot_link_out_of_it() {
    let world = world();
    world.write("~/notes/diary.md", "Private.");
    world.write("docs/shared.md", "Shared.");
    world.write(".claude/commands/marker", "");
    let link = |to, from| std::os::unix::fs::symlink(world.path(to), world.path(from)).unwrap();
    link("~/notes/diary.md", ".claude/commands/file.md");
    link("~/notes", ".claude/commands/folder");
    link("docs/shared.md", ".claude/commands/inside.md");
    let session = world.session();
    for typed in ["/file", "/folder:diary"] {
        assert_eq!(expansion(&world, &session, typed), typed);
    }
    assert_eq!(expansion(&world, &session, "/inside"), "Shared.");
    assert_has(session.ask("/config commands"), "outside this project");
}

#[test]
fn arguments_stay_text() {
    let world = world();
    let session = world.session();
    let values = [
        "a; touch x",
        "$(touch x) `touch x`",
        "it's \"so\" \\",
        "a\n!touch x\n!{touch x}",
        "* > x",
    ];
    let bodies = [
        "$ARGUMENTS",
        "!{printf %s $ARGUMENTS}",
        "!`printf %s \"$ARGUMENTS\"`",
        "!{printf %s '{{args}}'}",
    ];
    for body in bodies {
        template(&world, "t.md", body);
        for value in values {
            assert_eq!(expansion(&world, &session, &format!("/t {value}")), value, "{body}");
        }
    }
    for body in [
        "!$ARGUMENTS",
        "!true; {{args}}",
        "!A=1 env -i $1",
        "!if true; then timeout 5 $1; fi",
        "!sh -c \"$2\"",
        "!echo \"$($2)\"",
        "!python3 -c \"print('$ARGUMENTS')\"",
        "!sh -c \"echo $ARGUMENTS\"",
        "!echo \"$(echo $ARGUMENTS)\"",
    ] {
        template(&world, "t.md", body);
        assert!(session.prompt("/t a; touch x").calls().is_empty(), "{body}");
        assert_has(world.model.last().last_user(), "command skipped");
    }
    assert!(!world.exists("x"));
}

#[test]
fn shell_lines_are_tool_calls_behind_the_gate() {
    let world = world();
    template(&world, "t.md", "!touch made; echo oops; exit 3");
    let session = world.session();
    session.set_mode("chat");
    session.choose("reject-once");
    let turn = session.prompt("/t");
    assert_eq!((turn.dialogs().len(), turn.call().kind), (1, "execute".into()));
    assert_eq!(world.model.last().last_user(), "[command skipped: not permitted]");
    assert!(!world.exists("made") && world.model.last().tools.is_empty());
    session.choose("allow-once");
    assert_has(expansion(&world, &session, "/t"), "oops\n[exit error: ");
    assert!(world.exists("made"));
}

#[test]
fn model_effort_and_allowed_tools_hold_for_one_turn() {
    let world = world();
    template(
        &world,
        "t.md",
        "---\nmodel: openai:o3\neffort: High\nallowed-tools: [websearch]\n---\nList.",
    );
    let session = world.session();
    for (typed, overridden) in [("/t", true), ("List again.", false)] {
        world.model.script([call("list_directory", json!({}))]);
        assert_eq!(session.prompt(typed).dialogs().len(), usize::from(overridden));
        let request = world.model.last();
        assert_eq!(
            (request.model == "o3", request.body["reasoning_effort"] == "high"),
            (overridden, overridden)
        );
    }
}

#[test]
fn an_edit_applies_at_the_next_use_however_old_the_files_were() {
    let world = world();
    template(&world, "ns/t.md", "One.");
    let session = world.session();
    let edits =
        [("ns/t.md", "Two.", "/ns:t"), ("ns/u.md", "Three.", "/ns:u"), ("w.md", "Four.", "/w")];
    for (file, text, typed) in edits {
        world.sh("find .chatcli -exec touch -t 202001010000 {} +");
        expansion(&world, &session, "/ns:t");
        template(&world, file, text);
        assert_eq!(expansion(&world, &session, typed), text);
    }
}

#[test]
fn a_change_on_disk_is_advertised_to_every_session() {
    let world = world();
    let agent = world.agent();
    let sessions = [agent.session(), agent.session()];
    for name in ["first", "second"] {
        world.write(format!(".claude/commands/ns/{name}.md"), "Text.");
        for session in &sessions {
            let wanted = |update: &Value| advertised(update).contains(&&*format!("ns:{name}"));
            session.wait_update_from(0, "available_commands_update", wanted);
        }
    }
}

#[test]
fn bad_files_are_skipped_with_a_reason_and_the_rest_load() {
    let world = world();
    let link = |to: &str, name: &str| {
        std::os::unix::fs::symlink(world.path(to), world.path(".chatcli/commands").join(name))
            .unwrap();
    };
    template(&world, "good.md", "Fine.");
    template(&world, "chat.md", "Taken.");
    template(&world, "semi;colon.md", "Bad name.");
    template(&world, "big.md", "x".repeat(600_000));
    template(&world, "latin.md", b"caf\xe9");
    world.write(".qwen/commands/none.toml", "description = 'x'");
    world.write(".qwen/commands/typo.toml", "description = 'x'\nprompt = bare words");
    world.write("~/key", "private");
    link("~/key", "key.md");
    link(".chatcli/commands/loop.md", "loop.md");
    world.sh("mkfifo .chatcli/commands/pipe.md");
    (0..2100).for_each(|n| drop(world.write(format!(".cursor/commands/{n}.txt"), "")));
    let session = world.session();
    assert_eq!(expansion(&world, &session, "/good"), "Fine.");
    let report = session.ask("/config commands");
    let reasons = [
        "`/chat` is a built-in",
        "may hold only",
        "over the limit",
        "not UTF-8",
        "`prompt`",
        "invalid TOML at line 2",
        "another kind",
        "loop.md",
        "not a regular",
        "first 2000",
    ];
    reasons.iter().for_each(|why| assert_has(&report, why));

    world.set_env("CHATCLI_COMMANDS", "off");
    assert_eq!(expansion(&world, &world.session(), "/good"), "/good");
}

#[test]
fn a_template_that_expands_past_the_limit_is_refused_before_its_commands_run() {
    let world = world();
    template(&world, "t.md", format!("!touch ran\n{}", "$ARGUMENTS ".repeat(40_000)));
    template(&world, "u.md", "$1");
    let session = world.session();
    let turn = session.prompt(&format!("/t {}", "a".repeat(100_000)));
    assert_has(turn.text(), "expands to over 8 MiB");
    assert_eq!((turn.calls().len(), world.model.requests().len()), (0, 0));
    assert_eq!(expansion(&world, &session, "/u next"), "next");
}

#[cfg(target_os = "linux")]
#[test]
fn a_change_that_many_sessions_hear_takes_few_threads() {
    let world = world();
    (0..20).for_each(|n| drop(world.write(format!("~/.chatcli/commands/t{n}.md"), "Text.")));
    let agent = world.agent();
    let sessions: Vec<_> = (0..100).map(|_| agent.session()).collect();
    for name in ["first", "second"] {
        let mark = agent.mark();
        template(&world, &format!("{name}.md"), "Text.");
        for session in &sessions {
            let wanted = |update: &Value| advertised(update).contains(&name);
            session.wait_update_from(mark, "available_commands_update", wanted);
        }
    }
    assert!(agent.process().figure("Threads").unwrap() < 50);
}

#[test]
fn the_users_own_win_over_names_that_are_only_reserved_and_over_the_built_in_tasks() {
    let world = world();
    let names = ["status", "watch", "update", "plan", "review", "init"];
    for name in names {
        template(&world, &format!("{name}.md"), format!("My own {name}: $ARGUMENTS"));
    }
    world.write(".claude/skills/graph/SKILL.md", "Draw it.");
    let session = world.session();
    let update = session.wait_update("available_commands_update");
    for name in names {
        assert_eq!(advertised(&update).iter().filter(|listed| **listed == name).count(), 1);
        let expanded = expansion(&world, &session, &format!("/{name} now"));
        assert_eq!(expanded, format!("My own {name}: now"));
    }
    assert_has(expansion(&world, &session, "/graph"), "Draw it.");
    assert_has(session.ask("/exit"), "not available");
}

#[test]
fn a_template_with_a_fault_is_named_once_in_the_thread() {
    let world = world();
    template(&world, "open.md", "---\ndescription: never closed");
    let session = world.session();
    assert_has(session.ask("/open"), "open.md` was skipped: its front matter, from line 1,");
    assert_lacks(session.ask("/open"), "skipped");
}
