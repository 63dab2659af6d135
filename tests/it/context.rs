//! What the model is told of its surroundings, and what that costs. The scripted model itself
//! checks that each request begins with the one before it.

use std::process::Command;

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.model.otherwise(|_| say("ok"));
    world
}

fn read(file: &str) -> Reply {
    call("read_file", json!({"file": file}))
}

fn git(world: &World, words: &str) {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&world.project);
    assert!(git.args(words.split(' ')).output().unwrap().status.success());
}

/// Asserts that the last request repeats `earlier`, even across a command or a restart.
#[track_caller]
fn assert_continues(world: &World, earlier: &ModelRequest) {
    let last = world.model.last();
    assert_eq!(last.body["tools"], earlier.body["tools"]);
    let earlier = array(&earlier.body["messages"]);
    assert_eq!(&array(&last.body["messages"])[..earlier.len()], earlier);
}

#[test]
fn the_surroundings_are_told_once_and_stay_as_they_were_even_after_a_restart() {
    let world = world().env("TZ", "UTC");
    git(&world, "init -q -b trunk");
    world.write(".gitignore", "build\n");
    for file in ["src/a.rs", "build/a.o", "draft.txt"] {
        world.write(file, "x");
    }
    let year = || jiff::Timestamp::now().strftime("%Y-").to_string();
    let year_before = year();
    let session = world.session();
    session.ask("Hello");
    let first = world.model.last();
    assert!(first.system.contains(&year_before) || first.system.contains(&year()));
    for part in ["Shell: ", "Files: src/, draft.txt\n", "trunk", "?? draft.txt", "uncommitted"] {
        assert_has(&first.system, part);
    }

    world.write("later.txt", "x");
    world.agent().load(&session.id).0.ask("Again");
    assert_continues(&world, &first);
    world.session().ask("Another thread");
    assert_has(&world.model.last().system, "later.txt");
}

#[test]
fn a_crowded_project_still_gives_a_first_request_under_11_kb() {
    let world = world();
    git(&world, "init -q");
    for number in 0..300 {
        world.write(format!("a_file_with_quite_a_long_name_{number}.txt"), "x");
    }
    world.session().ask("Hello");
    let bytes = world.model.last().http.body.len();
    assert!(bytes < 11_000, "{bytes}");
}

#[test]
fn what_a_prompt_called_up_stays_on_it_and_is_not_sent_twice() {
    let world = world();
    let rule = "Use types. ".repeat(100);
    world.write(".chatcli/rules/py.md", format!("---\npaths: \"*.py\"\n---\n{rule}"));
    let session = world.session();
    session.ask("Fix a.py");
    let first = world.model.last();
    let (session, replay) = world.agent().load(&session.id);
    assert_eq!(replay.user_text(), "Fix a.py");
    session.ask("Fix b.py");
    assert_continues(&world, &first);
    assert_eq!(world.model.last().text().matches(rule.trim()).count(), 1);
}

#[test]
fn a_result_that_quotes_the_prompt_does_not_get_its_context() {
    let world = world();
    let skill = "---\nname: s\ndescription: d\ntriggers: [echo]\n---\nSKILL-BODY\n";
    world.write(".agent/skills/s/SKILL.md", skill);
    world.model.script([say("```execute:shell\necho hi\n```")]);
    world.session().ask("/agent echo hi");
    let request = world.model.last();
    assert_has(request.user_texts()[0], "SKILL-BODY");
    assert!(request.last_user().starts_with("Result of `echo hi`"));
}

#[test]
fn new_facts_and_edited_instructions_are_told_once_with_the_next_prompt() {
    let world = world();
    world.write("AGENTS.md", "Use tabs.");
    world.model.script([call("memory", json!({"cmd": "remember", "content": "Tests need UTC"}))]);
    let session = world.session();
    session.ask("Hello");
    let before = world.model.last();
    world.write("AGENTS.md", "Use spaces.");
    session.ask("/cost");
    world.write("AGENTS.md", "Use tabs.\nAnd semicolons.");
    session.ask("Next");
    assert_continues(&world, &before);
    for news in ["And semicolons.", "Tests need UTC"] {
        assert_has(world.model.last().last_user(), news);
    }
    world.write("AGENTS.md", "Use spaces.");
    session.ask("More");
    assert_has(world.model.last().last_user(), "Use spaces.");
    session.ask("Last");
    assert_eq!(world.model.last().last_user(), "Last");

    session.ask("/compact all of it");
    session.ask("Afterwards");
    assert_has(world.model.last().text(), "Use spaces.");
    assert_has(&world.model.last().system, "Tests need UTC");
}

