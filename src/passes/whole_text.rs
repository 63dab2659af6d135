//! One model call whose reply is of use only as a complete text.

use crate::llm::{Model, Request, Stop};
use crate::turn::{Relay, Turn, Voice};

/// An error says why the reply cannot be used, in words that can follow a colon.
pub async fn whole_text(
    turn: &Turn,
    model: &Model,
    request: &Request,
    voice: Voice,
) -> Result<String, String> {
    let relay = Relay::new(turn, voice);
    let reply = relay.call(model, request).await.map_err(|error| error.to_string())?;
    match (reply.stop, reply.message.text.trim()) {
        (Stop::OutputLimit, _) => Err("the reply reached the output limit".into()),
        (Stop::Refusal, _) => Err("the model declined".into()),
        _ if !reply.message.calls.is_empty() => Err("the model called a tool instead".into()),
        (_, "") => Err("the model sent an empty reply".into()),
        (_, text) => Ok(text.to_owned()),
    }
}
