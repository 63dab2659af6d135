//! Sessions: the store, the protocol's methods, the commands, compaction and endurance.

mod archive;
mod commands;
mod compaction;
mod endurance;
mod journal;
mod methods;
mod rejection;
mod retention;
mod sealed;
mod store;

use std::time::{Duration, SystemTime};

use crate::support::*;

/// A model that answers `X` with `re: X`.
fn echoing() -> World {
    let world = World::new();
    world.model.otherwise(|request| say(format!("re: {}", request.last_user())));
    world
}

fn saved(name: &str) -> String {
    format!("~/.chatcli/sessions/{name}.json")
}

fn autosave(id: &str) -> String {
    saved(&format!("mcp-{id}"))
}

/// A file as the original writes it, whose messages are the user's and the agent's in turn.
fn original(texts: &[&str]) -> Value {
    let roles = ["user", "assistant"].into_iter().cycle();
    let messages = roles.zip(texts).map(|(role, text)| json!({"role": role, "content": text}));
    json!({"version": 2, "chat_history": messages.collect::<Vec<_>>()})
}

/// The user's words in a saved file.
fn prompts(world: &World, path: &str) -> Vec<String> {
    let file = world.read_json(path);
    let own = array(&file["chat_history"]).iter().filter(|message| message["role"] == "user");
    own.map(|message| string(&message["content"]).to_owned()).collect()
}

fn listed(client: &Client, query: Value) -> Vec<String> {
    let result = client.call("session/list", query);
    array(&result["sessions"]).iter().map(|info| string(&info["sessionId"]).to_owned()).collect()
}

/// Makes a file look as if it was last written this many days ago.
fn age(world: &World, path: impl AsRef<std::path::Path>, days: u64) {
    let file = std::fs::File::open(world.path(path)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
}

fn with_image(text: &str) -> Value {
    let data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    json!([{"type": "text", "text": text}, {"type": "image", "mimeType": "image/png", "data": data}])
}
