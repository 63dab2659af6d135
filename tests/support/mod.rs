//! Drives the built binary as an editor would, against a scripted model on loopback.
//!
//! ```ignore
//! let world = World::new();
//! world.write("a.txt", "hello");
//! world.model.script([call("read_file", json!({"file": "a.txt"})), say("It greets.")]);
//! let turn = world.session().prompt("What is in a.txt?");
//! assert_eq!((turn.stop(), turn.text().as_str()), ("end_turn", "It greets."));
//! assert_has(world.model.last().last_result(), "hello");
//! ```
//!
//! Every frame is checked against the protocol's rules (`rules.rs`) and every model request against
//! a real provider's (`conversation.rs`), so a test states only what is special to it.

// Tests, the tour and the benchmarks each use a part of this module, and all may panic.
#![allow(dead_code, unused_imports, clippy::unwrap_used)]

mod client;
mod conversation;
pub mod http;
pub mod link;
mod model;
mod prefix;
mod process;
mod rules;
mod script;
mod session;
mod transcript;
mod wait;
pub mod wire;
mod world;

pub use client::{Answer, Client, Pending, RpcError};
pub use conversation::{Conversation, Item, ModelRequest, Tool};
pub use model::Model;
pub use process::{Listener, Output, Process, TOKEN, is_running};
pub use script::{Finish, Part, Reply, Usage, call, fail, from_request, raw, say, think};
pub use serde_json::{Value, json};
pub use session::{Running, Session};
pub use transcript::{ToolCall, Turn};
pub use wait::{Gate, PATIENCE, eventually};
pub use wire::Wire;
pub use world::{Transport, World, fixture, outside};

/// Asserts that `text` contains `part`, and shows both if not.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: impl AsRef<str>) {
    let (text, part) = (text.as_ref(), part.as_ref());
    assert!(text.contains(part), "expected {part:?} in:\n{}", excerpt(text));
}

/// Asserts that `text` does not contain `part`.
#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: impl AsRef<str>) {
    let (text, part) = (text.as_ref(), part.as_ref());
    assert!(!text.contains(part), "did not expect {part:?} in:\n{}", excerpt(text));
}

fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(3000)]
}

/// The string in `value`, or "" for anything else.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The elements of `value`, or none if it is no array.
pub fn array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
