//! The order in which a model made the parts of a reply. Providers that sign their reasoning want
//! the parts back in that order.
//!
//! A session stores the order as a JSON list in `Reasoning::signed`. An object there is a block of
//! the wire format's own, `"call"` is the next tool call, `"text"` is the first block of text, and a
//! number is the byte of the text at which a later block starts.

use serde_json::Value;

use crate::llm::message::{Message, ToolCall};

const FIRST_TEXT: &str = "text";
const CALL: &str = "call";

/// The order while the reply streams. Each block is kept with its place in the stream.
#[derive(Default)]
pub struct Layout {
    items: Vec<(Option<u64>, Value)>,
    has_text: bool,
    /// Whether the last item is a block of text, which more text then joins.
    is_in_text: bool,
}

impl Layout {
    /// Notes that text comes next, starting at this byte of all the reply's text.
    pub fn mark_text(&mut self, offset: usize) {
        if !self.is_in_text {
            self.items.push((None, if self.has_text { offset.into() } else { FIRST_TEXT.into() }));
            self.has_text = true;
            self.is_in_text = true;
        }
    }

    pub fn mark_call(&mut self) {
        self.keep(None, CALL.into());
    }

    pub fn keep(&mut self, index: Option<u64>, block: Value) {
        self.items.push((index, block));
        self.is_in_text = false;
    }

    pub fn latest_block(
        &mut self,
        fits: impl Fn(Option<u64>, &Value) -> bool,
    ) -> Option<&mut Value> {
        let mut items = self.items.iter_mut();
        items.rfind(|(index, item)| item.is_object() && fits(*index, item)).map(|(_, block)| block)
    }

    pub fn forget_blocks(&mut self, is_useless: impl Fn(&Value) -> bool) {
        self.items.retain(|(_, item)| !(item.is_object() && is_useless(item)));
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The list to store, or null if there is no block whose place would matter.
    pub fn into_signed(self) -> Value {
        if self.items.iter().any(|(_, item)| item.is_object()) {
            self.items.into_iter().map(|(_, item)| item).collect()
        } else {
            Value::Null
        }
    }
}

/// A piece of an assistant's message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    /// A block of the wire format's own, such as signed thinking.
    Signed(&'a Value),
    Text(&'a str),
    Call(&'a ToolCall),
}

/// The parts of a message in the order that `signed` lists. Whatever it does not place comes last.
pub fn arrange<'a>(message: &'a Message, signed: &'a [Value]) -> Vec<Part<'a>> {
    let text = message.text.as_str();
    // The text may have been changed since, so an offset may no longer fit it.
    let offset_of = |item: &Value| Some(text.floor_char_boundary(item.as_u64()?.try_into().ok()?));
    let mut block_ends = signed.iter().filter_map(offset_of);
    let mut placed = 0;
    let mut calls = message.calls.iter().map(Part::Call);
    let mut parts = Vec::new();
    for item in signed {
        if item.is_object() {
            parts.push(Part::Signed(item));
        } else if item == CALL {
            parts.extend(calls.next());
        } else {
            let end = block_ends.next().unwrap_or(text.len()).max(placed);
            parts.push(Part::Text(&text[placed..end]));
            placed = end;
        }
    }
    parts.push(Part::Text(&text[placed..]));
    parts.extend(calls);
    parts.retain(|part| !matches!(part, Part::Text(text) if text.trim_start().is_empty()));
    parts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_block_of_text_goes_back_in_its_place_even_if_the_text_was_shortened() {
        let block = json!({"signature": "s"});
        let signed = [json!("text"), block.clone(), json!(4)];
        let whole = Message::assistant("One.Two.");
        let expected = [Part::Text("One."), Part::Signed(&block), Part::Text("Two.")];
        assert_eq!(arrange(&whole, &signed), expected);
        let shortened = Message::assistant("é");
        assert_eq!(arrange(&shortened, &signed), [Part::Text("é"), Part::Signed(&block)]);
        assert_eq!(arrange(&whole, &[]), [Part::Text("One.Two.")]);
    }
}
