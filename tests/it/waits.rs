//! Parks and the scheduler.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::*;

fn world() -> World {
    World::new().env("CHATCLI_PARK_MIN_INTERVAL", "10ms").env("CHATCLI_SCHEDULER_HEARTBEAT", "50ms")
}

fn monitor(command: &str) -> Reply {
    call(
        "park",
        json!({"cmd": "for_cmd", "command": command, "interval": "20ms", "deadline": "1h"}),
    )
}

fn deny_touch(world: &World) {
    let rules = json!({"rules": [{"pattern": "@coder exec --cmd touch", "action": "deny"}]});
    world.write_json("~/.chatcli/coder_policy.json", &rules);
}

#[test]
fn every_cycle_of_a_park_streams_on_the_same_request() {
    let (world, looks) = (world(), AtomicUsize::new(0));
    let server = http::Server::start(move |_| match looks.fetch_add(1, SeqCst) {
        0 | 1 => http::Response::status(503),
        _ => http::Response::ok("text/plain", "state: green"),
    });
    let poll = |when, deadline| {
        call(
            "park",
            json!({"cmd": "for_url", "url": server.url("/"), "interval": "10ms", "deadline": deadline, "success_when": when}),
        )
    };
    world.model.script([
        call("park", json!({"cmd": "delay", "duration": "10ms"})),
        call("park", json!({"cmd": "until", "when": "2001-01-01T00:00:00Z"})),
        poll("status=200..299", "1m"),
        poll("body matches:gre+n", "1m"),
        poll("body contains:red", "50ms"),
        say("Done."),
    ]);
    let session = world.session();
    session.ask("/policy mode auto");
    assert_eq!(session.prompt("watch").text(), "Done.");
    let request = world.model.last();
    let outcomes: Vec<_> = request.results().iter().map(|result| &result[..7]).collect();
    assert_eq!(outcomes, ["elapsed", "elapsed", "matched", "matched", "timeout"]);
}

#[test]
fn a_time_of_day_is_read_as_people_write_it() {
    let world = world();
    let session = world.session();
    session.on_permission(|_| Answer::choose("allow-once"));
    for when in ["at 14:00", "at 9:00", "09:00:30", "at 3pm", "3:15 PM"] {
        let job = json!({"cmd": "schedule", "when": when, "do": "shell: true"});
        world.model.script([call("scheduler", job), say("Done.")]);
        session.ask("Later");
        assert_has(world.model.last().last_result(), "Scheduled as");
    }
}

#[test]
fn a_bad_wait_goes_back_to_the_model_without_a_dialog() {
    let cases = [
        ("park", json!({"cmd": "delay"}), "`duration`"),
        ("park", json!({"cmd": "delay", "duration": "15d"}), "14 days"),
        ("park", json!({"cmd": "delay", "duration": u64::MAX}), "time"),
        ("park", json!({"cmd": "until", "when": "soon?"}), "no moment"),
        (
            "park",
            json!({"cmd": "for_cmd", "command": "true", "interval": 5, "deadline": 9, "success_when": "x"}),
            "success_when",
        ),
        ("scheduler", json!({"cmd": "wait", "until": "k8s:pod"}), "file:PATH"),
        (
            "scheduler",
            json!({"cmd": "schedule", "when": "+1s", "do": "agent: x"}),
            "shell: COMMAND",
        ),
        (
            "scheduler",
            json!({"cmd": "schedule", "when": "+0s", "do": "shell: ls", "until": "file:ready"}),
            "no `until`",
        ),
        ("scheduler", json!({"cmd": "wait", "until": "shell: "}), "empty"),
        ("scheduler", json!({"cmd": "schedule", "when": "+1s", "do": "shell: a\0"}), "NUL"),
        ("scheduler", json!({"cmd": "query", "id": "job-9"}), "no job"),
    ];
    let world = world();
    let session = world.session();
    for (tool, arguments, cause) in cases {
        world.model.script([call(tool, arguments), say("Oh.")]);
        let turn = session.prompt("wait");
        assert!(turn.dialogs().is_empty() && turn.statuses() == ["failed"], "{cause}");
        assert_has(world.model.last().last_result(), cause);
    }
}

#[test]
fn a_parked_run_lends_the_lock_and_one_approval_covers_every_poll() {
    let world = world();
    world.model.script([
        monitor("touch polled; test -e ready"),
        call("write_file", json!({"file": "ready", "content": ""})),
    ]);
    world.model.otherwise(|_| say("Done."));
    let agent = world.agent();
    let parked = agent.session().begin("watch");
    eventually("it polls", || world.exists("polled"));
    assert_eq!(agent.session().prompt("make it ready").stop(), "end_turn");
    let turn = parked.finish();
    assert_eq!((turn.stop(), turn.dialogs().len()), ("end_turn", 1));
    assert_has(world.model.last().last_result(), "matched");
}