#[test]
fn the_model_hears_once_of_each_file_that_the_user_changed_or_rejected() {
    let world = world();
    world.write("read.txt", "one");
    world.write("same.txt", "one");
    let write = call("write_file", json!({"file": "made.txt", "content": "new"}));
    world.model.script([read("read.txt"), read("same.txt"), write]);
    let session = world.session();
    session.ask("Work");
    world.write("read.txt", "two");
    world.write("same.txt", "one");
    world.write("unread.txt", "two");
    std::fs::remove_file(world.path("made.txt")).unwrap();
    session.ask("Go on");
    let request = world.model.last();
    assert_has(request.last_user(), "- made.txt (deleted)\n- read.txt\n\n");
    assert_lacks(request.last_user(), "same.txt");
    session.ask("And on");
    assert_eq!(world.model.last().last_user(), "And on");
    world.write("read.txt", "three");
    session.ask("Once more");
    assert_has(world.model.last().last_user(), "- read.txt");
}

#[test]
fn a_change_that_was_announced_is_not_announced_again_after_the_models_own_patch() {
    let world = world();
    let patch = |old, new| call("patch_file", json!({"file": "a", "search": old, "replace": new}));
    world.write("a", "one\ntwo\n");
    world.model.script([read("a")]);
    let session = world.session();
    session.ask("Work");
    world.write("a", "one\nthe user's\n");
    world.model.script([patch("one", "1"), patch("1", "first")]);
    session.ask("Go on");
    assert_has(world.model.last().last_user(), "- a\n");
    world.model.script([call("write_file", json!({"file": "a", "content": "new"}))]);
    session.ask("And on");
    assert_eq!(world.model.last().last_user(), "And on");
    assert_has(world.model.last().last_result(), "changed since you last read it");

    // Neither a rejection of that patch nor a change that a patch has built on goes untold.
    world.write("a", "one\nthe user's\n");
    let unseen = call("run_command", json!({"cmd": "echo more >> a"}));
    world.model.script([unseen, patch("one", "1")]);
    session.ask("Again");
    assert_has(world.model.last().last_user(), "- a\n");
    session.ask("Once more");
    assert_has(world.model.last().last_user(), "- a\n");
}

#[test]
fn the_plan_survives_a_restart_and_two_compactions() {
    let world = world();
    let todos = json!([
        {"description": "Read", "status": "completed"},
        {"description": "Mend the parser", "status": "pending"},
    ]);
    world.model.script([call("todo", json!({"todos": todos}))]);
    let mut session = world.session();
    for _ in 0..2 {
        for _ in 0..6 {
            session.ask("Go on");
        }
        session = world.agent().load(&session.id).0;
        assert_has(session.ask("/compact"), "Compacted");
        session.ask("What is left?");
        assert_has(world.model.last().text(), "- [completed] Read\n- [pending] Mend the parser");
    }
}

#[test]
fn old_results_make_way_in_rare_batches_past_the_soft_window() {
    let world = world().env("CHATCLI_SOFT_WINDOW", "20000");
    for number in 0..30 {
        let file = format!("{number}.txt");
        world.write(&file, format!("text of {number} {}\n", "word ".repeat(20)).repeat(40));
        world.model.script([read(&file)]);
    }
    let session = world.session();
    let said = session.ask("Read them all");
    assert!((1..=3).contains(&said.matches("old tool results").count()), "{said}");
    assert!(world.model.requests().iter().all(|request| request.text().len() < 20_000 * 4));
    let request = world.model.last();
    assert_has(request.results()[0], "was cleared");
    assert_has(request.last_result(), "text of 29");
    world.agent().load(&session.id).0.ask("Thanks");
    assert_continues(&world, &request);
}

#[test]
fn a_new_thread_has_forgotten_what_was_read() {
    let world = world();
    world.write("a.txt", "precious");
    world.model.script([read("a.txt")]);
    let session = world.session();
    session.ask("Read it");
    session.ask("/newsession");
    world.model.script([call("write_file", json!({"file": "a.txt", "content": "new"}))]);
    assert_eq!(session.prompt("Replace it").statuses(), ["failed"]);
    assert_eq!(world.read("a.txt"), "precious");
}

#[test]
fn one_projects_dotenv_does_not_mask_words_in_another() {
    let world = world();
    world.write("~/other/.env", "MAPS_API_KEY=q7Zr2mXw9Lk4Tb8N\n");
    world.write("note.txt", "q7Zr2mXw9Lk4Tb8N");
    let agent = world.agent();
    let other = agent.session_in(world.path("~/other"));
    other.ask("q7Zr2mXw9Lk4Tb8N");
    world.model.script([read("note.txt")]);
    agent.session().ask("Read it");
    assert_has(world.model.last().last_result(), "q7Zr2mXw9Lk4Tb8N");
}

#[test]
fn the_scripted_model_notices_a_request_that_does_not_continue_the_last() {
    let world = world().env("CHATCLI_MEMORY_ENABLED", "true");
    let session = world.session();
    session.ask("Hello");
    world.set_env("CHATCLI_MEMORY_ENABLED", "false");
    let running = world.agent().load(&session.id).0.begin("Again");
    world.model.request(1);
    assert_has(world.model.take_faults().concat(), "the tools changed");
    running.finish();
}
