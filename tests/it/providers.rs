//! Model providers: the wire formats, the choice of a model, and what it costs.

mod choosing;
mod companies;
mod contract;
mod cost;
mod dialects;
mod dotenv;
mod failures;
mod local;
mod network;
mod strictness;
mod thinking;
mod usual_names;

use crate::support::*;

/// Server-sent events of Chat Completions: one for each delta, then the finish.
fn chat_stream(deltas: &[Value], finish: &str) -> Reply {
    let events = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let last = json!({"choices": [{"delta": {}, "finish_reason": finish}]});
    raw(200, [wire::data_events(events.chain([last])), b"data: [DONE]\n\n".to_vec()].concat())
}

fn with_env(world: World, variables: &[(&str, &str)]) -> World {
    let base = world.model.url("");
    variables.iter().for_each(|(name, value)| world.set_env(name, value.replace("{base}", &base)));
    world
}

/// The request that one prompt leads to, after these commands.
fn request_after(world: &World, commands: &[&str]) -> std::sync::Arc<ModelRequest> {
    let session = world.session();
    commands.iter().for_each(|command| assert_lacks(session.ask(command), "failed"));
    world.model.script([say("Hi.")]);
    assert_has(session.ask("Hello"), "Hi.");
    world.model.last()
}
