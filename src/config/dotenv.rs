//! The `.env` syntax. A bad line is reported, and the others still count.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use crate::sys::fs;

pub const MAX_FILE: u64 = 1 << 20;

/// The limit on all references together, since they can double a value with each line.
const MAX_EXPANDED: usize = 4 << 20;
const MAX_FAULTS: usize = 5;

type Variables = BTreeMap<String, String>;

/// What is wrong with a line. No message quotes the line, since it may hold a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("line {0} was skipped: {1}")]
    Skipped(usize, SyntaxError),
    #[error(
        "line {0} has a `$NAME` that no earlier line sets, so it is empty; write the value out, \
         `~` for your home directory, or `\\$` for a dollar sign"
    )]
    UnsetReference(usize),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("write it as NAME=value")]
    NoAssignment,
    #[error("a name has only letters, digits, `_` and `.`")]
    BadName,
    #[error("its quote is not closed")]
    OpenQuote,
    #[error("the file's values grow past 4 MiB")]
    TooLarge,
}

/// The lines that have been read, on which references draw.
#[derive(Default)]
struct Earlier {
    variables: Variables,
    /// The number of bytes that references have added so far.
    expanded: usize,
    /// Whether the current line refers to a name that is not among the variables.
    has_unset_reference: bool,
}

/// Reads a `.env` file that is meant for another program. A bad line fails it. This blocks.
pub fn read_env_file(path: &Path) -> io::Result<Vec<(String, String)>> {
    let (variables, faults) = parse(&fs::read_text(path, MAX_FILE)?, |_| false);
    match faults.first() {
        Some(fault) => Err(io::Error::new(io::ErrorKind::InvalidData, fault.to_string())),
        None => Ok(variables.into_iter().collect()),
    }
}

/// Reads the variables, and the first few faults. Other programs read the file too, so an unset
/// `$NAME` is a fault only in the line of a variable that `is_ours`.
pub fn parse(mut text: &str, is_ours: fn(&str) -> bool) -> (Variables, Vec<Fault>) {
    let mut earlier = Earlier::default();
    let mut faults = Vec::new();
    let mut line_number = 1;
    while !text.is_empty() {
        let (line, mut rest) = split_line(text);
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            earlier.has_unset_reference = false;
            match assignment(text, &mut earlier) {
                Ok((name, value, after)) => {
                    earlier.variables.insert(name.to_owned(), value);
                    rest = after;
                    if earlier.has_unset_reference && is_ours(name) {
                        faults.push(Fault::UnsetReference(line_number));
                    }
                }
                Err(error) => faults.push(Fault::Skipped(line_number, error)),
            }
            faults.truncate(MAX_FAULTS);
        }
        line_number += text[..text.len() - rest.len()].matches('\n').count();
        text = rest;
    }
    (earlier.variables, faults)
}

/// Writes a line that `parse` reads as exactly this value.
pub fn line(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
    format!("{name}=\"{escaped}\"\n")
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The name and value that the text starts with, and the text after them.
fn assignment<'a>(
    text: &'a str,
    earlier: &mut Earlier,
) -> Result<(&'a str, String, &'a str), SyntaxError> {
    let (left, _) = split_line(text).0.split_once(['=', ':']).ok_or(SyntaxError::NoAssignment)?;
    let name = match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => name,
        _ => return Err(SyntaxError::NoAssignment),
    };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)) {
        return Err(SyntaxError::BadName);
    }
    let right = &text[left.len() + 1..];
    let value = right.trim_start_matches([' ', '\t']);
    let Some(quote) = value.chars().next().filter(|c| "'\"".contains(*c)) else {
        let (line, rest) = split_line(right);
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        let value = line[..comment.unwrap_or(line.len())].trim();
        return Ok((name, expand(value, false, earlier)?, rest));
    };
    let (inside, rest) = quoted(&value[1..], quote).ok_or(SyntaxError::OpenQuote)?;
    let value = if quote == '"' { expand(inside, true, earlier)? } else { inside.to_owned() };
    Ok((name, value, rest))
}

/// A quote with more text after it on its line opens a later value, and does not close this one.
fn quoted(text: &str, quote: char) -> Option<(&str, &str)> {
    let end = closing_quote(text, quote)?;
    let (after, rest) = split_line(&text[end + 1..]);
    (after.trim().is_empty() || after.trim_start().starts_with('#')).then(|| (&text[..end], rest))
}

fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    for (at, c) in text.char_indices() {
        if c == quote && !is_escaped {
            return Some(at);
        }
        is_escaped = quote == '"' && c == '\\' && !is_escaped;
    }
    None
}

/// Replaces references, and the backslash escapes that double quotes allow if there are `escapes`.
fn expand(mut text: &str, escapes: bool, earlier: &mut Earlier) -> Result<String, SyntaxError> {
    let mut value = String::new();
    loop {
        let mut chars = text.chars();
        match (chars.next(), chars.clone().next()) {
            (None, _) => return Ok(value),
            (Some('\\'), Some(next)) if next == '$' || (escapes && "nr\"\\".contains(next)) => {
                chars.next();
                value.push(match next {
                    'n' => '\n',
                    'r' => '\r',
                    other => other,
                });
            }
            (Some('$'), _) if let Some((name, rest)) = reference(chars.as_str()) => {
                earlier.has_unset_reference |= !earlier.variables.contains_key(name);
                let known = earlier.variables.get(name).map_or("", String::as_str);
                if earlier.expanded + known.len() > MAX_EXPANDED {
                    return Err(SyntaxError::TooLarge);
                }
                earlier.expanded += known.len();
                value += known;
                chars = rest.chars();
            }
            (Some(other), _) => value.push(other),
        }
        text = chars.as_str();
    }
}

/// Reads `NAME` or `{NAME}`, and gives the name and the text after it.
fn reference(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{');
    let name = inner.unwrap_or(text);
    let rest =
        name.trim_start_matches(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let name = &name[..name.len() - rest.len()];
    // `$5` is an amount.
    name.chars().next().filter(|first| !first.is_ascii_digit())?;
    Some((name, if inner.is_some() { rest.strip_prefix('}')? } else { rest }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_comments_and_references_read_as_in_a_shell() {
        let cases = [
            ("export A = \"a\\\"b\\n\" # why", "a\"b\n"),
            ("A: 'a $B \\'", "a $B \\"),
            ("A=a#b # why", "a#b"),
            ("B=x\nA=${B}-$B-\\$B-$5", "x-x-$B-$5"),
            ("A=\"one\nB=two\n\"", "one\nB=two\n"),
        ];
        for (text, value) in cases {
            let (variables, faults) = parse(text, |_| true);
            assert_eq!((variables["A"].as_str(), faults), (value, Vec::new()), "{text:?}");
        }
    }

    #[test]
    fn a_written_line_reads_back_unchanged() {
        let value = r#"a\n "b" $HOME \$ # c"#;
        assert_eq!(parse(&line("A", value), |_| true).0["A"], value);
    }

    #[test]
    fn a_fault_names_its_line_and_costs_no_other() {
        let (variables, faults) =
            parse("A=\"1\n2\"\nword\nB=$NONE\nOTHER=$NONE\nC=\"open", |n| n == "B");
        assert_eq!(Vec::from_iter(variables.keys()), ["A", "B", "OTHER"]);
        let expected = [
            Fault::Skipped(3, SyntaxError::NoAssignment),
            Fault::UnsetReference(4),
            Fault::Skipped(6, SyntaxError::OpenQuote),
        ];
        assert_eq!(faults, expected);
    }
}
