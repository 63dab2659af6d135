//! `/memory`, `/reflect` and the `memory` tool.

use super::*;

const INDEX: &str = "~/.chatcli/memory/memory_index.json";
const TOMBSTONES: &str = "~/.chatcli/memory/memory_tombstones.json";
const MARKDOWN: &str = "~/.chatcli/memory/MEMORY.md";

fn stored(world: &World, content: &str) -> Option<Value> {
    let index = world.read_json(INDEX);
    array(&index).iter().find(|fact| string(&fact["content"]).contains(content)).cloned()
}

fn count(world: &World) -> usize {
    array(&world.read_json(INDEX)).len()
}

#[test]
fn what_is_written_has_the_originals_ids_scores_and_shapes() {
    let world = world();
    let session = world.session();
    session.ask("/memory remember [architecture] The ledger stores every amount as integer cents");
    session.ask("/memory remember Prefers short answers with the code first");
    session.ask("/memory remember Ledger tests fail unless TZ is set to UTC");
    let read = |name| std::fs::read_to_string(fixture("chatcli-home/memory").join(name)).unwrap();
    assert_eq!(world.read(MARKDOWN), read("MEMORY.md"));
    let samples: Value = serde_json::from_str(&read("memory_index.json")).unwrap();
    for sample in array(&samples) {
        let ours = stored(&world, string(&sample["content"])).unwrap();
        assert_eq!((&ours["id"], &ours["category"]), (&sample["id"], &sample["category"]));
        assert_eq!(keys(&ours), keys(&samples[2]));
        assert_eq!((&ours["provenance"], &ours["confidence"]), (&json!("user"), &json!(0.9)));
        assert!((ours["score"].as_f64().unwrap() - (1.0 + 2_f64.ln()) * 1.4).abs() < 0.01);
        string(&ours["created_at"]).parse::<jiff::Timestamp>().unwrap();
    }
    assert_eq!(world.mode(INDEX), 0o600);

    assert_has(
        session.ask("/memory remember LEDGER tests fail unless tz is set to utc"),
        "reinforced",
    );
    assert_eq!((count(&world), &world.read_json(INDEX)[0]["access_count"]), (3, &json!(2)));
}

#[test]
fn a_change_keeps_what_others_wrote_and_honours_tombstones() {
    let world = sample_home();
    let session = world.session();
    let mut index = world.read_json(INDEX);
    session.ask("/memory forget INTEGER cents");
    assert_eq!(keys(&world.read_json(TOMBSTONES)).first(), Some(&"44f96c25d6171dd6fc845fd7"));

    // A process that knew nothing of the deletion writes the fact back, and one of its own.
    index.as_array_mut().unwrap().push(json!({"content": "Theirs", "tags": null, "later": [1]}));
    world.write_json(INDEX, &index);
    assert_lacks(sent(&world, &session, "ledger amounts"), "integer cents");
    session.ask("/memory remember Ours");
    assert_eq!(stored(&world, "integer cents"), None);
    assert_eq!(stored(&world, "Theirs").unwrap()["later"], json!([1]));
    assert_eq!(stored(&world, "TZ").unwrap()["created_at"], "2026-08-11T16:45:00-03:00");

    session.ask("/memory remember The ledger stores every amount as integer cents");
    assert_has(sent(&world, &session, "ledger amounts"), "integer cents");
}

#[test]
fn processes_that_write_at_once_lose_no_fact() {
    let world = world();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let session = world.session();
            scope.spawn(move || {
                for fact in 0..10 {
                    assert_has(
                        session.ask(&format!("/memory remember w{writer} f{fact}")),
                        "Remembered",
                    );
                }
            });
        }
    });
    assert_eq!(count(&world), 30);
}

#[test]
fn of_many_facts_the_relevant_one_is_sent_and_the_weakest_makes_room() {
    let world = world();
    let now = jiff::Timestamp::now();
    let fact = |content: String, uses| json!({"content": content, "category": "general", "access_count": uses, "last_accessed": now});
    let mut index: Vec<_> = (0..498).map(|n| fact(format!("Widget {n} has a part"), 9)).collect();
    index.push(fact("Deploys go through the Estação pipeline".into(), 5));
    index.push(fact("The weakest".into(), 4));
    world.write_json(INDEX, &json!(index));
    let session = world.session();
    assert_lacks(sent(&world, &session, "Hello"), "Estação");
    assert_has(sent(&world, &session, "how do I deploy?"), "Estação");
    assert_has(sent(&world, &session, "what is estacao?"), "Estação");
    assert!(sent(&world, &session, "every widget").len() < 7000);

    assert_has(session.ask("/memory remember The newest"), "The weakest");
    assert_eq!((count(&world), stored(&world, "The newest").is_some()), (500, true));
    for (mode, widgets) in [("full", 498), ("off", 0)] {
        world.set_env("CHATCLI_MEMORY_MODE", mode);
        assert_eq!(sent(&world, &world.session(), "Hello").matches("Widget").count(), widgets);
    }
}

#[test]
fn without_an_index_the_lines_of_the_markdown_are_the_facts() {
    let world = world();
    world.write(MARKDOWN, from_windows("# Notes\n\n## Gotcha\n\n-\u{a0}The cache lies\nok\n"));
    assert_has(sent(&world, &world.session(), "Hello"), "[gotcha] The cache lies");
    world.write(INDEX, "");
    let session = world.session();
    assert_has(sent(&world, &session, "Hello"), "[gotcha] The cache lies");
    session.ask("/memory remember Something new");
    assert_eq!(
        (count(&world), &stored(&world, "cache").unwrap()["provenance"]),
        (2, &json!("legacy"))
    );
    assert_has(world.read("~/.chatcli/memory/MEMORY.md.bak"), "The cache lies");
}

