//! Tells a template's placeholders from text that only looks like one.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placeholder<'a> {
    /// `$ARGUMENTS` or `{{args}}`.
    Everything,
    /// `$1` to `$9`, or `$ARGUMENTS[0]` to `$ARGUMENTS[8]`, counted from 0.
    Position(usize),
    /// `$KEY`. It is a placeholder only if the user has typed `KEY=value`.
    Named(&'a str),
    /// The `$$` of `$$1`, which stands for one dollar sign.
    Dollar,
}

/// Each placeholder of a text, with the bytes that it takes up.
pub fn find(text: &str) -> Vec<(Range<usize>, Placeholder<'_>)> {
    let programs = quoted_programs(text);
    let is_in_program = |at: usize| {
        let next = programs.partition_point(|program| program.end <= at);
        programs.get(next).is_some_and(|program| program.contains(&at))
    };
    let mut found = Vec::new();
    let mut done = 0;
    for (at, _) in text.match_indices(['$', '{']) {
        let is_escaped = text[..at].ends_with('\\') && text[at..].starts_with('$');
        if at < done || is_escaped {
            continue;
        }
        match leading_placeholder(&text[at..]) {
            Some((Placeholder::Position(_), _)) if is_in_program(at) => {}
            Some((placeholder, length)) => {
                done = at + length;
                found.push((at..done, placeholder));
            }
            None => {}
        }
    }
    found
}

/// The placeholder that `text` starts with, and its length.
fn leading_placeholder(text: &str) -> Option<(Placeholder<'_>, usize)> {
    if text.starts_with("{{args}}") {
        return Some((Placeholder::Everything, "{{args}}".len()));
    }
    let name = text.strip_prefix('$')?;
    match (name.as_bytes(), leading_key(name)) {
        // Any other `$$` is the shell's process id or an SQL quote.
        ([b'$', b'0'..=b'9' | b'A'..=b'Z', ..], _) => Some((Placeholder::Dollar, 2)),
        ([digit @ b'1'..=b'9', after @ ..], _) if !continues_an_amount(after) => {
            Some((Placeholder::Position(usize::from(digit - b'1')), 2))
        }
        (_, "") => None,
        (bytes, key @ "ARGUMENTS") => Some(match bytes[key.len()..] {
            [b'[', digit @ b'0'..=b'8', b']', ..] => {
                (Placeholder::Position(usize::from(digit - b'0')), "$ARGUMENTS[0]".len())
            }
            _ => (Placeholder::Everything, "$ARGUMENTS".len()),
        }),
        (_, key) => Some((Placeholder::Named(key), key.len() + 1)),
    }
}

/// Whether these bytes make money of the digit before them, as in `$150`, `$1,500` or `$2M`.
fn continues_an_amount(after: &[u8]) -> bool {
    match after {
        [b'0'..=b'9', ..] | [b'.' | b',', b'0'..=b'9', ..] => true,
        [b'k' | b'K' | b'M' | b'B', rest @ ..] => {
            !rest.first().is_some_and(u8::is_ascii_alphanumeric)
        }
        _ => false,
    }
}

/// The single-quoted arguments of `awk` and `perl`, in whose programs `$1` has a meaning of its own.
fn quoted_programs(text: &str) -> Vec<Range<usize>> {
    let mut programs = Vec::new();
    let mut is_in_command = false;
    let mut opened_at = None;
    for (at, character) in text.char_indices() {
        match (opened_at, character) {
            (Some(start), '\'') => {
                programs.push(start..at);
                opened_at = None;
            }
            (Some(_), _) => {}
            (None, '\'') if is_in_command && !text[..at].ends_with(char::is_lowercase) => {
                opened_at = Some(at);
            }
            (None, '|' | ';' | '&' | '`' | '\n') => is_in_command = false,
            (None, ' ') => {
                is_in_command |= text[..at].ends_with("awk") || text[..at].ends_with("perl")
            }
            (None, _) => {}
        }
    }
    programs
}

/// The start of the text that matches `[A-Z_][A-Z0-9_]*`, which may be empty.
pub fn leading_key(text: &str) -> &str {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return "";
    }
    let is_in_key = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    &text[..text.find(|c| !is_in_key(c)).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(text: &str) -> Vec<&str> {
        find(text).into_iter().map(|(bytes, _)| &text[bytes]).collect()
    }

    #[test]
    fn real_placeholders_are_found_next_to_any_punctuation() {
        assert_eq!(
            spelled("$1, $2. $3.md '$4' $5Box {{args}}"),
            ["$1", "$2", "$3", "$4", "$5", "{{args}}"]
        );
    }

    #[test]
    fn an_index_after_arguments_takes_one_of_them() {
        assert_eq!(find("$ARGUMENTS[1]"), [(0..13, Placeholder::Position(1))]);
        assert_eq!(spelled("$ARGUMENTS[optional]"), ["$ARGUMENTS"]);
    }

    #[test]
    fn amounts_escapes_and_process_ids_are_text() {
        assert!(
            spelled(r"$150 $1,500 $2.50 $5k $1M+ $0 \$1 \$ARGUMENTS DO $$ list.$$ $ $lower")
                .is_empty()
        );
    }

    #[test]
    fn a_field_of_awk_is_text_and_the_rest_of_its_line_is_not() {
        assert_eq!(
            spelled("git log $2 | awk -F',' '{print $1}' $3 | grep '$4'"),
            ["$2", "$3", "$4"]
        );
        assert_eq!(spelled("Use awk if it's $1, or it isn't"), ["$1"]);
    }
}
