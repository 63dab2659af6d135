//! A fuzzer's way into the readers of providers' streams.

use super::listener::SilentListener;
use super::wire::{Draft, Reader};
use crate::providers::Wire;

/// Reads a response's body in every wire format, cut into pieces of a size that its length picks.
pub fn stream(body: &[u8]) {
    use Wire::{Chat, Converse, Gemini, Messages, Ollama, Responses};
    for wire in [Chat, Responses, Messages, Gemini, Ollama, Converse] {
        let mut reader = Reader::new(wire);
        let mut draft = Draft::new(&SilentListener);
        let mut pieces = body.chunks(body.len() % 97 + 1).map(Some).chain([None]);
        if pieces.all(|piece| reader.read(piece, &mut draft).is_ok()) {
            draft.show();
            _ = draft.finish("model");
        }
    }
}
