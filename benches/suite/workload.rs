//! What the driver asks for, what the scripted model answers, and what must come back.
//!
//! A prompt carries its request's id and the answer repeats it, so a misrouted frame is noticed.

use crate::support::{Reply, World, json, say};

const CALLS: usize = 10;
const CHUNKS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workload {
    /// `session/set_mode` to the current mode.
    Cheap,
    Chat,
    Tools,
    Stream,
    /// The model hangs after its first word; the time is from the cancel to the response.
    Cancel,
}

impl Workload {
    pub const TURNS: [Self; 4] = [Self::Chat, Self::Tools, Self::Stream, Self::Cancel];

    pub fn title(self) -> &'static str {
        match self {
            Self::Cheap => "Cheap requests",
            Self::Chat => "Chat turns",
            Self::Tools => "Turns with ten tool calls",
            Self::Stream => "Turns that stream 1,000 chunks",
            Self::Cancel => "Turns cancelled in mid-stream (latency from the cancel)",
        }
    }

    pub fn prompt(self, id: u64) -> String {
        format!("bench-{self:?}-{id}-end")
    }

    pub fn pieces(self, id: u64) -> Vec<String> {
        let count = if self == Self::Stream { CHUNKS } else { 1 };
        (0..count).map(|piece| format!("<{id}:{piece}>")).collect()
    }

    pub fn calls(self) -> usize {
        if self == Self::Tools { CALLS } else { 0 }
    }

    pub fn stop_reason(self) -> &'static str {
        if self == Self::Cancel { "cancelled" } else { "end_turn" }
    }

    fn of_prompt(prompt: &str) -> Option<(Self, u64)> {
        let mut words = prompt.rsplit_once("bench-")?.1.split('-');
        let (name, id) = (words.next()?, words.next()?.parse().ok()?);
        Some((Self::TURNS.into_iter().find(|workload| format!("{workload:?}") == name)?, id))
    }
}

/// A world whose model plays its part in every workload.
pub fn world() -> World {
    // A driver reads only while it waits for a reply, so an idle one answers no ping.
    let world = World::new().env("CHATCLI_ACP_PING", "1h");
    let file = |number| format!("src/file{number}.rs");
    for number in 0..CALLS {
        world.write(file(number), "let answer = 42;\n".repeat(20));
    }
    world.model.keep_only_last();
    world.model.otherwise(move |request| {
        // Other agents put messages of their own after the user's, and ask for titles.
        let Some((workload, id)) =
            request.user_texts().into_iter().rev().find_map(Workload::of_prompt)
        else {
            return say("ok");
        };
        let answer = Reply::default().chunks(workload.pieces(id));
        match workload {
            Workload::Tools if !request.follows_tools() => (0..CALLS)
                .fold(Reply::default(), |reply, n| {
                    reply.call("read_file", json!({"file": file(n)}))
                }),
            Workload::Cancel => answer.hang(),
            _ => answer,
        }
    });
    world
}
