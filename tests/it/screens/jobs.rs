//! `/jobs`.

use crate::support::*;

#[test]
fn jobs_of_both_kinds_are_listed_and_stopped_and_the_model_hears_of_it() {
    let world = World::new();
    let server = json!({"cmd": "start", "command": "echo ready; echo $$ > pid; exec sleep 600"});
    let later = json!({"cmd": "schedule", "when": "+1h", "do": "shell: touch fired"});
    world.model.script([
        call("proc", server).call("scheduler", later),
        say("Started."),
        say("Ah."),
    ]);
    let session = world.session();
    assert_has(session.ask("/jobs"), "no background jobs");
    session.ask("start");
    eventually("the job has started", || world.exists("pid") && world.read("pid").ends_with('\n'));
    let pid = world.read("pid").trim().parse().unwrap();

    let listed = session.ask("/jobs");
    assert_has(&listed, "**p1** is running: `echo ready");
    assert_has(&listed, "**job-1** is waiting: `+1h: touch fired`");
    eventually("its output is there", || session.ask("/jobs logs p1").contains("```\nready\n```"));
    assert_has(session.ask("/jobs stop p7"), "there is no job `p7`");
    assert_has(session.client.session().ask("/jobs"), "no background jobs");

    assert_has(session.ask("/jobs stop p1"), "Stopped **p1**");
    eventually("the job has ended", || !is_running(pid));
    assert_has(session.ask("/jobs stop p1"), "already over");
    assert_eq!(session.ask("/jobs stop all"), "- Stopped **job-1**: `+1h: touch fired`");
    assert_has(session.ask("/jobs"), "None is running.");
    session.ask("news?");
    assert_has(world.model.last().text(), "The user stopped job p1");
    assert_has(world.model.last().text(), "The user stopped job job-1");
}
