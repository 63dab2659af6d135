//! What the original leaves in the text of its messages: reasoning, tool calls and engine notes.

use serde_json::Value;

/// One part of a reply that the original stored.
#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Thought(&'a str),
    Call { name: &'a str, arguments: Value },
}

/// Whether a message with the user's role holds the words of the original's engine.
pub(super) fn is_note(text: &str) -> bool {
    const OPENINGS: [&str; 5] =
        ["SECURITY BLOCK:", "HOOK BLOCK:", "ERRO:", "[MEMORY CONTEXT", "[STRUCTURED SUMMARY"];
    OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))
        || tool_output(text).is_some()
}

/// The output of a tool, if this note reports one.
pub(super) fn tool_output(text: &str) -> Option<&str> {
    // A load asks this of every message, and `split_once` is slow to find nothing.
    const OPENING: &str = "<tool_output>";
    let mut tags = memchr::memchr_iter(b'<', text.as_bytes());
    let start = tags.find(|&at| text[at..].starts_with(OPENING))?;
    let rest = &text[start + OPENING.len()..];
    let (output, _) = rest.rsplit_once("</tool_output>")?;
    Some(output.trim())
}

/// Takes a stored reply apart. Some of its pieces of text may be empty.
pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (at, _) in text.match_indices('<') {
        if at >= done
            && let Some((piece, rest)) = element(&text[at..])
        {
            pieces.extend([Piece::Text(&text[done..at]), piece]);
            done = text.len() - rest.len();
        }
    }
    pieces.push(Piece::Text(&text[done..]));
    pieces
}

/// The element that `text` starts with, and what follows it. An unclosed one runs to the end.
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
    let mut possible_ends = tag.match_indices('>').map(|(at, _)| tag.split_at(at + 1));
    let (tag, rest) = possible_ends.find(|(tag, _)| is_whole_call(tag)).unwrap_or((tag, ""));
    Some((call(tag), rest))
}

/// Arguments may hold `/>` themselves, so only one after their closing quote ends the tag.
fn is_whole_call(tag: &str) -> bool {
    let Some(attributes) = tag.strip_suffix("/>") else { return tag.ends_with("</tool_call>") };
    let quote = if crate::text::head(attributes, 200).contains("args='") { '\'' } else { '"' };
    attributes.trim_end().ends_with(quote)
}

/// Reads the tool's name and its JSON arguments out of a call's tag, as far as it has them.
fn call(tag: &str) -> Piece<'_> {
    let name = tag.split_once("name=").and_then(|(_, name)| name.split(['"', '\'']).nth(1));
    let json = tag.find('{').zip(tag.rfind('}')).and_then(|(from, to)| tag.get(from..=to));
    let arguments = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    Piece::Call { name: name.unwrap_or("tool"), arguments }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filled(text: &str) -> Vec<Piece<'_>> {
        pieces(text).into_iter().filter(|piece| *piece != Piece::Text("")).collect()
    }

    #[test]
    fn thoughts_and_explanations_are_told_from_other_angle_brackets() {
        assert_eq!(
            filled("<think> Hm. </think>a < b<explanation>So.</explanation><reasoning>open"),
            [
                Piece::Thought("Hm."),
                Piece::Text("a < b"),
                Piece::Text("So."),
                Piece::Thought("open")
            ]
        );
    }

    #[test]
    fn a_call_may_hold_markup_in_its_arguments() {
        let text = r#"<tool_call name="@coder" args='{"html":"<br/><think>"}' />Done."#;
        let call = Piece::Call { name: "@coder", arguments: json!({"html": "<br/><think>"}) };
        assert_eq!(filled(text), [call, Piece::Text("Done.")]);
    }

    #[test]
    fn notes_are_told_from_the_users_words() {
        assert!(is_note(" ERRO: no") && is_note("Ran it. <tool_output>1</tool_output>"));
        assert!(!is_note("What does <tool_output> mean?"));
    }
}