#[test]
fn each_view_shows_its_file() {
    let world = sample_home();
    let session = world.session();
    for (command, expected) in [
        ("facts gotcha", "TZ is set"),
        ("facts nonsense", "The categories are"),
        ("lt", "## Preference"),
        ("2026-08-12", "missing cent"),
        ("20260812", "missing cent"),
        ("12/08/2026", "missing cent"),
        ("1999-01-01", "No notes"),
        ("2026-02-30", "Usage"),
        ("list", "20260812.md"),
        ("topics", "mentions: 3; last seen 2026-08-12"),
        ("projects", "Python, PostgreSQL"),
        ("stats", "Facts: 3"),
        ("timeline", "cause found"),
        ("timeline 2026-08", "cause found"),
        ("timeline cents", "cause found"),
        ("timeline giraffe", "No episodes"),
        ("profile", "editor: Zed"),
        ("profile set role: staff engineer", "role: staff engineer"),
        ("profile set goals=ship, rest", "goals: ship, rest"),
        ("profile set shell=fish", "shell: fish"),
        (&format!("profile set {}=1", "k".repeat(101)), "at most 100 bytes"),
        ("forget giraffe", "No fact"),
        ("forget", "Usage"),
        ("load 2026-08-12", "Added"),
        ("load 2026-08-12", "already"),
    ] {
        assert_has(session.ask(&format!("/memory {command}")), expected);
    }
    let profile = world.read_json("~/.chatcli/memory/user_profile.json");
    assert_eq!(profile["preferences"], json!({"editor": "Zed", "shell": "fish"}));
    assert_eq!(
        (&profile["goals"], &profile["top_commands"]["/session"]),
        (&json!(["ship", "rest"]), &json!(5))
    );
    assert_eq!(world.model.count(), 0);
    let text = sent(&world, &session, "Hello");
    assert_eq!(text.matches("Traced the missing cent").count(), 1);
    assert_has(text, "role: staff engineer");
}

#[test]
fn reflect_stores_a_lesson_without_a_model_call() {
    let world = world();
    let session = world.session();
    session.ask("/reflect Run the migrations first");
    session.ask("/reflect drain");
    let lesson = stored(&world, "LESSON: Run the migrations first\nMISTAKE: ").unwrap();
    assert_eq!(lesson["tags"], json!(["reflexion", "trigger:manual", "user-supplied"]));
    assert_eq!((&lesson["category"], count(&world), world.model.count()), (&json!("lesson"), 1, 0));
    assert_has(session.ask("/reflect list"), "Run the migrations first");
    assert_has(session.ask("/reflect purge caches"), "Remembered");
}

#[test]
fn the_tool_remembers_recalls_and_forgets_with_the_users_leave() {
    let world = world().env("OTHER_API_KEY", "sk-0123456789abcdef0123");
    let session = world.session();
    let run = |arguments| result(&world, &session, "memory", arguments);
    run(json!({"cmd": "remember", "content": "Staging uses sk-0123456789abcdef0123"}));
    assert_lacks(world.read(INDEX), "0123456789");
    assert_has(run(json!({"cmd": "recall", "query": "staging"})), "Staging uses");
    assert_eq!(stored(&world, "Staging").unwrap()["access_count"], 2);
    assert_has(run(json!({"cmd": "forget", "match": " "})), "needs `match`");
    assert_has(run(json!({"cmd": "forget", "match": "staging"})), "Forgot 1");
    session.on_permission(|_| Answer::dismiss());
    world.model.script([call("memory", json!({"cmd": "remember", "content": "Unwanted"}))]);
    assert_eq!((session.prompt("Go on").dialogs().len(), count(&world)), (1, 0));
}

#[test]
fn compact_merges_facts_and_never_just_deletes_one() {
    let world = sample_home();
    world.write("~/.chatcli/memory/200101/20010101.md", "old");
    let session = world.session();
    world.model.script([say("I cannot.")]);
    assert_has(session.ask("/memory compact"), "memory is unchanged");
    let merges = json!([
        {"replaces": [1, 3], "content": "The ledger uses cents and UTC", "category": "project"},
        {"replaces": [2, 2, 0, 99], "content": "Nothing"},
    ]);
    world.model.script([say(format!("```json\n{merges}\n```"))]);
    assert_has(session.ask("/memory compact"), "from 3 to 2");
    assert_eq!(stored(&world, "cents and UTC").unwrap()["tags"], json!(["money"]));
    assert!(stored(&world, "Prefers short").is_some());
    assert!(!world.exists("~/.chatcli/memory/200101/20010101.md"));
}

#[test]
fn extraction_is_opt_in_and_counted() {
    let world = World::new().env("CHATCLI_MEMORY_AUTO_EXTRACT", "on");
    let found = json!([{"content": "Deploys on Fridays", "category": "pattern"}]).to_string();
    world.model.script([say("One."), say("Two."), say(found)]);
    let session = world.session();
    session.ask("We deploy on Fridays");
    session.ask("Really");
    eventually("the fact is stored", || world.exists(INDEX));
    assert_eq!(stored(&world, "Fridays").unwrap()["provenance"], "extraction");
    assert_has(session.ask("/cost"), "Requests: 3");
}

#[test]
fn a_word_in_brackets_stays_in_the_fact_unless_it_is_a_category() {
    let world = world();
    let session = world.session();
    assert_eq!(session.ask("/memory remember [Gotcha] Use UTC"), "Remembered: [gotcha] Use UTC");
    assert_eq!(session.ask("/memory remember [WIP] Search"), "Remembered: [general] [WIP] Search");
}
