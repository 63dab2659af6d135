//! Every command's output fits a narrow panel, and is true.

use crate::support::*;

fn advertised(session: &Session) -> Vec<Value> {
    array(&session.wait_update("available_commands_update")["availableCommands"]).to_vec()
}

#[test]
fn no_form_answers_with_a_table_and_no_hint_is_cut_short() {
    let world = World::new();
    world.copy_fixture("chatcli-home", "~/.chatcli");
    world.model.otherwise(|_| say("An answer."));
    let session = world.session();
    session.ask("hello");
    let mut faults = Vec::new();
    for command in advertised(&session) {
        let name = string(&command["name"]);
        let hint = string(&command["input"]["hint"]);
        assert_lacks(hint, "…");
        let usage = session.ask(&format!("/help {name}"));
        let forms = usage.lines().filter_map(|line| line.strip_prefix("- `")?.split('`').next());
        for form in forms.chain(["/help"]) {
            let words: Vec<_> =
                form.split(' ').take_while(|word| !word.starts_with(['<', '['])).collect();
            if let Some(subcommand) = words.get(1) {
                assert_has(hint, subcommand);
            }
            let answer = usage.clone() + "\n" + &session.ask(&words.join(" "));
            if ["\n|", "\\|", "(s)"].iter().any(|mark| answer.contains(mark)) {
                faults.push(form.to_owned());
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn config_shows_a_stored_key_and_a_value_that_is_not_in_force() {
    let world = World::new().env("MAX_RETRIES", "many");
    world.model.otherwise(|_| say("OK"));
    world.unset_env("OPENAI_API_KEY");
    world.run_with_input(&["auth", "login", "openai"], format!("{}\n", wire::KEY)).ok();
    let session = world.session();
    let providers = session.ask("/config providers");
    assert_has(&providers, "OpenAI (`OPENAI`): the login in");
    assert_lacks(&providers, "`OPENAI_API_KEY`");
    assert_has(
        session.ask("/config resilience"),
        "`many` (from the environment), which cannot be read",
    );
}

#[test]
fn config_lists_the_set_up_with_its_faults_first() {
    let world = World::new();
    world.write("AGENTS.md", "Be brief.");
    world.write_json(".mcp.json", &json!({"mcpServers": {"notes": {"command": "true"}}}));
    for number in 10..22 {
        world.write(format!("~/.chatcli/commands/t{number}.md"), "Do it.");
    }
    world.write(".claude/commands/help.md", "Mine.");
    let session = world.session();
    let overview = session.ask("/config");
    assert_has(&overview, "`AGENTS.md`: in force");
    assert_has(&overview, "in `.mcp.json`: waits for trust");
    assert_has(&overview, "**Templates**\n\n- ⚠️ `.claude/commands/help.md`: not ");
    assert_has(&overview, "and 3 more");
    assert_has(session.ask("/config setup"), "commands/t21.md`: in force");
}

#[test]
fn export_writes_what_the_name_promises_and_replaces_no_document() {
    let world = World::new();
    world.write("a.txt", "hello");
    world.model.script([call("read_file", json!({"file": "a.txt"})), say("It greets.")]);
    let session = world.session();
    session.ask("What is in it?");
    for name in ["notes.md", "NOTES.Markdown", "notes.txt"] {
        assert_has(session.ask(&format!("/export {name}")), "as Markdown");
        let expected =
            "## You\n\nWhat is in it?\n\n## Agent\n\n- `Reading: a.txt`\n\nIt greets.\n\n";
        assert_eq!(world.read(name), expected);
    }
    assert_has(session.ask("/export a.txt"), "exists");
    assert_eq!(world.read("a.txt"), "hello");
    assert_has(session.ask("/export notes.jsonl"), "JSON lines");
    assert!(world.read("notes.jsonl").starts_with(r#"{"from":"human""#));
}

#[test]
fn asking_for_help_is_never_taken_for_an_argument() {
    let world = World::new();
    world.model.script([say("Hi.")]);
    let session = world.session();
    session.ask("hello");
    for command in ["/export --help", "/model help", "/reflect -h", "/review help", "/init --help"]
    {
        assert!(session.ask(command).starts_with("**/"), "{command}");
    }
    assert!(!world.exists("--help") && world.model.count() == 1);
}

#[test]
fn memory_shows_a_fact_that_was_just_stored() {
    let world = World::new();
    let session = world.session();
    assert_has(session.ask("/memory"), "No facts yet");
    session.ask("/memory remember Use tabs");
    assert_has(session.ask("/memory"), "Memory holds 1 fact:\n\n- Use tabs");
}

#[test]
fn a_lesson_is_shown_without_its_empty_fields() {
    let world = World::new();
    let session = world.session();
    for command in ["/reflect check twice", "/reflect", "/memory"] {
        let answer = session.ask(command);
        assert_has(&answer, "check twice");
        assert_lacks(answer, "MISTAKE");
    }
}

#[test]
fn undo_gives_its_general_caveat_once() {
    let world = World::new();
    world.model.otherwise(|_| say("Done."));
    let session = world.session();
    session.ask("one");
    session.ask("two");
    assert_has(session.ask("/undo"), "Checkpoints do not cover");
    assert_lacks(session.ask("/undo") + &session.ask("/diff"), "Checkpoints do not cover");
}

#[test]
fn clear_starts_a_conversation_and_keeps_the_old_one() {
    let world = World::new();
    world.model.script([call("todo", json!({"todos": [{"description": "Look"}]}))]);
    world.model.otherwise(|_| say("Heard."));
    let session = world.session();
    session.ask("first");
    let cleared = session.prompt("/clear");
    assert_has(cleared.text(), "is kept as");
    assert_eq!(cleared.updates("plan")[0]["entries"], json!([]));
    session.ask("second");
    assert_eq!(world.model.last().user_texts(), ["second"]);
}

#[test]
fn session_load_shows_what_it_loaded() {
    let world = World::new();
    world.model.script([say("Idempotent.")]);
    let first = world.session();
    first.ask("Which word?");
    first.ask("/session save words");
    let loaded = first.client.session().prompt("/session load words");
    assert_has(json!(loaded.frames).to_string(), "Which word?");
    assert_has(loaded.text(), "Idempotent.\n\nLoaded `words`");
}

#[test]
fn a_model_that_nobody_lists_is_questioned() {
    let world = World::new();
    let listing = json!({"data": [{"id": "mine"}]});
    world.model.route("/v1/models", move |_| http::Response::json(200, &listing));
    let session = world.session();
    assert_has(session.ask("/model mnie"), "`mnie` is not among the models");
    assert_lacks(session.ask("/model mine"), "⚠️");
}
