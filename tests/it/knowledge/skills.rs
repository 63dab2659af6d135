//! Skills, `/skill` and the `skill` tool.

use super::*;

const MONEY: &str = "After any split, check that the shares add up";

fn skill(matter: &str, body: &str) -> String {
    format!("---\n{matter}\n---\n\n{body}\n")
}

#[test]
fn a_skill_applies_by_trigger_path_name_or_pin() {
    let world = sample_home();
    let agent = world.agent();
    let (session, other) = (agent.session(), agent.session());
    let commands = session.wait_update("available_commands_update")["availableCommands"].clone();
    let listed = array(&commands).iter().find(|command| command["name"] == "money-review");
    assert_eq!(listed.unwrap()["input"]["hint"], "<file>");
    for (prompt, applies) in [
        ("The ROUNDING is off", true),
        ("An invoice must be split", true),
        ("Look at src/split.py, please", true),
        ("Look at migrations/001.sql", true),
        ("Split this function", false),
        ("Look at migrations/old/001.sql", false),
    ] {
        assert_eq!(sent(&world, &agent.session(), prompt).contains(MONEY), applies, "{prompt}");
    }
    session.ask("/skill pin money-review");
    assert_has(sent(&world, &session, "Hello"), MONEY);
    assert_lacks(sent(&world, &other, "Hello"), MONEY);
    assert_has(session.ask("/skill pinned"), "money-review");
    session.ask("/skill unpin money-review");
    assert_lacks(sent(&world, &session, "Hello"), MONEY);
}

#[test]
fn a_skill_run_by_name_stays_in_the_conversation_and_only_the_user_can_run_it() {
    let world = world();
    let matter = "disable-model-invocation: true";
    world.write("~/.chatcli/skills/ship.md", skill(matter, "Deploy $ARGUMENTS now."));
    let session = world.session();
    world.model.script([call("delegate_subagent", json!({"prompt": "/ship v1"}))]);
    session.ask("Hello");
    assert_lacks(world.model.request(1).text(), "Deploy");
    session.ask("/ship v2");
    assert_eq!(sent(&world, &session, "Go on").matches("Deploy v2 now.").count(), 1);
}

#[test]
fn a_skill_of_a_collection_runs_by_name_unless_it_says_not_to() {
    let world = world();
    let pack = "~/.chatcli/skills/pack";
    world.write(
        format!("{pack}/skills/jam/SKILL.md"),
        skill("description: d", "Boil ${CLAUDE_SKILL_DIR}/pot."),
    );
    world.write(format!("{pack}/CHANGES.md"), "No skill.");
    world.write(".cursor/skills/quiet/SKILL.md", skill("user-invocable: false", "HUSH"));
    let session = world.session();
    assert_has(sent(&world, &session, "/jam"), "pack/skills/jam/pot.");
    assert_lacks(sent(&world, &session, "/quiet"), "HUSH");
    let listed = session.ask("/skill list");
    assert_has(&listed, "quiet");
    assert_lacks(listed, "CHANGES");
    assert_has(session.ask("/skill uninstall jam"), "part of a collection");
    assert!(world.exists(format!("{pack}/skills/jam/SKILL.md")));
}

#[test]
fn a_skill_is_found_whatever_it_is_called() {
    let world = world();
    world.write("lower/Skill.MD", skill("triggers: go", "FIRST"));
    world.write("dotted/SKILL.md", skill("name: agents.md\ntriggers: go", "SECOND"));
    let session = world.session();
    session.ask("/skill install .");
    let text = sent(&world, &session, "go");
    assert_has(&text, "# Skill lower\n\nFIRST");
    assert_has(&text, "# Skill agents.md\n\nSECOND");
    assert!(text.trim_end().ends_with("# The user's message\n\ngo"), "{text}");
}

#[test]
fn front_matter_reads_as_people_write_it() {
    let world = world();
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let cases = [
        from_windows(&skill("name: revisão\ntriggers: [Ação]", "BODY")),
        skill("description: Use when: ever\ntriggers:\n- acao\nargument-hint: [a] [b]", "BODY"),
        skill("Description: >\n  Folded\n  text\nmetadata:\n  a: [1]\nTriggers: x1, ação", "BODY"),
        skill("triggers:\n\u{a0}\u{a0}-\u{a0}x1\n\u{a0}\u{a0}-\u{a0}acao", "BODY"),
        skill("triggers:\n\t- x1\n\t- 'acao' # with tabs", "BODY"),
        skill("description: Use when: ever\ntriggers: acao # a comment", "BODY"),
        skill("triggers: acao\nmodel: Default", "BODY"),
        skill(&format!("a0: &a0 [x]\n{bomb}triggers: acao"), "BODY"),
        skill(&format!("deep:\n  {}x\ntriggers: acao", "- ".repeat(5000)), "BODY"),
    ];
    for (number, case) in cases.iter().enumerate() {
        world.write(format!(".agents/skills/s{number}/SKILL.md"), case);
    }
    let session = world.session();
    assert_eq!(session.ask("Uma AC\u{327}A\u{303}O"), "ok");
    let text = world.model.last().text();
    assert_eq!(text.matches("BODY").count(), cases.len());
    assert_eq!(world.model.last().model, "scripted");
    for line in ["- revisão:", "- s1: Use when: ever\n", "- s2: Folded text\n"] {
        assert_has(&text, line);
    }
}

