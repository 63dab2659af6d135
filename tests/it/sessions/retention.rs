//! What is removed for its age, its number or its size, and what never is.

use super::*;

#[test]
fn autosaves_expire_by_age_and_number_and_names_never_do() {
    let world =
        echoing().env("CHATCLI_SESSION_AUTOSAVE_KEEP", "2").env("CHATCLI_SESSION_TTL", "30d");
    let files = [
        ("mcp-a", 1, true),
        ("mcp-b", 2, false),
        ("autosave-c", 31, false),
        ("autosave-d", 29, true),
        ("named", 999, true),
    ];
    for (name, days, _) in files {
        world.write_json(saved(name), &original(&["a", "b"]));
        age(&world, saved(name), days);
    }
    world.session().ask("hello");
    for (name, _, stays) in files {
        assert_eq!(world.exists(saved(name)), stays, "{name}");
    }
}

#[test]
fn expiry_goes_on_in_a_process_that_has_run_for_long() {
    let world = echoing();
    let open = world.session();
    open.ask("still open");
    world.write_json(autosave("old"), &original(&["a", "b"]));
    age(&world, autosave("old"), 91);
    age(&world, autosave(&open.id), 91);
    open.client.session().ask("a new thread");
    assert!(!world.exists(autosave("old")));
    assert!(world.exists(autosave(&open.id)));
}

#[test]
fn one_shot_prompts_and_threads_each_have_their_own_quota() {
    let world = echoing().env("CHATCLI_SESSION_AUTOSAVE_KEEP", "2");
    let agent = world.agent();
    agent.session().ask("thread 1");
    for number in 1..=3 {
        world.run(&["-p", &format!("script {number}")]).ok();
    }
    agent.session().ask("thread 2");
    let listing = agent.call("session/list", json!({}));
    let mut titles: Vec<_> =
        array(&listing["sessions"]).iter().map(|info| string(&info["title"])).collect();
    titles.sort_unstable();
    assert_eq!(titles, ["script 2", "script 3", "thread 1", "thread 2"]);
}

#[test]
fn the_oldest_tool_output_makes_way_for_new() {
    let world = echoing();
    let output = |name: &str| format!("~/.chatcli/tool-output/{name}");
    let files = [("a.1.txt", 1, true), ("a.2.txt", 2, false), ("a.redo.json", 3, true)];
    for (name, days, _) in files {
        let sparse = std::fs::File::create(world.write(output(name), "")).unwrap();
        sparse.set_len(500 << 20).unwrap();
        age(&world, output(name), days);
    }
    world.session().ask("hello");
    for (name, _, stays) in files {
        assert_eq!(world.exists(output(name)), stays, "{name}");
    }
}

#[test]
fn a_listing_goes_on_past_deleted_sessions_and_in_another_process() {
    let world = echoing();
    for number in 0..60 {
        world.write_json(autosave(&number.to_string()), &original(&["q", "a"]));
    }
    let agent = world.agent();
    let next_page = json!({"cursor": agent.call("session/list", json!({}))["nextCursor"]});
    let mut rest = listed(&agent, next_page.clone());
    assert_eq!(rest.len(), 10);
    std::fs::remove_file(world.path(autosave(&rest.remove(3)))).unwrap();
    assert_eq!(listed(&agent, next_page.clone()), rest);
    assert_eq!(listed(&world.agent(), next_page), rest);
}
