//! Leads from a wire format to the code that speaks it.

use super::draft::Draft;
use super::{chat, converse, gemini, messages, ollama, responses};
use crate::llm::fault::Fault;
use crate::llm::message::Request;
use crate::llm::model::Model;
use crate::providers::Wire;

/// Writes the body of a request.
pub fn encode(model: &Model, request: &Request) -> Vec<u8> {
    let body = match model.endpoint.wire {
        Wire::Chat => chat::encode(model, request),
        Wire::Responses => responses::encode(model, request),
        Wire::Messages => messages::encode(model, request),
        Wire::Gemini => gemini::encode(model, request),
        Wire::Ollama => ollama::encode(model, request),
        Wire::Converse => converse::encode(model, request),
    };
    // Only a map whose keys are not strings fails to serialise, and no body has one.
    body.unwrap_or_default()
}

/// Reads one event. `name` is the event's own, where the format keeps it outside the JSON.
pub fn decode(wire: Wire, name: &str, event: &str, draft: &mut Draft) -> Result<(), Fault> {
    match wire {
        Wire::Chat => chat::decode(event, draft),
        Wire::Responses => responses::decode(event, draft),
        Wire::Messages => messages::decode(event, draft),
        Wire::Gemini => gemini::decode(event, draft),
        Wire::Ollama => ollama::decode(event, draft),
        Wire::Converse => converse::decode(name, event, draft),
    }
}
