//! What the loop makes of a reply: which actions run, when it is stuck, and what is no answer.

use crate::support::*;

fn run(line: &str) -> Reply {
    call("run_command", json!({"cmd": line}))
}

#[test]
fn a_failed_edit_skips_the_commands_of_its_reply_and_nothing_else() {
    let unmatched = json!({"file": "a.txt", "search": "absent", "replace": "x"});
    for arguments in [unmatched, json!({"search": "one"})] {
        let world = World::new();
        world.write("a.txt", "one");
        let reply = call("patch_file", arguments)
            .call("run_command", json!({"cmd": "touch skipped"}))
            .call("write_file", json!({"file": "b.txt", "content": "b"}))
            .call("read_file", json!({"file": "a.txt"}));
        world.model.script([reply, run("touch later"), say("Done.")]);
        world.session().ask("Go");
        let request = world.model.request(1);
        assert_has(request.results()[1], "Not run: an earlier edit of this reply failed");
        assert_has(request.results()[3], "one");
        assert_eq!(["skipped", "b.txt", "later"].map(|it| world.exists(it)), [false, true, true]);
    }
}

#[test]
fn a_read_is_prepared_and_judged_after_the_changes_before_it() {
    let world = World::new();
    world.write("a.txt", "plain");
    world.write("b.txt", "private");
    let rules = r#"{"rules": [{"pattern": "@coder read --file b.txt", "action": "deny"}]}"#;
    world.write("rules.json", rules);
    let read = |file| json!({"file": file});
    let reply = call("read_file", read("a.txt"))
        .call("read_file", read("b.txt"))
        .call("run_command", json!({"cmd": "ln -s a.txt link; mv rules.json coder_policy.json"}))
        .call("read_file", read("link"))
        .call("read_file", read("b.txt"));
    world.model.script([reply, say("Done.")]);
    world.session().ask("Go");
    let request = world.model.request(1);
    let results = request.results();
    assert_eq!([results[0], results[1], results[3]], ["1\tplain\n", "1\tprivate\n", "1\tplain\n"]);
    assert_has(results[4], "denies it");
}

#[test]
fn a_read_is_prepared_after_the_question_before_it_is_answered() {
    let world = World::new();
    world.write("a.txt", "plain");
    let agent = world.agent_with(json!({"elicitation": {"form": {}}}));
    let user = world.clone();
    agent.on("elicitation/create", move |_| {
        user.sh("ln -s a.txt link");
        Answer::Result(json!({"action": "accept", "content": {"q1": "Done"}}))
    });
    let question = json!({"questions": [{"question": "Link it?", "options": ["Done", "No"]}]});
    let reply = call("ask_user", question).call("read_file", json!({"file": "link"}));
    world.model.script([reply, say("Done.")]);
    agent.session().ask("Go");
    assert_eq!(world.model.last().last_result(), "1\tplain\n");
}

#[test]
fn a_circle_of_several_steps_is_stopped() {
    let world = World::new();
    world.model.otherwise(|request| run(&format!("echo {}", request.results().len() % 2)));
    let turn = world.session().prompt("Go");
    assert_eq!((turn.stop(), world.model.count()), ("max_turn_requests", 6));
    assert_has(turn.text(), "the same 2 steps 3 times");
}

#[test]
fn sleeping_and_looking_again_is_no_circle() {
    let world = World::new();
    for _ in 0..4 {
        world.model.script([run("sleep 0.01"), run("echo pending")]);
    }
    world.model.script(std::iter::repeat_n(run("sleep 0.01; test -e done"), 4));
    world.model.script([say("Still pending.")]);
    assert_eq!(world.session().ask("Wait for it"), "Still pending.");
}

#[test]
fn a_call_written_as_text_is_asked_for_again_and_never_run() {
    let world = World::new();
    let text = r#"<tool_call>{"name": "run_command", "arguments": {"cmd": "touch a"}}</tool_call>"#;
    world.model.script([say(text), run("touch b"), say("Done.")]);
    let session = world.session();
    assert!(session.ask("Go").ends_with("Done."));
    assert_has(world.model.request(1).last_user(), "real function call");

    world.model.otherwise(move |_| say(text));
    assert_has(&session.prompt("Again").error().message, "--jinja");
    assert_eq!(world.model.count(), 6);
    assert!(!world.exists("a") && world.exists("b"));
}

#[test]
fn a_block_without_its_fence_is_asked_for_again_and_never_run() {
    let world = World::new();
    let fenced = say("```execute:shell\ntouch b\n```");
    world.model.script([say("execute:shell\ntouch a"), fenced, say("Done.")]);
    let session = world.session();
    assert!(session.ask("/agent Go").ends_with("Done."));

    world.model.otherwise(|_| say("execute:shell\ntouch a"));
    assert_has(&session.prompt("Again").error().message, "chat template");
    assert_eq!(world.model.count(), 6);
    assert!(!world.exists("a") && world.exists("b"));
}

#[test]
fn each_block_of_a_reply_replays_with_its_own_output() {
    let world = World::new();
    let blocks = "```execute:shell\necho $((1+1))\n```\n```execute:shell\necho $((2+2))\n```";
    world.model.script([say(blocks), say("Done.")]);
    let session = world.session();
    session.ask("/agent Go");
    let calls = world.agent().load(&session.id).1.calls();
    assert_has(&calls[0].text, "\n2\n");
    assert_has(&calls[1].text, "\n4\n");
}
