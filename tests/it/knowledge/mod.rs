//! What reaches the model besides the conversation: instructions, memory, contexts and skills.

mod contexts;
mod instructions;
mod memory;
mod skills;

use crate::support::*;

/// A world whose model answers "ok" to whatever is not scripted.
fn world() -> World {
    let world = World::new();
    world.model.otherwise(|_| say("ok"));
    world
}

fn sample_home() -> World {
    let world = world();
    world.copy_fixture("chatcli-home", "~/.chatcli");
    world
}

/// Everything that the model is sent for this prompt.
#[track_caller]
fn sent(world: &World, session: &Session, prompt: &str) -> String {
    session.ask(prompt);
    world.model.last().text()
}

/// What the model gets back from one tool call.
#[track_caller]
fn result(world: &World, session: &Session, tool: &str, arguments: Value) -> String {
    world.model.script([call(tool, arguments)]);
    session.ask("Go on");
    world.model.last().last_result().to_owned()
}

/// As Notepad saves it.
fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn the_sample_home_reaches_the_model_in_every_mode_until_it_is_taken_away() {
    let parts = [
        "Ledger tests fail unless TZ is set to UTC",
        "return [cents // n] * n",
        "After any split, check that the shares add up",
    ];
    for mode in ["chat", "coder", "agent"] {
        let world = sample_home();
        let session = world.session();
        session.set_mode(mode);
        session.ask("/context attach ledger-core");
        let with = sent(&world, &session, "Why is the Rounding wrong?");
        session.ask("/context detach ledger-core");
        session.ask("/memory forget tz is set");
        let without = sent(&world, &session, "Why do the ledger tests fail?");
        for part in parts {
            assert_has(&with, part);
            assert_lacks(&without, part);
        }
        assert_has(&without, "name: Ana");
        assert_eq!(world.model.count(), 2, "no call is made behind the user's back");
    }
}

#[test]
fn the_system_prompt_is_the_same_whatever_a_prompt_calls_up() {
    let world = sample_home();
    let session = world.session();
    session.ask("/context attach ledger-core --rag");
    assert_has(sent(&world, &session, "rounding in split"), "return [cents // n] * n");
    session.ask("Hello");
    assert_eq!(world.model.request(0).system, world.model.request(1).system);
}

#[test]
fn whatever_is_set_up_leaves_room_in_a_small_window() {
    let world = world().env("CHATCLI_CONTEXT_WINDOW", "8192").env("CHATCLI_MEMORY_MODE", "full");
    let filler = "Widgets have parts.\n".repeat(1000);
    world.write("AGENTS.md", format!("FIRST RULE\n{filler}"));
    world.write("notes.md", &filler);
    world.write(
        "~/.chatcli/memory/MEMORY.md",
        (0..500).map(|n| format!("Fact {n} on widgets\n")).collect::<String>(),
    );
    for number in 0..100 {
        let matter = format!("---\ndescription: {}\ntriggers: widget\n---\n", "word ".repeat(50));
        world.write(format!("~/.chatcli/skills/s{number}.md"), matter + &filler);
    }
    let session = world.session();
    session.ask("/context create notes notes.md");
    session.ask("/context attach notes --full");
    assert_eq!(session.ask("A widget").matches("this model's context window").count(), 3);
    let text = world.model.last().text();
    for part in ["FIRST RULE", "# Skill s0", "Passages from context notes", "on widgets"] {
        assert_has(&text, part);
    }
    assert!(text.len() < 10_000, "{}", text.len());
}

#[test]
fn the_model_is_pointed_to_a_tool_only_in_the_mode_that_has_it() {
    let world = sample_home();
    let session = world.session();
    session.ask("/context attach ledger-core --rag");
    for (mode, pointed) in [("coder", true), ("agent", false), ("chat", false)] {
        session.set_mode(mode);
        let text = sent(&world, &session, "Hello");
        assert_eq!(["skill tool", "knowledge tool"].map(|tool| text.contains(tool)), [pointed; 2]);
    }
}

#[test]
fn tools_are_offered_only_with_something_to_work_on() {
    let offered = |world: &World, session: &Session| {
        session.ask("Hello");
        ["memory", "skill", "knowledge"].map(|name| world.model.last().tool(name).is_some())
    };
    let empty = world();
    assert_eq!(offered(&empty, &empty.session()), [true, false, false]);
    assert!(!empty.exists("~/.chatcli/memory"));

    let world = sample_home().env("CHATCLI_MEMORY_ENABLED", "false");
    let session = world.session();
    session.ask("/context attach ledger-core");
    assert_eq!(offered(&world, &session), [false, true, true]);
    assert_lacks(world.model.last().text(), "Prefers short answers");
}

#[test]
fn broken_files_are_reported_once_and_left_alone_and_the_rest_load() {
    let world = sample_home();
    let long = format!("---\ntriggers: {}\n---\nBAD", "rounding,".repeat(4000));
    let broken = [
        ("~/.chatcli/memory/memory_index.json", "[{\"id\":"),
        ("~/.chatcli/memory/user_profile.json", "[]"),
        ("~/.chatcli/contexts/broken.json", "{"),
        ("~/.chatcli/skills/empty.md", ""),
        ("~/.chatcli/skills/unclosed.md", "---\nname: unclosed\n"),
        ("~/.chatcli/skills/bad-list.md", "---\ntriggers: [rounding\n---\nBAD"),
        ("~/.chatcli/skills/escape.md", "---\nname: ../../escape\ntriggers: rounding\n---\nBAD"),
        ("~/.chatcli/skills/long.md", &long),
        ("~/.chatcli/rules/bare.md", "---\npaths: [*.sql]\n---\nBAD"),
        ("~/.chatcli/rules/glob.md", "---\npaths: \"[\"\n---\nBAD"),
    ];
    for (path, text) in broken {
        world.write(path, text);
    }
    let session = world.session();
    let told = session.ask("/context attach ledger-core") + &session.ask("rounding");
    assert_has(world.model.last().text(), "After any split");
    assert_has(world.model.last().text(), "return [cents // n] * n");
    assert_lacks(world.model.last().text(), "BAD");
    assert_eq!(session.ask("Again"), "ok");
    assert_has(session.ask("/memory remember One more fact"), "does not parse");
    for (path, text) in broken {
        assert_has(&told, world.abs(path));
        assert_eq!(world.read(path), text);
    }
}

#[test]
fn a_file_made_just_before_a_prompt_is_found_however_long_its_folder_had_been_quiet() {
    let world = world();
    world.write(".claude/rules/old.md", "Old.");
    world.write("~/.chatcli/memory/keep", "");
    world.write("docs/keep", "");
    std::os::unix::fs::symlink(world.path("docs/soul.md"), world.path("SOUL.md")).unwrap();
    let session = world.session();
    let files = [
        "CLAUDE.md",
        "docs/soul.md",
        ".claude/rules/new.md",
        ".claude/rules/deep/er.md",
        "~/.chatcli/USER.md",
        "~/.chatcli/memory/MEMORY.md",
        ".claude/rules/old.md",
    ];
    for (number, file) in files.into_iter().enumerate() {
        // What a folder holds is remembered only once the clock has moved on from its last change.
        std::thread::sleep(std::time::Duration::from_millis(80));
        session.ask("Hello");
        world.write(file, format!("Marmalade {number}"));
        assert_has(sent(&world, &session, "marmalade"), format!("Marmalade {number}"));
    }
}