#[test]
fn stop_ends_a_monitor_and_its_command() {
    let world = world();
    world
        .model
        .script([monitor("echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"), say("Fine.")]);
    let session = world.session();
    let running = session.begin("watch");
    eventually("it polls", || world.exists("pid"));
    assert_eq!(running.cancel().stop(), "cancelled");
    eventually("the command has ended", || !is_running(world.read("pid").trim().parse().unwrap()));
    assert_eq!(session.ask("still there?"), "Fine.");
}

#[test]
fn a_new_deny_rule_ends_a_poll() {
    let world = world();
    world.model.script([monitor("touch polled && false"), say("Ended.")]);
    let session = world.session();
    let running = session.begin("watch");
    eventually("it polls", || world.exists("polled"));
    deny_touch(&world);
    running.finish();
    assert!(world.model.last().last_result().starts_with("error"));
}

#[test]
fn steering_wakes_a_park() {
    let world = world();
    world.model.script([call("park", json!({"cmd": "delay", "duration": "2d"})), say("Awake.")]);
    let session = world.session();
    let running = session.begin("sleep");
    running.wait_call_started();
    let answer = session
        .method("_session/steering", json!({"prompt": [{"type": "text", "text": "wake up"}]}));
    assert_eq!(answer.unwrap()["outcome"], "injected");
    assert_eq!(
        (running.finish().text().as_str(), world.model.last().last_user()),
        ("Awake.", "wake up")
    );
}

#[test]
fn a_wait_sends_a_heartbeat_until_its_condition_holds() {
    let world = world();
    world.model.script([
        call("scheduler", json!({"cmd": "wait", "until": "file:ready", "every": 1})),
        say("There."),
    ]);
    let session = world.session();
    let running = session.begin("wait");
    running.wait_text("⏳ job-1 waiting");
    world.write("ready", "");
    assert_eq!(running.finish().statuses(), ["completed"]);
    assert_has(world.model.last().last_result(), "matched");
}

#[test]
fn a_scheduled_job_is_approved_once_and_reports_in_the_next_turn() {
    let world = world();
    let schedule =
        |when, line| call("scheduler", json!({"cmd": "schedule", "when": when, "do": line}));
    world.model.script([
        schedule("+1h", "shell: touch never"),
        call("scheduler", json!({"cmd": "cancel", "id": "job-1"})),
        schedule("in 300ms", "shell: echo $((6 * 7)) | tee fired"),
        call("scheduler", json!({"cmd": "list"})),
    ]);
    world.model.otherwise(|_| say("Noted."));
    let session = world.session();
    let turn = session.prompt("later");
    assert_eq!(turn.dialogs().len(), 2);
    assert_has(world.model.last().results()[3], "job-1 (cancelled)");
    let mut told = turn.text();
    eventually("the job has reported", || {
        told += &session.ask("news?");
        told.contains("Scheduled job-2")
    });
    assert_has(world.model.last().text(), "exit code 0\n42");
}

#[test]
fn a_job_is_checked_against_deny_rules_when_it_fires() {
    let world = world();
    world.model.script([call(
        "scheduler",
        json!({"cmd": "schedule", "when": "@every 1s", "do": "shell: touch fired"}),
    )]);
    world.model.otherwise(|_| say("Noted."));
    let session = world.session();
    session.ask("later");
    deny_touch(&world);
    eventually("the job was refused", || session.ask("news?").contains("not run"));
}

#[test]
fn a_result_that_a_query_gave_is_not_told_again() {
    let world = world();
    // The second run hangs, and its start shows that the first one has its result.
    let line =
        "shell: if [ -e once ]; then touch again; sleep 600; fi; touch once; echo $((6 * 7))";
    let reply = call("scheduler", json!({"cmd": "schedule", "when": "@every 1s", "do": line}))
        .call("run_command", json!({"cmd": "until [ -e again ]; do sleep 0.05; done"}))
        .call("scheduler", json!({"cmd": "query", "id": "job-1"}));
    world.model.script([reply, say("Noted.")]);
    world.session().ask("later");
    assert_has(world.model.last().last_result(), "exit code 0\n42");
    assert_lacks(world.model.last().text(), "Scheduled job-1");
}
