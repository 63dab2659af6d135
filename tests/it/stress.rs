//! Conditions under which agents are known to fail, and what a bare client must never be sent.

use crate::support::*;

#[test]
fn a_huge_prompt_that_is_refused_does_not_stay_in_the_way() {
    let world = World::new();
    world.model.otherwise(|request| match request.http.body.len() {
        ..100_000 => say("Fine."),
        _ => fail(400, "prompt is too long: 9 tokens > 8 maximum"),
    });
    let session = world.session();
    assert_has(&session.prompt(&"word ".repeat(2_000_000)).error().message, "Shorten the prompt");
    assert_eq!(session.ask("Shorter"), "Fine.");
}

#[test]
fn a_rejected_prompt_is_left_out_but_work_already_done_is_kept() {
    let world = World::new();
    let session = world.session();
    let rejected = || fail(400, "Flagged by the content filter");
    let step = call("list_directory", json!({}));
    world.model.script([rejected(), step, rejected(), rejected(), say("Fine.")]);
    assert_has(&session.prompt("at once").error().message, "content filter");
    assert_eq!(session.prompt("after a step").error().code, -32603);
    assert_eq!(session.ask("next"), "Fine.");
    assert_eq!(world.model.last().user_texts(), ["after a step", "next"]);
    assert_lacks(world.model.last().last_result(), "left out");
}

#[test]
fn a_failing_provider_is_retried_in_sight_and_within_bounds() {
    for status in [429, 500] {
        let world = World::new().env("MAX_RETRIES", "2");
        let busy = || fail(status, "Busy").header("retry-after", "0.01");
        world.model.script([busy(), say("Recovered."), busy(), busy(), busy(), say("Back.")]);
        let session = world.session();
        assert!(session.ask("once").ends_with("Recovered."));
        let failed = session.prompt("always");
        assert_eq!((failed.error().code, failed.text().matches("Retrying").count()), (-32603, 2));
        assert_eq!(session.ask("again"), "Back.");
        assert_eq!(world.model.last().user_texts().concat(), "oncealwaysagain");
    }
}

#[test]
fn the_end_of_input_ends_the_agent_while_the_model_hangs() {
    let (world, gate) = (World::new(), Gate::new());
    world.model.script([say("Thinking").hold(&gate)]);
    let session = world.session();
    let running = session.begin("go");
    gate.wait_reached();
    session.close();
    assert_eq!((running.finish().stop(), session.process().wait().code()), ("cancelled", Some(0)));
    gate.wait_abandoned();
}

#[test]
fn many_turns_that_the_exit_stops_at_once_are_all_saved() {
    let world = World::new().env("CHATCLI_ACP_RUN_LOCK", "off");
    world.model.otherwise(|_| say("Thinking").hang());
    let agent = world.agent();
    let sessions: Vec<_> = (0..24).map(|_| agent.session()).collect();
    let turns: Vec<_> = sessions.iter().map(|session| session.begin("go")).collect();
    for turn in &turns {
        turn.wait_text("Thinking");
    }
    agent.close();
    assert_eq!(agent.process().wait().code(), Some(0));
    for session in &sessions {
        let saved = world.read(format!("~/.chatcli/sessions/mcp-{}.json", session.id));
        assert_has(saved, "The user stopped this turn");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn fifty_sessions_cost_little_more_than_one() {
    let world = World::new();
    world.model.otherwise(|_| say("Hi."));
    let client = world.agent();
    let kilobytes_after = |sessions| {
        (0..sessions).for_each(|_| assert_eq!(client.session().ask("Hello"), "Hi."));
        client.process().figure("RssAnon").unwrap()
    };
    let (one, fifty) = (kilobytes_after(1), kilobytes_after(49));
    assert!(fifty < one + 20_000, "{one} kB, then {fifty} kB");
}

#[test]
fn a_client_that_advertises_nothing_is_sent_only_the_baseline() {
    let world = World::new();
    world.write("a", "text");
    let question = json!({"questions": [{"question": "Which?", "options": ["One", "Two"]}]});
    world.model.script([
        call("todo", json!({"todos": [{"description": "All"}]}))
            .call("read_file", json!({"file": "a"}))
            .call("write_file", json!({"file": "a", "content": "new"}))
            .call("run_command", json!({"cmd": "echo ran"}))
            .call("delegate_subagent", json!({"prompt": "Look"})),
        say("Looked."),
        call("ask_user", question),
    ]);
    world.model.otherwise(|_| say("Done."));
    let session = world.session();
    let turn = session.prompt("go");
    assert_eq!(turn.statuses()[..4], ["completed"; 4]);
    assert!(
        array(&session.opened["configOptions"]).iter().all(|option| option["type"] == "select")
    );
    let updates = "agent_message_chunk agent_thought_chunk tool_call tool_call_update plan \
        usage_update available_commands_update config_option_update session_info_update";
    for kind in turn.kinds() {
        assert!(updates.split_whitespace().any(|known| known == kind), "{kind}");
    }
    for method in turn.frames.iter().filter_map(|frame| frame["method"].as_str()) {
        assert!(["session/update", "session/request_permission"].contains(&method), "{method}");
    }
}