#[test]
fn the_first_of_a_name_wins_unless_another_source_is_preferred() {
    let world = world();
    world.write(".claude/skills/style/SKILL.md", skill("triggers: go", "of the project"));
    let matter = "name: style\nsource: hub\ntriggers: go\nmodel: other-model";
    world.write("~/.chatcli/skills/hub--style/SKILL.md", skill(matter, "of the hub"));
    let session = world.session();
    assert_has(sent(&world, &session, "go"), "of the project");
    world.write("~/.chatcli/skill-preferences.yaml", "preferences:\n  style: hub\n");
    assert_has(sent(&world, &session, "go"), "of the hub");
    assert_eq!(world.model.last().model, "other-model");
    session.ask("Hello");
    assert_ne!(world.model.last().model, "other-model");
}

#[test]
fn the_model_loads_a_skill_and_its_files_but_nothing_else() {
    let world = world();
    world.write("~/.claude/skills/pdf/SKILL.md", skill("description: Fills forms", "Use qpdf."));
    world.write("~/.claude/skills/pdf/docs/forms.md", "Form details.");
    let secret = world.write("~/.claude/secret.txt", "PRIVATE");
    std::os::unix::fs::symlink(&secret, world.path("~/.claude/skills/pdf/link.md")).unwrap();
    let manual = skill("disable-model-invocation: true\ntriggers: hello", "Ship $ARGUMENTS now.");
    world.write("~/.chatcli/skills/ship.md", manual);
    let session = world.session();
    let text = sent(&world, &session, "Hello");
    assert_has(&text, "- pdf: Fills forms");
    assert_lacks(&text, "qpdf");
    assert_lacks(text.to_lowercase(), "ship");
    let show = |file: &str| json!({"cmd": "show", "name": "pdf", "file": file});
    for (arguments, expected) in [
        (json!({"cmd": "list", "query": "form"}), "pdf"),
        (show(""), "Use qpdf."),
        (show(""), ": docs/forms.md"),
        (show("./docs/FORMS.md"), "Form details."),
        (show("../../secret.txt"), "not one of"),
        (show(secret.to_str().unwrap()), "not one of"),
        (show("link.md"), "not one of"),
        (json!({"cmd": "show", "name": "ship"}), "Only the user"),
        (json!({"cmd": "show", "name": "../secret"}), "no skill named"),
    ] {
        assert_has(result(&world, &session, "skill", arguments), expected);
    }
    assert_has(session.ask("/skill pin ship"), "cannot be pinned");
    assert_has(sent(&world, &session, "/ship v2"), "Ship v2 now.");
}

#[test]
fn many_skills_keep_to_their_budgets() {
    let world = world().env("CHATCLI_SKILL_INJECT_BUDGET", "2500");
    let matter = format!("description: {}\ntriggers: go", "word ".repeat(100));
    for number in 0..100 {
        world.write(format!("~/.chatcli/skills/s{number}.md"), skill(&matter, &"§".repeat(500)));
    }
    let told = world.session().ask("go");
    assert_eq!(told.matches("CHATCLI_SKILL_INJECT_BUDGET").count(), 1);
    let request = world.model.last();
    assert_eq!(request.text().matches('§').count(), 1250);
    assert_eq!(request.system.matches("\n- s").count(), 100);
    assert!(request.text().len() < 14_000);
}

