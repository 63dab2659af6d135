//! What a client is sent of a session, live and in a replay, according to what it advertises.

mod children;
mod methods;
mod notices;
mod progress;
mod replay;

use crate::support::*;

/// A client that advertises every addition to the protocol.
fn modern(world: &World) -> Client {
    world.agent_with(every_addition())
}

fn every_addition() -> Value {
    json!({
        "session": {"notices": {}, "compaction": {}},
        "plan": {},
        "subagents": {},
        "elicitation": {"url": {}},
    })
}

/// One field of each of a turn's updates of this kind.
fn each<'a>(turn: &'a Turn, kind: &str, field: &str) -> Vec<&'a Value> {
    turn.updates(kind).into_iter().map(|update| &update[field]).collect()
}
