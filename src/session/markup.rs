//! What the original leaves in the text of its messages: reasoning, tool calls and engine notes.

use serde_json::Value;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Thought(&'a str),
    Call { name: &'a str, arguments: Value },
}

/// Whether a message with the user's role holds the engine's words.
pub(super) fn is_note(text: &str) -> bool {
    const OPENINGS: [&str; 5] =
        ["SECURITY BLOCK:", "HOOK BLOCK:", "ERRO:", "[MEMORY CONTEXT", "[STRUCTURED SUMMARY"];
    OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))
        || tool_output(text).is_some()
}

pub(super) fn tool_output(text: &str) -> Option<&str> {
    Some(text.split_once("<tool_output>")?.1.rsplit_once("</tool_output>")?.0.trim())
}

/// A stored reply, taken apart.
pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (at, _) in text.match_indices('<') {
        if let Some((piece, rest)) = text.get(at..).filter(|_| at >= done).and_then(element) {
            pieces.extend([Piece::Text(&text[done..at]), piece]);
            done = text.len() - rest.len();
        }
    }
    pieces.push(Piece::Text(&text[done..]));
    pieces
}

/// The element that `text` starts with, and what follows it. An open one runs to the end.
fn element(text: &str) -> Option<(Piece<'_>, &str)> {
    let inside = |open, close| {
        let inside = text.strip_prefix(open)?;
        Some(inside.split_once(close).unwrap_or((inside, "")))
    };
    let thought = inside("<reasoning>", "</reasoning>").or_else(|| inside("<think>", "</think>"));
    if let Some((thought, rest)) = thought {
        return Some((Piece::Thought(thought.trim()), rest));
    }
    if let Some((words, rest)) = inside("<explanation>", "</explanation>") {
        return Some((Piece::Text(words), rest));
    }
    let tag = text.strip_prefix("<tool_call").filter(|tag| tag.starts_with([' ', '\n', '>']))?;
    // Arguments may hold `/>` themselves, so only one after a closing quote ends the tag.
    let mut ends = tag.match_indices('>').map(|(at, _)| tag.split_at(at + 1));
    let closes = |tag: &str| {
        let quoted = |tag: &str| tag.trim_end().ends_with(quote_of(tag));
        tag.ends_with("</tool_call>") || tag.strip_suffix("/>").is_some_and(quoted)
    };
    let (tag, rest) = ends.find(|(tag, _)| closes(tag)).unwrap_or((tag, ""));
    let name = tag.split_once("name=").and_then(|(_, name)| name.split(['"', '\'']).nth(1));
    let json = tag.find('{').zip(tag.rfind('}')).and_then(|(from, to)| tag.get(from..=to));
    let arguments = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    Some((Piece::Call { name: name.unwrap_or("tool"), arguments }, rest))
}

fn quote_of(tag: &str) -> char {
    if crate::text::head(tag, 200).contains("args='") { '\'' } else { '"' }
}
