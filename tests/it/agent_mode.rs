//! Agent mode: shell blocks, with no function calling.

use crate::support::*;

fn block(script: &str) -> Reply {
    say(format!("Next:\n```execute:shell\n{script}\n```"))
}

#[test]
fn blocks_run_step_by_step_and_their_output_and_exit_code_go_back() {
    let world = World::new();
    world.model.script([
        block("echo out; echo err >&2; touch made; exit 3"),
        block("cat <<E > b\nhi\n\nthere\nE"),
        say("Done."),
    ]);
    let turn = world.session().prompt("/run make it");
    assert_eq!(
        (turn.stop(), turn.statuses()),
        ("end_turn", vec!["failed".into(), "completed".into()])
    );
    assert!(turn.calls().iter().all(|call| call.kind == "execute"));
    assert_eq!((turn.dialogs().len(), world.read("b").as_str()), (2, "hi\n\nthere\n"));
    let second = world.model.request(1);
    assert!(second.tool_names().is_empty());
    for part in ["out\nerr", "3"] {
        assert_has(second.last_user().split_once('\n').unwrap().1, part);
    }
    assert_has(world.model.last().last_user(), "exit code 0");
}

#[test]
fn an_illustration_is_not_run() {
    for reply in [
        "```bash\ntouch ran\n```",
        "```\ntouch ran\n```",
        "````markdown\n```execute:shell\ntouch ran\n```\n````",
        "Write ```execute:shell touch ran``` to run it.",
    ] {
        let world = World::new();
        world.model.script([say(reply)]);
        let turn = world.session().prompt("/agent how?");
        assert!(turn.calls().is_empty() && !world.exists("ran"), "{reply}");
    }
}

#[test]
fn fences_run_however_a_model_spells_them() {
    for reply in [
        "```execute:git\r\ntouch ran\r\n```\r\n",
        "1. Do:\n   ~~~Execute:Shell\n   touch ran\n   ~~~",
        "````execute\ntouch ran\n````",
        "I will do it:```execute:shell\ntouch ran\n```",
        "```bash execute:shell\ntouch ran\n```",
        "```execute:shell\necho $((1 << 2)) > ran\n```",
    ] {
        let world = World::new();
        world.model.script([say(reply), say("Done.")]);
        world.session().ask("/agent go");
        assert!(world.exists("ran"), "{reply}");
    }
}

#[test]
fn a_fence_in_a_here_document_is_text() {
    let world = World::new();
    let page = "# Use\n```sh\nmake\n```\n```\nmake test\n```\n";
    world.model.script([block(&format!("cat > a.md <<'EOF'\n{page}EOF\ntouch ran")), say("Done.")]);
    world.session().ask("/agent go");
    assert_eq!((world.read("a.md").as_str(), world.exists("ran")), (page, true));
}

#[test]
fn an_unclosed_block_is_asked_for_again() {
    for reply in ["```execute:shell\ntouch ran", "```execute:shell\ntouch ran```"] {
        let world = World::new();
        world.model.script([say(reply), block("touch again"), say("Done.")]);
        world.session().ask("/agent go");
        assert!(!world.exists("ran") && world.exists("again"), "{reply}");
        assert_has(world.model.request(1).last_user(), "did not run");
    }
}

#[test]
fn a_deny_rule_blocks_a_block_and_skips_the_rest() {
    let world = World::new();
    let rules = json!({"rules": [{"pattern": "@coder exec --cmd touch a", "action": "deny"}]});
    world.write_json("~/.chatcli/coder_policy.json", &rules);
    world.model.script([
        say("```execute:shell\ntouch a\n```\n```execute:shell\ntouch b\n```"),
        say("I see."),
    ]);
    let turn = world.session().prompt("/agent go");
    assert!(turn.dialogs().is_empty() && !world.exists("a") && !world.exists("b"));
    assert_has(world.model.last().last_user(), "Not run");
}

#[test]
fn a_coder_history_reaches_a_model_that_has_no_function_calling() {
    let world = World::new();
    world.write("a.txt", "marmalade");
    world.model.script([call("read_file", json!({"file": "a.txt"})), say("Read."), say("Yes.")]);
    let session = world.session();
    session.ask("read it");
    session.ask("/agent remember?");
    let request = world.model.last();
    assert!(request.results().is_empty());
    assert_has(request.text(), "marmalade");
}