#[test]
fn skills_install_from_a_folder_or_a_repository_and_uninstall() {
    let world = world();
    world.write("repo/skills/one/SKILL.md", skill("triggers: go\nuser-invocable: true", "First."));
    world.write_executable("repo/skills/one/scripts/run.sh", "true");
    world.write("repo/skills/two/SKILL.md", skill("description: Sorts mail", "Second."));
    world.write("repo/skills/bad/SKILL.md", skill("name: ../../../escape", "Bad."));
    let secret = world.write("~/secret.txt", "PRIVATE");
    std::os::unix::fs::symlink(secret, world.path("repo/skills/one/link.md")).unwrap();
    world.sh("cd repo && git init -qb main && git add . && git -c user.name=a -c user.email=a@b commit -qm a");
    let url = format!("file://{}", world.abs("repo"));
    let session = world.session();
    let run = |command: &str| session.ask(&format!("/skill {command}"));

    assert_has(run("install repo/skills/one"), "Installed `one`");
    assert_eq!(world.files("~/.chatcli/skills").len(), 2);
    assert_eq!(world.mode("~/.chatcli/skills/one/scripts/run.sh") & 0o100, 0o100);
    assert_has(sent(&world, &session, "go"), "First.");
    let answer = run(&format!("install {url}"));
    for outcome in
        ["`one` is already installed", "Installed `two`", "bad/SKILL.md` was not installed"]
    {
        assert_has(&answer, outcome);
    }
    assert_has(run("search mail"), "**two**");
    assert_has(run("show two"), "Second.");
    for install in [format!("install {url} two"), format!("install {url}/tree/main/skills/two")] {
        assert_has(run("uninstall two"), "Uninstalled");
        assert_eq!(run(&install), "- Installed `two`");
    }

    world.write(".agent/skills/ours.md", "The project's.");
    for (command, expected) in [
        ("install '--upload-pack=touch ran'".into(), "neither a folder nor a git URL"),
        ("install 'ext::touch ran'".into(), "neither a folder nor a git URL"),
        (format!("install {url}-missing"), "git clone failed"),
        (format!("install {url}/tree/main/../.."), "outside the repository"),
        (format!("install {url} three"), "no skill named `three`"),
        ("uninstall ..".into(), "no skill named"),
        ("uninstall ours".into(), "delete it yourself"),
    ] {
        assert_has(run(&command), expected);
    }
    assert_eq!((world.files("~/.chatcli/skills").len(), world.exists("ran")), (3, false));
}

#[test]
fn a_directory_of_skills_or_rules_is_read_up_to_its_limit() {
    let world = world();
    let big = world.write("big.md", "x".repeat(1 << 20));
    for dir in [".agent/skills", ".chatcli/rules"] {
        std::fs::create_dir_all(world.path(dir)).unwrap();
        for number in 0..40 {
            std::os::unix::fs::symlink(&big, world.path(format!("{dir}/s{number}.md"))).unwrap();
        }
    }
    assert_eq!(world.session().ask("Hello").matches("holds over 32 MiB").count(), 2);
    assert_eq!(world.model.last().system.matches("\n- s").count(), 32);
}

#[test]
fn a_skills_own_files_are_read_unasked_and_nothing_beside_them() {
    let world = world();
    world.write("~/.claude/skills/pdf/SKILL.md", skill("description: d", "See forms.md."));
    let forms = world.write("~/.claude/skills/pdf/forms.md", "Form details.");
    let secret = world.write("~/.claude/skills/pdf/.env", "KEY=1");
    let beside = world.write("~/.claude/notes.md", "Notes.");
    let link = world.path("~/.claude/skills/pdf/link.md");
    std::os::unix::fs::symlink(&beside, &link).unwrap();
    let session = world.session();
    let dialogs = |tool: &str, arguments: Value| {
        world.model.script([call(tool, arguments)]);
        session.prompt("Go").dialogs().len()
    };
    assert_eq!(dialogs("read_file", json!({"file": forms})), 0);
    assert_has(world.model.last().last_result(), "Form details.");
    assert_eq!(dialogs("run_command", json!({"cmd": format!("cat {}", forms.display())})), 0);
    for file in [secret, beside, link] {
        assert_eq!(dialogs("read_file", json!({"file": file})), 1, "{file:?}");
    }
    assert_eq!(dialogs("write_file", json!({"file": forms, "content": "x"})), 1);
}

#[test]
fn a_skill_inside_another_is_one_of_its_files() {
    let world = world();
    world.write(".claude/skills/scale/SKILL.md", skill("description: d", "Scale it."));
    world.write(".claude/skills/scale/up/SKILL.md", skill("description: d", "Upwards."));
    let session = world.session();
    assert_has(sent(&world, &session, "/scale"), ": up/SKILL.md");
    assert_has(session.ask("/config setup"), "a file of `scale`");
}

#[test]
fn the_skills_in_a_collections_hidden_folder_are_named() {
    let world = world();
    world.write(
        ".claude/skills/pack/.github/skills/jam/SKILL.md",
        "---\ndescription: d\n---\nBoil.",
    );
    assert_has(world.session().ask("/config setup"), "pack/.github/skills`: not used");
}
